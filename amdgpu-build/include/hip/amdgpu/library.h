// The device libraries' functions that HIP 6's headers call, and that clang 23 no longer declares.
#pragma once
#pragma clang system_header

#define __AMDGPU_OF_ONE(T, suffix, name) __device__ T __ocml_##name##_##suffix(T);
#define __AMDGPU_LIBRARY(T, suffix)                                                                       \
  __AMDGPU_OF_ONE(T, suffix, ceil) __AMDGPU_OF_ONE(T, suffix, floor) __AMDGPU_OF_ONE(T, suffix, rint)     \
  __AMDGPU_OF_ONE(T, suffix, trunc) __AMDGPU_OF_ONE(T, suffix, sin) __AMDGPU_OF_ONE(T, suffix, cos)       \
  __AMDGPU_OF_ONE(T, suffix, exp) __AMDGPU_OF_ONE(T, suffix, exp2) __AMDGPU_OF_ONE(T, suffix, exp10)      \
  __AMDGPU_OF_ONE(T, suffix, log) __AMDGPU_OF_ONE(T, suffix, log2) __AMDGPU_OF_ONE(T, suffix, log10)      \
  __AMDGPU_OF_ONE(T, suffix, sqrt) __AMDGPU_OF_ONE(T, suffix, rsqrt) __device__ T __ocml_fma_##suffix(T, T, T);

typedef _Float16 __amdgpu_halves __attribute__((ext_vector_type(2)));
typedef short __amdgpu_shorts __attribute__((ext_vector_type(2)));

extern "C" {
__AMDGPU_LIBRARY(_Float16, f16)
__AMDGPU_LIBRARY(__amdgpu_halves, 2f16)
__AMDGPU_LIBRARY(float, f32)
__AMDGPU_LIBRARY(double, f64)
__device__ __amdgpu_shorts __ocml_isinf_2f16(__amdgpu_halves);
__device__ float __ockl_fdot2(__amdgpu_halves, __amdgpu_halves, float, bool);
}
