// The maths functions that CUDA has beyond C's.
#pragma once

#include <amdgpu/preferred.h>
#include <math.h>

// Clang has the name for doubles alone, and nothing for the host. There it is a template, which
// yields to the C library's, and to the device's in a function for both.
#define __AMDGPU_MATHS(name)                                   \
  __AMDGPU_PREFERRED float name(float x) { return name##f(x); } \
  template <class = void> __host__ double name(double);        \
  template <class = void> __host__ float name(float);          \
  template <class = void> __host__ float name##f(float);

__AMDGPU_MATHS(rsqrt)
__AMDGPU_MATHS(rcbrt)
__AMDGPU_MATHS(exp10)
__AMDGPU_MATHS(sinpi)
__AMDGPU_MATHS(cospi)
__AMDGPU_MATHS(erfinv)
__AMDGPU_MATHS(erfcinv)
__AMDGPU_MATHS(erfcx)
__AMDGPU_MATHS(normcdf)
__AMDGPU_MATHS(normcdfinv)
__AMDGPU_MATHS(cyl_bessel_i0)
__AMDGPU_MATHS(cyl_bessel_i1)

__AMDGPU_PREFERRED void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
__AMDGPU_PREFERRED void sincospi(float x, float *sine, float *cosine) { sincospif(x, sine, cosine); }
template <class = void> __host__ void sincos(float, float *, float *);
