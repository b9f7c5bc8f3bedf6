// HIP's 8-bit floats, with the fault corrected that its software conversion has: a tiny value is
// shifted by more than a word's width, and may come out as any number.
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

} // namespace internal

#include_next <hip/amd_detail/amd_hip_fp8.h>
