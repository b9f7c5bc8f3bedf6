//! The simulator back end. Work runs on the calling thread, so every mark is reached when made.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use amdgpu_object::{CodeObject, KernelMetadata};
use amdgpu_sim::{Gpu, Launch, Region};

use super::{Dispatch, Driver, Entry, Executable, Location, Mark, Place, Queue, QueueFacts};
use crate::error::{bail, error};
use crate::lock::lock;
use crate::{Error, Result};

const ALIGN: usize = 256;
/// New memory starts with this much junk, as on a GPU. The rest stays untouched, and so is free.
const JUNK_BYTES: usize = 1 << 20;
const JUNK: u8 = 0xcd;

impl From<amdgpu_sim::Error> for Error {
    fn from(cause: amdgpu_sim::Error) -> Self {
        match cause.kind() {
            amdgpu_sim::ErrorKind::Invalid => error!(InvalidArgument, "{cause}"),
            amdgpu_sim::ErrorKind::Unsupported => error!(Unsupported, "{cause}"),
            _ => error!(Fault, "{cause}"),
        }
    }
}

pub(crate) fn open(gpu: Gpu, memory: u64) -> Box<dyn Driver> {
    let heap = Heap {
        available: memory,
        blocks: BTreeMap::new(),
        exposed: BTreeMap::new(),
    };
    Box::new(Arc::new(Machine {
        gpu,
        heap: Mutex::new(heap),
        start: Instant::now(),
    }))
}

struct Machine {
    gpu: Gpu,
    heap: Mutex<Heap>,
    start: Instant,
}

struct Heap {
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
    fn new(size: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(size.checked_add(ALIGN)?).ok()?;
        // SAFETY: the size is not 0.
        let base = unsafe { alloc::alloc_zeroed(layout) };
        if base.is_null() {
            return None;
        }
        // SAFETY: that much was allocated.
        unsafe { base.write_bytes(JUNK, layout.size().min(JUNK_BYTES)) };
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

impl Driver for Arc<Machine> {
    fn allocate(&self, size: usize, _place: Place) -> Result<u64> {
        let mut heap = lock(&self.heap);
        if size as u64 > heap.available {
            bail!(
                OutOfMemory,
                "the simulated GPU has {} bytes left; `Simulator::memory` sets its size",
                heap.available
            );
        }
        let block =
            Block::new(size).ok_or_else(|| error!(OutOfMemory, "the host has too little"))?;
        let address = block.base.expose_provenance().next_multiple_of(ALIGN) as u64;
        heap.available -= block.size;
        heap.blocks.insert(address, block);
        Ok(address)
    }

    unsafe fn free(&self, start: Location) {
        let mut heap = lock(&self.heap);
        heap.available += heap
            .blocks
            .remove(&start.address)
            .map_or(0, |block| block.size);
    }

    fn set_exposed(&self, start: Location, exposed: bool) {
        let mut heap = lock(&self.heap);
        match heap.blocks.get(&start.address).map(|block| block.size) {
            Some(size) if exposed => heap.exposed.insert(start.address, size),
            _ => heap.exposed.remove(&start.address),
        };
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Immediate {
            machine: self.clone(),
            regions: Vec::new(),
        }))
    }

    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn Executable>> {
        Ok(Box::new(self.gpu.load(object.bytes())?))
    }
}

impl Executable for amdgpu_sim::Module {
    fn kernel(&self, _object: &CodeObject<'_>, kernel: &KernelMetadata) -> Result<Entry> {
        Ok(Box::new(Self::kernel(self, &kernel.name)?))
    }

    fn variable(&self, name: &str) -> Result<u64> {
        let found = Self::variable(self, name).map(|(address, _)| address);
        found.ok_or_else(|| error!(NotFound, "the simulator did not load a variable `{name}`"))
    }
}

/// Memory that a kernel may touch, under the name that reports give it.
pub(crate) fn region(address: u64, len: u64, writable: bool, name: &str) -> Region<'_> {
    Region {
        address,
        host: address,
        len,
        writable,
        name,
    }
}

struct Immediate {
    machine: Arc<Machine>,
    /// Always empty: only its allocation is kept between launches.
    regions: Vec<Region<'static>>,
}

/// Empties a vector for another lifetime. Collecting in place keeps its allocation.
fn recycle<'a>(regions: Vec<Region<'_>>) -> Vec<Region<'a>> {
    regions.into_iter().map_while(|_| None).collect()
}

impl Queue for Immediate {
    unsafe fn dispatch(&mut self, dispatch: &mut Dispatch<'_>) -> Result<()> {
        let mut regions = recycle(std::mem::take(&mut self.regions));
        regions.extend(&mut *dispatch.regions);
        let heap = lock(&self.machine.heap);
        regions.extend(
            heap.exposed
                .iter()
                .map(|(&address, &len)| region(address, len, true, "")),
        );
        drop(heap);
        let launch = Launch {
            grid: dispatch.geometry.grid,
            workgroup: dispatch.geometry.workgroup.map(|size| size as u16),
            dimensions: dispatch.geometry.dimensions,
            group_segment_size: dispatch.lds,
            private_segment_size: dispatch.scratch,
            kernarg: dispatch.kernarg,
            regions: &regions,
        };
        // SAFETY: the caller keeps the arguments alive, and memory that is no longer exposed is
        // freed only after every queue has been idle.
        let result = unsafe { self.machine.gpu.launch(dispatch.entry(), &launch) };
        self.regions = recycle(regions);
        Ok(result?)
    }

    unsafe fn copy(&mut self, to: Location, from: Location, len: usize) -> Result<()> {
        // SAFETY: the caller's promise; all of this device's memory is the host's.
        unsafe { self.download(to.as_ptr(), from, len) }
    }

    unsafe fn upload(&mut self, to: Location, from: &[u8]) -> Result<()> {
        // SAFETY: as above.
        unsafe {
            to.as_ptr()
                .copy_from_nonoverlapping(from.as_ptr(), from.len())
        };
        Ok(())
    }

    unsafe fn download(&mut self, to: *mut u8, from: Location, len: usize) -> Result<()> {
        // SAFETY: as above.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), len) };
        Ok(())
    }

    fn mark(&mut self, _timed: bool) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(Nanoseconds(
            self.machine.start.elapsed().as_nanos() as u64,
        )))
    }

    fn wait(&mut self, _mark: &Arc<dyn Mark>) -> Result<()> {
        Ok(())
    }

    fn facts(&self) -> QueueFacts {
        QueueFacts {
            stack_limit: None,
            address: self.machine.gpu.queue_address(),
            shared_base: Gpu::SHARED_APERTURE,
            private_base: Gpu::PRIVATE_APERTURE,
        }
    }
}

/// When a mark was made, since the device was opened.
struct Nanoseconds(u64);

impl Mark for Nanoseconds {
    fn handle(&self) -> u64 {
        self.0
    }

    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        Ok(Duration::from_nanos(
            self.0.saturating_sub(earlier.handle()),
        ))
    }
}
