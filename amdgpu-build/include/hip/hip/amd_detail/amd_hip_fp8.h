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

} // namespace internal

#include_next <hip/amd_detail/amd_hip_fp8.h>
