// CUDA's atomics. HIP has some more, which programs define for themselves, and lacks others.
#pragma once

#include <amdgpu/preferred.h>

#define __AMDGPU_ATOMIC(name, T)                                                                    \
  __AMDGPU_INLINE T name(T *address, T value) { return __hip_##name(address, value); }              \
  __AMDGPU_INLINE T name##_system(T *address, T value) { return __hip_##name##_system(address, value); }
#define __AMDGPU_INTEGER_ATOMICS(T)                                                                 \
  __AMDGPU_ATOMIC(atomicAdd, T) __AMDGPU_ATOMIC(atomicExch, T) __AMDGPU_ATOMIC(atomicMin, T)        \
  __AMDGPU_ATOMIC(atomicMax, T) __AMDGPU_ATOMIC(atomicAnd, T) __AMDGPU_ATOMIC(atomicOr, T)          \
  __AMDGPU_ATOMIC(atomicXor, T)                                                                     \
  __AMDGPU_INLINE T atomicCAS(T *address, T old, T value) { return __hip_atomicCAS(address, old, value); } \
  __AMDGPU_INLINE T atomicCAS_system(T *address, T old, T value) { return __hip_atomicCAS_system(address, old, value); }

__AMDGPU_INTEGER_ATOMICS(int)
__AMDGPU_INTEGER_ATOMICS(unsigned)
__AMDGPU_INTEGER_ATOMICS(unsigned long long)
__AMDGPU_ATOMIC(atomicSub, int)
__AMDGPU_ATOMIC(atomicSub, unsigned)
__AMDGPU_ATOMIC(atomicMin, long long)
__AMDGPU_ATOMIC(atomicMax, long long)
__AMDGPU_ATOMIC(atomicAdd, float)
__AMDGPU_ATOMIC(atomicAdd, double)
__AMDGPU_ATOMIC(atomicExch, float)

__AMDGPU_PREFERRED unsigned short atomicCAS(unsigned short *address, unsigned short expected,
                                            unsigned short value) {
  __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

__AMDGPU_PREFERRED unsigned atomicInc_system(unsigned *address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "");
}

__AMDGPU_PREFERRED unsigned atomicDec_system(unsigned *address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "");
}

// What is atomic for the device is so for a block.
#define atomicAdd_block atomicAdd
#define atomicSub_block atomicSub
#define atomicExch_block atomicExch
#define atomicMin_block atomicMin
#define atomicMax_block atomicMax
#define atomicInc_block atomicInc
#define atomicDec_block atomicDec
#define atomicCAS_block atomicCAS
#define atomicAnd_block atomicAnd
#define atomicOr_block atomicOr
#define atomicXor_block atomicXor

// `atomicAdd` for a 16-bit float or a pair, which `Bits` holds.
#define __AMDGPU_ATOMIC_ADD(T, Bits, add)                                                       \
  __AMDGPU_PREFERRED T atomicAdd(T *address, T value) {                                         \
    Bits *word = reinterpret_cast<Bits *>(address);                                             \
    Bits seen = __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), expected;  \
    T old;                                                                                      \
    do {                                                                                        \
      expected = seen;                                                                          \
      __builtin_memcpy(&old, &seen, sizeof old);                                                \
      T sum = add(old, value);                                                                  \
      __builtin_memcpy(&seen, &sum, sizeof sum);                                                \
      seen = atomicCAS(word, expected, seen);                                                   \
    } while (seen != expected);                                                                 \
    return old;                                                                                 \
  }
