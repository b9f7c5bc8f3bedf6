//! Keeping a replay, which borrows nothing, apart from other threads' calls on its memory.
//!
//! Claims on memory that a graph names take turns. A call that is more than one claim, or copies on
//! no stream, also reserves its bytes until it returns, and conflicting claims wait for that.

use std::ops::Range;
use std::sync::PoisonError;

use crate::lock::{Condvar, Mutex, MutexGuard, lock, thread_key};

/// A device's reservations, whose lock is the turn.
#[derive(Default)]
pub(crate) struct Turns {
    /// Each with the key of its thread.
    reserved: Mutex<Vec<(usize, Extent)>>,
    freed: Condvar,
}

/// Some bytes of the allocation whose use record is at this address.
#[derive(Clone)]
pub(super) struct Extent {
    pub record: usize,
    pub bytes: Range<usize>,
    pub writes: bool,
}

/// Ends the latest reservation of its thread when dropped.
#[must_use]
pub(crate) struct Reservation<'a>(&'a Turns);

impl Extent {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.record == other.record
            && (self.writes || other.writes)
            && self.bytes.start.max(other.bytes.start) < self.bytes.end.min(other.bytes.end)
    }
}

impl Turns {
    /// Takes the turn, once no other thread's reservation conflicts with any of `wanted`.
    pub(super) fn take(
        &self,
        wanted: impl Iterator<Item = Extent> + Clone,
    ) -> MutexGuard<'_, Vec<(usize, Extent)>> {
        let blocks = |(thread, extent): &(usize, Extent)| {
            *thread != thread_key() && wanted.clone().any(|next| next.conflicts_with(extent))
        };
        let mut reserved = lock(&self.reserved);
        while reserved.iter().any(blocks) {
            let woken = self.freed.wait(reserved);
            reserved = woken.unwrap_or_else(PoisonError::into_inner);
        }
        reserved
    }

    pub(super) fn reserve(&self, extent: Extent) -> Reservation<'_> {
        let mut reserved = self.take(std::iter::once(extent.clone()));
        reserved.push((thread_key(), extent));
        Reservation(self)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut reserved = lock(&self.0.reserved);
        let mut threads = reserved.iter().map(|&(thread, _)| thread);
        let latest = threads.rposition(|thread| thread == thread_key());
        reserved.remove(latest.expect("a reservation stays on its thread"));
        self.0.freed.notify_all();
    }
}
