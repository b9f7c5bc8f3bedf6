//! Where a queue's arguments go, by HIP's rule, and how the GPU gets to see those in its own memory.

use std::sync::atomic::{Ordering, fence};

use amdgpu_object::Processor;

use super::agents::{self, Agents};
use super::runtime::Hsa;
use crate::env;
use crate::error::Result;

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
