//! A stream whose work is numbered, so that memory can remember what uses it.
//!
//! Nothing is recorded on the device for an ordinary operation. Whoever must wait for one gets a
//! mark after it, which is made then unless there already is one. So operations with no mark
//! between them need not be told apart, and share a ticket.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::backend::context::Context;
use crate::backend::raw::{RawEvent, RawStream};
use crate::error::Result;
use crate::lock::lock;

pub(crate) type Ticket = u64;

/// A number above all earlier ones, and above 0.
fn new_ticket() -> Ticket {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The marks that a timeline keeps. A wait for an older operation also waits for some after it.
const REMEMBERED_MARKS: usize = 16;

pub(crate) struct Timeline {
    pub context: Arc<Context>,
    /// All timelines of the device, this one among them.
    siblings: Arc<Mutex<Vec<Weak<Timeline>>>>,
    /// The ticket up to which all operations are known to be done.
    done: AtomicU64,
    state: Mutex<TimelineState>,
}

/// The part of a timeline that is behind its lock.
pub(crate) struct TimelineState {
    pub raw: Box<dyn RawStream>,
    /// The ticket of the operations since the last mark.
    pub ticket: Ticket,
    /// The latest operation of each other timeline that this one has been made to follow.
    follows: Vec<(Weak<Timeline>, Ticket)>,
    marks: VecDeque<(Ticket, Arc<dyn RawEvent>)>,
    closed: bool,
}

/// An event, and the operations that it comes after.
pub(crate) struct Mark {
    pub raw: Arc<dyn RawEvent>,
    timeline: Arc<Timeline>,
    ticket: Ticket,
}

impl Mark {
    /// Blocks until it is reached.
    pub fn wait(&self) -> Result<()> {
        self.raw.wait()?;
        self.timeline.note_done(self.ticket);
        Ok(())
    }
}

impl TimelineState {
    /// Whether work submitted now runs after this operation of another timeline.
    pub fn follows(&self, other: &Weak<Timeline>, ticket: Ticket) -> bool {
        self.follows
            .iter()
            .any(|(known, latest)| known.ptr_eq(other) && *latest >= ticket)
    }

    /// Gives the ticket of the work so far, and later work a new one.
    pub fn end_ticket(&mut self) -> Ticket {
        std::mem::replace(&mut self.ticket, new_ticket())
    }

    /// Marks the end of the work so far, for anyone who has to wait for it.
    pub fn mark(&mut self, timed: bool) -> Result<(Ticket, Arc<dyn RawEvent>)> {
        let event = self.raw.record(timed)?;
        if self.marks.len() == REMEMBERED_MARKS {
            self.marks.pop_front();
        }
        let marked = (self.end_ticket(), event);
        self.marks.push_back(marked.clone());
        Ok(marked)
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

    fn new(
        context: Arc<Context>,
        siblings: Arc<Mutex<Vec<Weak<Self>>>>,
        raw: Box<dyn RawStream>,
    ) -> Arc<Self> {
        let timeline = Arc::new(Self {
            context,
            siblings,
            done: AtomicU64::new(0),
            state: Mutex::new(TimelineState {
                raw,
                ticket: new_ticket(),
                follows: Vec::new(),
                marks: VecDeque::new(),
                closed: false,
            }),
        });
        let mut siblings = lock(&timeline.siblings);
        siblings.retain(|sibling| sibling.strong_count() > 0);
        siblings.push(Arc::downgrade(&timeline));
        drop(siblings);
        timeline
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

    pub fn note_done(&self, ticket: Ticket) {
        self.done.fetch_max(ticket, Ordering::Release);
    }

    /// Makes later work wait for a mark of any timeline of this device.
    pub fn follow(&self, mark: &Mark) -> Result<()> {
        let other = Arc::downgrade(&mark.timeline);
        let mut state = self.lock();
        state.raw.wait(&mark.raw)?;
        if !state.follows(&other, mark.ticket) {
            let follows = &mut state.follows;
            follows.retain(|(known, _)| !known.ptr_eq(&other) && known.strong_count() > 0);
            follows.push((other, mark.ticket));
        }
        Ok(())
    }

    /// A mark after all work so far, unless the timeline is closed.
    pub fn mark(self: &Arc<Self>, timed: bool) -> Result<Option<Mark>> {
        let mut state = self.lock();
        if state.closed {
            return Ok(None);
        }
        let (ticket, raw) = state.mark(timed)?;
        Ok(Some(Mark {
            raw,
            timeline: self.clone(),
            ticket,
        }))
    }

    /// The earliest mark after an operation, unless that is known to be done.
    pub fn mark_after(self: &Arc<Self>, wanted: Ticket) -> Result<Option<Mark>> {
        if self.is_done(wanted) {
            return Ok(None);
        }
        for (ticket, raw) in &self.lock().marks {
            if *ticket >= wanted {
                return Ok(Some(Mark {
                    raw: raw.clone(),
                    timeline: self.clone(),
                    ticket: *ticket,
                }));
            }
        }
        self.mark(false)
    }

    /// Blocks until all work so far is done, including any that others put on a HIP stream.
    pub fn synchronize(self: &Arc<Self>) -> Result<()> {
        let mut state = self.lock();
        let Some(drain) = state.raw.drain() else {
            drop(state);
            return match self.mark(false)? {
                Some(mark) => mark.wait(),
                None => Ok(()),
            };
        };
        let ticket = state.end_ticket();
        drop(state);
        drain()?;
        self.note_done(ticket);
        Ok(())
    }

    /// Blocks until all work so far is done, on every timeline of the device.
    pub fn synchronize_device(&self) -> Result<()> {
        let siblings = lock(&self.siblings).clone();
        for sibling in siblings.iter().filter_map(Weak::upgrade) {
            sibling.synchronize()?;
        }
        Ok(())
    }

    /// Ends the timeline, to which nothing more is submitted. Its owner must call this, because a
    /// timeline that is gone counts as done. One that cannot be seen to finish stays for ever.
    pub fn close(self: &Arc<Self>) {
        match self.synchronize() {
            Ok(()) => self.lock().closed = true,
            Err(_) => std::mem::forget(self.clone()),
        }
    }
}
