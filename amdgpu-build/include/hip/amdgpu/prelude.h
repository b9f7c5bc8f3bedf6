// What comes before each HIP and CUDA source.
#pragma clang system_header

#include <__clang_hip_runtime_wrapper.h>

#if __clang_major__ >= 23
#include <amdgpu/library.h>
#endif

#include <amdgpu/clang_maths.h>

#if defined(__AMDGPU_CUDA__)
#include <cuda_runtime.h>
#elif defined(__AMDGPU_HIPRTC__)
// A source that was written for hipRTC has these without asking.
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_cooperative_groups.h>
#endif
