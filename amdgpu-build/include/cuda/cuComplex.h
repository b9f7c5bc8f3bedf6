#pragma once

#include <amdgpu/enter_hip.h>
#include <hip/hip_complex.h>
#include <amdgpu/leave_hip.h>

#include <amdgpu/renamed_complex.h>
