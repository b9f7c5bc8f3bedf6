//! The simulator back end. Work runs on the calling thread, so every event is reached when made.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use amdgpu_object::signature::Signature;
use amdgpu_object::{CodeObject, KernelMetadata};
use amdgpu_sim::{Check, Gpu, Launch, Region};

use super::capabilities::Capabilities;
use super::dispatch::{Dispatch, QueueArguments};
use super::location::{Location, Place};
use super::priority::Priority;
use super::raw::{RawDevice, RawEvent, RawKernel, RawModule, RawStream};
use crate::error::{Error, Result, bail, error};
use crate::lock::lock;

const ALIGN: usize = 256;
/// New memory starts with this much junk, as on a GPU. The rest stays untouched, and so is free,
/// unless its use is to be reported.
const JUNK_BYTES: usize = 1 << 20;

impl From<amdgpu_sim::Error> for Error {
    fn from(cause: amdgpu_sim::Error) -> Self {
        let error = match cause.kind() {
            amdgpu_sim::ErrorKind::Invalid => error!(InvalidArgument, "{cause}"),
            amdgpu_sim::ErrorKind::Unsupported => error!(Unsupported, "{cause}"),
            _ => error!(Fault, "{cause}"),
        };
        match cause.work_item() {
            Some(_) => error.with_fault(cause),
            None => error,
        }
    }
}

pub(crate) fn open(gpu: Gpu, bytes: u64) -> Box<dyn RawDevice> {
    let memory = Memory {
        available: bytes,
        blocks: BTreeMap::new(),
        exposed: BTreeMap::new(),
    };
    Box::new(Arc::new(SimDevice {
        gpu,
        memory: Mutex::new(memory),
        start: Instant::now(),
    }))
}

struct SimDevice {
    gpu: Gpu,
    memory: Mutex<Memory>,
    start: Instant,
}

struct Memory {
    available: u64,
    blocks: BTreeMap<u64, Block>,
    /// The address and size of what every kernel may touch.
    exposed: BTreeMap<u64, u64>,
}

/// Host memory with room to align `size` bytes in it. Asking the allocator for the alignment
/// would make it write every page.
struct Block {
    base: *mut u8,
    layout: Layout,
    size: u64,
}

// SAFETY: a block owns its memory.
unsafe impl Send for Block {}

impl Block {
    fn new(size: usize, junk_bytes: usize) -> Option<Self> {
        let layout = Layout::array::<u32>(size.checked_add(ALIGN)?.div_ceil(4)).ok()?;
        // SAFETY: the size is not 0.
        let base = unsafe { alloc::alloc_zeroed(layout) };
        if base.is_null() {
            return None;
        }
        let words = layout.size().min(junk_bytes) / 4;
        // SAFETY: that many aligned words were allocated, and are zero.
        unsafe { std::slice::from_raw_parts_mut(base.cast(), words) }.fill(Gpu::UNWRITTEN);
        Some(Self {
            base,
            layout,
            size: size as u64,
        })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.base, self.layout) };
    }
}

impl RawDevice for Arc<SimDevice> {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            answers_host_calls: false,
            checks_bounds: true,
            is_immediate: true,
            free_waits: false,
            has_managed_variables: false,
            max_dynamic_stack: None,
        }
    }

    fn allocate(&self, size: usize, place: Place) -> Result<u64> {
        let mut memory = lock(&self.memory);
        if size as u64 > memory.available {
            bail!(
                OutOfMemory,
                "the simulated GPU has {} bytes left; `Simulator::memory` sets its size",
                memory.available
            );
        }
        let junk_bytes = match self.gpu.has_check(Check::Unwritten) {
            true => usize::MAX,
            false => JUNK_BYTES,
        };
        let block = Block::new(size, junk_bytes)
            .ok_or_else(|| error!(OutOfMemory, "the host has too little"))?;
        let address = block.base.expose_provenance().next_multiple_of(ALIGN) as u64;
        self.gpu
            .set_pinned(address, block.size, place == Place::Pinned);
        memory.available -= block.size;
        memory.blocks.insert(address, block);
        Ok(address)
    }

    unsafe fn free(&self, start: Location) {
        self.gpu.set_pinned(start.address, 0, false);
        let mut memory = lock(&self.memory);
        memory.available += memory
            .blocks
            .remove(&start.address)
            .map_or(0, |block| block.size);
    }

    fn set_exposed(&self, start: Location, exposed: bool) {
        let mut memory = lock(&self.memory);
        match memory.blocks.get(&start.address).map(|block| block.size) {
            Some(size) if exposed => memory.exposed.insert(start.address, size),
            _ => memory.exposed.remove(&start.address),
        };
    }

    fn free_memory(&self) -> Option<u64> {
        Some(lock(&self.memory).available)
    }

    unsafe fn copy_now(&self, to: Location, from: Location, len: usize) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.stream(Priority::Normal)?.copy(to, from, len)? };
        Ok(len)
    }

    fn stream(&self, _priority: Priority) -> Result<Box<dyn RawStream>> {
        Ok(Box::new(SimStream {
            device: self.clone(),
            regions: Vec::new(),
        }))
    }

    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn RawModule>> {
        Ok(Box::new(self.gpu.load(object.bytes())?))
    }
}

