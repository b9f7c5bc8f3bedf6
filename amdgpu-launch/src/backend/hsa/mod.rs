//! The HSA back end: the library, and a device with its memory.

/// Calls a function of the table and checks its status.
macro_rules! call {
    ($hsa:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $hsa.check(stringify!($name), ($hsa.functions.$name)($($arg),*))
    };
}

/// Reads an attribute of type `$ty`.
macro_rules! info {
    ($hsa:expr, $name:ident($($arg:expr),*) as $ty:ty) => {{
        let mut value: $ty = std::mem::zeroed();
        call!($hsa, $name($($arg,)* (&raw mut value).cast())).map(|()| value)
    }};
}

mod agents;
mod executable;
mod fault;
mod ffi;
mod queue;
mod ring;
mod signal;

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use amdgpu_object::{CodeObject, Family};

use self::agents::Agents;
use self::fault::Faults;
use self::ffi::{Handle, Status};
use super::library::Runtime;
use super::{Driver, Executable, Location, Place, Queue};
use crate::error::bail;
use crate::{Error, ErrorKind, Properties, Result};

/// The initialised runtime. It is never shut down, as HIP may share it.
struct Hsa {
    library: String,
    functions: ffi::Functions,
}

impl Hsa {
    fn get() -> Result<&'static Self> {
        static HSA: OnceLock<Result<Hsa>> = OnceLock::new();
        HSA.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        if !cfg!(target_os = "linux") {
            bail!(NoDevice, "ROCr exists only for Linux");
        }
        let runtime = Runtime::open(&["libhsa-runtime64.so.1"])?;
        // SAFETY: these are ROCr's functions.
        let functions = unsafe { ffi::Functions::find(|name| runtime.find(name))? };
        let hsa = Self {
            library: runtime.name,
            functions,
        };
        // SAFETY: it takes nothing.
        unsafe { call!(hsa, hsa_init()) }.map_err(|cause| cause.within(&hsa.library))?;
        Ok(hsa)
    }

    fn check(&self, function: &str, status: Status) -> Result<()> {
        let kind = match status.0 {
            ffi::HSA_STATUS_SUCCESS => return Ok(()),
            ffi::HSA_STATUS_ERROR_OUT_OF_RESOURCES => ErrorKind::OutOfMemory,
            _ => ErrorKind::Runtime,
        };
        Err(Error::new(
            kind,
            Some(status.0),
            format!("{function} failed with {}", self.describe(status)),
        ))
    }

    fn describe(&self, status: Status) -> String {
        let mut text = null();
        // SAFETY: `text` is valid for the write.
        let known = unsafe { (self.functions.hsa_status_string)(status, &mut text) };
        if known.0 != ffi::HSA_STATUS_SUCCESS || text.is_null() {
            return format!("status {:#x}", status.0);
        }
        // SAFETY: ROCr gave a static string.
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        format!("{} ({:#x})", text.trim_end_matches('.'), status.0)
    }
}

pub(crate) fn devices() -> Result<Vec<Properties>> {
    let hsa = Hsa::get()?;
    let gpus = agents::visible_gpus(hsa)?.into_iter().enumerate();
    gpus.map(|(index, gpu)| agents::properties(hsa, gpu, index))
        .collect()
}

/// Opens one of the [`devices`].
pub(crate) fn open(index: usize, family: Family) -> Result<Box<dyn Driver>> {
    let hsa = Hsa::get()?;
    Ok(Box::new(Arc::new(Gpu {
        hsa,
        family,
        agents: Agents::find(hsa, index)?,
        faults: Faults::watch(hsa)?,
        // SAFETY: the attribute is a `uint64_t`.
        ticks_per_second: unsafe {
            info!(
                hsa,
                hsa_system_get_info(ffi::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) as u64
            )?
        },
    })))
}

struct Gpu {
    hsa: &'static Hsa,
    family: Family,
    agents: Agents,
    faults: Faults,
    ticks_per_second: u64,
}

impl Gpu {
    fn allocate_in(&self, pool: Handle, size: usize, flags: u32, place: Place) -> Result<Location> {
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
    unsafe fn release(&self, start: Location) {
        // SAFETY: the caller's promise. A failure only leaks.
        let _ = unsafe { call!(self.hsa, hsa_amd_memory_pool_free(start.as_ptr().cast())) };
    }
}

/// Pinned memory of a queue's own, which goes with the queue.
struct HostMemory {
    gpu: Arc<Gpu>,
    start: Location,
    size: usize,
}

impl HostMemory {
    fn new(gpu: &Arc<Gpu>, pool: Handle, size: usize, flags: u32) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            start: gpu.allocate_in(pool, size, flags, Place::Pinned)?,
            size,
        })
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: a queue lets go of its memory only when nothing in flight uses it.
        unsafe { self.gpu.release(self.start) };
    }
}

impl Driver for Arc<Gpu> {
    fn allocate(&self, size: usize, place: Place) -> Result<u64> {
        let pool = match place {
            Place::Device => self.agents.device_pool,
            Place::Pinned => self.agents.pinned_pool,
        };
        Ok(self.allocate_in(pool, size, 0, place)?.address)
    }

    unsafe fn free(&self, start: Location) {
        // SAFETY: the caller's promise.
        unsafe { self.release(start) };
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        self.faults.check()?;
        Ok(Box::new(queue::AqlQueue::create(self)?))
    }

    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn Executable>> {
        // Loading waits for the GPU inside ROCr, which would never end after a fault.
        self.faults.check()?;
        Ok(Box::new(executable::Loaded::new(self, object.bytes())?))
    }
}
