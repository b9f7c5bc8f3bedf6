#ifndef __CUDA_BF16_H__
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__

#include <cuda_fp16.h>

// HIP's class cannot be made from a half or a 64-bit integer, rounds a wide number twice, and wraps
// in a cast to an integer. Its one `protected` is the way in.
#define __AMDGPU_FROM(T)                                                                               \
  __AMDGPU_PREFERRED_ON_HOST_TOO __hip_bfloat16(T x) : __hip_bfloat16(__amdgpu::to_odd(x)) {}          \
  __AMDGPU_PREFERRED_ON_HOST_TOO __hip_bfloat16 &operator=(T x) { return *this = __amdgpu::to_odd(x); }
#define __AMDGPU_TO(T)                                                                                 \
  __AMDGPU_PREFERRED_ON_HOST_TOO operator T() const {                                                  \
    return __amdgpu::to_integer<T>(operator float(), __amdgpu::rz);                                    \
  }
#define __AMDGPU_TO_BOTH_SIGNS(T) __AMDGPU_TO(signed T) __AMDGPU_TO(unsigned T)
#define __AMDGPU_FROM_AND_TO(T) __AMDGPU_FROM(T) __AMDGPU_FROM(unsigned T) __AMDGPU_TO_BOTH_SIGNS(T)

#include <amdgpu/enter_hip.h>
#if HIP_VERSION_MAJOR == 6 && HIP_VERSION_MINOR == 4
#define protected                                                                                      \
  public:                                                                                              \
  __AMDGPU_FROM_AND_TO(int) __AMDGPU_FROM_AND_TO(long) __AMDGPU_FROM_AND_TO(long long)                 \
  __AMDGPU_FROM(double) __AMDGPU_TO(char) __AMDGPU_TO_BOTH_SIGNS(char) __AMDGPU_TO_BOTH_SIGNS(short)   \
  explicit __host__ __device__ __hip_bfloat16(__half x) : __hip_bfloat16(__half2float(x)) {}           \
  explicit __host__ __device__ operator __half() const { return __float2half(operator float()); }      \
  protected
#endif
#include <hip/hip_bf16.h>
#undef protected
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

// HIP's rounds to a float first. Here the sum's error decides that float's last bit.
__AMDGPU_PREFERRED __nv_bfloat16 __hfma(__nv_bfloat16 a, __nv_bfloat16 b, __nv_bfloat16 c) {
#pragma clang fp contract(off) reassociate(off)
  float product = float(a) * float(b), sum = __builtin_fmaf(a, b, c), part = sum - product;
  float error = (product - (sum - part)) + (float(c) - part);
  unsigned bits = __float_as_uint(sum);
  if (__builtin_isnormal(product) && __builtin_isfinite(error) && error != 0) bits = (bits - ((error < 0) != (sum < 0))) | 1;
  return __float2bfloat16(__uint_as_float(bits));
}

__AMDGPU_PREFERRED __nv_bfloat162 __hfma2(__nv_bfloat162 a, __nv_bfloat162 b, __nv_bfloat162 c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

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
