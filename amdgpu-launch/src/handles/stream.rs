//! Streams, and the work that can be put on one.

use std::fmt;
use std::sync::Arc;

use super::buffer::{Buffer, Pinned};
use super::device::Device;
use super::event::Event;
use super::grid::Grid;
use crate::backend::location::Place;
use crate::data::device_data::{DeviceData, ReadBack};
use crate::data::host_values::HostValues;
use crate::data::validity::{make_valid, takes_any_bytes};
use crate::device::open::OpenDevice;
use crate::error::{Result, bail, error};
use crate::graph::record::{Recorder, cannot_write_host};
use crate::launch::arg::{Arg, ArgKind};
use crate::launch::passing::{SliceArg, SliceMutArg};
use crate::launch::shape::{Extent, Shape};
use crate::memory::allocator::size_of_slice;
use crate::memory::lane::Lane;
use crate::memory::owned::Owned;
use crate::memory::transfer::Transfers;
use crate::sync::timeline::Mark;

/// A sequence of work on a device. [`Device::stream`] makes one, and a [`Device`] dereferences to
/// its default stream.
///
/// Work on one stream runs in order. Work on different streams may overlap, except where one
/// writes memory that the other uses: then the later call waits for the earlier, on the device.
/// Several threads may share a stream. Dropping it waits for its work.
pub struct Stream {
    pub(super) kind: Kind,
    pub(super) open: Arc<OpenDevice>,
}

pub(super) enum Kind {
    Default,
    Own(Box<Lane>),
    /// The stream that [`Device::capture`] lends, which runs nothing.
    Recording(Box<Recorder>),
}

impl Stream {
    /// The device that it belongs to.
    #[inline]
    pub fn device(&self) -> Device {
        Device::new(self.open.clone())
    }

    /// Where its work runs, or else its recorder.
    #[inline]
    pub(super) fn target(&self) -> Result<&Lane, &Recorder> {
        match &self.kind {
            Kind::Default => Ok(&self.open.home),
            Kind::Own(lane) => Ok(lane),
            Kind::Recording(recorder) => Err(recorder),
        }
    }

    /// Where its work runs, for a call that cannot be recorded.
    pub(super) fn lane(&self, call: &str) -> Result<&Lane> {
        self.target().map_err(|_| {
            error!(
                InvalidArgument,
                "`{call}` cannot be part of a graph; call it before or after `Graph::launch`, on \
                 the stream that replays"
            )
        })
    }

    fn transfers(&self) -> &dyn Transfers {
        match self.target() {
            Ok(lane) => lane,
            Err(recorder) => recorder,
        }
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

    /// A new buffer whose contents are unspecified, for a kernel or a copy to fill. Each `bool` and
    /// enum in it has a valid value.
    #[inline]
    pub fn alloc<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        let len = size_of_slice::<T>(len)?;
        if const { takes_any_bytes(&T::LAYOUT) } {
            return self.device_memory(len).map(Buffer::new);
        }
        // A graph's temporary would be valid only after a replay, and may share its memory.
        let lane = self.target().unwrap_or(&self.open.home);
        let memory = Owned::new(self.device(), &lane.timeline, len, Place::Device)?;
        let mut value = vec![0; size_of::<T>()];
        make_valid(&T::LAYOUT, &mut value);
        lane.fill(memory.span(), &value)?;
        Ok(Buffer::new(memory))
    }

    #[inline]
    fn device_memory(&self, len: usize) -> Result<Owned<Device>> {
        match self.target() {
            Ok(lane) => Owned::new(self.device(), &lane.timeline, len, Place::Device),
            Err(recorder) => Ok(Owned::of_block(self.device(), recorder.allocate(len)?, len)),
        }
    }

    /// A new buffer with all bytes zero. Each enum in `T` must have a variant of that value.
    pub fn zeros<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        if !const { takes_any_bytes(&T::LAYOUT) }
            && let Some(name) = make_valid(&T::LAYOUT, &mut vec![0; size_of::<T>()])
        {
            bail!(
                InvalidArgument,
                "`zeros` needs a type that can be zero, and no variant of `{name}` is; use \
                 `upload`, or `alloc` and `fill`"
            );
        }
        let mut buffer = self.alloc::<T>(len)?;
        self.fill_with(buffer.arg_mut(), &[0])?;
        Ok(buffer)
    }

    /// New pinned host memory with all bytes zero.
    pub fn pinned<T: ReadBack>(&self, len: usize) -> Result<Pinned<T>> {
        let home = &self.open.home;
        let len = size_of_slice::<T>(len)?;
        let memory = Owned::new(self.device(), &home.timeline, len, Place::Pinned)?;
        home.fill(memory.span(), &[0])?;
        Ok(Pinned::new(memory))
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
    /// device's memory: that copy is direct between peers, and passes through the host otherwise.
    /// Either way it has finished with `from` on return.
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
        match (to.kind, from.kind) {
            (ArgKind::Memory(to), ArgKind::Memory(from)) => {
                self.transfers().copy(to.span, from.span)
            }
            (ArgKind::Memory(to), ArgKind::Host(from)) => {
                self.transfers().write(to.span, &from.bytes()?)
            }
            (ArgKind::Host(to), ArgKind::Memory(from)) => {
                let lane = self.target().map_err(|_| cannot_write_host())?;
                lane.read_into(to, from.span)
            }
            _ => Err(error!(
                InvalidArgument,
                "both sides of the copy are host slices; use `copy_from_slice`"
            )),
        }
    }

    /// Sets every element of device or pinned memory to `value`.
    pub fn fill<T: DeviceData>(&self, to: impl SliceMutArg<T>, value: T) -> Result<()> {
        self.fill_with(Arg::slice_mut(to), &HostValues::new(&[value]).bytes()?)
    }

    #[inline]
    fn fill_with(&self, to: Arg<'_>, pattern: &[u8]) -> Result<()> {
        let Some(to) = to.access() else {
            bail!(
                InvalidArgument,
                "only device and pinned memory is filled on a stream; use `slice::fill`"
            );
        };
        self.transfers().fill(to.span, pattern)
    }

    /// An event that happens when all work so far on this stream is done.
    pub fn record(&self) -> Result<Event> {
        Ok(Event {
            mark: self.mark("record", true)?,
            device: self.device(),
        })
    }

    pub(super) fn mark(&self, call: &str, timed: bool) -> Result<Mark> {
        let timeline = &self.lane(call)?.timeline;
        timeline.mark_locked(&mut timeline.lock(), timed)
    }

    /// Makes later work on this stream wait for `event`. If that is another device's, the calling
    /// thread does the waiting.
    pub fn wait(&self, event: &Event) -> Result<()> {
        let timeline = &self.lane("wait")?.timeline;
        if Arc::ptr_eq(&event.device.open, &self.open) {
            timeline.follow(&event.mark)
        } else {
            event.synchronize()
        }
    }

    /// Blocks until all work so far on this stream is done.
    pub fn synchronize(&self) -> Result<()> {
        let timeline = &self.lane("synchronize")?.timeline;
        timeline.context.assertions.after(timeline.synchronize())
    }
}

impl Drop for Stream {
    #[inline]
    fn drop(&mut self) {
        if let Kind::Own(lane) = &self.kind {
            lane.timeline.close();
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Stream on {}",
            self.open.home.timeline.context.properties
        )
    }
}
