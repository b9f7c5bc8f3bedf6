//! Rows of lanes, and the work on them that compilers do not turn into good vector code alone.

#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512};

/// Lanes in a [`Row`]. A wave64 has two rows for each register.
pub(crate) const LANES: usize = 32;

/// One register of 32 lanes.
pub(crate) type Row = [u32; LANES];

/// A register and the next one, which has the upper halves of a 64-bit operand.
pub(crate) type Pair = [Row; 2];

/// Each lane's bit in a mask. Vector units test and gather bits through this without shifting.
const LANE_BITS: Row = {
    let mut row = [1; LANES];
    let mut lane = 0;
    while lane < LANES {
        row[lane] <<= lane;
        lane += 1;
    }
    row
};

/// The numbers of the set bits, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize % 32)?;
        mask &= mask - 1;
        Some(bit)
    })
}

/// A set of vector instructions. A value of the type proves that the CPU has them, and the default
/// methods define what all must compute.
pub(crate) trait Simd: Copy {
    /// `new` in the lanes of `mask`, and `old` in the others.
    #[inline(always)]
    fn blend(self, mask: u32, new: &Row, old: &Row) -> Row {
        let mut row = self.spread(mask);
        for lane in 0..LANES {
            row[lane] = new[lane] & row[lane] | old[lane] & !row[lane];
        }
        row
    }

    /// All ones in the lanes of `mask`, and zero in the others.
    #[inline(always)]
    fn spread(self, mask: u32) -> Row {
        let mut row = [0; LANES];
        for lane in 0..LANES {
            row[lane] = u32::from(mask & LANE_BITS[lane] != 0).wrapping_neg();
        }
        row
    }

    /// The reverse of [`Self::spread`].
    #[inline(always)]
    fn collect(self, row: &Row) -> u32 {
        let mut mask = 0;
        for lane in 0..LANES {
            mask |= LANE_BITS[lane] & row[lane];
        }
        mask
    }

    /// The mask of the lanes that are equal.
    #[inline(always)]
    fn equal(self, a: &Row, b: &Row) -> u32 {
        let mut row = [0; LANES];
        for lane in 0..LANES {
            row[lane] = u32::from(a[lane] == b[lane]).wrapping_neg();
        }
        self.collect(&row)
    }

    /// The least and the greatest value.
    #[inline(always)]
    fn bounds(self, row: &Row) -> (u32, u32) {
        let (mut low, mut high) = (u32::MAX, 0);
        for &value in row {
            (low, high) = (low.min(value), high.max(value));
        }
        (low, high)
    }

    /// Runs `work` with these instructions, in a function of its own.
    fn apart<T>(self, work: impl FnOnce() -> T) -> T;

    /// Loads one word into each of `rows` for each lane of `from`, if all lie in its window and
    /// neighbouring lanes are near each other. Gives a span that has all their offsets, or else
    /// does nothing. `rows` may hold the offsets.
    ///
    /// # Safety
    /// From each offset in the window, as many words as there are rows must be valid for reads.
    /// The offsets and the rows must be valid too.
    #[inline(always)]
    unsafe fn load(self, from: Near, rows: *mut [Row]) -> Option<Span> {
        // SAFETY: the caller's promise.
        let offsets = unsafe { &*from.offsets };
        let first = offsets[0];
        let is_uniform = self.equal(offsets, &[first; LANES]) == !0;
        // SAFETY: the caller's promise.
        let span = unsafe { from.span(0, if is_uniform { 0 } else { ROW_SPAN })? };
        if from.mask != !0 || !is_uniform && self.equal(offsets, &consecutive(first)) != !0 {
            return None;
        }
        for word in 0..rows.len() {
            let start = from.at(first).wrapping_add(4 * word);
            // SAFETY: the span is in the window, and consecutive words make up one row.
            unsafe {
                *rows.cast::<Row>().add(word) = match is_uniform {
                    true => [start.cast::<u32>().read_unaligned(); LANES],
                    false => start.cast::<Row>().read_unaligned(),
                };
            }
        }
        Some(span)
    }

