//! Streams, and the work that can be put on one.

use std::fmt;
use std::sync::Arc;

use super::buffer::{Buffer, OwnedMemory, Pinned};
use super::device::Device;
use super::event::Event;
use super::grid::Grid;
use crate::backend::location::Place;
use crate::data::device_data::{DeviceData, ReadBack};
use crate::data::host_values::HostValues;
use crate::device::open::OpenDevice;
use crate::error::{Result, bail, error};
use crate::launch::arg::{Arg, ArgKind};
use crate::launch::passing::{SliceArg, SliceMutArg};
use crate::launch::shape::{Extent, Shape};
use crate::memory::transfer;
use crate::sync::timeline::Timeline;

/// A sequence of work on a device. [`Device::stream`] makes one, and a [`Device`] dereferences to
/// its default stream.
///
/// Work on one stream runs in order. Work on different streams may overlap, except where one
/// writes memory that the other uses: then the later call waits for the earlier, on the device.
/// Several threads may share a stream. Dropping it waits for its work.
pub struct Stream {
    pub(super) timeline: Arc<Timeline>,
    pub(super) open: Arc<OpenDevice>,
}

impl Stream {
    /// The device that it belongs to.
    pub fn device(&self) -> Device {
        Device::new(self.open.clone())
    }

    /// A launch of exactly this many work-items on this stream: `n`, `[w, h]` or `[w, h, d]`.
    #[inline]
    pub fn grid(&self, size: impl Extent) -> Grid<'_> {
        Grid {
            stream: self,
            shape: Shape::new(size),
        }
    }

    /// A launch of `blocks` work-groups with `threads` work-items each, as CUDA's
    /// `<<<blocks, threads>>>` is. [`Grid::dynamic_lds`] is its third value.
    #[inline]
    pub fn blocks(&self, blocks: impl Extent, threads: impl Extent) -> Grid<'_> {
        Grid {
            stream: self,
            shape: Shape::of_blocks(blocks, threads),
        }
    }

    /// A new buffer whose contents are unspecified, for a kernel or a copy to fill.
    pub fn alloc<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        OwnedMemory::new::<T>(self.device(), len, Place::Device).map(Buffer::new)
    }

    /// A new buffer with all bytes zero.
    pub fn zeros<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeroed::<T>(len, Place::Device).map(Buffer::new)
    }

    /// New pinned host memory with all bytes zero.
    pub fn pinned<T: ReadBack>(&self, len: usize) -> Result<Pinned<T>> {
        self.zeroed::<T>(len, Place::Pinned).map(Pinned::new)
    }

    fn zeroed<T>(&self, len: usize, place: Place) -> Result<OwnedMemory> {
        let memory = OwnedMemory::new::<T>(self.device(), len, place)?;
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
                self.open.allocator.free_idle();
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
        transfer::fill(&self.timeline, to.span, &HostValues::new(&[value]).bytes()?)
    }

    /// An event that happens when all work so far on this stream is done.
    pub fn record(&self) -> Result<Event> {
        let mark = self
            .timeline
            .mark(true)?
            .expect("a stream is open until it is dropped");
        Ok(Event {
            mark,
            device: self.device(),
        })
    }

    /// Makes later work on this stream wait for `event`. If that is another device's, the calling
    /// thread does the waiting.
    pub fn wait(&self, event: &Event) -> Result<()> {
        if Arc::ptr_eq(&event.device.open, &self.open) {
            self.timeline.follow(&event.mark)
        } else {
            event.synchronize()
        }
    }

    /// Blocks until all work so far on this stream is done.
    pub fn synchronize(&self) -> Result<()> {
        let waited = self.timeline.synchronize();
        self.timeline.context.assertions.after(waited)?;
        self.open.allocator.free_idle();
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !Arc::ptr_eq(&self.timeline, &self.open.home) {
            self.timeline.close();
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream on {}", self.timeline.context.properties)
    }
}
