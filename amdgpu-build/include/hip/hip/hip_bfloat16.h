// HIP's older bfloat16, whose `<=` and `>=` are true for NaN.
#pragma once
#pragma clang system_header

#include_next <hip/hip_bfloat16.h>

#include <amdgpu/preferred.h>

__AMDGPU_PREFERRED_ON_HOST_TOO bool operator<=(hip_bfloat16 a, hip_bfloat16 b) { return float(a) <= float(b); }
__AMDGPU_PREFERRED_ON_HOST_TOO bool operator>=(hip_bfloat16 a, hip_bfloat16 b) { return float(a) >= float(b); }