impl RawModule for amdgpu_sim::Module {
    fn kernel(
        &self,
        _object: &CodeObject<'_>,
        kernel: &KernelMetadata,
        signature: &Signature,
    ) -> Result<RawKernel> {
        let params = signature.params.iter();
        Ok(RawKernel::new(SimKernel {
            kernel: Self::kernel(self, &kernel.name)?,
            arg_names: params
                .map(|param| param.name.clone().unwrap_or_default())
                .collect(),
        }))
    }

    fn variable(&self, name: &str) -> Result<u64> {
        let found = Self::variable(self, name).map(|(address, _)| address);
        found.ok_or_else(|| error!(NotFound, "the simulator did not load a variable `{name}`"))
    }
}

struct SimKernel {
    kernel: amdgpu_sim::Kernel,
    /// The names that reports give the memory of each argument.
    arg_names: Vec<String>,
}

/// Memory that a kernel may touch, under the name that reports give it.
fn region(address: u64, len: u64, writable: bool, name: &str) -> Region<'_> {
    Region {
        address,
        host: address,
        len,
        writable,
        name,
    }
}

struct SimStream {
    device: Arc<SimDevice>,
    /// Always empty: only its allocation is kept between launches.
    regions: Vec<Region<'static>>,
}

/// Empties a vector for another lifetime. Collecting in place keeps its allocation.
fn recycle<'a>(regions: Vec<Region<'_>>) -> Vec<Region<'a>> {
    regions.into_iter().map_while(|_| None).collect()
}

impl RawStream for SimStream {
    unsafe fn dispatch(&mut self, kernel: &RawKernel, dispatch: &Dispatch) -> Result<()> {
        let mut regions = recycle(std::mem::take(&mut self.regions));
        let SimKernel { kernel, arg_names } = kernel.get();
        for named in &dispatch.regions {
            let name = match named.argument {
                Some(index) => arg_names.get(index).map_or("", String::as_str),
                None => "the printf buffer",
            };
            regions.push(region(
                named.address,
                named.len as u64,
                named.writable,
                name,
            ));
        }
        let memory = lock(&self.device.memory);
        regions.extend(
            memory
                .exposed
                .iter()
                .map(|(&address, &len)| region(address, len, true, "")),
        );
        drop(memory);
        let launch = Launch {
            grid: dispatch.geometry.grid,
            workgroup: dispatch.geometry.workgroup.map(|size| size as u16),
            dimensions: dispatch.geometry.dimensions,
            group_segment_size: dispatch.lds,
            private_segment_size: dispatch.scratch,
            kernarg: &dispatch.kernarg,
            regions: &regions,
        };
        // SAFETY: the caller keeps the arguments alive, and memory that is no longer exposed is
        // freed only after every stream has been idle.
        let result = unsafe { self.device.gpu.launch(kernel, &launch) };
        self.regions = recycle(regions);
        Ok(result?)
    }

    unsafe fn copy(&mut self, to: Location, from: Location, len: usize) -> Result<()> {
        // SAFETY: the caller's promise; all of this device's memory is the host's.
        unsafe { to.as_ptr().copy_from_nonoverlapping(from.as_ptr(), len) };
        Ok(())
    }

    fn record(&mut self, _timed: bool) -> Result<Arc<dyn RawEvent>> {
        Ok(Arc::new(SimEvent(
            self.device.start.elapsed().as_nanos() as u64
        )))
    }

    fn wait(&mut self, _event: &Arc<dyn RawEvent>) -> Result<()> {
        Ok(())
    }

    fn queue_arguments(&self) -> QueueArguments {
        QueueArguments {
            address: self.device.gpu.queue_address(),
            shared_base: Gpu::SHARED_APERTURE,
            private_base: Gpu::PRIVATE_APERTURE,
        }
    }
}

/// The nanoseconds from the opening of the device to the event.
struct SimEvent(u64);

impl RawEvent for SimEvent {
    fn handle(&self) -> u64 {
        self.0
    }

    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration> {
        Ok(Duration::from_nanos(
            self.0.saturating_sub(earlier.handle()),
        ))
    }
}
