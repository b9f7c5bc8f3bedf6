// The device functions that HIP lacks, or to which it gives another meaning.
#pragma once

#include <amdgpu/preferred.h>
#include <amdgpu/rounding.h>
#include <type_traits>

// HIP gives these results the other sign.
__AMDGPU_PREFERRED int __popc(unsigned x) { return __builtin_popcount(x); }
__AMDGPU_PREFERRED int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__AMDGPU_PREFERRED unsigned __fns(unsigned mask, unsigned base, int offset) { return __fns32(mask, base, offset); }

// Clang has a few of these, and would cut the other types' values down to fit them.
#define __AMDGPU_MIN_MAX(T, A, B)                                                        \
  __AMDGPU_PREFERRED_ON_HOST_TOO T min(A a, B b) { return (T)a < (T)b ? a : b; }         \
  __AMDGPU_PREFERRED_ON_HOST_TOO T max(A a, B b) { return (T)a > (T)b ? a : b; }
#define __AMDGPU_INTEGER_MIN_MAX(Signed)                                                 \
  __AMDGPU_MIN_MAX(Signed, Signed, Signed)                                               \
  __AMDGPU_MIN_MAX(unsigned Signed, unsigned Signed, unsigned Signed)                    \
  __AMDGPU_MIN_MAX(unsigned Signed, Signed, unsigned Signed)                             \
  __AMDGPU_MIN_MAX(unsigned Signed, unsigned Signed, Signed)
#define __AMDGPU_FLOAT_MIN_MAX(T, A, B, suffix)                                          \
  __AMDGPU_PREFERRED_ON_HOST_TOO T min(A a, B b) { return __builtin_fmin##suffix(a, b); } \
  __AMDGPU_PREFERRED_ON_HOST_TOO T max(A a, B b) { return __builtin_fmax##suffix(a, b); }
#define __AMDGPU_NAMED_MIN_MAX(T, prefix)                                                \
  __AMDGPU_PREFERRED_ON_HOST_TOO T prefix##min(T a, T b) { return min(a, b); }           \
  __AMDGPU_PREFERRED_ON_HOST_TOO T prefix##max(T a, T b) { return max(a, b); }

__AMDGPU_INTEGER_MIN_MAX(int)
__AMDGPU_INTEGER_MIN_MAX(long)
__AMDGPU_INTEGER_MIN_MAX(long long)
__AMDGPU_FLOAT_MIN_MAX(float, float, float, f)
__AMDGPU_FLOAT_MIN_MAX(double, double, double, )
__AMDGPU_FLOAT_MIN_MAX(double, float, double, )
__AMDGPU_FLOAT_MIN_MAX(double, double, float, )
__AMDGPU_NAMED_MIN_MAX(unsigned, u)
__AMDGPU_NAMED_MIN_MAX(long long, ll)
__AMDGPU_NAMED_MIN_MAX(unsigned long long, ull)

__AMDGPU_PREFERRED float __fmaf_ieee_rn(float a, float b, float c) { return fmaf(a, b, c); }
__AMDGPU_PREFERRED float __tanhf(float x) { return tanhf(x); }

// A conversion that does not fit is clamped, where C++ leaves it undefined.
#define __AMDGPU_FLOAT_TO(mode, Integer, integer)                                                  \
  __AMDGPU_PREFERRED Integer __float2##integer##_##mode(float x) {                                 \
    return __amdgpu::to_integer<Integer>(x, __amdgpu::mode);                                       \
  }                                                                                                \
  __AMDGPU_PREFERRED Integer __double2##integer##_##mode(double x) {                               \
    return __amdgpu::to_integer<Integer>(x, __amdgpu::mode);                                       \
  }

__AMDGPU_EACH_ROUNDING(__AMDGPU_FLOAT_TO, int, int)
__AMDGPU_EACH_ROUNDING(__AMDGPU_FLOAT_TO, unsigned, uint)
__AMDGPU_EACH_ROUNDING(__AMDGPU_FLOAT_TO, long long, ll)
__AMDGPU_EACH_ROUNDING(__AMDGPU_FLOAT_TO, unsigned long long, ull)

// Hints for the caches are dropped. The loads and stores that go past the first level must see and
// reach other blocks, as those of `volatile` do.
namespace __amdgpu {

template <class T> using short_word_of = std::conditional_t<
    alignof(T) == 4, unsigned, std::conditional_t<alignof(T) == 2, unsigned short, unsigned char>>;
template <class T> using word_of = std::conditional_t<alignof(T) % 8 == 0, unsigned long long, short_word_of<T>>;

template <class T> __AMDGPU_INLINE T load_past_cache(const T *address) {
  word_of<T> words[sizeof(T) / sizeof(word_of<T>)];
  typedef word_of<T> __attribute__((may_alias)) Word;
  const volatile Word *from = reinterpret_cast<const volatile Word *>(address);
  for (auto &word : words) word = *from++;
  T value;
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}

template <class T> __AMDGPU_INLINE void store_past_cache(T *address, T value) {
  word_of<T> words[sizeof(T) / sizeof(word_of<T>)];
  __builtin_memcpy(words, &value, sizeof value);
  typedef word_of<T> __attribute__((may_alias)) Word;
  volatile Word *to = reinterpret_cast<volatile Word *>(address);
  for (auto word : words) *to++ = word;
}

template <class T> struct same { using type = T; };

} // namespace __amdgpu

template <class T> __AMDGPU_INLINE T __ldg(const T *address) { return *address; }
template <class T> __AMDGPU_INLINE T __ldca(const T *address) { return *address; }
template <class T> __AMDGPU_INLINE T __ldcs(const T *address) { return *address; }
template <class T> __AMDGPU_INLINE T __ldlu(const T *address) { return *address; }
template <class T> __AMDGPU_INLINE T __ldcg(const T *address) { return __amdgpu::load_past_cache(address); }
template <class T> __AMDGPU_INLINE T __ldcv(const T *address) { return __amdgpu::load_past_cache(address); }

#define __AMDGPU_STORE(name, store) \
  template <class T> __AMDGPU_INLINE void name(T *address, typename __amdgpu::same<T>::type value) { store; }

__AMDGPU_STORE(__stwb, *address = value)
__AMDGPU_STORE(__stcs, *address = value)
__AMDGPU_STORE(__stcg, __amdgpu::store_past_cache(address, value))
__AMDGPU_STORE(__stwt, __amdgpu::store_past_cache(address, value))

__AMDGPU_PREFERRED unsigned __isShared(const void *address) { return __builtin_amdgcn_is_shared(address); }
__AMDGPU_PREFERRED unsigned __isLocal(const void *address) { return __builtin_amdgcn_is_private(address); }
__AMDGPU_PREFERRED unsigned __isGlobal(const void *address) { return !__isShared(address) && !__isLocal(address); }

__AMDGPU_PREFERRED size_t __cvta_generic_to_shared(const void *address) {
  return (size_t)(const __attribute__((address_space(3))) void *)address;
}

// CUDA allows any time from zero to twice what is asked.
__AMDGPU_PREFERRED void __nanosleep(unsigned) { __builtin_amdgcn_s_sleep(1); }

// A launch starts only when the one before it has ended.
__AMDGPU_INLINE void cudaGridDependencySynchronize() {}
__AMDGPU_INLINE void cudaTriggerProgrammaticLaunchCompletion() {}

// Macros put this in host code too, which nvcc does not read while `__CUDA_ARCH__` is defined.
__AMDGPU_PREFERRED_ON_HOST_TOO __attribute__((noreturn)) void __trap() { __builtin_trap(); }
