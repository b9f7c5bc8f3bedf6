// Conversions in each of the four rounding modes, between integers and 16-bit floats.
#pragma once
#pragma clang system_header

#include <amdgpu/preferred.h>
#include <limits>

namespace __amdgpu {

enum rounding { rn, rz, rd, ru };

// The result is clamped. NaN gives zero, apart from CUDA's 64-bit results.
template <class Integer, class Float> __host__ __AMDGPU_INLINE Integer to_integer(Float x, rounding mode) {
  using limits = std::numeric_limits<Integer>;
  x = mode == rn ? ::rint(x) : mode == rd ? ::floor(x) : mode == ru ? ::ceil(x) : ::trunc(x);
#ifdef __AMDGPU_CUDA__
  if (x != x && sizeof(Integer) == 8) return Integer(1ull << 63);
#endif
  if (x != x) return 0;
  if (x <= Float(limits::min())) return limits::min();
  return x >= Float(limits::max()) ? limits::max() : Integer(x);
}

// A float whose last bit is set if it is not exact, so that it can be rounded again to fewer bits.
__host__ __AMDGPU_INLINE float to_odd(double x) {
  float nearest = float(x);
  if (nearest == x || x != x) return nearest;
  unsigned bits = __builtin_bit_cast(unsigned, nearest);
  bits -= __builtin_fabs(nearest) > __builtin_fabs(x);
  return __builtin_bit_cast(float, bits | 1);
}

__host__ __AMDGPU_INLINE float to_odd(float x) { return x; }

template <class Integer> __host__ __AMDGPU_INLINE float to_odd(Integer x) {
  if (sizeof x < 4) return float(x);
  // A double has 53 bits.
  if (sizeof x == 8 && __builtin_fabs(double(x)) >= 0x1p53 && x & 0x7ff) x = (x & ~Integer(0x7ff)) | 0x800;
  return to_odd(double(x));
}

// The bits of `x` rounded in `mode`, given the nearest 16-bit float's bits and value.
__AMDGPU_INLINE unsigned short directed(float x, unsigned short bits, float nearest, rounding mode) {
  if (mode == rn || nearest == x || x != x) return bits;
  bool is_away = __builtin_fabsf(nearest) > __builtin_fabsf(x);
  bool wants_away = mode != rz && (mode == ru) == (x > 0);
  return bits + wants_away - is_away;
}

} // namespace __amdgpu

// Members for one of HIP's classes of floats: casts to integers that clamp.
#define __AMDGPU_CAST(T) \
  __AMDGPU_PREFERRED_ON_HOST_TOO operator T() const { return __amdgpu::to_integer<T>(operator float(), __amdgpu::rz); }
#define __AMDGPU_CASTS(T) __AMDGPU_CAST(signed T) __AMDGPU_CAST(unsigned T)
#define __AMDGPU_CLAMPING_CASTS                                                      \
  __AMDGPU_CAST(char) __AMDGPU_CASTS(char) __AMDGPU_CASTS(short) __AMDGPU_CASTS(int) \
  __AMDGPU_CASTS(long) __AMDGPU_CASTS(long long)

#define __AMDGPU_EACH_ROUNDING(F, ...) \
  F(rn, __VA_ARGS__) F(rz, __VA_ARGS__) F(rd, __VA_ARGS__) F(ru, __VA_ARGS__)

// `name` is the float's part of the functions' names, as `half` is in `__half2int_rn`.
#define __AMDGPU_TO_AND_FROM(mode, T, name, Integer, integer)                            \
  __AMDGPU_PREFERRED Integer __##name##2##integer##_##mode(T x) {                        \
    return __amdgpu::to_integer<Integer>(__##name##2float(x), __amdgpu::mode);           \
  }                                                                                      \
  __AMDGPU_PREFERRED T __##integer##2##name##_##mode(Integer x) {                        \
    return __amdgpu::to_##name(__amdgpu::to_odd(x), __amdgpu::mode);                     \
  }

#define __AMDGPU_INTEGER_CONVERSIONS(T, name)                                            \
  namespace __amdgpu {                                                                   \
  __AMDGPU_INLINE T to_##name(float x, rounding mode) {                                  \
    T nearest = __float2##name(x);                                                       \
    unsigned short bits = __builtin_bit_cast(unsigned short, nearest);                   \
    return __builtin_bit_cast(T, directed(x, bits, __##name##2float(nearest), mode));    \
  }                                                                                      \
  }                                                                                      \
  __AMDGPU_EACH_ROUNDING(__AMDGPU_TO_AND_FROM, T, name, short, short)                    \
  __AMDGPU_EACH_ROUNDING(__AMDGPU_TO_AND_FROM, T, name, unsigned short, ushort)          \
  __AMDGPU_EACH_ROUNDING(__AMDGPU_TO_AND_FROM, T, name, int, int)                        \
  __AMDGPU_EACH_ROUNDING(__AMDGPU_TO_AND_FROM, T, name, unsigned, uint)                  \
  __AMDGPU_EACH_ROUNDING(__AMDGPU_TO_AND_FROM, T, name, long long, ll)                   \
  __AMDGPU_EACH_ROUNDING(__AMDGPU_TO_AND_FROM, T, name, unsigned long long, ull)
