//! One block of memory, and borrowed ranges of it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::context::Context;
use crate::backend::location::{Location, Place};
use crate::error::{Result, bail};
use crate::sync::timeline::Timeline;
use crate::sync::uses::{Use, UseRecord};

/// Memory with a record of the work in flight on it. Dropping it waits for that work.
pub(crate) struct Allocation {
    /// The default timeline of its device.
    pub home: Arc<Timeline>,
    pub start: Location,
    pub size: usize,
    owned: bool,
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
        allocation.owned = size != 0;
        Ok(allocation)
    }

    /// Memory that someone else frees.
    pub fn borrowed(home: &Arc<Timeline>, start: Location, size: usize) -> Self {
        Self {
            home: home.clone(),
            start,
            size,
            owned: false,
            exposed: AtomicBool::new(false),
            uses: UseRecord::new(size),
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
        !self.exposed.load(Ordering::Relaxed) && self.uses.is_idle()
    }

    /// Ends its owner's use, and gives it back if it is worth keeping until its work is done.
    pub fn retire(mut self) -> Option<Self> {
        // The owner of borrowed memory may free it as soon as this returns.
        if !self.owned {
            return None;
        }
        if *self.exposed.get_mut() {
            self.home.context.raw.set_exposed(self.start, false);
        }
        (!self.is_idle()).then_some(self)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let finished = if *self.exposed.get_mut() {
            self.home.synchronize_device()
        } else {
            self.span().write().to_use().wait()
        };
        // After a fault the device may still be using it, so it is kept.
        if finished.is_ok() && self.owned {
            // SAFETY: it came from this device, and all work that used it is done.
            unsafe { self.home.context.raw.free(self.start) };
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

    /// The address, for uses that cannot be recorded.
    pub fn expose(&self) -> u64 {
        let allocation = self.allocation;
        allocation
            .home
            .context
            .raw
            .set_exposed(allocation.start, true);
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
        }
    }

    /// Blocks until the host may make this access.
    pub fn wait(self) -> Result<()> {
        let context = &self.span.allocation.home.context;
        context.assertions.after(self.to_use().wait())
    }
}
