// Dot products, and arithmetic on the bytes or the halves of a word.
#pragma once

#include <amdgpu/preferred.h>

namespace __amdgpu {

template <class Lane> constexpr __device__ int lane_of(unsigned word, unsigned index) {
  return Lane(word >> 8 * sizeof(Lane) * index);
}

template <class Lane> constexpr __device__ int clamped(int x) {
  using limits = std::numeric_limits<Lane>;
  return x < limits::min() ? limits::min() : x > limits::max() ? limits::max() : x;
}

template <class Lane, class Op> __AMDGPU_INLINE unsigned each_lane(unsigned a, unsigned b, Op op) {
  unsigned result = 0;
#pragma unroll
  for (unsigned index = 0; index < 4 / sizeof(Lane); index++) {
    std::make_unsigned_t<Lane> lane = op(lane_of<Lane>(a, index), lane_of<Lane>(b, index));
    result |= unsigned(lane) << 8 * sizeof(Lane) * index;
  }
  return result;
}

template <class A, class B> __AMDGPU_INLINE unsigned dot(unsigned a, unsigned b, unsigned sum) {
#pragma unroll
  for (unsigned index = 0; index < 4 / sizeof(A); index++) sum += lane_of<A>(a, index) * lane_of<B>(b, index);
  return sum;
}

template <class Vector> __AMDGPU_INLINE unsigned word(Vector lanes) {
  unsigned word;
  __builtin_memcpy(&word, &lanes, sizeof word);
  return word;
}

} // namespace __amdgpu

__AMDGPU_PREFERRED int __dp4a(int a, int b, int sum) {
#if __has_builtin(__builtin_amdgcn_sdot4)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#elif __has_builtin(__builtin_amdgcn_sudot4)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
  return __amdgpu::dot<signed char, signed char>(a, b, sum);
#endif
}

__AMDGPU_PREFERRED unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
#if __has_builtin(__builtin_amdgcn_udot4)
  return __builtin_amdgcn_udot4(a, b, sum, false);
#else
  return __amdgpu::dot<unsigned char, unsigned char>(a, b, sum);
#endif
}

#define __AMDGPU_DOTS(T, sign, Halves, Bytes)                                                          \
  __AMDGPU_PREFERRED T __dp2a_lo(T a, T b, T sum) { return __amdgpu::dot<sign short, sign char>(a, b, sum); } \
  __AMDGPU_PREFERRED T __dp2a_hi(T a, T b, T sum) { return __dp2a_lo(a, T(b >> 16), sum); }            \
  __AMDGPU_DOT_OF_VECTORS(T, __dp4a, Bytes, Bytes)                                                     \
  __AMDGPU_DOT_OF_VECTORS(T, __dp2a_lo, Halves, Bytes)                                                 \
  __AMDGPU_DOT_OF_VECTORS(T, __dp2a_hi, Halves, Bytes)
#define __AMDGPU_DOT_OF_VECTORS(T, name, A, B) \
  __AMDGPU_PREFERRED T name(A a, B b, T sum) { return name(T(__amdgpu::word(a)), T(__amdgpu::word(b)), sum); }

__AMDGPU_DOTS(int, signed, short2, char4)
__AMDGPU_DOTS(unsigned, unsigned, ushort2, uchar4)

// HIP's goes through memory.
__AMDGPU_PREFERRED unsigned __byte_perm(unsigned low, unsigned high, unsigned nibbles) {
  unsigned bytes = (nibbles & 7) | (nibbles & 0x70) << 4 | (nibbles & 0x700) << 8 | (nibbles & 0x7000) << 12;
  return __builtin_amdgcn_perm(high, low, bytes);
}

// `result` is that of one `Lane`, from the integers `a` and `b`.
#define __AMDGPU_LANES(name, Type, result)                                               \
  __AMDGPU_PREFERRED unsigned name(unsigned first, unsigned second) {                    \
    using Lane = Type;                                                                   \
    return __amdgpu::each_lane<Lane>(first, second, [](int a, int b) { return result; }); \
  }
#define __AMDGPU_BOTH_WIDTHS(name, sign, result) \
  __AMDGPU_LANES(__v##name##2, sign short, result) __AMDGPU_LANES(__v##name##4, sign char, result)
#define __AMDGPU_BOTH_SIGNS(name, result) \
  __AMDGPU_BOTH_WIDTHS(name##s, signed, result) __AMDGPU_BOTH_WIDTHS(name##u, unsigned, result)
#define __AMDGPU_ORDERING(name, test) __AMDGPU_BOTH_SIGNS(cmp##name, -(test)) __AMDGPU_BOTH_SIGNS(set##name, test)

__AMDGPU_BOTH_WIDTHS(add, unsigned, a + b)
__AMDGPU_BOTH_WIDTHS(sub, unsigned, a - b)
__AMDGPU_BOTH_WIDTHS(addss, signed, __amdgpu::clamped<Lane>(a + b))
__AMDGPU_BOTH_WIDTHS(subss, signed, __amdgpu::clamped<Lane>(a - b))
__AMDGPU_BOTH_WIDTHS(addus, unsigned, __amdgpu::clamped<Lane>(a + b))
__AMDGPU_BOTH_WIDTHS(subus, unsigned, __amdgpu::clamped<Lane>(a - b))
__AMDGPU_BOTH_WIDTHS(haddu, unsigned, (a + b) >> 1)
__AMDGPU_BOTH_WIDTHS(cmpeq, unsigned, -(a == b))
__AMDGPU_BOTH_WIDTHS(cmpne, unsigned, -(a != b))
__AMDGPU_BOTH_WIDTHS(seteq, unsigned, a == b)
__AMDGPU_BOTH_WIDTHS(setne, unsigned, a != b)
__AMDGPU_BOTH_SIGNS(min, a < b ? a : b)
__AMDGPU_BOTH_SIGNS(max, a > b ? a : b)
__AMDGPU_BOTH_SIGNS(absdiff, a > b ? a - b : b - a)
__AMDGPU_BOTH_SIGNS(avg, (a + b + (a + b >= 0)) >> 1)
__AMDGPU_ORDERING(lt, a < b)
__AMDGPU_ORDERING(le, a <= b)
__AMDGPU_ORDERING(gt, a > b)
__AMDGPU_ORDERING(ge, a >= b)

#define __AMDGPU_DERIVED(n, Lane, ones)                                                                  \
  __AMDGPU_PREFERRED unsigned __vneg##n(unsigned a) { return __vsub##n(0, a); }                          \
  __AMDGPU_PREFERRED unsigned __vnegss##n(unsigned a) { return __vsubss##n(0, a); }                      \
  __AMDGPU_PREFERRED unsigned __vabs##n(unsigned a) { return __vabsdiffs##n(a, 0); }                     \
  __AMDGPU_PREFERRED unsigned __vabsss##n(unsigned a) { return __vmaxs##n(a, __vnegss##n(a)); }          \
  __AMDGPU_PREFERRED unsigned __vsads##n(unsigned a, unsigned b) {                                       \
    return __amdgpu::dot<Lane, Lane>(__vabsdiffs##n(a, b), ones, 0);                                     \
  }                                                                                                      \
  __AMDGPU_PREFERRED unsigned __vsadu##n(unsigned a, unsigned b) {                                       \
    return __amdgpu::dot<Lane, Lane>(__vabsdiffu##n(a, b), ones, 0);                                     \
  }

__AMDGPU_DERIVED(2, unsigned short, 0x00010001)
__AMDGPU_DERIVED(4, unsigned char, 0x01010101)
