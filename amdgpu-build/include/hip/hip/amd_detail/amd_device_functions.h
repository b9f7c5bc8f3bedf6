// HIP's device functions, with their faults corrected.
#pragma once
#pragma clang system_header

#include_next <hip/amd_detail/amd_device_functions.h>

#include <amdgpu/preferred.h>
#include <hip/hip_version.h>

// HIP matches floats by value, and so waits for ever for a NaN to equal itself.
#if defined(HIP_ENABLE_WARP_SYNC_BUILTINS) && HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR >= 602
#define __AMDGPU_MATCH_BITS(T, Bits)                                                                                      \
  __AMDGPU_INLINE unsigned long long __match_any(T x) { return __match_any(__builtin_bit_cast(Bits, x)); }                \
  __AMDGPU_INLINE unsigned long long __match_all(T x, int *all) { return __match_all(__builtin_bit_cast(Bits, x), all); } \
  template <class Mask> __AMDGPU_INLINE unsigned long long __match_any_sync(Mask mask, T x) {                             \
    return __match_any_sync(mask, __builtin_bit_cast(Bits, x));                                                           \
  }                                                                                                                       \
  template <class Mask> __AMDGPU_INLINE unsigned long long __match_all_sync(Mask mask, T x, int *all) {                   \
    return __match_all_sync(mask, __builtin_bit_cast(Bits, x), all);                                                      \
  }

__AMDGPU_MATCH_BITS(float, int)
__AMDGPU_MATCH_BITS(double, long long)
#endif

// HIP's overflow an `int`, or shift by more than a word's width.
__AMDGPU_PREFERRED unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__AMDGPU_PREFERRED unsigned __sad(int x, int y, unsigned z) { return (x > y ? unsigned(x) - y : unsigned(y) - x) + z; }

__AMDGPU_PREFERRED unsigned __bitextract_u32(unsigned x, unsigned offset, unsigned width) {
  return x >> (offset & 31) & ~(~0u << (width & 31));
}

__AMDGPU_PREFERRED uint64_t __bitextract_u64(uint64_t x, unsigned offset, unsigned width) {
  return x >> (offset & 63) & ~(~0ull << (width & 63));
}

__AMDGPU_PREFERRED unsigned __bitinsert_u32(unsigned x, unsigned field, unsigned offset, unsigned width) {
  return __bitinsert_u64(x, field, offset & 31, width & 31);
}

namespace __amdgpu {
__AMDGPU_INLINE int hip_fns64(uint64_t mask, unsigned base, int offset) { return __fns64(mask, base, offset); }
} // namespace __amdgpu

__AMDGPU_PREFERRED int __fns64(uint64_t mask, unsigned base, int offset) {
  return offset ? __amdgpu::hip_fns64(mask, base, offset) : mask >> base & 1 ? base : -1;
}

// The library's leave it to the block's first wave to start the count, which may have returned.
__AMDGPU_PREFERRED int __syncthreads_count(int predicate) {
  __shared__ int count;
  __hip_atomic_store(&count, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (predicate) __hip_atomic_fetch_add(&count, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  int total = count;
  __syncthreads();
  return total;
}

__AMDGPU_PREFERRED int __syncthreads_and(int predicate) { return !__syncthreads_count(!predicate); }
__AMDGPU_PREFERRED int __syncthreads_or(int predicate) { return !!__syncthreads_count(predicate); }

// Older releases have halving additions that overflow or give a truth value, and conversions to
// floats that ignore their rounding mode.
#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR < 604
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
