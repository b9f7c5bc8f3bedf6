//! The record of the work in flight on an allocation, and the ordering that follows from it.
//!
//! Safety does not rest on any guard being dropped: every use, by the host or by a stream, first
//! consults this record.
//!
//! The record has no lock. An entry is written only under its timeline's lock, and whoever reads it
//! holds a borrow that began after each conflicting use had been entered. So only uses that do not
//! conflict can change an entry meanwhile, and [`Latest`] stays on the safe side while they do.

use std::ops::Range;
use std::sync::Arc;

use super::timeline::{Ticket, Timeline, TimelineState};
use super::turns::{Extent, Reservation};
use crate::error::Result;
use crate::lock::Ordering::{Acquire, Relaxed, Release};
use crate::lock::{AtomicU64, AtomicUsize, MutexGuard, OnceLock};

/// A list with an entry for each timeline that has used the allocation.
#[derive(Default)]
pub(crate) struct UseRecord(OnceLock<Box<Entry>>);

struct Entry {
    /// The timeline's index.
    timeline: usize,
    read: Latest,
    written: Latest,
    rest: UseRecord,
}

/// The latest operation of one kind, and a range around all those that may be in flight.
#[derive(Default)]
struct Latest {
    ticket: AtomicU64,
    start: AtomicUsize,
    end: AtomicUsize,
}

/// A read or a write of some bytes of an allocation. A write may read too.
#[derive(Clone)]
pub(crate) struct Use<'a> {
    pub record: &'a UseRecord,
    pub bytes: Range<usize>,
    pub writes: bool,
    /// Whether a graph names the allocation, and so may use it with no borrow.
    pub is_in_graph: bool,
}

impl Latest {
    /// The ticket if the range overlaps, or else 0.
    #[inline]
    fn overlapping(&self, bytes: &Range<usize>) -> Ticket {
        if self.start.load(Acquire) < bytes.end && bytes.start < self.end.load(Acquire) {
            self.ticket.load(Acquire)
        } else {
            0
        }
    }

    /// The range only grows, and the ticket only rises, until all that they stand for is done.
    /// Whoever sees the range shrink also sees that.
    #[inline]
    fn add(&self, timeline: &Timeline, ticket: Ticket, bytes: &Range<usize>) {
        let last = self.ticket.load(Relaxed);
        let starts_anew = last != ticket && timeline.is_done(last);
        if starts_anew || bytes.start < self.start.load(Relaxed) {
            self.start.store(bytes.start, Release);
        }
        if starts_anew || bytes.end > self.end.load(Relaxed) {
            self.end.store(bytes.end, Release);
        }
        if last != ticket {
            self.ticket.store(ticket, Release);
        }
    }
}

impl Entry {
    /// The operation that must be done before `next`, or else 0.
    #[inline]
    fn conflict(&self, next: &Use<'_>) -> Ticket {
        let written = self.written.overlapping(&next.bytes);
        if next.writes {
            written.max(self.read.overlapping(&next.bytes))
        } else {
            written
        }
    }
}

impl UseRecord {
    #[inline]
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::successors(self.0.get(), |entry| entry.rest.0.get()).map(|entry| &**entry)
    }

    fn entry_of(&self, timeline: usize) -> &Entry {
        let mut list = self;
        loop {
            let entry = list.0.get_or_init(|| {
                Box::new(Entry {
                    timeline,
                    read: Latest::default(),
                    written: Latest::default(),
                    rest: Self::default(),
                })
            });
            if entry.timeline == timeline {
                return entry;
            }
            list = &entry.rest;
        }
    }
}

