//! Memory that remembers the work in flight on it.
//!
//! Safety does not rest on any guard being dropped: every use, by the host or by a stream, first
//! consults this record.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::Result;
use crate::backend::context::Context;
use crate::backend::{Location, Place};
use crate::error::bail;
use crate::lock::lock;
use crate::sync::timeline::{State, Ticket, Timeline};

/// Dropping it waits for the work that uses it.
pub(crate) struct Allocation {
    pub context: Arc<Context>,
    pub start: Location,
    pub size: usize,
    owned: bool,
    /// Whether its address has been handed out, so that any work may use it unrecorded.
    exposed: AtomicBool,
    uses: Mutex<Vec<Use>>,
    /// The [`Access::key`] of the latest claim, if that was of all of it and met no conflict, or 0.
    /// A launch that repeats such a claim has nothing to record.
    last_claim: AtomicU64,
}

/// What one timeline has been asked to do with an allocation.
struct Use {
    timeline: Weak<Timeline>,
    read: Extent,
    written: Extent,
}

/// The latest operation of one kind, and a range around all those that may be in flight.
#[derive(Default)]
struct Extent {
    ticket: Ticket,
    bytes: Range<usize>,
}

impl Use {
    /// The operation that must be done before `access`, if any.
    #[inline]
    fn conflict(&self, access: &Access<'_>) -> Option<Ticket> {
        let Range { start, end } = access.span.bytes();
        let overlapping = |extent: &Extent| {
            (extent.bytes.start < end && start < extent.bytes.end).then_some(extent.ticket)
        };
        overlapping(&self.written).max(overlapping(&self.read).filter(|_| access.writes))
    }

    /// The timeline, unless this operation of it is known to be done.
    fn if_pending(&self, ticket: Ticket) -> Option<(Arc<Timeline>, Ticket)> {
        let timeline = self.timeline.upgrade()?;
        (!timeline.is_done(ticket)).then_some((timeline, ticket))
    }

    fn is_idle(&self) -> bool {
        self.if_pending(self.read.ticket.max(self.written.ticket))
            .is_none()
    }
}

impl Allocation {
    pub fn new(context: &Arc<Context>, size: usize, place: Place) -> Result<Self> {
        let address = if size == 0 {
            0
        } else {
            context.driver.allocate(size, place)?
        };
        let mut allocation = Self::borrowed(context, Location { address, place }, size);
        allocation.owned = size != 0;
        Ok(allocation)
    }

    /// Memory that someone else frees.
    pub fn borrowed(context: &Arc<Context>, start: Location, size: usize) -> Self {
        // Room for the stream that fills it and the one that uses it.
        let uses = Mutex::new(Vec::with_capacity(2));
        Self {
            context: context.clone(),
            start,
            size,
            owned: false,
            exposed: AtomicBool::new(false),
            last_claim: AtomicU64::new(0),
            uses,
        }
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        Span {
            allocation: self,
            offset: 0,
            len: self.size,
        }
    }

    /// Whether dropping it is known not to wait.
    pub fn is_idle(&self) -> bool {
        !self.exposed.load(Ordering::Relaxed) && lock(&self.uses).iter().all(Use::is_idle)
    }

    /// Ends its owner's use, and gives it back if it is worth keeping until its work is done.
    pub fn retire(mut self) -> Option<Self> {
        // The owner of borrowed memory may free it as soon as this returns.
        if !self.owned {
            return None;
        }
        if *self.exposed.get_mut() {
            self.context.driver.set_exposed(self.start, false);
        }
        (!self.is_idle()).then_some(self)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let finished = match *self.exposed.get_mut() {
            true => self.context.synchronize(),
            false => self.span().write().wait(),
        };
        // After a fault the device may still be using it, so it is kept.
        if finished.is_ok() && self.owned {
            // SAFETY: it came from this driver, and all work that used it is done.
            unsafe { self.context.driver.free(self.start) };
        }
    }
}

/// Bytes of an allocation.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub allocation: &'a Allocation,
    offset: usize,
    pub len: usize,
}

impl<'a> Span<'a> {
    #[inline]
    fn bytes(&self) -> Range<usize> {
        self.offset..self.offset + self.len
    }

