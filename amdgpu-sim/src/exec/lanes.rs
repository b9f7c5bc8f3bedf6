//! Moves data between registers and a stretch of memory that one check has found valid.
//!
//! Work-groups on other threads may touch the same bytes, as on a GPU, so no reference to that
//! memory is ever formed.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use super::wave::{File, JUNK};
use crate::alu::{Operation, join};
use crate::op::{Register, Transfer};
use crate::simd::{LANES, Portable, Row, Simd, set_bits};

/// The offsets that some lanes access. Other lanes repeat one of them, so all are in `low..=high`.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(super) struct Lanes<S> {
    offsets: Row,
    mask: u32,
    low: u32,
    high: u32,
    simd: S,
}

impl<S: Simd> Lanes<S> {
    /// `mask` must not be empty.
    #[inline(always)]
    pub(super) fn new(simd: S, row: &Row, added: u32, mask: u32) -> Self {
        let first = row[mask.trailing_zeros() as usize % LANES];
        let mut offsets = simd.blend(mask, row, &[first; LANES]);
        for offset in &mut offsets {
            *offset = offset.wrapping_add(added);
        }
        // Left to itself, the optimiser takes the row apart into its lanes.
        black_box(&mut offsets);
        let (low, high) = simd.bounds(&offsets);
        Self {
            offsets,
            mask,
            low,
            high,
            simd,
        }
    }

    #[inline(always)]
    pub(super) fn mask(&self) -> u32 {
        self.mask
    }

    #[inline(always)]
    fn has_one_address(&self) -> bool {
        self.low == self.high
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

    /// The lanes in which a store would change nothing, and those in which it is the first write.
    ///
    /// # Safety
    /// `start` must be valid for reading [`Self::extent`] bytes.
    #[inline(always)]
    pub(super) unsafe fn idle_and_first(
        &self,
        start: *mut u8,
        file: &mut File,
        from: Register,
        size: u8,
    ) -> (u32, u32) {
        let origin = start.wrapping_sub(self.low as usize);
        let stored_bits = u32::MAX >> (32 - 8 * size.min(4));
        let (mut idle, mut first) = (self.mask, self.mask);
        for word in 0..size.div_ceil(4) {
            let origin = origin.wrapping_add(4 * usize::from(word));
            // SAFETY: this word of each access lies within the extent.
            let old = unsafe { gather(origin, &self.offsets, size, false) };
            let mut new = *file.row(from + u32::from(word));
            for value in &mut new {
                *value &= stored_bits;
            }
            idle &= self.simd.equal(&old, &new);
            first &= self.simd.equal(&old, &[JUNK; LANES]);
        }
        (idle, first)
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
        let (offsets, mask) = (&self.offsets, self.mask);
        let words = u32::from(size.div_ceil(4));
        match *transfer {
            Transfer::Load { to, .. } if size == 16 => {
                // SAFETY: each access lies within the extent.
                let rows = unsafe { self.simd.load_fours(origin, offsets) };
                for (register, values) in (to..).zip(&rows) {
                    let row = file.row(register);
                    *row = self.simd.blend(mask, values, row);
                }
            }
            Transfer::Load { to, signed } => {
                for word in 0..words {
                    let origin = origin.wrapping_add(4 * word as usize);
                    // SAFETY: this word of each access lies within the extent.
                    let values = unsafe { gather(origin, offsets, size, signed) };
                    let row = file.row(to + word);
                    *row = self.simd.blend(mask, &values, row);
                }
            }
            Transfer::Store { from } => {
                for word in 0..words {
                    let (origin, row) = (
                        origin.wrapping_add(4 * word as usize),
                        file.row(from + word),
                    );
                    // SAFETY: as above, and the memory is writable.
                    unsafe {
                        match size {
                            1 => scatter(origin, offsets, mask, row, |value| value as u8),
                            2 => scatter(origin, offsets, mask, row, |value| value as u16),
                            _ => scatter(origin, offsets, mask, row, |value| value),
                        }
                    }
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
        if operation.name == "add_u32" && to.is_none() && !self.has_one_address() {
            // SAFETY: the caller's promise.
            return unsafe { self.add(origin, &first_data[0], shared) };
        }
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

    /// The commonest atomic, with no call for each lane.
    ///
    /// # Safety
    /// As for [`Self::update`].
    #[inline(always)]
    unsafe fn add(&self, origin: *mut u8, terms: &Row, shared: bool) {
        for lane in set_bits(self.mask & !Portable.equal(terms, &[0; LANES])) {
            let word = origin
                .wrapping_add(self.offsets[lane] as usize)
                .cast::<u32>();
            // SAFETY: the caller's promise.
            unsafe {
                match shared {
                    true => _ = AtomicU32::from_ptr(word).fetch_add(terms[lane], SeqCst),
                    false => word.write_unaligned(word.read_unaligned().wrapping_add(terms[lane])),
                }
            }
        }
    }
}

/// Reads the first word, or the only bytes, of each lane's access of `size` bytes. It is never
/// inlined, so that it gets no gather instructions, which are slower on many CPUs.
///
/// # Safety
/// `origin` plus each offset must be valid for reading that much.
#[inline(never)]
unsafe fn gather(origin: *const u8, offsets: &Row, size: u8, signed: bool) -> Row {
    #[inline(always)]
    unsafe fn each<T: Copy + Into<i64>>(origin: *const u8, offsets: &Row) -> Row {
        let mut row = [0; LANES];
        for (value, &offset) in row.iter_mut().zip(offsets) {
            let place = origin.wrapping_add(offset as usize).cast::<T>();
            // SAFETY: the promise of `gather`'s caller.
            *value = unsafe { place.read_unaligned() }.into() as u32;
        }
        row
    }
    // SAFETY: the caller's promise.
    unsafe {
        match (size, signed) {
            (4.., _) => each::<u32>(origin, offsets),
            (2, false) => each::<u16>(origin, offsets),
            (2, true) => each::<i16>(origin, offsets),
            (_, false) => each::<u8>(origin, offsets),
            (_, true) => each::<i8>(origin, offsets),
        }
    }
}

/// Writes a `T` for each lane of `mask`.
///
/// # Safety
/// `origin` plus each of their offsets must be valid for writing a `T`.
#[inline(always)]
unsafe fn scatter<T>(origin: *mut u8, offsets: &Row, mask: u32, row: &Row, narrow: fn(u32) -> T) {
    for lane in set_bits(mask) {
        let place = origin.wrapping_add(offsets[lane] as usize).cast::<T>();
        // SAFETY: the caller's promise.
        unsafe { place.write_unaligned(narrow(row[lane])) };
    }
}
