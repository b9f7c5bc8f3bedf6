// The maths functions that clang's header, or the library behind it, gets wrong.
#pragma once
#pragma clang system_header

#include <amdgpu/preferred.h>

// These round once each, so they are never fused into a multiply-add.
#define __AMDGPU_UNFUSED(T, name, symbol)             \
  __AMDGPU_PREFERRED T name(T a, T b) {               \
    _Pragma("clang fp contract(off) reassociate(off)") return a symbol b; \
  }

__AMDGPU_UNFUSED(float, __fadd_rn, +)
__AMDGPU_UNFUSED(float, __fsub_rn, -)
__AMDGPU_UNFUSED(float, __fmul_rn, *)
__AMDGPU_UNFUSED(double, __dadd_rn, +)
__AMDGPU_UNFUSED(double, __dsub_rn, -)
__AMDGPU_UNFUSED(double, __dmul_rn, *)

// Clang's are approximate.
__AMDGPU_PREFERRED float __fsqrt_rn(float x) { return sqrtf(x); }
__AMDGPU_PREFERRED float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }

// The build corrects the zeros of `sinpi` and `cospi`.
__AMDGPU_PREFERRED void sincospif(float x, float *sine, float *cosine) { *sine = sinpif(x), *cosine = cospif(x); }
__AMDGPU_PREFERRED void sincospi(double x, double *sine, double *cosine) { *sine = sinpi(x), *cosine = cospi(x); }

__AMDGPU_PREFERRED float __saturatef(float x) { return x > 0 ? __builtin_fminf(x, 1) : 0; }

namespace __amdgpu {

// The Bessel function of order `n`, from those of orders 0 and 1.
__AMDGPU_INLINE double raise_order(unsigned n, double x, double value, double next) {
  for (unsigned k = 1; k <= n && !__builtin_isinf(value); k++) {
    double after = 2.0 * k / x * next - value;
    value = next, next = after;
  }
  return value;
}

// Raising the order is unstable past `x`. There each order's ratio to the one below comes from a
// continued fraction, which starts high enough to have converged by `n`.
__AMDGPU_INLINE double first_kind(unsigned n, double x) {
  unsigned stable = __builtin_fabs(x) < n ? unsigned(__builtin_fabs(x)) : n;
  double value = raise_order(stable, x, ::j0(x), ::j1(x)), ratio = 0;
  if (stable == n) return value;
  for (unsigned k = n + 16 + unsigned(8 * ::cbrtf(n)); k > stable; k--) {
    ratio = x / (2.0 * k - x * ratio);
    if (k <= n) value *= ratio;
  }
  return value;
}

__AMDGPU_INLINE unsigned order(int n) { return n < 0 ? -unsigned(n) : n; }

// What a negative order multiplies the result by. CUDA has no such orders.
__AMDGPU_INLINE double reflection(int n) {
#ifdef __AMDGPU_CUDA__
  return n < 0 ? __builtin_nan("") : 1;
#else
  return n < 0 && n % 2 ? -1 : 1;
#endif
}

// A vector's length or its reciprocal. A power of two keeps the squares in range.
template <class T> __AMDGPU_INLINE T length(int count, const T *vector, bool is_reciprocal) {
  T largest = 0, sum = 0;
  for (int i = 0; i < count; i++) largest = ::fmax(largest, ::fabs(vector[i]));
  if (__builtin_isinf(largest)) return is_reciprocal ? 0 : largest;
  int exponent = largest == 0 ? 0 : ::ilogb(largest);
  for (int i = 0; i < count; i++) {
    T scaled = ::ldexp(vector[i], -exponent);
    sum += scaled * scaled;
  }
  return is_reciprocal ? ::ldexp(1 / ::sqrt(sum), -exponent) : ::ldexp(::sqrt(sum), exponent);
}

} // namespace __amdgpu

#define __AMDGPU_CORRECT_MATHS(T, f)                                                                             \
  __AMDGPU_PREFERRED T jn##f(int n, T x) {                                                                       \
    return __amdgpu::reflection(n) * __amdgpu::first_kind(__amdgpu::order(n), x);                                \
  }                                                                                                              \
  __AMDGPU_PREFERRED T yn##f(int n, T x) {                                                                       \
    return __amdgpu::reflection(n) * __amdgpu::raise_order(__amdgpu::order(n), x, y0(double(x)), y1(double(x))); \
  }                                                                                                              \
  __AMDGPU_PREFERRED T norm##f(int count, const T *vector) { return __amdgpu::length(count, vector, false); }    \
  __AMDGPU_PREFERRED T rnorm##f(int count, const T *vector) { return __amdgpu::length(count, vector, true); }    \
  __AMDGPU_PREFERRED T scalbln##f(T x, long n) { return scalbn##f(x, n < -9999 ? -9999 : n > 9999 ? 9999 : n); }

__AMDGPU_CORRECT_MATHS(float, f)
__AMDGPU_CORRECT_MATHS(double, )
__AMDGPU_PREFERRED float scalbln(float x, long n) { return scalblnf(x, n); }
namespace std { using ::scalbln; using ::scalblnf; }

// The library's is NaN from -8 down.
__AMDGPU_PREFERRED double cyl_bessel_i1(double x) { return copysign(__ocml_i1_f64(fabs(x)), x); }
__AMDGPU_PREFERRED float cyl_bessel_i1f(float x) { return copysignf(__ocml_i1_f32(fabsf(x)), x); }
