//! A timeline with the means to move memory on it, and its transfers to the device.

use std::iter::once;
use std::sync::{Arc, OnceLock};

use super::allocation::{Access, Span};
use super::allocator::Allocator;
use super::kernels::{self, Kernels, MOST_BYTES, MOST_WRITTEN, PIECE, Which};
use super::owned::Owned;
use super::transfer::Transfers;
use crate::backend::dispatch::Dispatch;
use crate::backend::location::{Location, Place};
use crate::error::Result;
use crate::sync::timeline::{Timeline, TimelineState};
use crate::sync::uses::begin;

/// The most that passes through pinned memory in one piece. A longer upload is pinned where it lies.
pub(super) const STAGE_BYTES: usize = 4 << 20;
/// From this size, pinning host memory costs less than a second copy.
pub(super) const LEAST_PINNED: usize = 1 << 20;
/// The most that a kernel copies across the bus. A copy engine takes more, beside other work.
const MOST_BY_KERNEL: usize = 64 << 10;

/// What all lanes of a device share.
pub(crate) struct Supplies {
    pub allocator: Arc<Allocator>,
    kernels: OnceLock<Kernels>,
}

impl Supplies {
    pub fn new(home: Arc<Timeline>) -> Arc<Self> {
        Arc::new(Self {
            allocator: Allocator::new(home),
            kernels: OnceLock::new(),
        })
    }

    /// Our own kernels, loaded at first use, if they [serve](Kernels::serve) this device.
    #[inline]
    pub fn kernels(&self) -> Result<Option<&Kernels>> {
        match self.kernels.get() {
            None => self.load_kernels(),
            loaded => Ok(loaded),
        }
    }

    pub fn loaded_kernels(&self) -> Option<&Kernels> {
        self.kernels.get()
    }

    #[cold]
    fn load_kernels(&self) -> Result<Option<&Kernels>> {
        let context = &self.allocator.home.context;
        if !Kernels::serve(context) {
            return Ok(None);
        }
        let loaded = self.allocator.with_room(|| Kernels::load(context));
        let loaded = loaded.map_err(|cause| cause.within("cannot load the kernels that copy"))?;
        Ok(Some(self.kernels.get_or_init(|| loaded)))
    }
}

pub(crate) struct Lane {
    pub timeline: Arc<Timeline>,
    pub supplies: Arc<Supplies>,
    slices: OnceLock<Owned<Arc<Allocator>>>,
}

impl Lane {
    pub fn new(timeline: Arc<Timeline>, supplies: Arc<Supplies>) -> Self {
        Self {
            timeline,
            supplies,
            slices: OnceLock::new(),
        }
    }

    /// Memory for the length of one call.
    pub fn temporary(&self, len: usize, place: Place) -> Result<Owned<&Allocator>> {
        Owned::new(&*self.supplies.allocator, &self.timeline, len, place)
    }

    /// [`MOST_WRITTEN`] bytes of device memory for the host slices of one launch at a time. Its
    /// uses are not recorded, so the timeline must be closed before the lane is dropped.
    #[inline]
    pub fn slices(&self) -> Result<Location> {
        if let Some(slices) = self.slices.get() {
            return Ok(slices.span().start());
        }
        let allocator = self.supplies.allocator.clone();
        let made = Owned::new(allocator, &self.timeline, MOST_WRITTEN, Place::Device)?;
        drop(begin(&self.timeline, once(made.span().write().to_use()))?);
        Ok(self.slices.get_or_init(|| made).span().start())
    }

    /// Puts a write on the timeline, from pinned memory that it keeps until that is done.
    fn write_staged(&self, to: Span<'_>, bytes: &[u8]) -> Result<()> {
        for piece in to.pieces(STAGE_BYTES) {
            let stage = self.temporary(piece.len(), Place::Pinned)?;
            self.write(stage.span(), &bytes[piece.clone()])?;
            self.copy(to.part(piece), stage.span())?;
        }
        Ok(())
    }
}

/// Launches the kernel of ours that `pack` chooses.
///
/// # Safety
/// The memory that it packs has been claimed under this lock.
unsafe fn launch(
    state: &mut TimelineState,
    kernels: &Kernels,
    pack: impl FnOnce(&mut Dispatch) -> Which,
) -> Result<()> {
    kernels::with_spare(|dispatch| {
        let kernel = kernels.get(pack(dispatch));
        // SAFETY: the caller's promise, and our kernels stay inside their ranges.
        unsafe { state.raw.dispatch(kernel, dispatch) }
    })
}

