//! A queue whose work is numbered, so that memory can remember what uses it.
//!
//! Nothing is recorded on the device for an ordinary operation. Whoever must wait for one gets a
//! mark after it, which is made then unless there already is one. So operations with no mark
//! between them need not be told apart, and share a ticket.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::Result;
use crate::backend::context::Context;
use crate::backend::{Mark, Queue, QueueFacts};
use crate::lock::lock;
use crate::memory::allocation::Access;

/// The number of a timeline's operations between two marks. No two timelines have one in common.
pub(crate) type Ticket = u64;

/// A number above all earlier ones, and above 0.
fn new_ticket() -> Ticket {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// With fewer, a wait for an old operation also waits for some after it.
const REMEMBERED_MARKS: usize = 16;

pub(crate) struct Timeline {
    pub context: Arc<Context>,
    /// All operations up to this one are known to be done.
    done: AtomicU64,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub queue: Box<dyn Queue>,
    pub facts: QueueFacts,
    /// Room to pack a launch's arguments.
    pub kernarg: Vec<u8>,
    /// That of the operations since the last mark.
    pub ticket: Ticket,
    /// The latest operation of each other timeline that this one has been made to follow.
    follows: Vec<(Weak<Timeline>, Ticket)>,
    marks: VecDeque<(Ticket, Arc<dyn Mark>)>,
    closed: bool,
}

/// A mark, and the operations that it comes after.
pub(crate) struct Point {
    pub mark: Arc<dyn Mark>,
    pub timeline: Arc<Timeline>,
    ticket: Ticket,
}

impl Point {
    pub fn wait(&self) -> Result<()> {
        self.mark.wait()?;
        self.timeline.note_done(self.ticket);
        Ok(())
    }
}

impl State {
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
    pub fn mark(&mut self, timed: bool) -> Result<(Ticket, Arc<dyn Mark>)> {
        let mark = self.queue.mark(timed)?;
        if self.marks.len() == REMEMBERED_MARKS {
            self.marks.pop_front();
        }
        let marked = (self.end_ticket(), mark);
        self.marks.push_back(marked.clone());
        Ok(marked)
    }
}

impl Timeline {
    pub fn new(context: &Arc<Context>, queue: Box<dyn Queue>) -> Arc<Self> {
        let state = State {
            facts: queue.facts(),
            queue,
            kernarg: Vec::new(),
            ticket: new_ticket(),
            follows: Vec::new(),
            marks: VecDeque::new(),
            closed: false,
        };
        let timeline = Arc::new(Self {
            context: context.clone(),
            done: AtomicU64::new(0),
            state: Mutex::new(state),
        });
        context.register(&timeline);
        timeline
    }

    pub fn hip_stream(&self) -> Option<*mut c_void> {
        lock(&self.state).queue.hip_stream()
    }

    #[inline]
    pub fn is_done(&self, ticket: Ticket) -> bool {
        self.done.load(Ordering::Acquire) >= ticket
    }

    pub fn note_done(&self, ticket: Ticket) {
        self.done.fetch_max(ticket, Ordering::Release);
    }

    /// Starts an operation on this memory, ordered after conflicting ones on other timelines.
    /// The caller submits it to the queue before unlocking.
    ///
    /// The caller holds Rust borrows that match the accesses, so nothing that conflicts with them
    /// can be submitted meanwhile.
    #[inline]
    pub fn begin<'a>(
        self: &Arc<Self>,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
    ) -> Result<MutexGuard<'_, State>> {
        let state = lock(&self.state);
        if accesses
            .clone()
            .all(|access| access.is_claimed(state.ticket))
        {
            return Ok(state);
        }
        self.claim(state, accesses)
    }

    #[inline(never)]
    fn claim<'a, 'm>(
        self: &'a Arc<Self>,
        state: MutexGuard<'a, State>,
        accesses: impl Iterator<Item = Access<'m>> + Clone,
    ) -> Result<MutexGuard<'a, State>> {
        let mut conflicts = Vec::new();
        accesses
            .clone()
            .for_each(|access| access.claim(self, &state, &mut conflicts));
        if conflicts.is_empty() {
            return Ok(state);
        }
        // Two timelines are never locked together.
        drop(state);
        for (other, ticket) in &conflicts {
            other
                .point_after(*ticket)?
                .map_or(Ok(()), |point| self.follow(&point))?;
        }
        // Again, as the ticket may have changed. Any new conflict is with work that began after
        // this call, so it is only an overlap of the recorded ranges.
        let state = lock(&self.state);
        accesses.for_each(|access| access.claim(self, &state, &mut conflicts));
        Ok(state)
    }

    /// Makes later work wait for a point of any timeline of this device.
    pub fn follow(&self, point: &Point) -> Result<()> {
        let other = Arc::downgrade(&point.timeline);
        let mut state = lock(&self.state);
        state.queue.wait(&point.mark)?;
        if !state.follows(&other, point.ticket) {
            state
                .follows
                .retain(|(known, _)| !known.ptr_eq(&other) && known.strong_count() > 0);
            state.follows.push((other, point.ticket));
        }
        Ok(())
    }

    /// A point after all work so far, unless the timeline is closed.
    pub fn point(self: &Arc<Self>, timed: bool) -> Result<Option<Point>> {
        let mut state = lock(&self.state);
        if state.closed {
            return Ok(None);
        }
        let (ticket, mark) = state.mark(timed)?;
        Ok(Some(Point {
            mark,
            timeline: self.clone(),
            ticket,
        }))
    }

    /// The earliest point after an operation, unless it is known to be done.
    fn point_after(self: &Arc<Self>, wanted: Ticket) -> Result<Option<Point>> {
        if self.is_done(wanted) {
            return Ok(None);
        }
        let known = lock(&self.state)
            .marks
            .iter()
            .find(|(ticket, _)| *ticket >= wanted)
            .cloned();
        match known {
            Some((ticket, mark)) => Ok(Some(Point {
                mark,
                timeline: self.clone(),
                ticket,
            })),
            None => self.point(false),
        }
    }

    /// Blocks until an operation is done.
    pub fn wait_for(self: &Arc<Self>, ticket: Ticket) -> Result<()> {
        self.point_after(ticket)?
            .map_or(Ok(()), |point| point.wait())
    }

    /// Blocks until all work so far is done, including any that others put on a HIP stream.
    pub fn synchronize(self: &Arc<Self>) -> Result<()> {
        let mut state = lock(&self.state);
        let Some(drain) = state.queue.drain() else {
            drop(state);
            return self.point(false)?.map_or(Ok(()), |point| point.wait());
        };
        let ticket = state.end_ticket();
        drop(state);
        drain()?;
        self.note_done(ticket);
        Ok(())
    }

    /// Ends the timeline, to which nothing more is submitted. Its owner must call this, because a
    /// timeline that is gone counts as done. One that cannot be seen to finish stays for ever.
    pub fn close(self: &Arc<Self>) {
        match self.synchronize() {
            Ok(()) => lock(&self.state).closed = true,
            Err(_) => std::mem::forget(self.clone()),
        }
    }
}
