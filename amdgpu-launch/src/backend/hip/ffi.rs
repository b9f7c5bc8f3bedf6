//! The part of HIP's C interface that is used. A test compares this file with the real headers.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_uint, c_void};

/// A `hipError_t`: an integer, because each release adds values.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Status(pub c_int);

/// A stream, event, module, function, graph or node.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub *mut c_void);

// SAFETY: HIP's objects belong to the process, and it locks them itself.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

constants! {
    hipSuccess: c_int = 0;
    hipErrorInvalidValue: c_int = 1;
    hipErrorOutOfMemory: c_int = 2;
    hipErrorNoDevice: c_int = 100;
    hipErrorNotReady: c_int = 600;
    hipErrorIllegalAddress: c_int = 700;
    hipErrorLaunchFailure: c_int = 719;
    hipDeviceAttributeMaxThreadsPerBlock: c_int = 56;
    hipDeviceAttributeMultiprocessorCount: c_int = 63;
    hipDeviceAttributeMaxSharedMemoryPerBlock: c_int = 74;
    hipDeviceAttributeWarpSize: c_int = 87;
    hipLimitStackSize: c_int = 0;
    hipMemcpyDefault: c_int = 4;
    hipHostMallocDefault: c_uint = 0;
    hipStreamNonBlocking: c_uint = 1;
    hipEventDefault: c_uint = 0;
    hipEventDisableTiming: c_uint = 2;
    HIP_LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
    HIP_LAUNCH_PARAM_BUFFER_SIZE: usize = 2;
    HIP_LAUNCH_PARAM_END: usize = 3;
}

/// Each form of `hipGetDeviceProperties`, newest first, and where its struct has `gcnArchName`.
pub const PROPERTY_LAYOUTS: [(&str, usize); 2] = [
    ("hipGetDevicePropertiesR0600", 1160),
    ("hipGetDeviceProperties", 396),
];
/// More than any form of `hipDeviceProp_t` takes.
pub const PROPERTY_BYTES: usize = 4096;
pub type GetDeviceProperties = unsafe extern "C" fn(*mut c_void, c_int) -> Status;

/// The launch that counts work-items. Before 6.1 it has only its C++ name.
pub const LAUNCH_NAMES: [&str; 2] = [
    "hipExtModuleLaunchKernel",
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j",
];
/// Function, grid, work-group, dynamic LDS, stream, parameters, extra, two events, flags.
#[rustfmt::skip]
pub type ExtModuleLaunchKernel = unsafe extern "C" fn(
    Handle, u32, u32, u32, u32, u32, u32, usize, Handle, *mut *mut c_void, *mut *mut c_void,
    Handle, Handle, u32,
) -> Status;

#[repr(C)]
pub struct hipKernelNodeParams {
    pub blockDim: [u32; 3],
    pub extra: *mut *mut c_void,
    pub func: Handle,
    pub gridDim: [u32; 3],
    pub kernelParams: *mut *mut c_void,
    pub sharedMemBytes: c_uint,
}

/// `hipDeviceSetLimit`, which came with 5.3.
pub type DeviceSetLimit = unsafe extern "C" fn(c_int, usize) -> Status;

linkable_functions! {
    fn hipInit(flags: c_uint) -> Status;
    fn hipRuntimeGetVersion(version: *mut c_int) -> Status;
    fn hipGetErrorName(status: Status) -> *const c_char;
    fn hipGetLastError() -> Status;
    fn hipGetDeviceCount(count: *mut c_int) -> Status;
    fn hipGetDevice(device: *mut c_int) -> Status;
    fn hipSetDevice(device: c_int) -> Status;
    fn hipDeviceGetName(name: *mut c_char, len: c_int, device: c_int) -> Status;
    fn hipDeviceTotalMem(bytes: *mut usize, device: c_int) -> Status;
    fn hipDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int) -> Status;
    fn hipDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int) -> Status;
    fn hipDeviceGetLimit(value: *mut usize, limit: c_int) -> Status;
    fn hipMalloc(memory: *mut *mut c_void, size: usize) -> Status;
    fn hipFree(memory: *mut c_void) -> Status;
    fn hipHostMalloc(memory: *mut *mut c_void, size: usize, flags: c_uint) -> Status;
    fn hipHostFree(memory: *mut c_void) -> Status;
    fn hipMemcpyAsync(
        to: *mut c_void, from: *const c_void, len: usize, kind: c_int, stream: Handle,
    ) -> Status;
    fn hipMemGetInfo(free: *mut usize, total: *mut usize) -> Status;
    fn hipStreamCreateWithPriority(stream: *mut Handle, flags: c_uint, priority: c_int) -> Status;
    fn hipStreamDestroy(stream: Handle) -> Status;
    fn hipStreamSynchronize(stream: Handle) -> Status;
    fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint) -> Status;
    fn hipEventCreateWithFlags(event: *mut Handle, flags: c_uint) -> Status;
    fn hipEventDestroy(event: Handle) -> Status;
    fn hipEventRecord(event: Handle, stream: Handle) -> Status;
    fn hipEventQuery(event: Handle) -> Status;
    fn hipEventElapsedTime(milliseconds: *mut f32, start: Handle, stop: Handle) -> Status;
    fn hipGraphCreate(graph: *mut Handle, flags: c_uint) -> Status;
    fn hipGraphDestroy(graph: Handle) -> Status;
    fn hipGraphAddKernelNode(
        node: *mut Handle, graph: Handle, after: *const Handle, after_count: usize,
        params: *const hipKernelNodeParams,
    ) -> Status;
    fn hipGraphInstantiate(
        executable: *mut Handle, graph: Handle, failed: *mut Handle, log: *mut c_char, log_len: usize,
    ) -> Status;
    fn hipGraphExecKernelNodeSetParams(
        executable: Handle, node: Handle, params: *const hipKernelNodeParams,
    ) -> Status;
    fn hipGraphExecDestroy(executable: Handle) -> Status;
    fn hipGraphLaunch(executable: Handle, stream: Handle) -> Status;
    fn hipModuleLoadData(module: *mut Handle, image: *const c_void) -> Status;
    fn hipModuleUnload(module: Handle) -> Status;
    fn hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) -> Status;
    fn hipModuleGetGlobal(
        address: *mut *mut c_void, size: *mut usize, module: Handle, name: *const c_char,
    ) -> Status;
}
