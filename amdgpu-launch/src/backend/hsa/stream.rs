//! A stream on ROCr: kernels in an AQL queue, and copies chained to it by signals.

use std::collections::VecDeque;
use std::sync::Arc;

use super::device::{HostMemory, HsaDevice};
use super::ffi::Handle;
use super::ring::Ring;
use super::signal::Signal;
use crate::backend::dispatch::{Dispatch, QueueArguments};
use crate::backend::location::{Location, Place};
use crate::backend::raw::{RawEvent, RawKernel, RawStream};
use crate::error::Result;

/// Host slices cross in pieces of at most this size, one in transit while the next is copied.
/// ROCr's own copy of pageable memory would wait for ever after a fault.
const STAGE_BYTES: usize = 4 << 20;
const MIN_STAGE_BYTES: usize = 64 << 10;

/// Pinned memory for one piece.
#[derive(Default)]
struct Stage {
    memory: Option<HostMemory>,
    last_use: Option<Arc<Signal>>,
}

/// A barrier that may be in flight, and the signals that must live as long.
struct Pending {
    done: Arc<Signal>,
    _needs: Vec<Arc<dyn RawEvent>>,
}

pub(super) struct HsaStream {
    ring: Ring,
    device: Arc<HsaDevice>,
    pending: VecDeque<Pending>,
    stages: [Stage; 2],
    turn: usize,
}

impl HsaStream {
    pub fn create(device: &Arc<HsaDevice>) -> Result<Self> {
        Ok(Self {
            ring: Ring::create(device)?,
            device: device.clone(),
            pending: VecDeque::new(),
            stages: Default::default(),
            turn: 0,
        })
    }

    fn signal(&self) -> Result<Arc<Signal>> {
        Signal::new(&self.device, 1).map(Arc::new)
    }

    /// Adds a barrier that waits for the first of `needs`, if any, and then fires `done`.
    fn barrier(&mut self, needs: Vec<Arc<dyn RawEvent>>, done: Arc<Signal>) -> Result<Arc<Signal>> {
        while self
            .pending
            .front()
            .is_some_and(|oldest| matches!(oldest.done.is_reached(), Ok(true)))
        {
            self.pending.pop_front();
        }
        let after = Handle(needs.first().map_or(0, |event| event.handle()));
        // First, because a copy that has started needs its signals even if the barrier fails.
        self.pending.push_back(Pending {
            done: done.clone(),
            _needs: needs,
        });
        // SAFETY: `pending` keeps both signals until `done` has fired.
        unsafe { self.ring.barrier(after, done.handle)? };
        Ok(done)
    }

    /// Copies after all earlier work and before all later work. Gives the signal for its end.
    ///
    /// # Safety
    /// As for [`RawStream::copy`].
    unsafe fn chain_copy(
        &mut self,
        to: Location,
        from: Location,
        len: usize,
    ) -> Result<Arc<Signal>> {
        let copied = self.signal()?;
        let done = self.signal()?;
        let ready = self.barrier(Vec::new(), self.signal()?)?;
        let owner = |location: Location| match location.place {
            Place::Device => self.device.agents.gpu,
            Place::Pinned => self.device.agents.cpu,
        };
        // SAFETY: the caller's promise. The barrier below keeps both signals.
        unsafe {
            call!(
                self.device.hsa,
                hsa_amd_memory_async_copy(
                    to.as_ptr().cast(),
                    owner(to),
                    from.as_ptr().cast(),
                    owner(from),
                    len,
                    1,
                    &ready.handle,
                    copied.handle
                )
            )?;
        }
        self.barrier(vec![copied, ready], done)
    }

    /// Takes the stage that was used longest ago, once it is free, with room for `len` bytes.
    fn next_stage(&mut self, len: usize) -> Result<Location> {
        self.turn ^= 1;
        let stage = &mut self.stages[self.turn];
        if let Some(last_use) = &stage.last_use {
            last_use.wait()?;
        }
        match &stage.memory {
            Some(memory) if memory.size >= len => Ok(memory.start),
            _ => {
                let size = len.next_power_of_two().max(MIN_STAGE_BYTES);
                let memory =
                    HostMemory::new(&self.device, self.device.agents.pinned_pool, size, 0)?;
                Ok(stage.memory.insert(memory).start)
            }
        }
    }

    /// A copy from or to the stage that was taken last.
    ///
    /// # Safety
    /// As for [`RawStream::copy`].
    unsafe fn staged_copy(
        &mut self,
        to: Location,
        from: Location,
        len: usize,
    ) -> Result<Arc<Signal>> {
        // SAFETY: the caller's promise.
        let done = unsafe { self.chain_copy(to, from, len)? };
        self.stages[self.turn].last_use = Some(done.clone());
        Ok(done)
    }
}

impl RawStream for HsaStream {
    unsafe fn dispatch(&mut self, kernel: &RawKernel, dispatch: &Dispatch) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.dispatch(kernel.get(), dispatch) }
    }

    unsafe fn copy(&mut self, to: Location, from: Location, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.chain_copy(to, from, len).map(drop) }
    }

    unsafe fn upload(&mut self, to: Location, from: &[u8]) -> Result<()> {
        for (index, piece) in from.chunks(STAGE_BYTES).enumerate() {
            let stage = self.next_stage(piece.len())?;
            // SAFETY: the stage is free and large enough, and the piece is within `to`.
            unsafe {
                stage
                    .as_ptr()
                    .copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                self.staged_copy(to.add(index * STAGE_BYTES), stage, piece.len())?;
            }
        }
        Ok(())
    }

    unsafe fn download(&mut self, to: *mut u8, from: Location, len: usize) -> Result<()> {
        let mut offsets = (0..len).step_by(STAGE_BYTES);
        let mut in_transit = None;
        loop {
            let start = |offset: usize| {
                let len = STAGE_BYTES.min(len - offset);
                let stage = self.next_stage(len)?;
                // SAFETY: the stage is free and large enough, and the piece is within `from`.
                unsafe { self.staged_copy(stage, from.add(offset), len) }
                    .map(|done| (done, stage, offset, len))
            };
            let next = offsets.next().map(start).transpose()?;
            if let Some((done, stage, offset, len)) = std::mem::replace(&mut in_transit, next) {
                done.wait()?;
                // SAFETY: the piece has arrived, and is within `to`.
                unsafe { to.add(offset).copy_from_nonoverlapping(stage.as_ptr(), len) };
            }
            if in_transit.is_none() {
                return Ok(());
            }
        }
    }

    fn record(&mut self, _timed: bool) -> Result<Arc<dyn RawEvent>> {
        Ok(self.barrier(Vec::new(), self.signal()?)?)
    }

    fn wait(&mut self, event: &Arc<dyn RawEvent>) -> Result<()> {
        self.barrier(vec![event.clone()], self.signal()?).map(drop)
    }

    fn queue_arguments(&self) -> QueueArguments {
        self.ring.queue_arguments()
    }
}
