//! Where a queue's arguments go, by HIP's rule, and how the GPU gets to see those in its own memory.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use amdgpu_object::Processor;

use super::agents::{self, Agents};
use super::device::{HsaDevice, QueueMemory};
use super::ffi;
use super::runtime::Hsa;
use crate::backend::location::Place;
use crate::env;
use crate::error::{ErrorKind, Result};

/// What makes the host's writes to device memory arrive before the GPU starts a kernel.
#[derive(Clone, Copy)]
pub(super) enum Flush {
    /// XGMI keeps them in order.
    Fence,
    /// Over PCIe, a read does not pass earlier writes.
    ReadBack,
}

impl Flush {
    /// The way for this GPU, or `None` if its arguments stay in host memory.
    pub fn choose(hsa: &Hsa, agents: &Agents, processor: Processor) -> Result<Option<Self>> {
        const FORCE: &str = "HIP_FORCE_DEV_KERNARG";
        let version = processor.version();
        let is_default = matches!(version, [9, 4 | 5, _]);
        let is_wanted = env::os(FORCE).map_or(is_default, |_| env::is_on(FORCE));
        // Other hosts may fault on an unaligned store to a device.
        if !is_wanted
            || !cfg!(target_arch = "x86_64")
            || !agents::reaches(hsa, agents.cpu, agents.device_pool)?
        {
            return Ok(None);
        }
        Ok(match version {
            _ if agents.cpu_link_is_xgmi => Some(Self::Fence),
            [9, 0, 10] | [9, 4 | 5, _] => Some(Self::ReadBack),
            _ => None,
        })
    }

    /// # Safety
    /// `last` is the last byte of arguments written to this GPU's memory, and `value` its value.
    pub unsafe fn run(self, last: *mut u8, value: u8) {
        drain_stores();
        if let Self::ReadBack = self {
            // SAFETY: the caller's promise.
            unsafe {
                last.write_volatile(value);
                drain_stores();
                last.read_volatile();
            }
        }
    }
}

/// Sends on the stores that the processor is combining, which an atomic fence need not do.
fn drain_stores() {
    fence(Ordering::SeqCst);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_mfence();
    }
}

/// Memory for a queue's arguments, and its flush if it is the device's.
pub(super) fn allocate(
    device: &Arc<HsaDevice>,
    size: usize,
) -> Result<(QueueMemory, Option<Flush>)> {
    // Newer GPUs prefetch arguments as code. ROCr 5 knows none of them, and refuses any flag.
    let allocate_in = |pool, place| {
        let with = |flags| QueueMemory::new(device, pool, size, flags, place);
        match with(ffi::HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG) {
            Err(cause) if cause.code() == Some(ffi::HSA_STATUS_ERROR_INVALID_ARGUMENT) => with(0),
            allocated => allocated,
        }
    };
    if device.kernarg_flush.is_some() {
        match allocate_in(device.agents.device_pool, Place::Device) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {}
            allocated => return Ok((allocated?, device.kernarg_flush)),
        }
    }
    Ok((
        allocate_in(device.agents.kernarg_pool, Place::Pinned)?,
        None,
    ))
}
