//! Completion signals, and waits that end when the device fails.

use std::sync::Arc;
use std::time::Duration;

use super::device::HsaDevice;
use super::fault::Faults;
use super::ffi::{self, Handle};
use crate::backend::exit::guarded;
use crate::backend::raw::RawEvent;
use crate::error::{Result, bail};

/// A signal never fires after a fault, so waits look for one this often.
const FAULT_CHECKS_PER_SECOND: u64 = 20;

/// Falls from 1 to 0 when some work is done. Its queue keeps it alive until then.
pub(super) struct Signal {
    device: Arc<HsaDevice>,
    pub handle: Handle,
}

impl Signal {
    pub fn new(device: &Arc<HsaDevice>, value: i64) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: no list of consumers means any agent.
        unsafe {
            call!(
                device.hsa,
                hsa_signal_create(value, 0, std::ptr::null(), &mut handle)
            )?
        };
        Ok(Self {
            device: device.clone(),
            handle,
        })
    }

    /// Makes a signal that has fired ready for another packet.
    pub fn rearm(&mut self) {
        // SAFETY: the signal is live.
        unsafe { (self.device.hsa.functions.hsa_signal_silent_store_relaxed)(self.handle, 1) };
    }

    /// Blocks until a copy that is on no queue is over. It goes on after an error in a queue.
    pub fn wait_for_copy(&self) -> Result<()> {
        self.wait_unless(Faults::check_process)
    }

    fn wait_unless(&self, failure: impl Fn() -> Result<()>) -> Result<()> {
        let wait = self.device.hsa.functions.hsa_signal_wait_scacquire;
        let timeout = self.device.ticks_per_second / FAULT_CHECKS_PER_SECOND;
        let below = ffi::HSA_SIGNAL_CONDITION_LT;
        let sleeping = ffi::HSA_WAIT_STATE_BLOCKED;
        loop {
            // SAFETY: the signal is live.
            let value = unsafe { wait(self.handle, below, 1, timeout, sleeping) };
            failure()?;
            if Self::has_fired(value)? {
                return Ok(());
            }
        }
    }

    fn has_fired(value: i64) -> Result<bool> {
        if value < 0 {
            bail!(
                Runtime,
                "ROCr reports that a copy failed (signal value {value})"
            );
        }
        Ok(value == 0)
    }

    fn end_tick(&self, signal: Handle) -> Result<u64> {
        let mut time = ffi::hsa_amd_profiling_dispatch_time_t::default();
        // SAFETY: the signal is live, and completed a packet of a queue with profiling on.
        unsafe {
            call!(
                self.device.hsa,
                hsa_amd_profiling_get_dispatch_time(self.device.agents.gpu, signal, &mut time)
            )?
        };
        Ok(time.end)
    }
}

impl RawEvent for Signal {
    fn handle(&self) -> u64 {
        self.handle.0
    }

    fn is_reached(&self) -> Result<bool> {
        self.device.faults.check()?;
        let load = self.device.hsa.functions.hsa_signal_load_scacquire;
        // SAFETY: the signal is live.
        Self::has_fired(guarded(|| unsafe { load(self.handle) }))
    }

    fn wait(&self) -> Result<()> {
        self.wait_unless(|| self.device.faults.check())
    }

    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration> {
        // The later one first: translating it may recalibrate ROCr's clock.
        let end = self.end_tick(self.handle)?;
        let ticks = end.saturating_sub(self.end_tick(Handle(earlier.handle()))?);
        let seconds = ticks as f64 / self.device.ticks_per_second as f64;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        // SAFETY: no packet in flight names it.
        let _ = unsafe { call!(self.device.hsa, hsa_signal_destroy(self.handle)) };
    }
}
