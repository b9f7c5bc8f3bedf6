//! The record of the work in flight on an allocation, and the ordering that follows from it.
//!
//! Safety does not rest on any guard being dropped: every use, by the host or by a stream, first
//! consults this record.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::timeline::{Ticket, Timeline, TimelineState};
use crate::error::Result;
use crate::lock::lock;

/// An operation that may be in flight.
type Pending = (Arc<Timeline>, Ticket);

pub(crate) struct UseRecord {
    /// The size of the allocation.
    size: usize,
    entries: Mutex<Vec<TimelineUses>>,
    /// The [`key`] of the latest claim, if that was of the whole allocation and met no conflict, or
    /// else 0. A launch that repeats such a claim has nothing to record.
    last_claim: AtomicU64,
}

/// What one timeline has been asked to do with an allocation.
struct TimelineUses {
    timeline: Weak<Timeline>,
    read: Latest,
    written: Latest,
}

/// The latest operation of one kind, and a range around all those that may be in flight.
#[derive(Default)]
struct Latest {
    ticket: Ticket,
    bytes: Range<usize>,
}

/// A read or a write of some bytes of an allocation. A write may read too.
#[derive(Clone)]
pub(crate) struct Use<'a> {
    pub record: &'a UseRecord,
    pub bytes: Range<usize>,
    pub writes: bool,
}

/// A number that is equal for claims of the same kind under one ticket, and is never 0.
#[inline]
fn key(ticket: Ticket, writes: bool) -> u64 {
    ticket << 1 | u64::from(writes)
}

impl UseRecord {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            // Room for the stream that fills the memory and the one that uses it.
            entries: Mutex::new(Vec::with_capacity(2)),
            last_claim: AtomicU64::new(0),
        }
    }

    /// Whether all recorded work is known to be done.
    pub fn is_idle(&self) -> bool {
        lock(&self.entries).iter().all(TimelineUses::is_idle)
    }
}

impl Latest {
    #[inline]
    fn overlapping(&self, bytes: &Range<usize>) -> Option<Ticket> {
        (self.bytes.start < bytes.end && bytes.start < self.bytes.end).then_some(self.ticket)
    }
}

impl TimelineUses {
    /// The operation that must be done before `next`, if any.
    #[inline]
    fn conflict(&self, next: &Use<'_>) -> Option<Ticket> {
        let written = self.written.overlapping(&next.bytes);
        if next.writes {
            written.max(self.read.overlapping(&next.bytes))
        } else {
            written
        }
    }

    /// This operation of the timeline, unless it is known to be done.
    fn pending(&self, ticket: Ticket) -> Option<Pending> {
        let timeline = self.timeline.upgrade()?;
        (!timeline.is_done(ticket)).then_some((timeline, ticket))
    }

    fn is_idle(&self) -> bool {
        let latest = self.read.ticket.max(self.written.ticket);
        self.pending(latest).is_none()
    }
}

impl Use<'_> {
    /// Whether [`Use::claim`] would change nothing and find no conflict.
    ///
    /// A conflicting claim ended its borrow before this one's began, so it is seen without a lock.
    #[inline]
    fn is_claimed(&self, ticket: Ticket) -> bool {
        let last = self.record.last_claim.load(Ordering::Relaxed);
        last == key(ticket, self.writes) || last == key(ticket, true)
    }

    /// Records this under the timeline's ticket, and lists the operations of other timelines that
    /// must come first.
    fn claim(&self, timeline: &Arc<Timeline>, state: &TimelineState, conflicts: &mut Vec<Pending>) {
        if self.bytes.is_empty() {
            return;
        }
        let mut entries = lock(&self.record.entries);
        let earlier_conflicts = conflicts.len();
        let mut own = None;
        for (index, entry) in entries.iter().enumerate() {
            if entry.timeline.as_ptr() == Arc::as_ptr(timeline) {
                own = Some(index);
            } else if let Some(ticket) = entry.conflict(self)
                && !state.follows(&entry.timeline, ticket)
            {
                conflicts.extend(entry.pending(ticket));
            }
        }
        let own = own.unwrap_or_else(|| {
            entries.retain(|entry| !entry.is_idle());
            entries.push(TimelineUses {
                timeline: Arc::downgrade(timeline),
                read: Latest::default(),
                written: Latest::default(),
            });
            entries.len() - 1
        });
        let latest = if self.writes {
            &mut entries[own].written
        } else {
            &mut entries[own].read
        };
        let mut bytes = self.bytes.clone();
        if !timeline.is_done(latest.ticket) {
            bytes = bytes.start.min(latest.bytes.start)..bytes.end.max(latest.bytes.end);
        }
        *latest = Latest {
            ticket: state.ticket,
            bytes,
        };
        let is_plain = self.bytes.len() == self.record.size && conflicts.len() == earlier_conflicts;
        let last_claim = if is_plain {
            key(state.ticket, self.writes)
        } else {
            0
        };
        self.record.last_claim.store(last_claim, Ordering::Relaxed);
    }

    /// Blocks until the host may make this use.
    pub fn wait(&self) -> Result<()> {
        let pending: Vec<_> = lock(&self.record.entries)
            .iter()
            .filter_map(|entry| entry.pending(entry.conflict(self)?))
            .collect();
        for (timeline, ticket) in pending {
            if let Some(mark) = timeline.mark_after(ticket)? {
                mark.wait()?;
            }
        }
        Ok(())
    }
}

/// Starts an operation with these uses, ordered after conflicting ones on other timelines. The
/// caller submits it to the raw stream before unlocking.
///
/// The caller holds Rust borrows that match the uses, so nothing that conflicts with them can be
/// submitted meanwhile.
#[inline]
pub(crate) fn begin<'t, 'm>(
    timeline: &'t Arc<Timeline>,
    uses: impl Iterator<Item = Use<'m>> + Clone,
) -> Result<MutexGuard<'t, TimelineState>> {
    let state = timeline.lock();
    if uses.clone().all(|next| next.is_claimed(state.ticket)) {
        return Ok(state);
    }
    claim_all(timeline, state, uses)
}

#[inline(never)]
fn claim_all<'t, 'm>(
    timeline: &'t Arc<Timeline>,
    state: MutexGuard<'t, TimelineState>,
    uses: impl Iterator<Item = Use<'m>> + Clone,
) -> Result<MutexGuard<'t, TimelineState>> {
    let mut conflicts = Vec::new();
    for next in uses.clone() {
        next.claim(timeline, &state, &mut conflicts);
    }
    if conflicts.is_empty() {
        return Ok(state);
    }
    // Two timelines are never locked together.
    drop(state);
    for (other, ticket) in &conflicts {
        if let Some(mark) = other.mark_after(*ticket)? {
            timeline.follow(&mark)?;
        }
    }
    // The ticket may have changed, so the uses are claimed again. Any new conflict is with work
    // that began after this call, so it is only an overlap of the recorded ranges.
    let state = timeline.lock();
    for next in uses {
        next.claim(timeline, &state, &mut conflicts);
    }
    Ok(state)
}
