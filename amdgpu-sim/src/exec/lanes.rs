//! Moves data between registers and a stretch of memory that one check has found valid.
//!
//! Work-groups on other threads may touch the same bytes, as on a GPU, so no reference to that
//! memory is ever formed.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use super::set_bits;
use super::wave::{File, select};
use crate::alu::{LANE_BITS, LANES, Operation, Row, join};
use crate::op::{Register, Transfer};

/// The offsets that some lanes access. Other lanes repeat one of them, so all are in `low..=high`.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(super) struct Lanes {
    offsets: Row,
    mask: u32,
    low: u32,
    high: u32,
    /// Whether all 32 lanes access consecutive words.
    dense: bool,
}

impl Lanes {
    /// `mask` must not be empty.
    #[inline(always)]
    pub(super) fn new(row: &Row, added: u32, mask: u32) -> Self {
        let first = row[mask.trailing_zeros() as usize % LANES];
        let mut offsets = [0; LANES];
        let (mut low, mut high, mut gaps) = (u32::MAX, 0, 0);
        for lane in 0..LANES {
            let active = select(mask, lane);
            offsets[lane] = (row[lane] & active | first & !active).wrapping_add(added);
            (low, high) = (low.min(offsets[lane]), high.max(offsets[lane]));
        }
        if high - low == 4 * (LANES as u32 - 1) {
            for (lane, offset) in offsets.iter().enumerate() {
                gaps |= offset.wrapping_sub(low) ^ (4 * lane as u32);
            }
        } else {
            gaps = 1;
        }
        // Left to itself, the optimiser tests the lanes one by one.
        let dense = black_box(gaps) == 0;
        Self {
            offsets,
            mask,
            low,
            high,
            dense,
        }
    }

    #[inline(always)]
    pub(super) fn offsets(&self) -> &Row {
        &self.offsets
    }

    #[inline(always)]
    pub(super) fn low(&self) -> u32 {
        self.low
    }

    /// Bytes from the lowest offset to the end of the highest access.
    #[inline(always)]
    pub(super) fn extent(&self, size: u8) -> u64 {
        u64::from(self.high - self.low) + u64::from(size)
    }

    /// Whether every access has its natural alignment, if the lowest lies at `start`.
    #[inline(always)]
    pub(super) fn is_aligned(&self, start: u64, size: u8) -> bool {
        let bits = self.offsets.iter().fold(start as u32, |bits, offset| {
            bits | offset.wrapping_sub(self.low)
        });
        bits & (u32::from(size) - 1) == 0
    }

    /// Reads a `T` for every lane.
    ///
    /// # Safety
    /// `origin` plus each offset must be valid for reading a `T`.
    #[inline(always)]
    unsafe fn gather<T: Copy + Into<i64>>(&self, origin: *const u8, row: &mut Row) {
        for (value, &offset) in row.iter_mut().zip(&self.offsets) {
            // SAFETY: the caller's promise.
            *value = unsafe {
                origin
                    .wrapping_add(offset as usize)
                    .cast::<T>()
                    .read_unaligned()
            }
            .into() as u32;
        }
    }

    /// Reads the first word, or the only bytes, of an access of `size` bytes.
    ///
    /// # Safety
    /// `origin` plus each offset must be valid for reading that much.
    #[inline(always)]
    unsafe fn read(&self, origin: *const u8, size: u8, signed: bool, row: &mut Row) {
        let first = origin.wrapping_add(self.low as usize);
        // SAFETY: the caller's promise; the words of dense lanes make up one row.
        unsafe {
            match (size, signed) {
                (4.., _) if self.low == self.high => {
                    *row = [first.cast::<u32>().read_unaligned(); LANES]
                }
                (4.., _) if self.dense => *row = first.cast::<Row>().read_unaligned(),
                (4.., _) => self.gather::<u32>(origin, row),
                (2, false) => self.gather::<u16>(origin, row),
                (2, true) => self.gather::<i16>(origin, row),
                (_, false) => self.gather::<u8>(origin, row),
                (_, true) => self.gather::<i8>(origin, row),
            }
        }
    }

    /// The lanes in which a store would change nothing.
    ///
    /// # Safety
    /// `start` must be valid for reading [`Self::extent`] bytes.
    #[inline(always)]
    pub(super) unsafe fn unchanged(
        &self,
        start: *mut u8,
        file: &mut File,
        from: Register,
        size: u8,
    ) -> u32 {
        let origin = start.wrapping_sub(self.low as usize);
        let stored_bits = u32::MAX >> (32 - 8 * size.min(4));
        let mut changed = 0;
        for word in 0..size.div_ceil(4) {
            let mut old = [0; LANES];
            // SAFETY: this word of each access lies within the extent.
            unsafe {
                self.read(
                    origin.wrapping_add(4 * usize::from(word)),
                    size,
                    false,
                    &mut old,
                )
            };
            let new = file.row(from + u32::from(word));
            for lane in 0..LANES {
                changed |= LANE_BITS[lane]
                    & u32::from(old[lane] != new[lane] & stored_bits).wrapping_neg();
            }
        }
        self.mask & !changed
    }

