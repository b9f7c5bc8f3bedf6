//! Streams, and the work that can be put on one.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use crate::backend::Place;
use crate::data::host_values::Host;
use crate::error::{bail, error};
use crate::handles::device::Shared;
use crate::launch::arg::ArgKind;
use crate::memory::retired::Owned;
use crate::memory::transfer;
use crate::sync::timeline::Timeline;
use crate::{
    Arg, Buffer, Device, DeviceData, DevicePtr, Event, Extent, Grid, Pinned, ReadBack, Result,
    SliceArg, SliceMutArg,
};

/// A sequence of work on a device. [`Device::stream`] makes one, and a [`Device`] dereferences to
/// its default stream.
///
/// Work on one stream runs in order. Work on different streams may overlap, except where one
/// writes memory that the other uses: then the later call waits for the earlier, on the device.
/// Several threads may share a stream. Dropping it waits for its work.
pub struct Stream {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) shared: Arc<Shared>,
}

impl Stream {
    /// The device that it belongs to.
    pub fn device(&self) -> Device {
        Device::of(self.shared.clone())
    }

    /// A launch of exactly this many work-items on this stream: `n`, `[w, h]` or `[w, h, d]`.
    #[inline]
    pub fn grid(&self, size: impl Extent) -> Grid<'_> {
        Grid::new(self, size)
    }

    /// A new buffer whose contents are unspecified, for a kernel or a copy to fill.
    pub fn alloc<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        Owned::new::<T>(self.device(), len, Place::Device).map(Buffer::new)
    }

    /// A new buffer with all bytes zero.
    pub fn zeros<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeroed::<T>(len, Place::Device).map(Buffer::new)
    }

    /// New pinned host memory with all bytes zero.
    pub fn pinned<T: ReadBack>(&self, len: usize) -> Result<Pinned<T>> {
        self.zeroed::<T>(len, Place::Pinned).map(Pinned::new)
    }

    fn zeroed<T>(&self, len: usize, place: Place) -> Result<Owned> {
        let memory = Owned::new::<T>(self.device(), len, place)?;
        transfer::fill(&self.timeline, memory.span(), &[0])?;
        Ok(memory)
    }

    /// A new buffer with a copy of `values`.
    pub fn upload<T: DeviceData>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(values.len())?;
        self.copy_args(&buffer.arg_mut(), &Arg::slice::<T>(values))?;
        Ok(buffer)
    }

    /// Copies `from` over `to`, which must be as long. Each may be device, pinned or host memory.
    ///
    /// Between this device's memory and its own or pinned memory, the call does not wait for the
    /// copy. Otherwise it has finished with the host's side when it returns. `from` may be another
    /// device's memory, which then passes through the host.
    pub fn copy<T: DeviceData>(
        &self,
        to: impl SliceMutArg<T>,
        from: impl SliceArg<T>,
    ) -> Result<()> {
        if to.len() != from.len() {
            bail!(
                InvalidArgument,
                "cannot copy {} elements over {}; take ranges of the same length",
                from.len(),
                to.len()
            );
        }
        self.copy_args(&Arg::slice_mut(to), &Arg::slice(from))
    }

    fn copy_args(&self, to: &Arg<'_>, from: &Arg<'_>) -> Result<()> {
        let timeline = &self.timeline;
        match (to.kind, from.kind) {
            (ArgKind::Memory(to), ArgKind::Memory(from)) => {
                transfer::copy(timeline, to.span, from.span)
            }
            (ArgKind::Memory(to), ArgKind::Host(from)) => {
                transfer::write(timeline, to.span, &from.bytes()?)
            }
            (ArgKind::Host(to), ArgKind::Memory(from)) => {
                transfer::read_into(timeline, to, from.span)?;
                self.shared.heap.free_idle();
                Ok(())
            }
            _ => Err(error!(
                InvalidArgument,
                "both sides of the copy are host slices; use `copy_from_slice`"
            )),
        }
    }

    /// Sets every element of device or pinned memory to `value`.
    pub fn fill<T: DeviceData>(&self, to: impl SliceMutArg<T>, value: T) -> Result<()> {
        let Some(to) = Arg::slice_mut(to).access() else {
            bail!(
                InvalidArgument,
                "only device and pinned memory is filled on a stream; use `slice::fill`"
            );
        };
        transfer::fill(&self.timeline, to.span, &Host::new(&[value]).bytes()?)
    }

    /// An event that happens when all work so far on this stream is done.
    pub fn record(&self) -> Result<Event> {
        let point = self
            .timeline
            .point(true)?
            .expect("a stream is open until it is dropped");
        Ok(Event {
            point,
            device: self.device(),
        })
    }

    /// Makes later work on this stream wait for `event`. If that is another device's, the calling
    /// thread does the waiting.
    pub fn wait(&self, event: &Event) -> Result<()> {
        if Arc::ptr_eq(&event.device.shared, &self.shared) {
            self.timeline.follow(&event.point)
        } else {
            event.synchronize()
        }
    }

    /// Blocks until all work so far on this stream is done.
    pub fn synchronize(&self) -> Result<()> {
        self.timeline.synchronize()?;
        self.shared.heap.free_idle();
        Ok(())
    }

    /// The `hipStream_t`, on the HIP back end. It is valid while this stream lives.
    pub fn hip_stream(&self) -> Option<*mut c_void> {
        self.timeline.hip_stream()
    }

    /// Lets another library, such as rocBLAS, put work on this stream that is tracked as a launch
    /// is. `enqueue` gets the `hipStream_t` and the address of each argument, which must be device
    /// or pinned memory. Meanwhile this is the thread's current HIP device.
    pub fn with_hip<R, const N: usize>(
        &self,
        args: [Arg<'_>; N],
        enqueue: impl FnOnce(*mut c_void, [DevicePtr<c_void>; N]) -> R,
    ) -> Result<R> {
        let Some(stream) = self.hip_stream() else {
            bail!(
                Unsupported,
                "{} has no HIP streams; open the device with `Backend::Hip`",
                self.device()
            );
        };
        let mut pointers = [DevicePtr::null(); N];
        for (pointer, arg) in pointers.iter_mut().zip(&args) {
            let access = arg.access().ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "expected device or pinned memory, found {arg:?}"
                )
            })?;
            access.span.check_device(&self.timeline.context)?;
            *pointer = DevicePtr::from_address(access.span.start().address);
        }
        // Once to wait for earlier work, and again to come after the new. It is not locked
        // between, so `enqueue` may use this crate.
        let claim = || {
            self.timeline
                .begin(args.iter().filter_map(Arg::access))
                .map(drop)
        };
        let (mut enqueue, mut result) = (Some(enqueue), None);
        claim()?;
        self.timeline
            .context
            .driver
            .as_current(&mut || result = enqueue.take().map(|enqueue| enqueue(stream, pointers)))?;
        claim()?;
        Ok(result.expect("the driver ran it"))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !Arc::ptr_eq(&self.timeline, &self.shared.default) {
            self.timeline.close();
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream on {}", self.timeline.context.properties)
    }
}