impl Use<'_> {
    /// The index of each timeline whose work must come first, with the ticket of that work.
    #[inline]
    fn conflicts(&self) -> impl Iterator<Item = (usize, Ticket)> {
        let entries = self.record.entries().filter(|_| !self.bytes.is_empty());
        entries
            .map(|entry| (entry.timeline, entry.conflict(self)))
            .filter(|&(_, ticket)| ticket != 0)
    }

    /// Those of the [`conflicts`](Self::conflicts) that are not known to be done. `device` is any
    /// timeline of the allocation's device.
    fn in_flight(&self, device: &Timeline) -> impl Iterator<Item = (Arc<Timeline>, Ticket)> {
        self.conflicts()
            .filter_map(|(index, ticket)| Some((device.still_running(index, ticket)?, ticket)))
    }

    /// Whether `timeline` could make this use with no wait for another.
    #[inline]
    pub fn is_free_for(&self, timeline: &Timeline) -> bool {
        let mut others = self
            .record
            .entries()
            .filter(|entry| entry.timeline != timeline.index);
        others.all(|entry| {
            timeline
                .still_running(entry.timeline, entry.conflict(self))
                .is_none()
        })
    }

    /// Whether the host is known to be free to make this use.
    pub fn is_done(&self, device: &Timeline) -> bool {
        self.in_flight(device).next().is_none()
    }

    /// Whether it conflicts with work of `timeline` that has no mark after it yet.
    pub fn follows_unmarked_work(&self, timeline: &Timeline) -> bool {
        match self.conflicts().find(|&(index, _)| index == timeline.index) {
            Some((_, ticket)) => !timeline.is_done(ticket) && ticket == timeline.lock().ticket,
            None => false,
        }
    }

    fn extent(&self) -> Extent {
        Extent {
            record: std::ptr::from_ref(self.record).addr(),
            bytes: self.bytes.clone(),
            writes: self.writes,
        }
    }

    /// Keeps other threads' replays from conflicting with it, as a borrow does for all other calls.
    pub fn reserve<'t>(&self, device: &'t Timeline) -> Option<Reservation<'t>> {
        self.is_in_graph
            .then(|| device.turns().reserve(self.extent()))
    }

    /// Whether the host may make this use now, by the device's word.
    pub fn is_ready(&self, device: &Timeline) -> Result<bool> {
        for (timeline, ticket) in self.in_flight(device) {
            if let Some(mark) = timeline.mark_after(ticket)?
                && !mark.is_reached()?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Blocks until the host may make this use.
    pub fn wait(&self, device: &Timeline) -> Result<()> {
        for (timeline, ticket) in self.in_flight(device) {
            if let Some(mark) = timeline.mark_after(ticket)? {
                mark.wait()?;
            }
        }
        Ok(())
    }

    /// Records this under the timeline's ticket, unless it has [`unfollowed`](Self::unfollowed)
    /// conflicts. This is every launch's path, so it walks the record once.
    #[inline(always)]
    fn try_claim(&self, timeline: &Timeline, state: &TimelineState) -> bool {
        let mut own = None;
        for entry in self.record.entries() {
            if entry.timeline == timeline.index {
                own = Some(entry);
            } else if !state.follows(entry.timeline, entry.conflict(self)) {
                return false;
            }
        }
        let Some(own) = own else { return false };
        self.enter(own, timeline, state);
        true
    }

    #[inline]
    fn enter(&self, entry: &Entry, timeline: &Timeline, state: &TimelineState) {
        let latest = if self.writes {
            &entry.written
        } else {
            &entry.read
        };
        latest.add(timeline, state.ticket, &self.bytes);
    }

    /// The conflicts that `timeline` does not follow yet.
    fn unfollowed(
        &self,
        timeline: &Timeline,
        state: &TimelineState,
    ) -> impl Iterator<Item = (usize, Ticket)> {
        self.conflicts()
            .filter(|&(index, ticket)| index != timeline.index && !state.follows(index, ticket))
    }
}

/// Starts an operation with these uses, ordered after conflicting ones on other timelines. The
/// caller submits it to the raw stream before unlocking.
///
/// The caller holds Rust borrows that match the uses, or is a graph that names their memory.
#[inline(always)]
pub(crate) fn begin<'t, 'm>(
    timeline: &'t Arc<Timeline>,
    uses: impl Iterator<Item = Use<'m>> + Clone,
) -> Result<MutexGuard<'t, TimelineState>> {
    let mut state = timeline.lock();
    state.latest = state.ticket;
    for next in uses.clone() {
        if !next.bytes.is_empty() && (next.is_in_graph || !next.try_claim(timeline, &state)) {
            drop(state);
            return begin_after_others(timeline, uses);
        }
    }
    Ok(state)
}

#[inline(never)]
fn begin_after_others<'t, 'm>(
    timeline: &'t Arc<Timeline>,
    uses: impl Iterator<Item = Use<'m>> + Clone,
) -> Result<MutexGuard<'t, TimelineState>> {
    let is_in_graph = uses.clone().any(|next| next.is_in_graph);
    let _turn = is_in_graph.then(|| {
        timeline
            .turns()
            .take(uses.clone().map(|next| next.extent()))
    });
    let mut state = timeline.lock();
    let mut conflicts = Vec::new();
    for next in uses.clone() {
        conflicts.extend(next.unfollowed(timeline, &state));
    }
    if !conflicts.is_empty() {
        // Two timelines are never locked together.
        drop(state);
        conflicts.sort_unstable_by(|a, b| b.cmp(a));
        conflicts.dedup_by_key(|&mut (index, _)| index);
        for &(index, ticket) in &conflicts {
            if let Some(other) = timeline.still_running(index, ticket)
                && let Some(mark) = other.mark_after(ticket)?
            {
                timeline.follow(&mark)?;
            }
        }
        // Any new conflict is with work that began after this call, so it is only an overlap of
        // the recorded ranges.
        state = timeline.lock();
        for (index, ticket) in conflicts {
            state.note_follows(index, ticket);
        }
    }
    state.latest = state.ticket;
    for next in uses.filter(|next| !next.bytes.is_empty()) {
        next.enter(next.record.entry_of(timeline.index), timeline, &state);
    }
    Ok(state)
}
