//! A stream whose work is numbered, so that memory can remember what uses it.
//!
//! Nothing is recorded on the device for an ordinary operation. Whoever must wait for one gets a
//! mark after it, which is made then unless there already is one. So operations with no mark
//! between them need not be told apart, and share a ticket.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use super::turns::Turns;
use crate::backend::context::Context;
use crate::backend::raw::{RawEvent, RawStream};
use crate::error::Result;
use crate::lock::{AtomicU64, Mutex, MutexGuard, Ordering, lock};

pub(crate) type Ticket = u64;

/// The marks that a timeline keeps without asking whether they are reached.
const UNCHECKED_MARKS: usize = 16;
/// The most that it keeps. A wait for an older operation also waits for some after it.
const MOST_MARKS: usize = 1024;

/// What the timelines of one device share.
#[derive(Default)]
struct Siblings {
    /// Each timeline at its index. A new one takes the place of one that is closed.
    all: Mutex<Vec<Weak<Timeline>>>,
    last_ticket: AtomicU64,
    turns: Turns,
}

impl Siblings {
    /// A number above all earlier ones, and above 0.
    fn new_ticket(&self) -> Ticket {
        self.last_ticket.fetch_add(1, Ordering::Relaxed) + 1
    }
}

pub(crate) struct Timeline {
    pub context: Arc<Context>,
    /// Its number among the open timelines of the device.
    pub index: usize,
    siblings: Arc<Siblings>,
    /// The ticket up to which all operations are known to be done. That includes those of each
    /// earlier timeline with this index.
    done: AtomicU64,
    state: Mutex<TimelineState>,
}

/// The part of a timeline that is behind its lock.
pub(crate) struct TimelineState {
    pub raw: Box<dyn RawStream>,
    /// The ticket of the operations since the last mark.
    pub ticket: Ticket,
    /// The ticket of the latest operation.
    pub latest: Ticket,
    /// For each index, the ticket up to which work submitted here comes after that timeline's.
    follows: Vec<Ticket>,
    marks: VecDeque<(Ticket, Arc<dyn RawEvent>)>,
    closed: bool,
}

/// An event, and the operations that it comes after.
#[derive(Clone)]
pub(crate) struct Mark {
    pub raw: Arc<dyn RawEvent>,
    pub timeline: Arc<Timeline>,
    pub ticket: Ticket,
}

impl Mark {
    /// Whether it is reached, without waiting.
    pub fn is_reached(&self) -> Result<bool> {
        let is_reached = self.raw.is_reached()?;
        if is_reached {
            self.timeline.note_done(self.ticket);
        }
        Ok(is_reached)
    }

    /// Blocks until it is reached.
    pub fn wait(&self) -> Result<()> {
        self.raw.wait()?;
        self.timeline.note_done(self.ticket);
        Ok(())
    }
}

impl TimelineState {
    /// Whether work submitted now runs after this operation of the timeline with this index.
    #[inline]
    pub fn follows(&self, index: usize, ticket: Ticket) -> bool {
        self.follows.get(index).unwrap_or(&0) >= &ticket
    }

    pub fn note_follows(&mut self, index: usize, ticket: Ticket) {
        if self.follows.len() <= index {
            self.follows.resize(index + 1, 0);
        }
        self.follows[index] = self.follows[index].max(ticket);
    }
}

impl Timeline {
    /// The first timeline of a device.
    pub fn first(context: Arc<Context>, raw: Box<dyn RawStream>) -> Arc<Self> {
        Self::new(context, Arc::default(), raw)
    }

    /// Another timeline of the same device.
    pub fn sibling(&self, raw: Box<dyn RawStream>) -> Arc<Self> {
        Self::new(self.context.clone(), self.siblings.clone(), raw)
    }

    fn new(context: Arc<Context>, siblings: Arc<Siblings>, raw: Box<dyn RawStream>) -> Arc<Self> {
        let mut all = lock(&siblings.all);
        let vacant = all.iter().position(|other| other.strong_count() == 0);
        let index = vacant.unwrap_or_else(|| {
            all.push(Weak::new());
            all.len() - 1
        });
        let ticket = siblings.new_ticket();
        let timeline = Arc::new(Self {
            context,
            index,
            siblings: siblings.clone(),
            done: AtomicU64::new(ticket - 1),
            state: Mutex::new(TimelineState {
                raw,
                ticket,
                latest: 0,
                follows: Vec::new(),
                marks: VecDeque::new(),
                closed: false,
            }),
        });
        all[index] = Arc::downgrade(&timeline);
        timeline
    }

    /// The timeline of this device that has an operation in flight, unless that is known to be done.
    pub fn still_running(&self, index: usize, ticket: Ticket) -> Option<Arc<Self>> {
        let timeline = lock(&self.siblings.all)[index].upgrade()?;
        (!timeline.is_done(ticket)).then_some(timeline)
    }

