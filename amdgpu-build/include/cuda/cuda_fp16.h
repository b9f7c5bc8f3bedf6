#ifndef __CUDA_FP16_H__
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__

#ifdef __CUDA_NO_HALF_OPERATORS__
#define __HIP_NO_HALF_OPERATORS__ 1
#endif
#ifdef __CUDA_NO_HALF_CONVERSIONS__
#define __HIP_NO_HALF_CONVERSIONS__ 1
#endif

// These hold bits, where HIP's start with a number.
typedef struct alignas(2) __half_raw { unsigned short x; } __nv_half_raw;
typedef struct alignas(4) __half2_raw { unsigned short x, y; } __nv_half2_raw;

// HIP's casts to integers wrap, where CUDA's clamp.
#if HIP_VERSION_MAJOR == 6 && HIP_VERSION_MINOR == 4 && !defined(__HIP_NO_HALF_CONVERSIONS__)
#define __AMDGPU_HALF_CASTS                                                                           \
  template <class T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>> * = nullptr> \
  __AMDGPU_PREFERRED_ON_HOST_TOO operator T() const {                                                 \
    return __amdgpu::to_integer<T>(float(data), __amdgpu::rz);                                        \
  }
#else
#define __AMDGPU_HALF_CASTS
#endif

// The ways into HIP's classes are the one `protected` of `__half`, and the one `operator __half2_raw()`.
#define protected                                                                                \
  public:                                                                                        \
  __AMDGPU_HALF_CASTS                                                                            \
  __host__ __device__ __half(const __nv_half_raw &raw) : __x(raw.x) {}                           \
  __host__ __device__ operator __nv_half_raw() const { return {__x}; }                           \
  __host__ __device__ operator __nv_half_raw() const volatile { return {__x}; }                  \
  __host__ __device__ __half &operator=(const __nv_half_raw &raw) { return __x = raw.x, *this; } \
  __host__ __device__ volatile __half &operator=(const volatile __nv_half_raw &raw) volatile {   \
    __x = raw.x;                                                                                 \
    return *this;                                                                                \
  }                                                                                              \
  protected
#define __hip_half2_raw()                                                                               \
  __nv_half2_raw() const { return __builtin_bit_cast(__nv_half2_raw, data); }                           \
  __host__ __device__ __half2(const __nv_half2_raw &raw) : data(__builtin_bit_cast(_Float16_2, raw)) {} \
  __host__ __device__ operator __hip_half2_raw()
#include <amdgpu/enter_hip.h>
#include <hip/hip_fp16.h>
#undef protected
#undef __hip_half2_raw
#include <amdgpu/leave_hip.h>

#include <amdgpu/narrow_floats.h>

typedef __half __nv_half, nv_half;
typedef __half2 __nv_half2, nv_half2;

#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)

__AMDGPU_NARROW_FLOAT(__half, __half2, half)
#ifndef __HIP_NO_HALF_OPERATORS__
__AMDGPU_OPERATOR(__half2, !=, __hbneu2)
#endif

__AMDGPU_PREFERRED_ON_HOST_TOO __half2 __float22half2_rn(float2 x) { return __floats2half2_rn(x.x, x.y); }
__AMDGPU_PREFERRED_ON_HOST_TOO float2 __half22float2(__half2 x) { return {__low2float(x), __high2float(x)}; }
__AMDGPU_PREFERRED_ON_HOST_TOO __half __double2half(double x) { return __float2half(__amdgpu::to_odd(x)); }

#endif
