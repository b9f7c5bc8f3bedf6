// HIP's 8-bit floats, with the faults of its software conversions corrected: a tiny value is shifted
// by more than a word's width and may come out as any number, and an infinity is read as finite.
#pragma once
#pragma clang system_header

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

namespace internal {

template <typename T, bool is_fnuz>
__AMDGPU_PREFERRED_ON_HOST_TOO unsigned char cast_to_f8(T value, int mantissa_bits, int exponent_bits, bool saturate) {
  float x = sizeof value == 8 ? __amdgpu::to_odd(double(value)) : float(value);
  unsigned bits = __builtin_bit_cast(unsigned, x), sign = bits >> 24 & 0x80;
  if (x != x) return is_fnuz ? 0x80 : sign | 0x7f;

  int least = 2 - (1 << (exponent_bits - 1)) - is_fnuz, exponent = int(bits >> 23 & 0xff) - 127;
  if (exponent < least) exponent = least;
  float code = __builtin_rintf(__builtin_ldexpf(__builtin_fabsf(x), mantissa_bits - exponent)) +
               ((exponent - least) << mantissa_bits);
  unsigned largest = is_fnuz ? 0x7f : exponent_bits == 4 ? 0x7e : 0x7b;
  if (code > largest) return sign | (largest + !saturate);
  return is_fnuz && code == 0 ? 0 : sign | unsigned(code);
}

template <typename T, bool is_fnuz>
__AMDGPU_PREFERRED_ON_HOST_TOO T cast_from_f8(unsigned char bits, int mantissa_bits, int exponent_bits, bool = false) {
  if (!is_fnuz && exponent_bits == 5) return T(__builtin_bit_cast(_Float16, (unsigned short)(bits << 8)));
  int magnitude = bits & 0x7f, steps = (magnitude >> mantissa_bits) - (magnitude >> mantissa_bits != 0);
  int least = 2 - (1 << (exponent_bits - 1)) - is_fnuz;
  float x = __builtin_ldexpf(magnitude - (steps << mantissa_bits), least + steps - mantissa_bits);
  if (is_fnuz ? bits == 0x80 : magnitude == 0x7f) x = __builtin_nanf("");
  return T(bits & 0x80 ? -x : x);
}

__AMDGPU_INLINE float saturated(float x, bool saturate, float largest) {
  return saturate && x == x ? __builtin_amdgcn_fmed3f(x, largest, -largest) : x;
}

} // namespace internal

#if HIP_VERSION_MAJOR == 6
// Where the hardware converts, HIP 6 saturates neither an infinity nor a pair. The names
// `saturate` and `interpret` are its parameters.
#define __AMDGPU_SATURATING(convert, largest, a, b, ...) \
  convert(saturated(a, saturate, largest), saturated(b, saturate, largest), __VA_ARGS__)
#define __builtin_amdgcn_cvt_pk_fp8_f32(...) \
  __AMDGPU_SATURATING(__builtin_amdgcn_cvt_pk_fp8_f32, interpret == __HIP_E4M3_FNUZ ? 240 : 448, __VA_ARGS__)
#define __builtin_amdgcn_cvt_pk_bf8_f32(...) __AMDGPU_SATURATING(__builtin_amdgcn_cvt_pk_bf8_f32, 57344, __VA_ARGS__)

// Its casts to integers do not all clamp. Each class's `operator bool()` is the way in, and the
// last member takes that operator's body.
#define bool() bool() const { return operator float() != 0; } __AMDGPU_CLAMPING_CASTS __host__ __device__ bool __is_set()

// It makes four from two pairs in the wrong order.
#define __hip_fp8x4_e4m3 __amdgpu_swapping_e4m3
#define __hip_fp8x4_e5m2 __amdgpu_swapping_e5m2
#define __hip_fp8x4_e4m3_fnuz __amdgpu_swapping_e4m3_fnuz
#define __hip_fp8x4_e5m2_fnuz __amdgpu_swapping_e5m2_fnuz
#endif

#include_next <hip/amd_detail/amd_hip_fp8.h>

#if HIP_VERSION_MAJOR == 6
#undef __builtin_amdgcn_cvt_pk_fp8_f32
#undef __builtin_amdgcn_cvt_pk_bf8_f32
#undef bool
#undef __hip_fp8x4_e4m3
#undef __hip_fp8x4_e5m2
#undef __hip_fp8x4_e4m3_fnuz
#undef __hip_fp8x4_e5m2_fnuz

#define __AMDGPU_IN_ORDER(format)                                                                \
  struct __hip_fp8x4_##format : __amdgpu_swapping_##format {                                     \
    using __amdgpu_swapping_##format::__amdgpu_swapping_##format;                                \
    __AMDGPU_FROM_PAIRS(format, __half2) __AMDGPU_FROM_PAIRS(format, __hip_bfloat162)            \
  };
#define __AMDGPU_FROM_PAIRS(format, Pair)                                                        \
  __host__ __device__ __hip_fp8x4_##format(const Pair low, const Pair high) {                    \
    __x = __hip_fp8x2_##format(low).__x | unsigned(__hip_fp8x2_##format(high).__x) << 16;        \
  }

__AMDGPU_IN_ORDER(e4m3_fnuz)
__AMDGPU_IN_ORDER(e5m2_fnuz)
#if HIP_VERSION_MINOR >= 3
__AMDGPU_IN_ORDER(e4m3)
__AMDGPU_IN_ORDER(e5m2)
#endif
#endif