    pub fn part(self, bytes: Range<usize>) -> Self {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len);
        Self {
            offset: self.offset + bytes.start,
            len: bytes.len(),
            ..self
        }
    }

    #[inline]
    pub fn start(&self) -> Location {
        self.allocation.start.add(self.offset)
    }

    #[inline]
    pub fn is_on(&self, context: &Arc<Context>) -> bool {
        Arc::ptr_eq(&self.allocation.context, context)
    }

    /// Refuses another device's memory.
    #[inline]
    pub fn check_device(&self, context: &Arc<Context>) -> Result<()> {
        if !self.is_on(context) {
            bail!(
                InvalidArgument,
                "the memory belongs to {}, and the stream to another device, {}; allocate it \
                 there, and use `Stream::copy` to bring its contents over",
                self.allocation.context.properties,
                context.properties
            );
        }
        Ok(())
    }

    /// The address, for uses that cannot be recorded.
    pub fn expose(&self) -> u64 {
        let Allocation {
            context,
            start,
            exposed,
            ..
        } = self.allocation;
        context.driver.set_exposed(*start, true);
        exposed.store(true, Ordering::Relaxed);
        self.start().address
    }

    #[inline]
    pub fn read(self) -> Access<'a> {
        Access {
            span: self,
            writes: false,
        }
    }

    #[inline]
    pub fn write(self) -> Access<'a> {
        Access {
            span: self,
            writes: true,
        }
    }
}

/// A use of some memory. One that writes may read too.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub span: Span<'a>,
    pub writes: bool,
}

impl Access<'_> {
    /// Equal for claims of the same kind under one ticket, and never 0.
    #[inline]
    fn key(&self, ticket: Ticket) -> u64 {
        ticket << 1 | u64::from(self.writes)
    }

    /// Whether [`Access::claim`] would change nothing and find no conflict.
    ///
    /// A conflicting claim ended its borrow before this one's began, so it is seen without a lock.
    #[inline]
    pub fn is_claimed(&self, ticket: Ticket) -> bool {
        let last = self.span.allocation.last_claim.load(Ordering::Relaxed);
        last == self.key(ticket) || last == self.span.write().key(ticket)
    }

    /// Records this under the timeline's ticket, and lists the operations of other timelines that
    /// must come first.
    pub fn claim(
        &self,
        timeline: &Arc<Timeline>,
        state: &State,
        conflicts: &mut Vec<(Arc<Timeline>, Ticket)>,
    ) {
        if self.span.len == 0 {
            return;
        }
        let is_own = |entry: &Use| entry.timeline.as_ptr() == Arc::as_ptr(timeline);
        let mut uses = lock(&self.span.allocation.uses);
        let (mut own, earlier_conflicts) = (None, conflicts.len());
        for (index, entry) in uses.iter().enumerate() {
            if is_own(entry) {
                own = Some(index);
            } else if let Some(ticket) = entry
                .conflict(self)
                .filter(|&ticket| !state.follows(&entry.timeline, ticket))
            {
                conflicts.extend(entry.if_pending(ticket));
            }
        }
        let own = own.unwrap_or_else(|| {
            uses.retain(|entry| !entry.is_idle());
            uses.push(Use {
                timeline: Arc::downgrade(timeline),
                read: Extent::default(),
                written: Extent::default(),
            });
            uses.len() - 1
        });
        let extent = if self.writes {
            &mut uses[own].written
        } else {
            &mut uses[own].read
        };
        let mut bytes = self.span.bytes();
        if !timeline.is_done(extent.ticket) {
            bytes = bytes.start.min(extent.bytes.start)..bytes.end.max(extent.bytes.end);
        }
        *extent = Extent {
            ticket: state.ticket,
            bytes,
        };
        let allocation = self.span.allocation;
        let is_plain = self.span.len == allocation.size && conflicts.len() == earlier_conflicts;
        allocation.last_claim.store(
            if is_plain { self.key(state.ticket) } else { 0 },
            Ordering::Relaxed,
        );
    }

    /// Blocks until the host may make this access.
    pub fn wait(&self) -> Result<()> {
        let pending = |entry: &Use| entry.if_pending(entry.conflict(self)?);
        let pending: Vec<_> = lock(&self.span.allocation.uses)
            .iter()
            .filter_map(pending)
            .collect();
        pending
            .iter()
            .try_for_each(|(timeline, ticket)| timeline.wait_for(*ticket))
    }
}
