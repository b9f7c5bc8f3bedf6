#ifndef __CUDA_BF16_H__
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__

#include <cuda_fp16.h>

// HIP's class cannot be made from a half or a 64-bit integer, and wraps in a cast to an integer.
#define __AMDGPU_BFLOAT16_MEMBERS                                                                             \
  __AMDGPU_FROM(long) __AMDGPU_FROM(unsigned long) __AMDGPU_FROM(long long) __AMDGPU_FROM(unsigned long long) \
  __AMDGPU_CLAMPING_CASTS                                                                                     \
  explicit __host__ __device__ __hip_bfloat16(__half x) : __hip_bfloat16(__half2float(x)) {}                  \
  explicit __host__ __device__ operator __half() const { return __float2half(operator float()); }

#include <amdgpu/enter_hip.h>
#include <hip/hip_bf16.h>
#include <amdgpu/leave_hip.h>

typedef __hip_bfloat16 __nv_bfloat16, nv_bfloat16;
typedef __hip_bfloat162 __nv_bfloat162, nv_bfloat162;
typedef __hip_bfloat16_raw __nv_bfloat16_raw;
typedef __hip_bfloat162_raw __nv_bfloat162_raw;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)

__AMDGPU_NARROW_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16)
__AMDGPU_OPERATOR(__nv_bfloat162, !=, __hbneu2)
__AMDGPU_INTEGER_CONVERSIONS(__nv_bfloat16, bfloat16)

__AMDGPU_PREFERRED_ON_HOST_TOO __nv_bfloat16 __float2bfloat16_rn(float x) { return __float2bfloat16(x); }
__AMDGPU_PREFERRED __nv_bfloat16 __float2bfloat16_rz(float x) { return __amdgpu::to_bfloat16(x, __amdgpu::rz); }
__AMDGPU_PREFERRED __nv_bfloat16 __float2bfloat16_rd(float x) { return __amdgpu::to_bfloat16(x, __amdgpu::rd); }
__AMDGPU_PREFERRED __nv_bfloat16 __float2bfloat16_ru(float x) { return __amdgpu::to_bfloat16(x, __amdgpu::ru); }

__AMDGPU_PREFERRED_ON_HOST_TOO float2 __bfloat1622float2(__nv_bfloat162 x) { return {x.x, x.y}; }

__AMDGPU_PREFERRED_ON_HOST_TOO __nv_bfloat162 make_bfloat162(__nv_bfloat16 low, __nv_bfloat16 high) {
  return __nv_bfloat162(low, high);
}

__AMDGPU_PREFERRED_ON_HOST_TOO __nv_bfloat162 __floats2bfloat162_rn(float low, float high) {
  return make_bfloat162(__float2bfloat16(low), __float2bfloat16(high));
}

__AMDGPU_PREFERRED_ON_HOST_TOO __nv_bfloat162 __float22bfloat162_rn(float2 x) { return __floats2bfloat162_rn(x.x, x.y); }
__AMDGPU_PREFERRED_ON_HOST_TOO __nv_bfloat162 __float2bfloat162_rn(float x) { return __floats2bfloat162_rn(x, x); }

#endif