impl Transfers for Lane {
    fn write(&self, to: Span<'_>, bytes: &[u8]) -> Result<()> {
        assert!(to.len == bytes.len());
        let context = &self.timeline.context;
        to.check_device(context)?;
        context.assertions.known()?;
        if to.len == 0 {
            return Ok(());
        }
        let start = to.start();
        if to.is_pinned() {
            to.write().wait()?;
            // SAFETY: it is host memory of this length that nothing else uses.
            unsafe {
                start
                    .as_ptr()
                    .copy_from_nonoverlapping(bytes.as_ptr(), to.len)
            };
            return Ok(());
        }
        let from = Location::pageable(bytes.as_ptr());
        let claim = || begin(&self.timeline, once(to.write().to_use()));
        if context.capabilities.is_immediate {
            // SAFETY: `begin` orders it, and it is done on return.
            return unsafe { claim()?.raw.copy(start, from, to.len) };
        }
        if to.len <= MOST_WRITTEN
            && let Some(kernels) = self.supplies.kernels()?
        {
            let pack = |dispatch: &mut _| {
                kernels::pack_write(dispatch, start, to.len, |out| out.copy_from_slice(bytes))
            };
            // SAFETY: `begin` claims it.
            return unsafe { launch(&mut *claim()?, kernels, pack) };
        }
        let mut done = 0;
        let _reserved;
        // With no work to overlap, pinning the source is quicker than a second copy.
        let is_idle = || self.timeline.is_idle() && to.write().to_use().is_done(&self.timeline);
        if to.len > STAGE_BYTES || to.len >= LEAST_PINNED && is_idle() {
            _reserved = to.write().reserve();
            to.write().settle(&self.timeline)?;
            // SAFETY: no work uses `to`, and none can start under the borrow and the reservation.
            done = unsafe { context.raw.copy_now(start, from, to.len)? };
        }
        self.write_staged(to.part(done..to.len), &bytes[done..])
    }

    fn copy(&self, to: Span<'_>, from: Span<'_>) -> Result<()> {
        assert!(to.len == from.len);
        let context = &self.timeline.context;
        to.check_device(context)?;
        if to.len == 0 {
            return Ok(());
        }
        if !from.is_on(context) {
            return self.copy_across(to, from);
        }
        if to.is_pinned() && from.is_pinned() {
            to.write().wait()?;
            // SAFETY: `to` is host memory of this length that nothing else uses.
            return unsafe { self.read(to.start().as_ptr(), from) };
        }
        let crosses_bus = to.is_pinned() || from.is_pinned();
        let kernels = match crosses_bus && to.len > MOST_BY_KERNEL {
            true => None,
            false => self.supplies.kernels()?,
        };
        let uses = [to.write(), from.read()].into_iter().map(Access::to_use);
        let mut state = begin(&self.timeline, uses)?;
        if let Some(kernels) = kernels {
            for piece in to.pieces(MOST_BYTES) {
                let [to, from] = [to, from].map(|span| span.start().add(piece.start));
                let pack = |dispatch: &mut _| kernels::pack_copy(dispatch, to, from, piece.len());
                // SAFETY: `begin` has claimed both.
                unsafe { launch(&mut state, kernels, pack)? };
            }
        } else {
            // SAFETY: `begin` orders it and keeps both alive, and one is on the device.
            unsafe { state.raw.copy(to.start(), from.start(), to.len)? };
        }
        // So that looking at the pinned side waits for this copy, and not for later work too.
        if crosses_bus {
            self.timeline.mark_locked(&mut state, false)?;
        }
        Ok(())
    }

    fn fill_pieces(&self, to: Span<'_>, pattern: &[u8; PIECE]) -> Result<bool> {
        to.check_device(&self.timeline.context)?;
        if to.len == 0 || to.is_pinned() {
            return Ok(false);
        }
        let Some(kernels) = self.supplies.kernels()? else {
            return Ok(false);
        };
        let mut state = begin(&self.timeline, once(to.write().to_use()))?;
        for piece in to.pieces(MOST_BYTES) {
            let start = to.start().add(piece.start);
            let pack = |dispatch: &mut _| kernels::pack_fill(dispatch, start, piece.len(), pattern);
            // SAFETY: `begin` has claimed it.
            unsafe { launch(&mut state, kernels, pack)? };
        }
        Ok(true)
    }
}
