//! Points in a stream's work, to wait for and to time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::device::Device;
use crate::error::{Result, bail};
use crate::sync::timeline::Mark;

/// The moment when a stream finishes the work that it had at [`Stream::record`](crate::Stream::record).
pub struct Event {
    pub(super) mark: Mark,
    pub(super) device: Device,
}

impl Event {
    /// Whether it has happened, without waiting.
    pub fn is_done(&self) -> Result<bool> {
        let reached = self.mark.is_reached();
        self.device.context().assertions.after(reached)
    }

    /// Blocks until it has happened.
    pub fn synchronize(&self) -> Result<()> {
        self.device.context().assertions.after(self.mark.wait())
    }

    /// Waits for both events, and gives the time from `start` to this one by the device's clock,
    /// or zero if this one happened first.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        if !Arc::ptr_eq(&self.device.open, &start.device.open) {
            bail!(
                InvalidArgument,
                "the events are of {} and of {}, which have no clock in common; record \
                 both on one device",
                start.device,
                self.device
            );
        }
        start.synchronize()?;
        self.synchronize()?;
        self.mark.raw.since(&*start.mark.raw)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event on {}", self.device)
    }
}
