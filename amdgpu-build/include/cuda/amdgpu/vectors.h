// CUDA's vectors are plain structs, to which programs add operators. HIP's have their own, and fill
// every lane from one value.
#pragma once

#include <amdgpu/preferred.h>

template <class T, unsigned N> struct CUDA_vector_type;
template <class T> struct CUDA_vector_type<T, 1> { T x; };
template <class T> struct alignas(2 * sizeof(T)) CUDA_vector_type<T, 2> { T x, y; };
template <class T> struct CUDA_vector_type<T, 3> { T x, y, z; };
template <class T> struct alignas(sizeof(T) < 8 ? 4 * sizeof(T) : 16) CUDA_vector_type<T, 4> { T x, y, z, w; };
template <> struct CUDA_vector_type<unsigned, 3> {
  unsigned x, y, z;
  constexpr operator dim3() const { return {x, y, z}; }
};

#define __AMDGPU_VECTOR(name, T, N, ...) \
  typedef CUDA_vector_type<T, N> name##N; \
  constexpr name##N make_##name##N(__VA_ARGS__)
#define __AMDGPU_VECTORS(name, T)                                        \
  __AMDGPU_VECTOR(name, T, 1, T x) { return {x}; }                       \
  __AMDGPU_VECTOR(name, T, 2, T x, T y) { return {x, y}; }               \
  __AMDGPU_VECTOR(name, T, 3, T x, T y, T z) { return {x, y, z}; }       \
  __AMDGPU_VECTOR(name, T, 4, T x, T y, T z, T w) { return {x, y, z, w}; }

__AMDGPU_VECTORS(char, signed char)
__AMDGPU_VECTORS(uchar, unsigned char)
__AMDGPU_VECTORS(short, short)
__AMDGPU_VECTORS(ushort, unsigned short)
__AMDGPU_VECTORS(int, int)
__AMDGPU_VECTORS(uint, unsigned)
__AMDGPU_VECTORS(long, long)
__AMDGPU_VECTORS(ulong, unsigned long)
__AMDGPU_VECTORS(longlong, long long)
__AMDGPU_VECTORS(ulonglong, unsigned long long)
__AMDGPU_VECTORS(float, float)
__AMDGPU_VECTORS(double, double)

namespace __amdgpu {

// A vector as HIP's headers for the narrow floats use it, with constructors.
template <class Vector> struct constructed : Vector {
  constexpr constructed(Vector lanes = {}) : Vector(lanes) {}
  template <class... Lanes, std::enable_if_t<(sizeof...(Lanes) > 1), int> = 0>
  constexpr constructed(Lanes... lanes) : Vector{decltype(Vector::x)(lanes)...} {}
};

using float2 = constructed<::float2>;
using float4 = constructed<::float4>;

} // namespace __amdgpu

// HIP's own convert only to `dim3`.
#define __AMDGPU_AXIS(axis, value)                            \
  __declspec(property(get = get_##axis)) unsigned axis;       \
  static __AMDGPU_INLINE unsigned get_##axis() { return value.axis; }
#define __AMDGPU_INDEX(name)                                                                                   \
  struct __amdgpu_##name {                                                                                     \
    __AMDGPU_AXIS(x, __hip_##name) __AMDGPU_AXIS(y, __hip_##name) __AMDGPU_AXIS(z, __hip_##name)               \
    __AMDGPU_INLINE operator dim3() const { return {x, y, z}; }                                                \
    __AMDGPU_INLINE operator uint3() const { return {x, y, z}; }                                               \
  };                                                                                                           \
  static constexpr __device__ __amdgpu_##name name{};

__AMDGPU_INDEX(threadIdx)
__AMDGPU_INDEX(blockIdx)
__AMDGPU_INDEX(blockDim)
__AMDGPU_INDEX(gridDim)
