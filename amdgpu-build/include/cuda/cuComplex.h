#pragma once

#define __AMDGPU_COMPLEX(T, Name, f)                                                                     \
  typedef T##2 Name;                                                                                     \
  constexpr Name make_##Name(T real, T imaginary) { return {real, imaginary}; }                          \
  constexpr T cuCreal##f(Name a) { return a.x; }                                                         \
  constexpr T cuCimag##f(Name a) { return a.y; }                                                         \
  constexpr Name cuConj##f(Name a) { return {a.x, -a.y}; }                                               \
  constexpr Name cuCadd##f(Name a, Name b) { return {a.x + b.x, a.y + b.y}; }                            \
  constexpr Name cuCsub##f(Name a, Name b) { return {a.x - b.x, a.y - b.y}; }                            \
  constexpr Name cuCmul##f(Name a, Name b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }    \
  constexpr Name cuCfma##f(Name a, Name b, Name c) { return cuCadd##f(cuCmul##f(a, b), c); }             \
  __host__ __AMDGPU_INLINE T cuCabs##f(Name a) { return hypot##f(a.x, a.y); }                            \
  /* Scaling first keeps the squares in range. */                                                        \
  __host__ __AMDGPU_INLINE Name cuCdiv##f(Name a, Name b) {                                              \
    T scale = fabs##f(b.x) + fabs##f(b.y);                                                               \
    a = {a.x / scale, a.y / scale}, b = {b.x / scale, b.y / scale};                                      \
    T square = b.x * b.x + b.y * b.y;                                                                    \
    return {(a.x * b.x + a.y * b.y) / square, (a.y * b.x - a.x * b.y) / square};                         \
  }

__AMDGPU_COMPLEX(float, cuFloatComplex, f)
__AMDGPU_COMPLEX(double, cuDoubleComplex, )

typedef cuFloatComplex cuComplex;
constexpr cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
constexpr cuDoubleComplex cuComplexFloatToDouble(cuComplex a) { return {a.x, a.y}; }
constexpr cuComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return {float(a.x), float(a.y)}; }
