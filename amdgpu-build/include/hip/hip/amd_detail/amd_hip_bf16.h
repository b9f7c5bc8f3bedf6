// HIP's bfloat16, with its faults corrected: comparisons of pairs that get the second lane wrong,
// and a double that is rounded twice.
#pragma once
#pragma clang system_header

#include_next <hip/amd_detail/amd_hip_bf16.h>

#include <amdgpu/comparisons.h>
#include <amdgpu/rounding.h>

__AMDGPU_COMPARISONS(__hip_bfloat16, __hip_bfloat162, bfloat16)
__AMDGPU_OPERATOR(__hip_bfloat16, !=, __hneu)
__AMDGPU_OPERATOR(__hip_bfloat162, <, __hblt2)
__AMDGPU_OPERATOR(__hip_bfloat162, <=, __hble2)
__AMDGPU_OPERATOR(__hip_bfloat162, >, __hbgt2)
__AMDGPU_OPERATOR(__hip_bfloat162, >=, __hbge2)

__AMDGPU_PREFERRED_ON_HOST_TOO __hip_bfloat16 __double2bfloat16(double x) {
  return __float2bfloat16(__amdgpu::to_odd(x));
}
