#ifndef __CUDA_FP8_H__
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__

#include <cuda_bf16.h>

// On these GPUs HIP converts in hardware, which has other formats or does not saturate an infinity.
#pragma push_macro("__gfx942__")
#undef __gfx942__
#pragma push_macro("__gfx950__")
#undef __gfx950__
#pragma push_macro("__gfx1200__")
#undef __gfx1200__
#pragma push_macro("__gfx1201__")
#undef __gfx1201__
#include <amdgpu/enter_hip.h>
#include <hip/hip_fp8.h>
#include <amdgpu/leave_hip.h>
#pragma pop_macro("__gfx942__")
#pragma pop_macro("__gfx950__")
#pragma pop_macro("__gfx1200__")
#pragma pop_macro("__gfx1201__")

#include <amdgpu/renamed_fp8.h>

#endif
