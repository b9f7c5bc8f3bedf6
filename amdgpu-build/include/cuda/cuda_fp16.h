#ifndef __CUDA_FP16_H__
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__

#ifdef __CUDA_NO_HALF_OPERATORS__
#define __HIP_NO_HALF_OPERATORS__ 1
#endif
#ifdef __CUDA_NO_HALF_CONVERSIONS__
#define __HIP_NO_HALF_CONVERSIONS__ 1
#endif

// HIP's casts to integers wrap, where CUDA's clamp. Its class's one `protected` is the way in.
#include <amdgpu/enter_hip.h>
#if HIP_VERSION_MAJOR == 6 && HIP_VERSION_MINOR == 4 && !defined(__HIP_NO_HALF_CONVERSIONS__)
#define protected                                                                                      \
  public:                                                                                              \
  template <class T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>> * = nullptr>  \
  __AMDGPU_PREFERRED_ON_HOST_TOO operator T() const {                                                  \
    return __amdgpu::to_integer<T>(float(data), __amdgpu::rz);                                         \
  }                                                                                                    \
  protected
#endif
#include <hip/hip_fp16.h>
#undef protected
#include <amdgpu/leave_hip.h>

#include <amdgpu/narrow_floats.h>

typedef __half __nv_half, nv_half;
typedef __half2 __nv_half2, nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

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
