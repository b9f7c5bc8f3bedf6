// Warps of 32. A wave of 64 holds two, and each sees only its own lanes.
//
// A wave's lanes run in step, so a mask has no thread to wait for. It only selects those that vote.
#pragma once

#include <amdgpu/preferred.h>
#include <type_traits>

static constexpr __device__ int warpSize = 32;

namespace __amdgpu {

// The first lane of this warp, in its wave.
__AMDGPU_INLINE unsigned warp_start() { return __lane_id() & 32; }
__AMDGPU_INLINE unsigned lane() { return __lane_id() & 31; }
__AMDGPU_INLINE unsigned ballot(bool vote) { return ::__ballot(vote) >> warp_start(); }

template <class T> __AMDGPU_INLINE T from_lane(T value, unsigned lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int &word : words) word = __builtin_amdgcn_ds_bpermute((warp_start() | lane) * 4, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

// CUDA's shuffles are overloads, of which the narrowest takes an `int`.
template <class T> using promoted = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int, T>;

template <class T, class Op> __AMDGPU_INLINE T reduce(unsigned mask, T value, Op op) {
  unsigned members = ballot(true) & mask;
  if (members == 0xffffffff) {
#pragma unroll
    for (unsigned step = 16; step; step /= 2) value = op(value, from_lane(value, lane() ^ step));
    return value;
  }
  T total = from_lane(value, __builtin_ctz(members));
  while (members &= members - 1) total = op(total, from_lane(value, __builtin_ctz(members)));
  return total;
}

} // namespace __amdgpu

__AMDGPU_PREFERRED void __syncwarp(unsigned mask = 0xffffffff) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__AMDGPU_PREFERRED unsigned __activemask() { return __amdgpu::ballot(true); }
__AMDGPU_PREFERRED unsigned __ballot(int vote) { return __amdgpu::ballot(vote); }
__AMDGPU_PREFERRED int __any(int vote) { return __ballot(vote) != 0; }
__AMDGPU_PREFERRED int __all(int vote) { return __ballot(!vote) == 0; }
__AMDGPU_INLINE unsigned __ballot_sync(unsigned mask, int vote) { return __ballot(vote) & mask; }
__AMDGPU_INLINE int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__AMDGPU_INLINE int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
__AMDGPU_INLINE int __uni_sync(unsigned mask, int vote) { return __all_sync(mask, vote) | !__any_sync(mask, vote); }

// `from` is the lane to read, given this one's place `at` in a segment that begins at `start`.
// Only the lanes that are read need a value.
#define __AMDGPU_SHUFFLE(name, from)                                                                \
  template <class T>                                                                                \
  __AMDGPU_INLINE __amdgpu::promoted<T> name(__attribute__((maybe_undef)) T value, unsigned by,     \
                                             int width = 32) {                                      \
    unsigned lane = __amdgpu::lane(), at = lane & (width - 1), start = lane - at;                   \
    by &= 31;                                                                                       \
    return __amdgpu::from_lane(value, from);                                                        \
  }                                                                                                 \
  template <class T>                                                                                \
  __AMDGPU_INLINE __amdgpu::promoted<T> name##_sync(unsigned, __attribute__((maybe_undef)) T value, \
                                                    unsigned by, int width = 32) {                  \
    return name(value, by, width);                                                                  \
  }

__AMDGPU_SHUFFLE(__shfl, start | (by & (width - 1)))
__AMDGPU_SHUFFLE(__shfl_up, by <= at ? lane - by : lane)
__AMDGPU_SHUFFLE(__shfl_down, at + by < width ? lane + by : lane)
__AMDGPU_SHUFFLE(__shfl_xor, (lane ^ by) < start + width ? lane ^ by : lane)

template <class T> __AMDGPU_INLINE unsigned __match_any_sync(unsigned mask, T value) {
  unsigned long long bits = 0;
  static_assert(sizeof value <= sizeof bits, "a value to match has at most 64 bits");
  __builtin_memcpy(&bits, &value, sizeof value);
  unsigned matching = 0;
  for (unsigned rest = __activemask() & mask; rest; rest &= rest - 1) {
    if (__amdgpu::from_lane(bits, __builtin_ctz(rest)) == bits) matching |= rest & -rest;
  }
  return matching;
}

template <class T> __AMDGPU_INLINE unsigned __match_all_sync(unsigned mask, T value, int *all) {
  *all = __match_any_sync(mask, value) == (__activemask() & mask);
  return *all ? mask : 0;
}

#define __AMDGPU_REDUCTION(name, T, result)                                  \
  __AMDGPU_INLINE T __reduce_##name##_sync(unsigned mask, T value) {         \
    return __amdgpu::reduce(mask, value, [](T a, T b) -> T { return result; }); \
  }

__AMDGPU_REDUCTION(add, int, unsigned(a) + unsigned(b))
__AMDGPU_REDUCTION(min, int, a < b ? a : b)
__AMDGPU_REDUCTION(max, int, a > b ? a : b)
__AMDGPU_REDUCTION(add, unsigned, a + b)
__AMDGPU_REDUCTION(min, unsigned, a < b ? a : b)
__AMDGPU_REDUCTION(max, unsigned, a > b ? a : b)
__AMDGPU_REDUCTION(and, unsigned, a & b)
__AMDGPU_REDUCTION(or, unsigned, a | b)
__AMDGPU_REDUCTION(xor, unsigned, a ^ b)
