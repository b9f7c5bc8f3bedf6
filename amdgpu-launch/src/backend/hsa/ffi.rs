//! The part of ROCr's C interface that is used. A test compares this file with the real headers.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

/// An `hsa_status_t`: an integer, because each release adds values.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Status(pub c_int);

/// An agent, ISA, pool, signal, reader, executable or symbol: each is a struct of one `uint64_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handle(pub u64);

constants! {
    HSA_STATUS_SUCCESS: c_int = 0;
    HSA_STATUS_ERROR: c_int = 0x1000;
    HSA_STATUS_ERROR_INVALID_ARGUMENT: c_int = 0x1001;
    HSA_STATUS_ERROR_INVALID_ALLOCATION: c_int = 0x1003;
    HSA_STATUS_ERROR_OUT_OF_RESOURCES: c_int = 0x1008;
    HSA_STATUS_ERROR_MEMORY_FAULT: c_int = 43;
    HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: u32 = 3;
    HSA_AGENT_INFO_WAVEFRONT_SIZE: u32 = 6;
    HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: u32 = 8;
    HSA_AGENT_INFO_DEVICE: u32 = 17;
    HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: u32 = 0xA002;
    HSA_AMD_AGENT_INFO_PRODUCT_NAME: u32 = 0xA009;
    HSA_AMD_AGENT_INFO_UUID: u32 = 0xA011;
    HSA_AMD_AGENT_INFO_MEMORY_AVAIL: u32 = 0xA015;
    HSA_DEVICE_TYPE_CPU: u32 = 0;
    HSA_DEVICE_TYPE_GPU: u32 = 1;
    HSA_ISA_INFO_NAME_LENGTH: u32 = 0;
    HSA_ISA_INFO_NAME: u32 = 1;
    HSA_AMD_MEMORY_POOL_INFO_SEGMENT: u32 = 0;
    HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: u32 = 1;
    HSA_AMD_MEMORY_POOL_INFO_SIZE: u32 = 2;
    HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: u32 = 5;
    HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED: u32 = 0;
    HSA_AMD_LINK_INFO_TYPE_XGMI: u32 = 4;
    HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS: u32 = 0;
    HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: u32 = 1;
    HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO: u32 = 2;
    HSA_AMD_SEGMENT_GLOBAL: u32 = 0;
    HSA_AMD_SEGMENT_GROUP: u32 = 3;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT: u32 = 1;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED: u32 = 2;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED: u32 = 4;
    HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG: u32 = 4;
    HSA_PROFILE_FULL: u32 = 1;
    HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT: u32 = 0;
    HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: u32 = 21;
    HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: u32 = 22;
    HSA_QUEUE_TYPE_SINGLE: u32 = 1;
    HSA_AMD_QUEUE_PRIORITY_LOW: u32 = 0;
    HSA_AMD_QUEUE_PRIORITY_HIGH: u32 = 2;
    HSA_EXT_POINTER_TYPE_UNKNOWN: u32 = 0;
    HSA_SIGNAL_CONDITION_LT: u32 = 2;
    HSA_WAIT_STATE_BLOCKED: u32 = 0;
    HSA_AMD_GPU_MEMORY_FAULT_EVENT: u32 = 0;
    HSA_AMD_GPU_HW_EXCEPTION_EVENT: u32 = 1;
    HSA_AMD_MEMORY_FAULT_READ_ONLY: u32 = 2;
    HSA_PACKET_TYPE_KERNEL_DISPATCH: u16 = 2;
    HSA_PACKET_TYPE_BARRIER_AND: u16 = 3;
    HSA_PACKET_HEADER_BARRIER: u16 = 8;
    HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE: u16 = 9;
    HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE: u16 = 11;
    HSA_FENCE_SCOPE_AGENT: u16 = 1;
    HSA_FENCE_SCOPE_SYSTEM: u16 = 2;
}

/// The start of an `amd_queue_t`, whose first member is the `hsa_queue_t`.
#[repr(C)]
pub struct amd_queue_t {
    _type_and_features: [u32; 2],
    pub base_address: *mut c_void,
    pub doorbell_signal: Handle,
    pub size: u32,
    _between: [u32; 9],
    pub group_segment_aperture_base_hi: u32,
    pub private_segment_aperture_base_hi: u32,
}

#[repr(C)]
pub struct hsa_kernel_dispatch_packet_t {
    pub header: u16,
    pub setup: u16,
    pub workgroup_size: [u16; 3],
    pub reserved0: u16,
    pub grid_size: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    pub reserved2: u64,
    pub completion_signal: Handle,
}

#[repr(C)]
#[derive(Default)]
pub struct hsa_barrier_and_packet_t {
    pub header: u16,
    pub reserved: [u16; 3],
    pub dep_signal: [Handle; 5],
    pub reserved2: u64,
    pub completion_signal: Handle,
}

