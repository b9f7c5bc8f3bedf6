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

// HIP's take and give its own raw halves.
#undef __nv_cvt_fp8_to_halfraw
#undef __nv_cvt_fp8x2_to_halfraw2
#undef __nv_cvt_halfraw_to_fp8
#undef __nv_cvt_halfraw2_to_fp8x2
#define __AMDGPU_RAW(Half, halfraw, fp8)                                                                \
  __host__ __AMDGPU_INLINE Half##_raw __nv_cvt_##fp8##_to_##halfraw(__hip_##fp8##_storage_t x,          \
                                                                    __nv_fp8_interpretation_t format) { \
    return Half(__hip_cvt_##fp8##_to_##halfraw(x, format));                                             \
  }                                                                                                     \
  __host__ __AMDGPU_INLINE __hip_##fp8##_storage_t __nv_cvt_##halfraw##_to_##fp8(                       \
      Half##_raw x, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {                   \
    return __hip_cvt_##halfraw##_to_##fp8(Half(x), saturation, format);                                 \
  }

__AMDGPU_RAW(__half, halfraw, fp8)
__AMDGPU_RAW(__half2, halfraw2, fp8x2)

#endif