    /// Loads four words for every lane, wherever they are, and gives a row for each word.
    ///
    /// # Safety
    /// From `origin` plus each offset, 16 bytes must be valid for reads.
    #[inline(always)]
    unsafe fn load_fours(self, origin: *const u8, offsets: &Row) -> [Row; 4] {
        let mut rows = [[0; LANES]; 4];
        for (lane, &offset) in offsets.iter().enumerate() {
            let place = origin.wrapping_add(offset as usize).cast::<[u32; 4]>();
            // SAFETY: the caller's promise.
            for (row, word) in rows.iter_mut().zip(unsafe { place.read_unaligned() }) {
                row[lane] = word;
            }
        }
        rows
    }

    /// As [`Self::load`], for a store of one word, if neighbouring lanes have consecutive ones.
    ///
    /// # Safety
    /// The word at each offset in the window must be valid for writes, and the offsets for reads.
    #[inline(always)]
    unsafe fn store(self, to: Near, values: &Row) -> Option<Span> {
        // SAFETY: the caller's promise.
        let (offsets, span) = unsafe { (&*to.offsets, to.span(0, ROW_SPAN)?) };
        if to.mask != !0 || self.equal(offsets, &consecutive(span.first)) != !0 {
            return None;
        }
        // SAFETY: the span is in the window, and consecutive words make up one row.
        unsafe { to.at(span.first).cast::<Row>().write_unaligned(*values) };
        Some(span)
    }
}

/// The bytes from the first of a row of consecutive words to the last.
const ROW_SPAN: u32 = 4 * (LANES as u32 - 1);

/// Some lanes' offsets from an origin, and the window of offsets that they may have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Near {
    pub(crate) origin: *mut u8,
    pub(crate) offsets: *const Row,
    /// Not empty.
    pub(crate) mask: u32,
    pub(crate) window: Span,
}

/// The offsets from `first` to `last`, both included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) first: u32,
    pub(crate) last: u32,
}

#[cfg(target_arch = "x86_64")]
impl Span {
    const EMPTY: Self = Self {
        first: u32::MAX,
        last: 0,
    };

    #[inline(always)]
    fn with(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }
}

impl Near {
    #[inline(always)]
    fn at(&self, offset: u32) -> *mut u8 {
        self.origin.wrapping_add(offset as usize)
    }

    /// The offset of `lane` and the `length` after it, if those are in the window.
    ///
    /// # Safety
    /// The offsets must be valid for reads.
    #[inline(always)]
    unsafe fn span(&self, lane: u32, length: u32) -> Option<Span> {
        // SAFETY: the caller's promise.
        let first = unsafe { (*self.offsets)[lane as usize % LANES] };
        let last = first.checked_add(length)?;
        (self.window.first <= first && last <= self.window.last).then_some(Span { first, last })
    }

    /// As [`Self::span`], with the length cut to fit the window.
    ///
    /// # Safety
    /// The same.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn span_up_to(&self, lane: u32, length: u32) -> Option<Span> {
        // SAFETY: the caller's promise.
        let Span { first, .. } = unsafe { self.span(lane, 0)? };
        let last = first + length.min(self.window.last - first);
        Some(Span { first, last })
    }
}

/// The instructions that the crate was compiled for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable;

impl Simd for Portable {
    #[inline(never)]
    fn apart<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

/// A set of instructions that is chosen at run time.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Level {
    /// Those that this CPU has, the best first.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            Some(Self::Portable),
        ];
        levels.into_iter().flatten()
    }

    pub(crate) fn best() -> Self {
        Self::all().next().unwrap_or(Self::Portable)
    }

    /// As [`Simd::apart`].
    #[inline(always)]
    pub(crate) fn apart<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            Self::Portable => Portable.apart(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.apart(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.apart(work),
        }
    }
}

/// The offsets of consecutive words.
#[inline(always)]
fn consecutive(first: u32) -> Row {
    let mut row = [0; LANES];
    for (lane, offset) in row.iter_mut().enumerate() {
        *offset = first.wrapping_add(4 * lane as u32);
    }
    row
}
