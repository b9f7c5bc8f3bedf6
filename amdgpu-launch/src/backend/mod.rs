//! What a runtime must do for the rest of the crate.
//!
//! A back end only talks to its runtime. Checks, argument packing and the lifetimes of memory and
//! code in flight are above it, and its unsafe methods rely on them.

#[macro_use]
mod library;
pub(crate) mod context;
pub(crate) mod hip;
pub(crate) mod hsa;
#[cfg(feature = "sim")]
pub(crate) mod sim;

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use amdgpu_object::{CodeObject, KernelMetadata};

use crate::Result;
use crate::error::bail;

/// Where memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// On the device. The host must not dereference it.
    Device,
    /// On the host, at an address that the device can use too.
    Pinned,
}

/// A byte of memory that the runtime knows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub address: u64,
    pub place: Place,
}

impl Location {
    pub fn add(self, bytes: usize) -> Self {
        Self {
            address: self.address + bytes as u64,
            ..self
        }
    }

    pub fn as_ptr(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address as usize)
    }
}

/// One open device.
pub(crate) trait Driver: Send + Sync {
    /// Allocates `size` bytes, which is not 0, aligned to at least 256.
    fn allocate(&self, size: usize, place: Place) -> Result<u64>;

    /// # Safety
    /// `start` came from `allocate`, and nothing uses it any more.
    unsafe fn free(&self, start: Location);

    /// Notes whether kernels launched from now on may reach an allocation through a raw pointer.
    fn set_exposed(&self, _start: Location, _exposed: bool) {}

    fn queue(&self) -> Result<Box<dyn Queue>>;

    /// # Safety
    /// `stream` is a `hipStream_t` of this device that outlives its use by the queue.
    unsafe fn adopt_hip_stream(&self, _stream: *mut c_void) -> Result<Box<dyn Queue>> {
        bail!(
            Unsupported,
            "only the HIP back end can use a HIP stream; open the device with `Backend::Hip`"
        )
    }

    /// Runs `work` with this as the thread's device, where the runtime has such a thing.
    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        work();
        Ok(())
    }

    /// Loads an object whose target suits the device. Its init and fini kernels are not run.
    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn Executable>>;
}

/// A back end's own name for a kernel, valid while its [`Executable`] lives.
pub(crate) type Entry = Box<dyn Any + Send + Sync>;

/// A loaded code object. It is dropped, which unloads it, only when none of its code is in flight.
pub(crate) trait Executable: Send + Sync {
    /// A kernel of `object`, which is what was loaded.
    fn kernel(&self, object: &CodeObject<'_>, kernel: &KernelMetadata) -> Result<Entry>;

    /// The address of a variable that the object exports.
    fn variable(&self, name: &str) -> Result<u64>;
}

/// Runs work in order. It is dropped only when idle.
///
/// For the unsafe methods, all memory and code must be this device's, and stay valid, with no
/// conflicting use, until a later [`Mark`] is reached. Lengths are not 0.
pub(crate) trait Queue: Send {
    /// # Safety
    /// See the trait. The kernel must be sound to run with these arguments.
    unsafe fn dispatch(&mut self, dispatch: &mut Dispatch<'_>) -> Result<()>;

    /// # Safety
    /// See the trait. The ranges are disjoint, and at least one is on the device.
    unsafe fn copy(&mut self, to: Location, from: Location, len: usize) -> Result<()>;

    /// Copies to the device, and has finished with `from` on return.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn upload(&mut self, to: Location, from: &[u8]) -> Result<()>;

    /// Copies from the device, and returns when that and all earlier work are done.
    ///
    /// # Safety
    /// See the trait. `to` is valid for writing `len` bytes.
    unsafe fn download(&mut self, to: *mut u8, from: Location, len: usize) -> Result<()>;

    /// Repeats `pattern` over device memory whose length is a multiple of the pattern's.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn fill(&mut self, to: Location, len: usize, pattern: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { fill_by_doubling(self, to, len, pattern) }
    }

