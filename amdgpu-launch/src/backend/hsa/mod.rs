//! The HSA back end: ROCr, with packets written directly. This file has a device and its memory.

/// Calls a function of the table and checks its status.
macro_rules! call {
    ($hsa:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        let status = $crate::backend::exit::guarded(|| ($hsa.functions.$name)($($arg),*));
        $hsa.check(stringify!($name), status)
    }};
}

/// Reads an attribute of type `$ty`.
macro_rules! info {
    ($hsa:expr, $name:ident($($arg:expr),*) as $ty:ty) => {{
        let mut value: $ty = std::mem::zeroed();
        call!($hsa, $name($($arg,)* (&raw mut value).cast())).map(|()| value)
    }};
}

mod agents;
mod copy;
mod device;
mod fault;
mod ffi;
mod kernargs;
mod module;
mod ring;
mod runtime;
mod signal;
mod stream;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use amdgpu_object::{CodeObject, Processor};

use self::agents::Agents;
use self::device::HsaDevice;
use self::fault::Faults;
use self::kernargs::Flush;
use self::module::HsaModule;
use self::runtime::Hsa;
use self::stream::HsaStream;
use crate::backend::capabilities::Capabilities;
use crate::backend::location::{Location, Part, Place};
use crate::backend::priority::Priority;
use crate::backend::properties::Properties;
use crate::backend::raw::{RawDevice, RawModule, RawStream};
use crate::error::Result;

pub(crate) fn devices() -> Result<Vec<Properties>> {
    let hsa = Hsa::get()?;
    let gpus = agents::visible_gpus(hsa)?.into_iter().enumerate();
    gpus.map(|(index, gpu)| agents::properties(hsa, gpu, index))
        .collect()
}

/// Opens one of the [`devices`].
pub(crate) fn open(index: usize, processor: Processor) -> Result<Box<dyn RawDevice>> {
    let hsa = Hsa::get()?;
    let agents = Agents::find(hsa, index)?;
    Ok(Box::new(Arc::new(HsaDevice {
        hsa,
        family: processor.family(),
        kernarg_flush: Flush::choose(hsa, &agents, processor)?,
        agents,
        faults: Faults::watch(hsa)?,
        unqueued_copies: AtomicU64::new(0),
        // SAFETY: the attribute is a `uint64_t`.
        ticks_per_second: unsafe {
            info!(
                hsa,
                hsa_system_get_info(ffi::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) as u64
            )?
        },
    })))
}

impl RawDevice for Arc<HsaDevice> {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            answers_host_calls: false,
            checks_bounds: false,
            is_immediate: false,
            free_waits: false,
            has_managed_variables: false,
            max_dynamic_stack: None,
        }
    }

    fn allocate(&self, size: usize, place: Place) -> Result<u64> {
        let pool = match place {
            Place::Device => self.agents.device_pool,
            _ => self.agents.pinned_pool,
        };
        Ok(self.allocate_in(pool, size, 0, place)?.address)
    }

    unsafe fn free(&self, start: Location) {
        // SAFETY: the caller's promise.
        unsafe { self.release(start) };
    }

    fn free_memory(&self) -> Option<u64> {
        let attribute = ffi::HSA_AMD_AGENT_INFO_MEMORY_AVAIL;
        // SAFETY: the attribute is a `uint64_t`. ROCr 5.2 does not know it.
        unsafe {
            info!(
                self.hsa,
                hsa_agent_get_info(self.agents.gpu, attribute) as u64
            )
        }
        .ok()
    }

    unsafe fn copy_now(&self, to: Location, from: Location, len: usize) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe { copy::now(self, to, from, len) }
    }

    fn is_peer(&self, other: &dyn RawDevice) -> bool {
        (other as &dyn Any)
            .downcast_ref::<Self>()
            .is_some_and(|other| {
                let [ours, theirs] = [&self.agents, &other.agents];
                ours.peers.contains(&theirs.gpu) && theirs.peers.contains(&ours.gpu)
            })
    }

    unsafe fn copy_from_peer(
        &self,
        peer: &dyn RawDevice,
        to: Part,
        from: Part,
        len: usize,
    ) -> Result<bool> {
        match (peer as &dyn Any).downcast_ref::<Self>() {
            // SAFETY: the caller's promise.
            Some(peer) => unsafe { copy::between([self, peer], [to, from], len) },
            None => Ok(false),
        }
    }

    fn stream(&self, priority: Priority) -> Result<Box<dyn RawStream>> {
        self.faults.check()?;
        Ok(Box::new(HsaStream::create(self, priority)?))
    }

    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn RawModule>> {
        // Loading waits for the GPU inside ROCr, which would never end after a fault.
        self.faults.check()?;
        Ok(Box::new(HsaModule::new(self, object.bytes())?))
    }
}
