//! The kernel! and DeviceData macros of amdgpu-launch.