    /// A mark that is reached when all work so far is done and visible to the host.
    fn mark(&mut self, timed: bool) -> Result<Arc<dyn Mark>>;

    /// Makes later work wait for a mark of another queue of this device.
    fn wait(&mut self, mark: &Arc<dyn Mark>) -> Result<()>;

    fn facts(&self) -> QueueFacts;

    /// A way to block until all work so far is done, where that beats waiting for a mark. It is
    /// called without the queue's lock, while the queue lives.
    fn drain(&self) -> Option<Box<dyn FnOnce() -> Result<()>>> {
        None
    }

    fn hip_stream(&self) -> Option<*mut c_void> {
        None
    }
}

/// Uploads a run of the pattern, then copies what is filled after itself until all is.
///
/// # Safety
/// As for [`Queue::fill`].
unsafe fn fill_by_doubling(
    queue: &mut (impl Queue + ?Sized),
    to: Location,
    len: usize,
    pattern: &[u8],
) -> Result<()> {
    const SEED_BYTES: usize = 256 << 10;
    let seed = pattern.repeat(len.min(SEED_BYTES).div_ceil(pattern.len()));
    // SAFETY: the seed is whole patterns, so no longer than `len`.
    unsafe { queue.upload(to, &seed)? };
    let mut filled = seed.len();
    while filled < len {
        let step = filled.min(len - filled);
        // SAFETY: both ranges are inside the caller's, one before `filled` and one after.
        unsafe { queue.copy(to.add(filled), to, step)? };
        filled += step;
    }
    Ok(())
}

/// A point in a queue. It may be dropped before it is reached, and may outlive its queue.
pub(crate) trait Mark: Send + Sync {
    /// The back end's own name for it.
    fn handle(&self) -> u64;

    fn is_reached(&self) -> Result<bool>;

    /// Blocks until it is reached, or the device has failed.
    fn wait(&self) -> Result<()>;

    /// The time since another mark of this device, or zero if that one came later. Both are timed
    /// and reached.
    fn since(&self, earlier: &dyn Mark) -> Result<Duration>;
}

/// What launches need to know about their queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueueFacts {
    /// The most scratch for a kernel with a dynamic stack, if that is less than the hardware's.
    pub stack_limit: Option<u32>,
    /// Hidden arguments, which HIP fills in itself.
    pub address: u64,
    pub shared_base: u32,
    pub private_base: u32,
}

/// A checked grid, in work-items. Unused axes are 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    /// At most 1024 in all.
    pub workgroup: [u32; 3],
    pub dimensions: u8,
}

/// One kernel launch.
pub(crate) struct Dispatch<'a> {
    pub entry: &'a Entry,
    pub geometry: &'a Geometry,
    /// Bytes of LDS for each group, fixed and dynamic.
    pub lds: u32,
    /// Bytes of scratch for each work-item, any dynamic stack included.
    pub scratch: u32,
    /// The whole segment, hidden arguments included; at most [`MAX_KERNARG_BYTES`].
    pub kernarg: &'a [u8],
    /// Whether an argument is in pinned memory, which the host may just have written.
    pub uses_pinned: bool,
    /// The memory that the arguments name.
    #[cfg(feature = "sim")]
    pub regions: &'a mut dyn Iterator<Item = amdgpu_sim::Region<'a>>,
}

/// The most bytes of arguments that a kernel may have.
pub(crate) const MAX_KERNARG_BYTES: usize = 64 << 10;
/// The most alignment that they may need. No GPU has a longer cache line, so launches share none.
pub(crate) const KERNARG_ALIGN: usize = 256;

impl<'a> Dispatch<'a> {
    fn entry<T: Any>(&self) -> &'a T {
        self.entry
            .downcast_ref()
            .expect("a kernel is launched on the device that loaded it")
    }
}