    pub(super) fn turns(&self) -> &Turns {
        &self.siblings.turns
    }

    /// Locks it. An operation on memory starts with [`begin`](super::uses::begin) instead.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, TimelineState> {
        lock(&self.state)
    }

    #[inline]
    pub fn is_done(&self, ticket: Ticket) -> bool {
        self.done.load(Ordering::Acquire) >= ticket
    }

    /// Whether all its operations are known to be done.
    pub fn is_idle(&self) -> bool {
        self.is_done(self.lock().latest)
    }

    fn note_done(&self, ticket: Ticket) {
        self.done.fetch_max(ticket, Ordering::Release);
    }

    /// Gives the ticket of the work so far, and later work a new one.
    fn end_ticket(&self, state: &mut TimelineState) -> Ticket {
        std::mem::replace(&mut state.ticket, self.siblings.new_ticket())
    }

    /// Makes later work wait for a mark of any timeline of this device.
    pub fn follow(&self, mark: &Mark) -> Result<()> {
        let mut state = self.lock();
        state.raw.wait(&mark.raw)?;
        state.latest = state.ticket;
        state.note_follows(mark.timeline.index, mark.ticket);
        Ok(())
    }

    /// A mark after all work so far, unless the timeline is closed.
    pub fn mark(self: &Arc<Self>, timed: bool) -> Result<Option<Mark>> {
        let mut state = self.lock();
        if state.closed {
            return Ok(None);
        }
        self.mark_locked(&mut state, timed).map(Some)
    }

    /// A mark after all work so far, for a caller that has locked the timeline.
    pub fn mark_locked(self: &Arc<Self>, state: &mut TimelineState, timed: bool) -> Result<Mark> {
        while state.marks.len() >= UNCHECKED_MARKS {
            let (ticket, oldest) = &state.marks[0];
            if self.is_done(*ticket) || oldest.is_reached()? {
                self.note_done(*ticket);
            } else if state.marks.len() < MOST_MARKS {
                break;
            }
            state.marks.pop_front();
        }
        let raw = state.raw.record(timed)?;
        let ticket = self.end_ticket(state);
        state.marks.push_back((ticket, raw.clone()));
        Ok(Mark {
            raw,
            timeline: self.clone(),
            ticket,
        })
    }

    /// The earliest mark after an operation, unless that is known to be done.
    pub fn mark_after(self: &Arc<Self>, wanted: Ticket) -> Result<Option<Mark>> {
        if self.is_done(wanted) {
            return Ok(None);
        }
        let state = self.lock();
        let index = state.marks.partition_point(|(ticket, _)| *ticket < wanted);
        let Some((ticket, raw)) = state.marks.get(index) else {
            drop(state);
            return self.mark(false);
        };
        Ok(Some(Mark {
            raw: raw.clone(),
            timeline: self.clone(),
            ticket: *ticket,
        }))
    }

    /// Blocks until all work so far is done, including any that others put on a HIP stream.
    pub fn synchronize(self: &Arc<Self>) -> Result<()> {
        let mut state = self.lock();
        let Some(drain) = state.raw.drain() else {
            // The last mark will do if nothing has followed it, and only we can add work.
            let is_private = state.raw.hip_stream().is_none();
            let last = state
                .marks
                .back()
                .filter(|(ticket, _)| is_private && *ticket >= state.latest);
            let mark = match last.cloned() {
                _ if state.closed => return Ok(()),
                Some((ticket, raw)) => Mark {
                    raw,
                    timeline: self.clone(),
                    ticket,
                },
                None => self.mark_locked(&mut state, false)?,
            };
            drop(state);
            return mark.wait();
        };
        let ticket = self.end_ticket(&mut state);
        drop(state);
        drain()?;
        self.note_done(ticket);
        Ok(())
    }

    /// Blocks until all work so far is done, on every timeline of the device.
    pub fn synchronize_device(&self) -> Result<()> {
        let siblings = lock(&self.siblings.all).clone();
        for sibling in siblings.iter().filter_map(Weak::upgrade) {
            sibling.synchronize()?;
        }
        Ok(())
    }

    /// Ends the timeline, to which nothing more is submitted. Its owner must call this, because a
    /// timeline that is gone counts as done. One that cannot be seen to finish stays for ever.
    pub fn close(self: &Arc<Self>) {
        match self.synchronize() {
            Ok(()) => {
                self.lock().closed = true;
                // Under the lock, so that whoever finds the place vacant also sees the work's results.
                lock(&self.siblings.all)[self.index] = Weak::new();
            }
            Err(_) => std::mem::forget(self.clone()),
        }
    }
}
