//! What a back end must do: one trait for each kind of object that a runtime has.
//!
//! Checks, argument packing and the lifetimes of memory and code in flight are above these traits,
//! whose unsafe methods rely on them.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use amdgpu_object::signature::Signature;
use amdgpu_object::{CodeObject, KernelMetadata};

use super::capabilities::Capabilities;
use super::dispatch::{Dispatch, QueueArguments};
use super::location::{Location, Part, Place};
use super::priority::Priority;
use crate::error::{Result, bail};

/// A device, as its runtime has opened it.
pub(crate) trait RawDevice: Any + Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Allocates `size` bytes of device or pinned memory, which is not 0, aligned to at least 256.
    fn allocate(&self, size: usize, place: Place) -> Result<u64>;

    /// # Safety
    /// `start` came from `allocate`, and nothing uses it any more.
    unsafe fn free(&self, start: Location);

    /// Notes whether kernels launched from now on may reach an allocation through a raw pointer.
    fn set_exposed(&self, _start: Location, _exposed: bool) {}

    /// The bytes of device memory that no process has allocated, if the runtime tells.
    fn free_memory(&self) -> Option<u64>;

    /// Copies between the device and the host on no stream, and returns when that is done. Gives
    /// how many bytes were copied, which is fewer only if pageable memory could not be pinned.
    ///
    /// # Safety
    /// Both ranges are valid, `len` is not 0, and the work that conflicts with the copy has been
    /// waited for.
    unsafe fn copy_now(&self, to: Location, from: Location, len: usize) -> Result<usize>;

    /// Whether this device and another can reach each other's memory.
    fn is_peer(&self, _other: &dyn RawDevice) -> bool {
        false
    }

    /// As [`copy_now`](Self::copy_now), from the memory of a peer to this device's. Gives `false`,
    /// and copies nothing, if the driver refuses to map them to each other.
    ///
    /// # Safety
    /// As for `copy_now`.
    unsafe fn copy_from_peer(
        &self,
        _peer: &dyn RawDevice,
        _to: Part,
        _from: Part,
        _len: usize,
    ) -> Result<bool> {
        Ok(false)
    }

    fn stream(&self, priority: Priority) -> Result<Box<dyn RawStream>>;

    /// Whether a graph of the runtime's own would run this launch exactly.
    fn can_record(&self, _kernel: &RawKernel, _dispatch: &Dispatch) -> bool {
        false
    }

    /// Makes such a graph, of launches that [`can_record`](Self::can_record) accepts.
    fn graph(&self, _launches: &[Queued<'_>]) -> Result<Box<dyn RawGraph>> {
        unreachable!("this back end records nothing")
    }

    /// # Safety
    /// `stream` is a `hipStream_t` of this device that outlives its use by the result.
    unsafe fn adopt_hip_stream(&self, _stream: *mut c_void) -> Result<Box<dyn RawStream>> {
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
    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn RawModule>>;
}

/// A back end's own record of a kernel, valid while its [`RawModule`] lives.
pub(crate) struct RawKernel(Box<dyn Any + Send + Sync>);

impl RawKernel {
    pub fn new(kernel: impl Any + Send + Sync) -> Self {
        Self(Box::new(kernel))
    }

    #[inline]
    pub fn get<T: Any>(&self) -> &T {
        self.0
            .downcast_ref()
            .expect("a kernel is launched on the device that loaded it")
    }
}

/// One launch of several that are submitted together.
#[derive(Clone, Copy)]
pub(crate) struct Queued<'a> {
    pub kernel: &'a RawKernel,
    pub dispatch: &'a Dispatch,
    /// Whether all earlier work must be done first. If not, it may run beside the launches since
    /// the last one that waits.
    pub waits: bool,
}

/// Launches that a runtime has recorded. It is dropped only when none of them is in flight, and
/// before their modules.
pub(crate) trait RawGraph: Send {
    /// Gives the launch at this position new values, for later replays. Gives `false` if the graph
    /// must be made again instead.
    fn update(&mut self, index: usize, launch: Queued<'_>) -> Result<bool>;

    /// # Safety
    /// As for [`RawStream::dispatch`], for each launch.
    unsafe fn launch(&self, stream: &mut dyn RawStream) -> Result<()>;
}

/// A loaded code object. It is dropped, which unloads it, only when none of its code is in flight.
pub(crate) trait RawModule: Send + Sync {
    /// A kernel of `object`, which is what was loaded.
    fn kernel(
        &self,
        object: &CodeObject<'_>,
        kernel: &KernelMetadata,
        signature: &Signature,
    ) -> Result<RawKernel>;

    /// The address of a variable that the object exports.
    fn variable(&self, name: &str) -> Result<u64>;
}

/// Runs work in order. It is dropped only when idle.
///
/// For the unsafe methods, all memory and code must be this device's, and stay valid, with no
/// conflicting use, until a later [`RawEvent`] is reached. Lengths are not 0.
pub(crate) trait RawStream: Send {
    /// # Safety
    /// See the trait. The kernel must be sound to run with these arguments.
    unsafe fn dispatch(&mut self, kernel: &RawKernel, dispatch: &Dispatch) -> Result<()>;

    /// # Safety
    /// As for [`dispatch`](Self::dispatch), for each launch. There is at least one.
    unsafe fn dispatch_all(
        &mut self,
        launches: &mut dyn Iterator<Item = Queued<'_>>,
    ) -> Result<()> {
        for launch in launches {
            // SAFETY: the caller's promise.
            unsafe { self.dispatch(launch.kernel, launch.dispatch)? };
        }
        Ok(())
    }

    /// Copies with the runtime's own means, such as a copy engine.
    ///
    /// # Safety
    /// See the trait. The ranges are disjoint, and at least one is on the device. The other is
    /// pageable only if the back end [is immediate](Capabilities::is_immediate).
    unsafe fn copy(&mut self, to: Location, from: Location, len: usize) -> Result<()>;

    /// An event that is reached when all work so far is done and visible to the host.
    fn record(&mut self, timed: bool) -> Result<Arc<dyn RawEvent>>;

    /// Makes later work wait for an event of another stream of this device.
    fn wait(&mut self, event: &Arc<dyn RawEvent>) -> Result<()>;

    /// The default suits a runtime that writes these arguments itself.
    fn queue_arguments(&self) -> QueueArguments {
        QueueArguments::default()
    }

    /// A way to block until all work so far is done, where that beats waiting for an event. It
    /// is called without the timeline's lock, while the stream lives.
    fn drain(&self) -> Option<Box<dyn FnOnce() -> Result<()>>> {
        None
    }

    fn hip_stream(&self) -> Option<*mut c_void> {
        None
    }
}

/// A point in a stream. It may be dropped before it is reached, and may outlive its stream.
pub(crate) trait RawEvent: Send + Sync {
    /// The back end's own name for it.
    fn handle(&self) -> u64;

    fn is_reached(&self) -> Result<bool>;

    /// Blocks until it is reached, or the device has failed.
    fn wait(&self) -> Result<()>;

    /// The time since another event of this device, or zero if that one came later. Both are timed
    /// and reached.
    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration>;
}