    /// Carries out the accesses. `shared` says whether other threads can see the memory.
    ///
    /// # Safety
    /// `start`, where the lowest access lies, must be valid for [`Self::extent`] bytes, for writes
    /// too unless this is a load. Shared atomics must be aligned.
    #[inline(always)]
    pub(super) unsafe fn transfer(
        &self,
        start: *mut u8,
        file: &mut File,
        transfer: &Transfer,
        size: u8,
        shared: bool,
    ) {
        let origin = start.wrapping_sub(self.low as usize);
        let words = (0..size.div_ceil(4))
            .map(|word| (u32::from(word), origin.wrapping_add(4 * usize::from(word))));
        match *transfer {
            Transfer::Load { to, signed } => {
                for (word, origin) in words {
                    let mut values = [0; LANES];
                    // SAFETY: this word of each access lies within the extent.
                    unsafe { self.read(origin, size, signed, &mut values) };
                    file.write(to + word, &values, self.mask, !0);
                }
            }
            Transfer::Store { from } => {
                for (word, origin) in words {
                    // SAFETY: as above, and the memory is writable.
                    unsafe { self.write(origin, size, file.row(from + word)) };
                }
            }
            Transfer::Atomic {
                operation,
                data,
                to,
                ..
            } => {
                // SAFETY: the caller's promise.
                unsafe { self.update(origin, file, operation, data, to, shared) }
            }
        }
    }

    /// # Safety
    /// As for [`Self::read`], for writing.
    #[inline(always)]
    unsafe fn write(&self, origin: *mut u8, size: u8, row: &Row) {
        if size >= 4 && self.mask == !0 && self.dense {
            // SAFETY: the words of dense lanes make up one row.
            return unsafe {
                origin
                    .wrapping_add(self.low as usize)
                    .cast::<Row>()
                    .write_unaligned(*row)
            };
        }
        for lane in set_bits(self.mask) {
            let place = origin.wrapping_add(self.offsets[lane] as usize);
            // SAFETY: the caller's promise.
            unsafe {
                match size {
                    1 => place.write(row[lane] as u8),
                    2 => place.cast::<u16>().write_unaligned(row[lane] as u16),
                    _ => place.cast::<u32>().write_unaligned(row[lane]),
                }
            }
        }
    }

    /// # Safety
    /// `origin` plus each offset must be valid for the operation's type, and aligned if `shared`.
    #[inline(never)]
    unsafe fn update(
        &self,
        origin: *mut u8,
        file: &mut File,
        operation: &Operation,
        data: [Register; 2],
        to: Option<Register>,
        shared: bool,
    ) {
        let wide = operation.result.bits() == 64;
        let mut olds = [0; LANES];
        let [first_data, second_data] = data.map(|register| file.source(register, &[]));
        let mut open = self.mask;
        while open != 0 {
            // Lanes that all have one address update it together, in their order.
            let first = open.trailing_zeros() as usize % LANES;
            let batch = if self.low == self.high {
                open
            } else {
                1 << first
            };
            open &= !batch;
            let mut combine = |old| {
                set_bits(batch).fold(old, |old, lane| {
                    olds[lane] = old;
                    (operation.lane)(old, join(first_data, lane), join(second_data, lane), false).0
                })
            };
            let place = origin.wrapping_add(self.offsets[first] as usize);
            let (word, pair) = (place.cast::<u32>(), place.cast::<u64>());
            // SAFETY: the caller's promise.
            unsafe {
                match (shared, wide) {
                    (true, true) => {
                        _ = AtomicU64::from_ptr(pair)
                            .fetch_update(SeqCst, SeqCst, |old| Some(combine(old)))
                    }
                    (true, false) => {
                        // An update that changes nothing need not take the cache line.
                        let combine =
                            |old: u32| Some(combine(old.into()) as u32).filter(|&new| new != old);
                        _ = AtomicU32::from_ptr(word).fetch_update(SeqCst, SeqCst, combine);
                    }
                    (false, true) => pair.write_unaligned(combine(pair.read_unaligned())),
                    (false, false) => {
                        word.write_unaligned(combine(word.read_unaligned().into()) as u32)
                    }
                }
            }
        }
        if let Some(to) = to {
            file.write(to, &olds.map(|old| old as u32), self.mask, !0);
            if wide {
                file.write(to + 1, &olds.map(|old| (old >> 32) as u32), self.mask, !0);
            }
        }
    }
}
