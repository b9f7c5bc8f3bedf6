//! The usual access: whole words, near each other, in the LDS or the region that was used last.

use super::Accesses;
use crate::check::races::{Access, classify};
use crate::error::Step;
use crate::exec::wave::{JUNK, Wave};
use crate::op::{MemoryOp, Space, Transfer};
use crate::routine::Routine;
use crate::simd::{LANES, Near, Row, Simd, Span};

impl Accesses {
    /// Does nothing, and gives `None`, for any other access.
    #[inline(always)]
    pub(super) fn quickly(
        &mut self,
        simd: impl Simd,
        wave: &mut Wave,
        (half, mask): (usize, u32),
        op: &MemoryOp,
        routine: &Routine,
    ) -> Option<Step> {
        let (register, stores) = match op.transfer {
            Transfer::Load { to, .. } if op.size >= 4 => (to as usize, false),
            Transfer::Store { from } if op.size == 4 => (from as usize, true),
            _ => return None,
        };
        let words = usize::from(op.size / 4);
        let file = &mut wave.files[half].0;
        if op.address as usize + 2 > file.len() || register + words > file.len() {
            return None;
        }
        // Raw pointers, since a load may replace its own address.
        let rows = file.as_mut_ptr();
        let (offsets, data) = (
            rows.wrapping_add(op.address as usize),
            rows.wrapping_add(register),
        );
        let mut base = (wave.scalars.pair(op.base)).wrapping_add_signed(op.offset.into());
        let (address, host, len) = match op.space {
            Space::Scratch => return None,
            Space::Lds => (0, self.lds.as_mut_ptr() as u64, self.lds_bytes.into()),
            space => {
                if space != Space::GlobalOffset {
                    // SAFETY: both rows of the address are in the file.
                    let high_words = unsafe { &*offsets.add(1) };
                    let high = high_words[mask.trailing_zeros() as usize % LANES];
                    if mask & !simd.equal(high_words, &[high; LANES]) != 0 {
                        return None;
                    }
                    base = base.wrapping_add(u64::from(high) << 32);
                }
                let region = self.windows.of(op.facts.origin, wave.step);
                if stores && !region.writable {
                    return None;
                }
                (region.address, region.host, region.len)
            }
        };
        // The offsets at which the access lies within that memory.
        let first = address.wrapping_sub(base) as i64;
        let last = first.checked_add(len as i64 - i64::from(op.size))?;
        let near = Near {
            origin: host.wrapping_sub(first as u64) as *mut u8,
            offsets,
            mask,
            window: Span {
                first: first.max(0).try_into().ok()?,
                last: last.min(u32::MAX.into()).try_into().ok()?,
            },
        };
        let data = std::ptr::slice_from_raw_parts_mut(data, words);
        let is_noted = op.space == Space::Lds && self.checks_lds_races;
        // SAFETY: the window lies in the LDS or in a region that allows the access, and the rows
        // in the file.
        unsafe {
            if is_noted {
                let wave = wave.index as u8;
                if let Err(fault) = self.noted(simd, near, data, (op, base), wave, routine)? {
                    return Some(Err(fault));
                }
            } else if stores {
                simd.store(near, &*data.cast())?;
            } else {
                simd.load(near, data)?;
            }
        }
        wave.has_written |= stores;
        if op.facts.acquires | op.facts.releases {
            self.races.synchronise(wave.index as u8, op.facts, is_noted);
        }
        Some(Ok(()))
    }

    /// The same access to the LDS, `base` from its start, with the check for races.
    ///
    /// # Safety
    /// As for [`Simd::load`] and [`Simd::store`].
    #[inline(always)]
    unsafe fn noted(
        &mut self,
        simd: impl Simd,
        near: Near,
        data: *mut [Row],
        (op, base): (&MemoryOp, u64),
        wave: u8,
        routine: &Routine,
    ) -> Option<Step> {
        let (mut idle_lanes, mut first_lanes) = (0, 0);
        // SAFETY: the caller's promise.
        let (offsets, span) = unsafe {
            let offsets = *near.offsets;
            if let Transfer::Store { .. } = op.transfer {
                let (mut old, new) = ([[0; LANES]], &*data.cast());
                simd.load(near, &mut old[..])?;
                idle_lanes = simd.equal(&old[0], new);
                first_lanes = simd.equal(&old[0], &[JUNK; LANES]);
                (offsets, simd.store(near, new)?)
            } else {
                (offsets, simd.load(near, data)?)
            }
        };
        let (kind, action) = classify(&op.transfer, op.facts);
        let access = Access {
            offsets,
            origin: base,
            lanes: near.mask,
            idle_lanes,
            first_lanes,
            site: op.site,
            action,
            size: op.size,
            kind,
            wave,
            facts: op.facts,
        };
        let first = span.first.wrapping_add(base as u32);
        let last = first + (span.last - span.first) + u32::from(op.size) - 1;
        Some(self.races.note_lds(access, first, last, routine.polls))
    }
}
