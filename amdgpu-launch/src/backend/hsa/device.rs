//! One of ROCr's GPUs, and allocation from its pools.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use amdgpu_object::Family;

use super::agents::Agents;
use super::fault::Faults;
use super::ffi::{self, Handle};
use super::kernargs::Flush;
use super::runtime::Hsa;
use crate::backend::location::{Location, Place};
use crate::error::{Error, ErrorKind, Result};

pub(super) struct HsaDevice {
    pub hsa: &'static Hsa,
    pub family: Family,
    pub agents: Agents,
    pub faults: Faults,
    /// Set if its queues keep their arguments in its own memory.
    pub kernarg_flush: Option<Flush>,
    /// How many copies have been made on no queue. Caches may hold what they overwrote.
    pub unqueued_copies: AtomicU64,
    pub ticks_per_second: u64,
}

impl HsaDevice {
    pub fn allocate_in(
        &self,
        pool: Handle,
        size: usize,
        flags: u32,
        place: Place,
    ) -> Result<Location> {
        let mut memory = null_mut();
        // SAFETY: `memory` is valid for the write.
        unsafe {
            call!(
                self.hsa,
                hsa_amd_memory_pool_allocate(pool, size, flags, &mut memory)
            )
        }
        .map_err(|cause| match cause.code() {
            // This is what a size beyond the pool's gets.
            code @ Some(ffi::HSA_STATUS_ERROR_INVALID_ALLOCATION) => {
                Error::new(ErrorKind::OutOfMemory, code, cause.to_string())
            }
            _ => cause,
        })?;
        let start = Location {
            address: memory.expose_provenance() as u64,
            place,
        };
        if place == Place::Pinned {
            let gpu = &self.agents.gpu;
            // SAFETY: the memory is from a pool, and is freed only if it cannot be used.
            unsafe {
                call!(
                    self.hsa,
                    hsa_amd_agents_allow_access(1, gpu, null(), memory)
                )
                .inspect_err(|_| self.release(start))?;
            }
        }
        Ok(start)
    }

    /// # Safety
    /// `start` came from `allocate_in`, and nothing uses it any more.
    pub unsafe fn release(&self, start: Location) {
        // SAFETY: the caller's promise. A failure only leaks.
        let _ = unsafe { call!(self.hsa, hsa_amd_memory_pool_free(start.as_ptr().cast())) };
    }
}

/// Memory of a queue's own, which goes with the queue.
pub(super) struct QueueMemory {
    device: Arc<HsaDevice>,
    pub start: Location,
}

impl QueueMemory {
    pub fn new(
        device: &Arc<HsaDevice>,
        pool: Handle,
        size: usize,
        flags: u32,
        place: Place,
    ) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            start: device.allocate_in(pool, size, flags, place)?,
        })
    }
}

impl Drop for QueueMemory {
    fn drop(&mut self) {
        // SAFETY: a queue lets go of its memory only when nothing in flight uses it.
        unsafe { self.device.release(self.start) };
    }
}

/// Memory for a queue's arguments, and its flush if it is the device's.
pub(super) fn allocate_kernargs(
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
