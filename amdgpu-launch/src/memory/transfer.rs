//! Copies and fills between host, pinned and device memory.
//!
//! Callers pass a span to write only if they have borrowed it mutably, so it overlaps no source.

use std::iter::once;
use std::sync::Arc;

use super::allocation::{Access, Span};
use crate::data::device_data::ReadBack;
use crate::data::host_values::{HostValues, with_capacity};
use crate::error::Result;
use crate::sync::timeline::Timeline;
use crate::sync::uses::begin;

/// The size of the pieces in which memory crosses the host between devices.
const PIECE_BYTES: usize = 64 << 20;
/// The part of a fill that is written from the host.
const SEED_BYTES: usize = 256 << 10;

/// Copies `bytes` over `to`, which is as long.
pub(crate) fn write(timeline: &Arc<Timeline>, to: Span<'_>, bytes: &[u8]) -> Result<()> {
    assert!(to.len == bytes.len());
    to.check_device(&timeline.context)?;
    if to.len == 0 {
        Ok(())
    } else if to.is_pinned() {
        to.write().wait()?;
        // SAFETY: it is host memory of this length that nothing else uses.
        unsafe {
            to.start()
                .as_ptr()
                .copy_from_nonoverlapping(bytes.as_ptr(), to.len)
        };
        Ok(())
    } else {
        let mut state = begin(timeline, once(to.write().to_use()))?;
        // SAFETY: `begin` orders it and keeps `to` alive.
        let copied = unsafe { state.raw.upload(to.start(), bytes) };
        timeline.context.assertions.after(copied)
    }
}

/// Copies `from`, which may be another device's, to the host, and waits for that.
///
/// # Safety
/// `to` is valid for writing as many bytes.
unsafe fn read(timeline: &Arc<Timeline>, to: *mut u8, from: Span<'_>) -> Result<()> {
    let timeline = if from.is_on(&timeline.context) {
        timeline
    } else {
        &from.allocation.home
    };
    if from.len == 0 {
        return Ok(());
    }
    if from.is_pinned() {
        from.read().wait()?;
        // SAFETY: it is host memory that nothing writes.
        unsafe { to.copy_from_nonoverlapping(from.start().as_ptr(), from.len) };
        return Ok(());
    }
    let mut state = begin(timeline, once(from.read().to_use()))?;
    // SAFETY: the caller's promise, and `begin` orders it.
    let copied = unsafe { state.raw.download(to, from.start(), from.len) };
    if copied.is_ok() {
        timeline.note_done(state.end_ticket());
    }
    timeline.context.assertions.after(copied)
}

/// Copies `from` over host values of the same size, if they were borrowed mutably. A failed
/// assertion is an error, and device memory is copied all the same.
pub(crate) fn read_into(
    timeline: &Arc<Timeline>,
    to: HostValues<'_>,
    from: Span<'_>,
) -> Result<()> {
    assert!(to.len == from.len);
    match to.destination() {
        // SAFETY: a destination takes any `len` bytes.
        Some(to) => unsafe { read(timeline, to, from) },
        None => Ok(()),
    }
}

pub(crate) fn read_to_vec<T: ReadBack>(timeline: &Arc<Timeline>, from: Span<'_>) -> Result<Vec<T>> {
    let len = from.len / size_of::<T>();
    let mut values = with_capacity::<T>(len)?;
    // SAFETY: there is room for that many, and any bytes are a `T`.
    unsafe {
        read(
            timeline,
            values.as_mut_ptr().cast(),
            from.part(0..len * size_of::<T>()),
        )?;
        values.set_len(len);
    }
    Ok(values)
}

/// Copies `from` over `to`, which is as long. `from` may be another device's.
pub(crate) fn copy(timeline: &Arc<Timeline>, to: Span<'_>, from: Span<'_>) -> Result<()> {
    assert!(to.len == from.len);
    to.check_device(&timeline.context)?;
    if to.len == 0 {
        return Ok(());
    }
    if !from.is_on(&timeline.context) {
        return copy_through_host(timeline, to, from);
    }
    if to.is_pinned() && from.is_pinned() {
        to.write().wait()?;
        // SAFETY: `to` is host memory of this length that nothing else uses.
        return unsafe { read(timeline, to.start().as_ptr(), from) };
    }
    let mut state = begin(
        timeline,
        [to.write(), from.read()].into_iter().map(Access::to_use),
    )?;
    // SAFETY: `begin` orders it and keeps both alive, and one is on the device.
    unsafe { state.raw.copy(to.start(), from.start(), to.len)? };
    // So that looking at the pinned side waits for this copy, and not for later work too.
    if to.is_pinned() || from.is_pinned() {
        state.mark(false)?;
    }
    Ok(())
}

/// A copy that works whether or not the devices are peers, or even under one runtime.
fn copy_through_host(timeline: &Arc<Timeline>, to: Span<'_>, from: Span<'_>) -> Result<()> {
    for start in (0..to.len).step_by(PIECE_BYTES) {
        let piece = start..to.len.min(start + PIECE_BYTES);
        let bytes = read_to_vec(timeline, from.part(piece.clone()))?;
        write(timeline, to.part(piece), &bytes)?;
    }
    Ok(())
}

/// Repeats `pattern` over `to`, whose length is a multiple of the pattern's.
pub(crate) fn fill(timeline: &Arc<Timeline>, to: Span<'_>, pattern: &[u8]) -> Result<()> {
    to.check_device(&timeline.context)?;
    if to.len == 0 {
        return Ok(());
    }
    assert!(to.len.is_multiple_of(pattern.len()));
    let byte = pattern[0];
    if !to.is_pinned() && pattern.iter().all(|&other| other == byte) {
        let mut state = begin(timeline, once(to.write().to_use()))?;
        // SAFETY: `begin` orders it and keeps `to` alive.
        if unsafe { state.raw.fill_bytes(to.start(), to.len, byte)? } {
            return Ok(());
        }
    }
    // A run of the pattern is written, and what is filled is copied after itself until all is.
    let seed = pattern.repeat(to.len.min(SEED_BYTES).div_ceil(pattern.len()));
    write(timeline, to.part(0..seed.len()), &seed)?;
    let mut filled = seed.len();
    while filled < to.len {
        let step = filled.min(to.len - filled);
        copy(timeline, to.part(filled..filled + step), to.part(0..step))?;
        filled += step;
    }
    Ok(())
}
