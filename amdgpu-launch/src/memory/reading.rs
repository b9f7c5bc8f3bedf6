//! Copies from a device to the host.
//!
//! A read waits for the first mark after each write of its memory, and holds no lock meanwhile.

use std::iter::once;
use std::ops::Range;
use std::sync::Arc;

use super::allocation::{Allocation, Span};
use super::lane::{LEAST_PINNED, Lane, STAGE_BYTES};
use super::transfer::Transfers;
use crate::backend::location::{Location, Place};
use crate::data::device_data::ReadBack;
use crate::data::host_values::{HostValues, with_capacity};
use crate::error::{Result, bail};
use crate::lock::lock;
use crate::sync::uses::begin;

/// Refuses memory whose next value has only been recorded.
pub(crate) fn check_readable(from: Span<'_>) -> Result<()> {
    let overlaps =
        |bytes: &Range<usize>| bytes.start.max(from.offset) < bytes.end.min(from.offset + from.len);
    let writes = || lock(&from.allocation.recorded_writes);
    if from.allocation.is_shared() && writes().iter().any(|(_, bytes)| overlaps(bytes)) {
        bail!(
            InvalidArgument,
            "a graph that is being recorded writes this memory, and none of it has run; read it \
             after `Graph::launch`"
        );
    }
    Ok(())
}

impl Lane {
    /// Copies `from`, which may be another device's, to the host, and waits for that. A failed
    /// assertion is an error, and device memory is copied all the same.
    ///
    /// # Safety
    /// `to` is valid for writing as many bytes.
    pub(super) unsafe fn read(&self, to: *mut u8, from: Span<'_>) -> Result<()> {
        check_readable(from)?;
        if from.len == 0 {
            return Ok(());
        }
        if from.is_pinned() {
            from.read().wait()?;
            // SAFETY: it is host memory that nothing writes.
            unsafe { to.copy_from_nonoverlapping(from.start().as_ptr(), from.len) };
            return Ok(());
        }
        // SAFETY: the caller's promise.
        let copied = unsafe { self.read_device(to, from) };
        from.allocation.home.context.assertions.after(copied)
    }

    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn read_device(&self, to: *mut u8, from: Span<'_>) -> Result<()> {
        let is_ours = from.is_on(&self.timeline.context);
        let timeline = if is_ours {
            &self.timeline
        } else {
            &from.allocation.home
        };
        let raw = &timeline.context.raw;
        let reading = from.read().to_use();
        if timeline.context.capabilities.is_immediate {
            let mut state = begin(timeline, once(reading))?;
            // SAFETY: `begin` orders it, and it is done on return.
            return unsafe {
                state
                    .raw
                    .copy(Location::pageable(to), from.start(), from.len)
            };
        }
        // A wait that would cover all of this stream anyway can cover the copy too.
        let is_staged = is_ours && from.len < LEAST_PINNED;
        let in_stream =
            is_staged && (from.is_untracked() || reading.follows_unmarked_work(timeline));
        let _reserved;
        if !in_stream {
            _reserved = from.read().reserve();
            from.read().settle(timeline)?;
        }
        let mut done = 0;
        if !is_staged {
            // SAFETY: the caller's promise, and the writes are done.
            done = unsafe { raw.copy_now(Location::pageable(to), from.start(), from.len)? };
        }
        let rest = from.part(done..from.len);
        for piece in rest.pieces(STAGE_BYTES) {
            let pooled;
            let foreign;
            let stage = if is_ours {
                pooled = self.temporary(piece.len(), Place::Pinned)?;
                pooled.span()
            } else {
                foreign = Arc::new(Allocation::new(timeline, piece.len(), Place::Pinned)?);
                foreign.span(0..piece.len())
            };
            let from = rest.part(piece.clone());
            if in_stream {
                self.copy(stage, from)?;
                stage.read().to_use().wait(timeline)?;
            } else {
                // SAFETY: the stage is free and as long, and the writes are done.
                unsafe { raw.copy_now(stage.start(), from.start(), from.len)? };
            }
            // SAFETY: the piece has arrived, and is within `to`.
            unsafe {
                to.add(done + piece.start)
                    .copy_from_nonoverlapping(stage.start().as_ptr(), stage.len)
            };
        }
        Ok(())
    }

    /// Copies `from` over host values of the same size, if they were borrowed mutably.
    pub fn read_into(&self, to: HostValues<'_>, from: Span<'_>) -> Result<()> {
        assert!(to.len == from.len);
        match to.destination() {
            // SAFETY: a destination takes any `len` bytes.
            Some(to) => unsafe { self.read(to, from) },
            None => Ok(()),
        }
    }

    pub fn read_to_vec<T: ReadBack>(&self, from: Span<'_>) -> Result<Vec<T>> {
        let len = from.len / size_of::<T>();
        let mut values = with_capacity::<T>(len)?;
        // SAFETY: there is room for that many, and any bytes are a `T`.
        unsafe {
            self.read(
                values.as_mut_ptr().cast(),
                from.part(0..len * size_of::<T>()),
            )?;
            values.set_len(len);
        }
        Ok(values)
    }
}
