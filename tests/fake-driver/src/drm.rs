//! The part of libdrm that ROCm calls, as in `xf86drm.h` and `amdgpu.h`.

use std::ffi::{c_char, c_int};
use std::fs::File;
use std::os::fd::IntoRawFd;

use crate::CLOCK_HZ;

/// An `amdgpu_device_handle`. ROCm learns nothing through it that differs between the fake GPUs.
type Device = usize;

/// The start of `struct amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    unused: [u32; 18],
    counter_khz: u32,
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    File::open(format!("/dev/dri/renderD{minor}")).map_or(-libc::ENOENT, File::into_raw_fd)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    _fd: c_int,
    major: &mut u32,
    minor: &mut u32,
    device: &mut Device,
) -> c_int {
    (*major, *minor, *device) = (3, 54, 1);
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: Device) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(_device: Device) -> c_int {
    // A new one each time, since the thunk closes it when ROCr shuts down.
    let device = File::options().read(true).write(true).open("/dev/kfd");
    device.map_or(-libc::ENOENT, File::into_raw_fd)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: Device) -> *const c_char {
    c"Simulated AMD GPU".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(_device: Device, info: *mut GpuInfo) -> c_int {
    let known = GpuInfo {
        unused: [0; 18],
        counter_khz: (CLOCK_HZ / 1000) as u32,
    };
    // SAFETY: the caller passes a whole `amdgpu_gpu_info`.
    unsafe { info.write(known) };
    0
}
