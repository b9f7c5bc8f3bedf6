//! AVX2 and AVX-512.
//!
//! Gather instructions are slow on many CPUs. Neighbouring lanes mostly read neighbouring words, so
//! a load takes one vector of memory and permutes it.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{LANE_BITS, Near, Row, Simd, Span, consecutive};

/// The bytes from a load to what a later wave is likely to want, which is fetched meanwhile.
const AHEAD: usize = 1024;

/// AVX2, FMA and BMI.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx2(());

/// All of [`Avx2`], and AVX-512 F, BW, DQ and VL.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx512(());

impl Avx2 {
    pub(crate) fn detect() -> Option<Self> {
        let is_present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2");
        is_present.then_some(Self(()))
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,bmi1,bmi2")]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

impl Avx512 {
    pub(crate) fn detect() -> Option<Self> {
        let is_present = Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        is_present.then_some(Self(()))
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2")]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

#[inline(always)]
fn quarters(row: &Row) -> [__m256i; 4] {
    // SAFETY: both are 128 bytes of plain data.
    unsafe { transmute(*row) }
}

#[inline(always)]
fn halves(row: &Row) -> [__m512i; 2] {
    // SAFETY: as above.
    unsafe { transmute(*row) }
}

/// [`Simd::load_fours`], eight lanes at a time. Wider vectors would only need more shuffles to fill.
///
/// # Safety
/// As for that, and the CPU must have AVX2.
#[inline(always)]
unsafe fn load_fours(origin: *const u8, offsets: &Row) -> [Row; 4] {
    // SAFETY: the caller's promise, and the result is plain data of the same size.
    unsafe {
        let mut rows = [[_mm256_setzero_si256(); 4]; 4];
        for (part, offsets) in offsets.as_chunks::<8>().0.iter().enumerate() {
            let place = |lane: usize| origin.wrapping_add(offsets[lane] as usize).cast();
            let a = _mm256_loadu2_m128i(place(4), place(0));
            let b = _mm256_loadu2_m128i(place(5), place(1));
            let c = _mm256_loadu2_m128i(place(6), place(2));
            let d = _mm256_loadu2_m128i(place(7), place(3));
            let (low_ab, high_ab) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
            let (low_cd, high_cd) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
            rows[0][part] = _mm256_unpacklo_epi64(low_ab, low_cd);
            rows[1][part] = _mm256_unpackhi_epi64(low_ab, low_cd);
            rows[2][part] = _mm256_unpacklo_epi64(high_ab, high_cd);
            rows[3][part] = _mm256_unpackhi_epi64(high_ab, high_cd);
        }
        transmute(rows)
    }
}

impl Simd for Avx2 {
    #[inline(always)]
    unsafe fn load_fours(self, origin: *const u8, offsets: &Row) -> [Row; 4] {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe { load_fours(origin, offsets) }
    }

    #[inline(always)]
    fn collect(self, row: &Row) -> u32 {
        let mut mask = 0;
        for (i, part) in quarters(row).into_iter().enumerate() {
            // SAFETY: `self` proves the instructions.
            mask |= (unsafe { _mm256_movemask_ps(_mm256_castsi256_ps(part)) } as u32) << (8 * i);
        }
        mask
    }

    #[inline(always)]
    fn apart<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves the instructions.
        unsafe { run(work) }
    }

    #[inline(always)]
    unsafe fn load(self, from: Near, rows: *mut [Row]) -> Option<Span> {
        // SAFETY: `self` proves the instructions. A vector's mask ends it within the window.
        unsafe {
            let (offsets, bits) = (quarters(&*from.offsets), quarters(&LANE_BITS));
            let (mask, steps) = (
                _mm256_set1_epi32(from.mask as i32),
                quarters(&consecutive(0))[0],
            );
            let zero = _mm256_setzero_si256();
            let (mut parts, mut whole) = ([(0, zero, zero, zero); 4], Span::EMPTY);
            for (i, part) in parts.iter_mut().enumerate() {
                let lanes = from.mask & 0xff << (8 * i);
                if lanes == 0 {
                    continue;
                }
                let span = from.span_up_to(lanes.trailing_zeros(), 28)?;
                let chosen = _mm256_cmpeq_epi32(_mm256_and_si256(mask, bits[i]), bits[i]);
                let distances = _mm256_sub_epi32(offsets[i], _mm256_set1_epi32(span.first as i32));
                let room = _mm256_set1_epi32((span.last - span.first) as i32);
                let strays = _mm256_or_si256(
                    _mm256_and_si256(distances, _mm256_set1_epi32(!28)),
                    _mm256_cmpgt_epi32(distances, room),
                );
                if _mm256_testz_si256(strays, chosen) == 0 {
                    return None;
                }
                let present =
                    _mm256_cmpgt_epi32(_mm256_add_epi32(room, _mm256_set1_epi32(1)), steps);
                *part = (
                    span.first,
                    _mm256_srli_epi32::<2>(distances),
                    present,
                    chosen,
                );
                whole = whole.with(span);
            }
            for word in 0..rows.len() {
                for (i, &(first, indices, present, chosen)) in parts.iter().enumerate() {
                    let to = rows.cast::<__m256i>().add(4 * word + i);
                    let start = from.at(first).wrapping_add(4 * word).cast();
                    let near = _mm256_maskload_epi32(start, present);
                    let values = _mm256_permutevar8x32_epi32(near, indices);
                    to.write_unaligned(_mm256_blendv_epi8(to.read_unaligned(), values, chosen));
                }
            }
            Some(whole)
        }
    }
}

impl Simd for Avx512 {
    #[inline(always)]
    unsafe fn load_fours(self, origin: *const u8, offsets: &Row) -> [Row; 4] {
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe { load_fours(origin, offsets) }
    }

    #[inline(always)]
    fn spread(self, mask: u32) -> Row {
        // SAFETY: `self` proves the instructions.
        unsafe {
            transmute([
                _mm512_movm_epi32(mask as u16),
                _mm512_movm_epi32((mask >> 16) as u16),
            ])
        }
    }

    #[inline(always)]
    fn collect(self, row: &Row) -> u32 {
        let [low, high] = halves(row);
        // SAFETY: `self` proves the instructions.
        unsafe {
            u32::from(_mm512_movepi32_mask(low)) | u32::from(_mm512_movepi32_mask(high)) << 16
        }
    }

    #[inline(always)]
    fn blend(self, mask: u32, new: &Row, old: &Row) -> Row {
        let (new, old) = (halves(new), halves(old));
        // SAFETY: `self` proves the instructions.
        unsafe {
            transmute([
                _mm512_mask_mov_epi32(old[0], mask as u16, new[0]),
                _mm512_mask_mov_epi32(old[1], (mask >> 16) as u16, new[1]),
            ])
        }
    }

    #[inline(always)]
    fn equal(self, a: &Row, b: &Row) -> u32 {
        let (a, b) = (halves(a), halves(b));
        // SAFETY: `self` proves the instructions.
        unsafe {
            u32::from(_mm512_cmpeq_epi32_mask(a[0], b[0]))
                | u32::from(_mm512_cmpeq_epi32_mask(a[1], b[1])) << 16
        }
    }

    #[inline(always)]
    fn apart<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves the instructions.
        unsafe { run(work) }
    }

    #[inline(always)]
    unsafe fn load(self, from: Near, rows: *mut [Row]) -> Option<Span> {
        // SAFETY: `self` proves the instructions. A vector's mask ends it within the window.
        unsafe {
            let (mut parts, mut whole) = ([(0, _mm512_setzero_si512(), 0); 2], Span::EMPTY);
            for (i, part) in parts.iter_mut().enumerate() {
                let lanes = (from.mask >> (16 * i)) as u16;
                if lanes == 0 {
                    continue;
                }
                let span = from.span_up_to(16 * i as u32 + lanes.trailing_zeros(), 60)?;
                let offsets = from.offsets.cast::<__m512i>().add(i).read_unaligned();
                let distances = _mm512_sub_epi32(offsets, _mm512_set1_epi32(span.first as i32));
                // A distance that is no whole number of words becomes a huge index.
                let indices = _mm512_ror_epi32::<2>(distances);
                let last = (span.last - span.first) / 4;
                if _mm512_mask_cmpgt_epu32_mask(lanes, indices, _mm512_set1_epi32(last as i32)) != 0
                {
                    return None;
                }
                *part = (span.first, indices, ((2u32 << last) - 1) as u16);
                whole = whole.with(span);
            }
            for word in 0..rows.len() {
                for (i, &(first, indices, present)) in parts.iter().enumerate() {
                    let to = rows.cast::<__m512i>().add(2 * word + i);
                    let start = from.at(first).wrapping_add(4 * word).cast();
                    let near = _mm512_maskz_loadu_epi32(present, start);
                    _mm_prefetch::<_MM_HINT_T0>(from.at(first).wrapping_add(AHEAD).cast());
                    let (old, lanes) = (to.read_unaligned(), (from.mask >> (16 * i)) as u16);
                    to.write_unaligned(_mm512_mask_permutexvar_epi32(old, lanes, indices, near));
                }
            }
            Some(whole)
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: Near, values: &Row) -> Option<Span> {
        // SAFETY: `self` proves the instructions, and each lane that stores lies in the window.
        unsafe {
            let (mut starts, mut whole) = ([to.origin; 2], Span::EMPTY);
            for (i, start) in starts.iter_mut().enumerate() {
                let lanes = (to.mask >> (16 * i)) as u16;
                if lanes == 0 {
                    continue;
                }
                let (lowest, highest) = (lanes.trailing_zeros(), lanes.ilog2());
                let span = to.span(16 * i as u32 + lowest, 4 * (highest - lowest))?;
                let offsets = to.offsets.cast::<__m512i>().add(i).read_unaligned();
                let zeroth = _mm512_set1_epi32(span.first.wrapping_sub(4 * lowest) as i32);
                let expected = _mm512_add_epi32(zeroth, halves(&consecutive(0))[0]);
                if _mm512_mask_cmpneq_epi32_mask(lanes, offsets, expected) != 0 {
                    return None;
                }
                *start = to.at(span.first).wrapping_sub(4 * lowest as usize);
                whole = whole.with(span);
            }
            for (i, part) in halves(values).into_iter().enumerate() {
                let lanes = (to.mask >> (16 * i)) as u16;
                if lanes != 0 {
                    _mm512_mask_storeu_epi32(starts[i].cast(), lanes, part);
                }
            }
            Some(whole)
        }
    }
}
