#pragma once

#include <amdgpu/enter_hip.h>
#include <hip/hip_math_constants.h>
#include <amdgpu/leave_hip.h>

#include <amdgpu/renamed_constants.h>
