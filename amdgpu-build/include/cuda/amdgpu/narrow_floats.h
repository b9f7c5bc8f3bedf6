// The functions of half and of bfloat16 that HIP lacks, or to which it gives another meaning.
#pragma once

#include <amdgpu/rounding.h>

#define __AMDGPU_OF_PAIRS(Pair, name, function, scalar)                                                \
  __AMDGPU_PREFERRED Pair function(Pair a, Pair b) {                                                   \
    return Pair(scalar(__low2##name(a), __low2##name(b)), scalar(__high2##name(a), __high2##name(b))); \
  }

// `result` is a float, from the floats `a` and `b`.
#define __AMDGPU_THROUGH_FLOAT(T, Pair, name, op, suffix, result)          \
  __AMDGPU_PREFERRED T __h##op##suffix(T first, T second) {                \
    float a = __##name##2float(first), b = __##name##2float(second);       \
    return __float2##name(result);                                         \
  }                                                                        \
  __AMDGPU_OF_PAIRS(Pair, name, __h##op##2##suffix, __h##op##suffix)

#define __AMDGPU_FUSED(T, Pair, name, suffix, limit)                                                   \
  __AMDGPU_PREFERRED T __hfma##suffix(T a, T b, T c) {                                                 \
    float x = __##name##2float(__hfma(a, b, c));                                                       \
    return __float2##name(limit);                                                                      \
  }                                                                                                    \
  __AMDGPU_PREFERRED Pair __hfma2##suffix(Pair a, Pair b, Pair c) {                                    \
    return Pair(__hfma##suffix(__low2##name(a), __low2##name(b), __low2##name(c)),                     \
                __hfma##suffix(__high2##name(a), __high2##name(b), __high2##name(c)));                 \
  }

#define __AMDGPU_NARROW_FLOAT(T, Pair, name)                                                           \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, max, , __builtin_fmaxf(a, b))                                  \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, min, , __builtin_fminf(a, b))                                  \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, max, _nan, a != a || b != b ? a + b : __builtin_fmaxf(a, b))   \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, min, _nan, a != a || b != b ? a + b : __builtin_fminf(a, b))   \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, add, _rn, __fadd_rn(a, b))                                     \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, sub, _rn, __fsub_rn(a, b))                                     \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, mul, _rn, __fmul_rn(a, b))                                     \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, add, _sat, __saturatef(a + b))                                 \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, sub, _sat, __saturatef(a - b))                                 \
  __AMDGPU_THROUGH_FLOAT(T, Pair, name, mul, _sat, __saturatef(a * b))                                 \
  __AMDGPU_FUSED(T, Pair, name, _sat, __saturatef(x))                                                  \
  __AMDGPU_FUSED(T, Pair, name, _relu, x < 0 ? 0 : x)                                                  \
  __AMDGPU_ATOMIC_ADD(T, unsigned short, __hadd)                                                       \
  __AMDGPU_ATOMIC_ADD(Pair, unsigned, __hadd2)                                                         \
  __AMDGPU_PREFERRED T htanh(T x) { return __float2##name(tanhf(__##name##2float(x))); }               \
  __AMDGPU_PREFERRED Pair h2tanh(Pair x) { return Pair(htanh(__low2##name(x)), htanh(__high2##name(x))); } \
  __AMDGPU_PREFERRED T __ldcg(const T *address) { return __amdgpu::load_past_cache(address); }         \
  __AMDGPU_PREFERRED Pair __ldcg(const Pair *address) { return __amdgpu::load_past_cache(address); }   \
  __AMDGPU_PREFERRED_ON_HOST_TOO int __hisinf(T x) { return __builtin_isinf_sign(__##name##2float(x)); }
