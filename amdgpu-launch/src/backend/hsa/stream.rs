//! A stream on ROCr: kernels in an AQL queue, and copies chained to it by signals.

use std::collections::VecDeque;
use std::sync::Arc;

use super::copy;
use super::device::HsaDevice;
use super::ffi::Handle;
use super::ring::Ring;
use super::signal::Signal;
use crate::backend::dispatch::{Dispatch, QueueArguments};
use crate::backend::location::Location;
use crate::backend::priority::Priority;
use crate::backend::raw::{Queued, RawEvent, RawKernel, RawStream};
use crate::error::Result;

/// A barrier that may be in flight, and the signals that must live as long.
struct Pending {
    done: Arc<Signal>,
    _needs: Vec<Arc<dyn RawEvent>>,
}

pub(super) struct HsaStream {
    ring: Ring,
    device: Arc<HsaDevice>,
    pending: VecDeque<Pending>,
}

impl HsaStream {
    pub fn create(device: &Arc<HsaDevice>, priority: Priority) -> Result<Self> {
        Ok(Self {
            ring: Ring::create(device, priority)?,
            device: device.clone(),
            pending: VecDeque::new(),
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
}

impl RawStream for HsaStream {
    unsafe fn dispatch(&mut self, kernel: &RawKernel, dispatch: &Dispatch) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.dispatch(kernel.get(), dispatch, true)? };
        self.ring.announce();
        Ok(())
    }

    unsafe fn dispatch_all(
        &mut self,
        launches: &mut dyn Iterator<Item = Queued<'_>>,
    ) -> Result<()> {
        // Writing fails only after a fault, when the earlier ones would not run either.
        for launch in launches {
            // SAFETY: the caller's promise.
            unsafe {
                self.ring
                    .dispatch(launch.kernel.get(), launch.dispatch, launch.waits)?
            };
        }
        self.ring.announce();
        Ok(())
    }

    unsafe fn copy(&mut self, to: Location, from: Location, len: usize) -> Result<()> {
        let copied = self.signal()?;
        let done = self.signal()?;
        let ready = self.barrier(Vec::new(), self.signal()?)?;
        // SAFETY: the caller's promise. The barrier below keeps both signals.
        unsafe {
            copy::start(
                [&self.device; 2],
                [to, from],
                len,
                &[ready.handle],
                copied.handle,
            )?
        };
        self.barrier(vec![copied, ready], done).map(drop)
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
