// HIP's half, with its faults corrected: conversions to and from integers that ignore their
// rounding mode, and comparisons that are wrong for NaN.
#pragma once
#pragma clang system_header

#include_next <hip/amd_detail/amd_hip_fp16.h>

#include <amdgpu/comparisons.h>
#include <amdgpu/rounding.h>

__AMDGPU_INTEGER_CONVERSIONS(__half, half)
__AMDGPU_COMPARISONS(__half, __half2, half)

#ifndef __HIP_NO_HALF_OPERATORS__
__AMDGPU_OPERATOR(__half, <=, __hle)
__AMDGPU_OPERATOR(__half, >=, __hge)
__AMDGPU_OPERATOR(__half2, <=, __hble2)
__AMDGPU_OPERATOR(__half2, >=, __hbge2)
#endif
