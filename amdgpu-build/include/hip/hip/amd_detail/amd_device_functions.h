// HIP's device functions, with the faults of its older releases corrected: halving additions that
// overflow or give a truth value, and conversions to floats that ignore their rounding mode.
#pragma once
#pragma clang system_header

#include_next <hip/amd_detail/amd_device_functions.h>

#include <hip/hip_version.h>

#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR < 604
#include <amdgpu/preferred.h>

__AMDGPU_PREFERRED int __hadd(int x, int y) { return (x & y) + ((x ^ y) >> 1); }
__AMDGPU_PREFERRED int __rhadd(int x, int y) { return (x | y) - ((x ^ y) >> 1); }
__AMDGPU_PREFERRED unsigned __uhadd(unsigned x, unsigned y) { return (x & y) + ((x ^ y) >> 1); }
__AMDGPU_PREFERRED unsigned __urhadd(unsigned x, unsigned y) { return (x | y) - ((x ^ y) >> 1); }

// The libraries of those releases have no such conversions.
namespace __amdgpu {

// Which of `nearest` and `x` is further from zero: 1, -1, or 0 for neither.
__AMDGPU_INLINE int excess(double nearest, double x) {
  return (__builtin_fabs(nearest) > __builtin_fabs(x)) - (__builtin_fabs(nearest) < __builtin_fabs(x));
}

template <class Integer> __AMDGPU_INLINE int excess(double nearest, Integer x) {
  if (nearest >= 0x1p64) return 1;
  unsigned long long rounded = __builtin_fabs(nearest), exact = x;
  if (x < 0) exact = -exact;
  return (rounded > exact) - (rounded < exact);
}

// `x` rounded away from zero, or towards it. `Bits` is an integer as large as `To`.
template <class To, class Bits, class From> __AMDGPU_INLINE To rounded(From x, bool away) {
  To nearest = To(x);
  int over = excess(nearest, x);
  Bits step = over == 0 ? 0 : away - (over > 0);
  return __builtin_bit_cast(To, __builtin_bit_cast(Bits, nearest) + step);
}

} // namespace __amdgpu

#define __AMDGPU_DIRECTED(name, To, Bits, From)                                               \
  __AMDGPU_PREFERRED To name##_rd(From x) { return __amdgpu::rounded<To, Bits>(x, x < 0); }   \
  __AMDGPU_PREFERRED To name##_ru(From x) { return __amdgpu::rounded<To, Bits>(x, x > 0); }   \
  __AMDGPU_PREFERRED To name##_rz(From x) { return __amdgpu::rounded<To, Bits>(x, false); }

__AMDGPU_DIRECTED(__double2float, float, int, double)
__AMDGPU_DIRECTED(__int2float, float, int, int)
__AMDGPU_DIRECTED(__uint2float, float, int, unsigned)
__AMDGPU_DIRECTED(__ll2float, float, int, long long)
__AMDGPU_DIRECTED(__ull2float, float, int, unsigned long long)
__AMDGPU_DIRECTED(__ll2double, double, long long, long long)
__AMDGPU_DIRECTED(__ull2double, double, long long, unsigned long long)
#endif
