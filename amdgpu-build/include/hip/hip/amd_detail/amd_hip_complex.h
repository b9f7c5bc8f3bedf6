// HIP's complex numbers, whose magnitudes and quotients overflow and underflow in their squares.
#pragma once
#pragma clang system_header

#include_next <hip/amd_detail/amd_hip_complex.h>

#include <amdgpu/preferred.h>

#define __AMDGPU_SCALED(T, Complex, f)                                                                    \
  __AMDGPU_PREFERRED_ON_HOST_TOO T hipCabs##f(Complex a) { return hypot##f(a.x, a.y); }                   \
  __AMDGPU_PREFERRED_ON_HOST_TOO Complex hipCdiv##f(Complex a, Complex b) {                               \
    T scale = fmax##f(fabs##f(b.x), fabs##f(b.y));                                                        \
    T ax = a.x / scale, ay = a.y / scale, bx = b.x / scale, by = b.y / scale, square = bx * bx + by * by; \
    return make_##Complex((ax * bx + ay * by) / square, (ay * bx - ax * by) / square);                    \
  }

__AMDGPU_SCALED(float, hipFloatComplex, f)
__AMDGPU_SCALED(double, hipDoubleComplex, )
