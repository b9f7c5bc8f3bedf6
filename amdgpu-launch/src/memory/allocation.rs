//! One block of memory, and borrowed ranges of it.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::context::Context;
use crate::backend::location::{Location, Place};
use crate::error::{Result, bail};
use crate::lock::{AtomicBool, AtomicUsize, Mutex, Ordering, fence};
use crate::sync::timeline::Timeline;
use crate::sync::turns::Reservation;
use crate::sync::uses::{Use, UseRecord};

/// Memory with a record of the work in flight on it. Dropping it waits for that work.
///
/// One owner has it at a time, in an `Arc` that only graphs share.
pub(crate) struct Allocation {
    /// The default timeline of its device.
    pub home: Arc<Timeline>,
    pub start: Location,
    pub size: usize,
    pub is_owned: bool,
    /// The bytes that its owner did not ask for.
    pub slack: AtomicUsize,
    /// The bytes that unfinished recordings write, each with a number for its recording.
    pub recorded_writes: Mutex<Vec<(usize, Range<usize>)>>,
    /// Whether its address has been handed out, so that any work may use it unrecorded.
    exposed: AtomicBool,
    uses: UseRecord,
}

impl Allocation {
    pub fn new(home: &Arc<Timeline>, size: usize, place: Place) -> Result<Self> {
        let address = if size == 0 {
            0
        } else {
            home.context.raw.allocate(size, place)?
        };
        let mut allocation = Self::borrowed(home, Location { address, place }, size);
        allocation.is_owned = size != 0;
        Ok(allocation)
    }

    /// Memory that someone else frees.
    pub fn borrowed(home: &Arc<Timeline>, start: Location, size: usize) -> Self {
        Self {
            home: home.clone(),
            start,
            size,
            is_owned: false,
            slack: AtomicUsize::new(0),
            recorded_writes: Mutex::default(),
            exposed: AtomicBool::new(false),
            uses: UseRecord::default(),
        }
    }

    #[inline]
    pub fn span(self: &Arc<Self>, bytes: Range<usize>) -> Span<'_> {
        Span {
            allocation: self,
            offset: bytes.start,
            len: bytes.end - bytes.start,
        }
    }

    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.exposed.load(Ordering::Relaxed)
    }

    /// Whether anyone but the caller holds it.
    #[inline]
    pub fn is_shared(self: &Arc<Self>) -> bool {
        let is_shared = Arc::strong_count(self) > 1;
        // So that the caller sees the last claims of a holder that has just let go.
        fence(Ordering::Acquire);
        is_shared
    }

    /// A write of all of it, which conflicts with every use.
    #[inline]
    pub fn overwrite(&self) -> Use<'_> {
        Use {
            record: &self.uses,
            bytes: 0..self.size,
            writes: true,
            is_in_graph: false,
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Context {
            raw, capabilities, ..
        } = &*self.home.context;
        if self.is_owned && self.is_exposed() {
            raw.set_exposed(self.start, false);
        }
        // A wait inside HIP 5's own call would hold up every other thread's launches.
        let finished = if self.is_exposed() || self.is_owned && capabilities.free_waits {
            self.home.synchronize_device()
        } else {
            self.overwrite().wait(&self.home)
        };
        // After a fault the device may still be using it, so it is kept.
        if finished.is_ok() && self.is_owned {
            // SAFETY: it came from this device, and all work that used it is done.
            unsafe { raw.free(self.start) };
        }
    }
}

/// Bytes of an allocation.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub offset: usize,
    pub len: usize,
}

impl<'a> Span<'a> {
    #[inline]
    pub fn part(self, bytes: Range<usize>) -> Self {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len);
        Self {
            offset: self.offset + bytes.start,
            len: bytes.len(),
            ..self
        }
    }

    /// Its consecutive parts of at most `most` bytes, as ranges of it.
    pub fn pieces(self, most: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.len;
        (0..len)
            .step_by(most)
            .map(move |start| start..len.min(start + most))
    }

    #[inline]
    pub fn start(&self) -> Location {
        self.allocation.start.add(self.offset)
    }

    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.allocation.start.place == Place::Pinned
    }

    #[inline]
    pub fn is_on(&self, context: &Arc<Context>) -> bool {
        Arc::ptr_eq(&self.allocation.home.context, context)
    }

    /// Refuses another device's memory.
    #[inline]
    pub fn check_device(&self, context: &Arc<Context>) -> Result<()> {
        if !self.is_on(context) {
            bail!(
                InvalidArgument,
                "the memory belongs to {}, and the stream to another device, {}; allocate it \
                 there, and use `Stream::copy` to bring its contents over",
                self.allocation.home.context.properties,
                context.properties
            );
        }
        Ok(())
    }

    /// Whether its record may lack some of its uses.
    pub fn is_untracked(&self) -> bool {
        self.allocation.is_exposed() || !self.allocation.is_owned
    }

    /// The address, for uses that cannot be recorded.
    pub fn expose(&self) -> u64 {
        let allocation = self.allocation;
        let context = &allocation.home.context;
        context.raw.set_exposed(allocation.start, true);
        context.has_raw_pointers.store(true, Ordering::Relaxed);
        allocation.exposed.store(true, Ordering::Relaxed);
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

/// A span to read or to write. A write may read too.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub span: Span<'a>,
    pub writes: bool,
}

impl<'a> Access<'a> {
    /// The access as its allocation's record sees it.
    #[inline]
    pub fn to_use(self) -> Use<'a> {
        let Span {
            allocation,
            offset,
            len,
        } = self.span;
        Use {
            record: &allocation.uses,
            bytes: offset..offset + len,
            writes: self.writes,
            is_in_graph: allocation.is_shared(),
        }
    }

    /// Makes the steps of a call one access, even to a replay on another thread.
    #[must_use]
    pub fn reserve(self) -> Option<Reservation<'a>> {
        self.to_use().reserve(&self.span.allocation.home)
    }

    /// Blocks until a copy on no stream may make this access. Memory that may have unrecorded uses
    /// also waits for all work on `timeline`, as a copy there would.
    pub fn settle(self, timeline: &Arc<Timeline>) -> Result<()> {
        if self.span.is_untracked() {
            timeline.synchronize()?;
        }
        self.to_use().wait(timeline)
    }

    /// Blocks until the host may make this access.
    pub fn wait(self) -> Result<()> {
        let home = &self.span.allocation.home;
        home.context.assertions.after(self.to_use().wait(home))
    }
}
