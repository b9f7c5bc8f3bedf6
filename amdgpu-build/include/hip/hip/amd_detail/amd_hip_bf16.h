// HIP's bfloat16, with its faults corrected: comparisons of pairs that get the second lane wrong,
// and results that are rounded twice.
#pragma once
#pragma clang system_header

#include <amdgpu/comparisons.h>
#include <amdgpu/rounding.h>
#include <hip/hip_version.h>

#ifndef __AMDGPU_BFLOAT16_MEMBERS
#define __AMDGPU_BFLOAT16_MEMBERS
#endif
#define __AMDGPU_FROM(T)                                                                      \
  __AMDGPU_PREFERRED_ON_HOST_TOO __hip_bfloat16(T x) : __hip_bfloat16(__amdgpu::to_odd(x)) {} \
  __AMDGPU_PREFERRED_ON_HOST_TOO __hip_bfloat16 &operator=(T x) { return *this = __amdgpu::to_odd(x); }

// The class's one `protected` is the way in.
#if HIP_VERSION_MAJOR == 6 && HIP_VERSION_MINOR == 4
#define protected \
  public: __AMDGPU_FROM(int) __AMDGPU_FROM(unsigned) __AMDGPU_FROM(double) __AMDGPU_BFLOAT16_MEMBERS protected
#endif
#include_next <hip/amd_detail/amd_hip_bf16.h>
#undef protected

__AMDGPU_COMPARISONS(__hip_bfloat16, __hip_bfloat162, bfloat16)
__AMDGPU_OPERATOR(__hip_bfloat16, !=, __hneu)
__AMDGPU_OPERATOR(__hip_bfloat162, <, __hblt2)
__AMDGPU_OPERATOR(__hip_bfloat162, <=, __hble2)
__AMDGPU_OPERATOR(__hip_bfloat162, >, __hbgt2)
__AMDGPU_OPERATOR(__hip_bfloat162, >=, __hbge2)

__AMDGPU_PREFERRED_ON_HOST_TOO __hip_bfloat16 __double2bfloat16(double x) {
  return __float2bfloat16(__amdgpu::to_odd(x));
}

// HIP's rounds to a float first. Here the sum's error decides that float's last bit.
__AMDGPU_PREFERRED __hip_bfloat16 __hfma(__hip_bfloat16 a, __hip_bfloat16 b, __hip_bfloat16 c) {
#pragma clang fp contract(off) reassociate(off)
  float product = float(a) * float(b), sum = __builtin_fmaf(a, b, c), part = sum - product;
  float error = (product - (sum - part)) + (float(c) - part);
  unsigned bits = __builtin_bit_cast(unsigned, sum);
  if (__builtin_isnormal(product) && __builtin_isfinite(error) && error != 0) bits = (bits - ((error < 0) != (sum < 0))) | 1;
  return __float2bfloat16(__builtin_bit_cast(float, bits));
}

__AMDGPU_PREFERRED __hip_bfloat162 __hfma2(__hip_bfloat162 a, __hip_bfloat162 b, __hip_bfloat162 c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}
