//! Copies and fills between host, pinned and device memory.
//!
//! Callers pass a span to write only if they have borrowed it mutably, so it overlaps no source.

use std::iter::once;
use std::sync::Arc;

use crate::backend::Place;
use crate::data::host_values::{Host, with_capacity};
use crate::memory::allocation::Span;
use crate::sync::timeline::Timeline;
use crate::{ReadBack, Result};

/// Between devices, memory crosses the host in pieces of this size.
const PIECE_BYTES: usize = 64 << 20;

fn is_pinned(span: &Span<'_>) -> bool {
    span.start().place == Place::Pinned
}

/// Copies `bytes` over `to`, which is as long.
pub(crate) fn write(timeline: &Arc<Timeline>, to: Span<'_>, bytes: &[u8]) -> Result<()> {
    assert!(to.len == bytes.len());
    to.check_device(&timeline.context)?;
    if to.len == 0 {
        Ok(())
    } else if is_pinned(&to) {
        to.write().wait()?;
        // SAFETY: it is host memory of this length that nothing else uses.
        unsafe {
            to.start()
                .as_ptr()
                .copy_from_nonoverlapping(bytes.as_ptr(), to.len)
        };
        Ok(())
    } else {
        // SAFETY: `begin` orders it and keeps `to` alive.
        unsafe {
            timeline
                .begin(once(to.write()))?
                .queue
                .upload(to.start(), bytes)
        }
    }
}

/// Copies `from` to the host, and waits for that.
///
/// # Safety
/// `to` is valid for writing as many bytes.
pub(crate) unsafe fn read(timeline: &Arc<Timeline>, to: *mut u8, from: Span<'_>) -> Result<()> {
    from.check_device(&timeline.context)?;
    if from.len == 0 {
        return Ok(());
    }
    if is_pinned(&from) {
        from.read().wait()?;
        // SAFETY: it is host memory that nothing writes.
        unsafe { to.copy_from_nonoverlapping(from.start().as_ptr(), from.len) };
        return Ok(());
    }
    let mut state = timeline.begin(once(from.read()))?;
    // SAFETY: the caller's promise, and `begin` orders it.
    unsafe { state.queue.download(to, from.start(), from.len)? };
    timeline.note_done(state.end_ticket());
    Ok(())
}

/// Copies `from` over mutably borrowed host values of the same size.
pub(crate) fn read_into(timeline: &Arc<Timeline>, to: Host<'_>, from: Span<'_>) -> Result<()> {
    assert!(to.len == from.len);
    // SAFETY: a destination takes any `len` bytes.
    to.destination()
        .map_or(Ok(()), |to| unsafe { read(timeline, to, from) })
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
    if is_pinned(&to) && is_pinned(&from) {
        to.write().wait()?;
        // SAFETY: `to` is host memory of this length that nothing else uses.
        return unsafe { read(timeline, to.start().as_ptr(), from) };
    }
    let mut state = timeline.begin([to.write(), from.read()].into_iter())?;
    // SAFETY: `begin` orders it and keeps both alive, and one is on the device.
    unsafe { state.queue.copy(to.start(), from.start(), to.len)? };
    // So that looking at the pinned side waits for this copy, and not for later work too.
    if is_pinned(&to) || is_pinned(&from) {
        state.mark(false)?;
    }
    Ok(())
}

/// Works whether or not the devices are peers, or even under one runtime.
fn copy_through_host(timeline: &Arc<Timeline>, to: Span<'_>, from: Span<'_>) -> Result<()> {
    let source = from.allocation.context.default_timeline();
    (0..to.len).step_by(PIECE_BYTES).try_for_each(|start| {
        let piece = start..to.len.min(start + PIECE_BYTES);
        write(
            timeline,
            to.part(piece.clone()),
            &read_to_vec(&source, from.part(piece))?,
        )
    })
}

/// Repeats `pattern` over `to`, whose length is a multiple of the pattern's.
pub(crate) fn fill(timeline: &Arc<Timeline>, to: Span<'_>, pattern: &[u8]) -> Result<()> {
    to.check_device(&timeline.context)?;
    if to.len == 0 {
        return Ok(());
    }
    assert!(to.len.is_multiple_of(pattern.len()));
    if !is_pinned(&to) {
        // SAFETY: `begin` orders it and keeps `to` alive.
        return unsafe {
            timeline
                .begin(once(to.write()))?
                .queue
                .fill(to.start(), to.len, pattern)
        };
    }
    write(timeline, to.part(0..pattern.len()), pattern)?;
    let mut filled = pattern.len();
    while filled < to.len {
        let step = filled.min(to.len - filled);
        copy(timeline, to.part(filled..filled + step), to.part(0..step))?;
        filled += step;
    }
    Ok(())
}
