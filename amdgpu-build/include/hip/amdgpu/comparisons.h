// Comparisons of 16-bit floats and of their pairs. With a `u`, they are true for NaN.
#pragma once
#pragma clang system_header

#include <amdgpu/preferred.h>

#define __AMDGPU_COMPARISON(T, Pair, name, op, test)                                       \
  __AMDGPU_PREFERRED_ON_HOST_TOO bool __h##op(T first, T second) {                         \
    float a = __##name##2float(first), b = __##name##2float(second);                       \
    return test;                                                                           \
  }                                                                                        \
  __AMDGPU_PREFERRED_ON_HOST_TOO unsigned __h##op##2_mask(Pair a, Pair b) {                \
    return (__h##op(__low2##name(a), __low2##name(b)) ? 0x0000ffff : 0) |                  \
           (__h##op(__high2##name(a), __high2##name(b)) ? 0xffff0000 : 0);                 \
  }                                                                                        \
  __AMDGPU_PREFERRED_ON_HOST_TOO bool __hb##op##2(Pair a, Pair b) {                        \
    return __h##op##2_mask(a, b) == 0xffffffff;                                            \
  }                                                                                        \
  __AMDGPU_PREFERRED_ON_HOST_TOO Pair __h##op##2(Pair a, Pair b) {                         \
    unsigned mask = __h##op##2_mask(a, b);                                                 \
    return Pair(__float2##name(mask & 1), __float2##name(mask >> 31));                     \
  }

#define __AMDGPU_COMPARISONS(T, Pair, name)                                                \
  __AMDGPU_COMPARISON(T, Pair, name, eq, a == b)                                           \
  __AMDGPU_COMPARISON(T, Pair, name, ne, a < b || a > b)                                   \
  __AMDGPU_COMPARISON(T, Pair, name, lt, a < b)                                            \
  __AMDGPU_COMPARISON(T, Pair, name, le, a <= b)                                           \
  __AMDGPU_COMPARISON(T, Pair, name, gt, a > b)                                            \
  __AMDGPU_COMPARISON(T, Pair, name, ge, a >= b)                                           \
  __AMDGPU_COMPARISON(T, Pair, name, equ, !(a < b || a > b))                               \
  __AMDGPU_COMPARISON(T, Pair, name, neu, a != b)                                          \
  __AMDGPU_COMPARISON(T, Pair, name, ltu, !(a >= b))                                       \
  __AMDGPU_COMPARISON(T, Pair, name, leu, !(a > b))                                        \
  __AMDGPU_COMPARISON(T, Pair, name, gtu, !(a <= b))                                       \
  __AMDGPU_COMPARISON(T, Pair, name, geu, !(a < b))                                        \
  __AMDGPU_PREFERRED_ON_HOST_TOO Pair __hisnan2(Pair a) { return __hneu2(a, a); }

#define __AMDGPU_OPERATOR(T, symbol, function) \
  __AMDGPU_PREFERRED_ON_HOST_TOO bool operator symbol(const T &a, const T &b) { return function(a, b); }
