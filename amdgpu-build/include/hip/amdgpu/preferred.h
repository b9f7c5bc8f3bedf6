#pragma once
#pragma clang system_header

#define __AMDGPU_INLINE __device__ inline __attribute__((always_inline))

// A function that takes the place of HIP's or clang's own, whether or not this release has one.
// `enable_if` makes it another overload, and the better one.
#define __AMDGPU_PREFERRED __AMDGPU_INLINE __attribute__((enable_if(true, "")))
#define __AMDGPU_PREFERRED_ON_HOST_TOO __host__ __AMDGPU_PREFERRED
