// The header that nvcc puts before every source.
#ifndef __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_H__
// Programs test for these.
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__

// HIP's `*_sync` functions take masks of 64 lanes.
#undef HIP_ENABLE_WARP_SYNC_BUILTINS
#define HIP_DISABLE_WARP_SYNC_BUILTINS

#include <amdgpu/hide_names.h>
// The host's structs have members such as `warpSize`, which must keep their names.
#include <hip/hip_common.h>
#include <hip/hip_runtime_api.h>

#include <amdgpu/enter_hip.h>
#include <hip/hip_runtime.h>
#include <amdgpu/leave_hip.h>
#include <amdgpu/unhide_names.h>
#undef MASK1
#undef MASK2

#include <float.h>
#include <string.h>

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDART_VERSION 12000
#define CUDA_VERSION 12000
// Ada's number, the first with every type that these headers have.
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 890
#endif
#define __CUDA_ARCH_LIST__ __CUDA_ARCH__

#define __builtin_align__(bytes) __align__(bytes)
#define __grid_constant__
#define __maxnreg__(registers)
// HIP would take the second argument, a number of blocks, for a number of waves.
#undef __launch_bounds__
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))

#include <amdgpu/vectors.h>

#include <amdgpu/atomics.h>
#include <amdgpu/host.h>
#include <amdgpu/intrinsics.h>
#include <amdgpu/maths.h>
#include <amdgpu/packed_integers.h>
#include <amdgpu/warp.h>

// Clang refuses PTX's operands even in a function that nothing calls. With these macros, each
// statement of it is an error only if it reaches the assembler.
#ifdef __AMDGPU_PTX__
#define __AMDGPU_TEXT(line) #line
#define __AMDGPU_REFUSAL_AT(line) ".error \"inline PTX at " __FILE__ ":" __AMDGPU_TEXT(line) "\""
#define __AMDGPU_REFUSAL __AMDGPU_REFUSAL_AT(__LINE__)
#define asm(...) asm(__AMDGPU_REFUSAL)
#define __asm__(...) __asm__(__AMDGPU_REFUSAL)
// A statement with no text and no operand to set is only a barrier for the compiler.
constexpr bool __amdgpu_is_barrier(const char *text) {
  if (text[0] != '"' || text[1] != '"') return false;
  const char *rest = text + 2 + (text[2] == ' ');
  return !*rest || (*rest == ':' && !__builtin_char_memchr(rest, '=', __builtin_strlen(rest)));
}
template <bool is_barrier> constexpr int __amdgpu_is_code = !is_barrier;
#define __AMDGPU_UNLESS_EMPTY(text) \
  (".if %0\n" __AMDGPU_REFUSAL "\n.endif" : : "n"(__amdgpu_is_code<__amdgpu_is_barrier(text)>) : "memory")
#define volatile(...) volatile __AMDGPU_UNLESS_EMPTY(#__VA_ARGS__)
#define __volatile__(...) __volatile__ __AMDGPU_UNLESS_EMPTY(#__VA_ARGS__)
#endif

#endif