/// An event, with the member of its union that describes a memory fault.
#[repr(C)]
pub struct hsa_amd_event_t {
    pub event_type: u32,
    pub agent: Handle,
    pub virtual_address: u64,
    pub fault_reason_mask: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct hsa_amd_profiling_dispatch_time_t {
    pub start: u64,
    pub end: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct hsa_amd_memory_pool_link_info_t {
    _speeds_and_atomics: [u32; 5],
    pub link_type: u32,
    pub numa_distance: u32,
}

/// The part that every release fills in.
#[repr(C)]
#[derive(Default)]
pub struct hsa_amd_pointer_info_t {
    pub size: u32,
    pub kind: u32,
    _addresses_size_and_owner: [u64; 5],
}

pub type Visit = unsafe extern "C" fn(item: Handle, data: *mut c_void) -> Status;
pub type OnQueueError = unsafe extern "C" fn(Status, *mut amd_queue_t, data: *mut c_void);
pub type OnEvent = unsafe extern "C" fn(*const hsa_amd_event_t, data: *mut c_void) -> Status;

functions! {
    fn hsa_init() -> Status;
    fn hsa_status_string(status: Status, text: *mut *const c_char) -> Status;
    fn hsa_system_get_info(attribute: u32, value: *mut c_void) -> Status;
    fn hsa_amd_register_system_event_handler(handler: OnEvent, data: *mut c_void) -> Status;
    fn hsa_iterate_agents(visit: Visit, data: *mut c_void) -> Status;
    fn hsa_agent_get_info(agent: Handle, attribute: u32, value: *mut c_void) -> Status;
    fn hsa_agent_iterate_isas(agent: Handle, visit: Visit, data: *mut c_void) -> Status;
    fn hsa_isa_get_info_alt(isa: Handle, attribute: u32, value: *mut c_void) -> Status;
    fn hsa_amd_agent_iterate_memory_pools(agent: Handle, visit: Visit, data: *mut c_void) -> Status;
    fn hsa_amd_memory_pool_get_info(pool: Handle, attribute: u32, value: *mut c_void) -> Status;
    fn hsa_amd_agent_memory_pool_get_info(
        agent: Handle, pool: Handle, attribute: u32, value: *mut c_void,
    ) -> Status;
    fn hsa_amd_memory_pool_allocate(
        pool: Handle, size: usize, flags: u32, memory: *mut *mut c_void,
    ) -> Status;
    fn hsa_amd_memory_pool_free(memory: *mut c_void) -> Status;
    fn hsa_amd_agents_allow_access(
        count: u32, agents: *const Handle, flags: *const u32, memory: *const c_void,
    ) -> Status;
    fn hsa_amd_pointer_info(
        memory: *const c_void, info: *mut hsa_amd_pointer_info_t, allocate: *const c_void,
        agent_count: *mut u32, agents: *mut *mut Handle,
    ) -> Status;
    fn hsa_amd_memory_lock(
        memory: *mut c_void, len: usize, agents: *const Handle, agent_count: c_int,
        mapped: *mut *mut c_void,
    ) -> Status;
    fn hsa_amd_memory_unlock(memory: *mut c_void) -> Status;
    fn hsa_amd_memory_async_copy(
        to: *mut c_void, to_agent: Handle, from: *const c_void, from_agent: Handle, len: usize,
        wait_count: u32, wait_for: *const Handle, completion: Handle,
    ) -> Status;
    fn hsa_signal_create(
        value: i64, consumer_count: u32, consumers: *const Handle, signal: *mut Handle,
    ) -> Status;
    fn hsa_signal_destroy(signal: Handle) -> Status;
    fn hsa_signal_load_scacquire(signal: Handle) -> i64;
    fn hsa_signal_silent_store_relaxed(signal: Handle, value: i64) -> ();
    fn hsa_signal_store_screlease(signal: Handle, value: i64) -> ();
    fn hsa_signal_wait_scacquire(
        signal: Handle, condition: u32, value: i64, timeout: u64, state: u32,
    ) -> i64;
    fn hsa_queue_create(
        agent: Handle, size: u32, kind: u32, on_error: OnQueueError, data: *mut c_void,
        private_hint: u32, group_hint: u32, queue: *mut *mut amd_queue_t,
    ) -> Status;
    fn hsa_amd_queue_set_priority(queue: *mut amd_queue_t, priority: u32) -> Status;
    fn hsa_queue_destroy(queue: *mut amd_queue_t) -> Status;
    fn hsa_queue_load_read_index_scacquire(queue: *const amd_queue_t) -> u64;
    fn hsa_queue_load_write_index_relaxed(queue: *const amd_queue_t) -> u64;
    fn hsa_queue_store_write_index_screlease(queue: *const amd_queue_t, index: u64) -> ();
    fn hsa_amd_profiling_set_profiler_enabled(queue: *mut amd_queue_t, enable: c_int) -> Status;
    fn hsa_amd_profiling_get_dispatch_time(
        agent: Handle, signal: Handle, time: *mut hsa_amd_profiling_dispatch_time_t,
    ) -> Status;
    fn hsa_code_object_reader_create_from_memory(
        object: *const c_void, size: usize, reader: *mut Handle,
    ) -> Status;
    fn hsa_code_object_reader_destroy(reader: Handle) -> Status;
    fn hsa_executable_create_alt(
        profile: u32, rounding: u32, options: *const c_char, executable: *mut Handle,
    ) -> Status;
    fn hsa_executable_load_agent_code_object(
        executable: Handle, agent: Handle, reader: Handle, options: *const c_char,
        loaded: *mut Handle,
    ) -> Status;
    fn hsa_executable_freeze(executable: Handle, options: *const c_char) -> Status;
    fn hsa_executable_destroy(executable: Handle) -> Status;
    fn hsa_executable_get_symbol_by_name(
        executable: Handle, name: *const c_char, agent: *const Handle, symbol: *mut Handle,
    ) -> Status;
    fn hsa_executable_symbol_get_info(symbol: Handle, attribute: u32, value: *mut c_void) -> Status;
}
