//! Points in a stream's work, to wait for and to time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::error::bail;
use crate::sync::timeline::Point;
use crate::{Device, Result};

/// The moment when a stream finishes the work that it had at [`Stream::record`](crate::Stream::record).
pub struct Event {
    pub(crate) point: Point,
    pub(crate) device: Device,
}

impl Event {
    /// Whether it has happened, without waiting.
    pub fn is_done(&self) -> Result<bool> {
        self.point.mark.is_reached()
    }

    /// Blocks until it has happened.
    pub fn synchronize(&self) -> Result<()> {
        self.point.wait()
    }

    /// Waits for both events, and gives the time from `start` to this one by the device's clock,
    /// or zero if this one happened first.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        if !Arc::ptr_eq(&self.device.shared, &start.device.shared) {
            bail!(
                InvalidArgument,
                "the events are of {} and of {}, which have no clock in common; record both on one device",
                start.device,
                self.device
            );
        }
        start.synchronize()?;
        self.synchronize()?;
        self.point.mark.since(&*start.point.mark)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event on {}", self.device)
    }
}
