//! Runs a matrix instruction, on all lanes whatever EXEC says.
//!
//! The operands are widened where they lie. A row of B or D is then a run of neighbouring lanes, so
//! nothing is transposed. Integers go through single precision, which holds their sums exactly.

use std::ops::Neg;

use super::wave::Wave;
use crate::alu::{
    FP16_OVERFLOW, FloatMode, Format, LANES, Pair, Type, bf16_from_f32, block_scale, f16_from_f32,
    flush_f32, join,
};
use crate::op::{MatrixOperand, Product, Register, Subnormals, slot};
use crate::simd::Level;

/// The elements along `k` that share a scale.
const SCALED_TOGETHER: usize = 32;
/// Each addition waits for the last in its row, so this many rows take turns. Every shape has a multiple.
const ROWS_TOGETHER: usize = 4;

/// The precision that sums are kept in.
trait Real: Copy + From<f32> + Into<f64> + Neg<Output = Self> {
    fn from_f64(value: f64) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
}

macro_rules! reals {
    ($($type:ty),*) => {$(
        impl Real for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

reals!(f32, f64);

pub(super) fn run(wave: &mut Wave, op: &Product, constants: &[Pair], halves: usize) {
    Level::best().apart(
        #[inline(always)]
        || in_precision(wave, op, constants, halves),
    );
}

#[inline(always)]
fn in_precision(wave: &mut Wave, op: &Product, constants: &[Pair], halves: usize) {
    let mode = wave.scalars.get(slot::MODE);
    let mut unit = Unit {
        wave,
        constants,
        halves,
        flushes_singles: FloatMode(mode as u8).flushes_sources(Type::F32),
        saturates: op.saturates || op.saturates_by_mode && mode & FP16_OVERFLOW != 0,
    };
    // Scaling and saturating both need room beyond the range of single precision.
    if op.c.format == Format::F64 || op.scales.is_some() || unit.saturates {
        unit.multiply::<f64>(op);
    } else {
        unit.multiply::<f32>(op);
    }
}

struct Unit<'a> {
    wave: &'a mut Wave,
    constants: &'a [Pair],
    halves: usize,
    flushes_singles: bool,
    saturates: bool,
}

impl Unit<'_> {
    #[inline(always)]
    fn multiply<T: Real>(&mut self, op: &Product) {
        let (mut a, mut b) = (self.read::<T>(&op.a), self.read::<T>(&op.b));
        let mut sums = match op.c.format {
            Format::I32 => vec![[0.0.into(); LANES]; op.c.layout.elements * self.halves],
            _ => self.read(&op.c),
        };
        let (a, b) = (a.as_flattened_mut(), b.as_flattened_mut());
        if let Some([a_scales, b_scales]) = op.scales {
            self.scale(a, &op.a, a_scales, op.columns);
            self.scale(b, &op.b, b_scales, op.columns);
        }
        let indices = op.indices.map(|(register, low)| {
            let indices = self.whole(register);
            indices.map(|row| row.map(|indices| indices >> low))
        });
        let lanes = self.halves * LANES;
        let indices = indices.as_ref().map(|rows| &rows.as_flattened()[..lanes]);
        match op.columns {
            4 => accumulate::<T, 4>(op, a, b, indices, sums.as_flattened_mut()),
            // The commonest case gets a loop with no test for indices.
            16 if indices.is_none() => accumulate::<T, 16>(op, a, b, None, sums.as_flattened_mut()),
            16 => accumulate::<T, 16>(op, a, b, indices, sums.as_flattened_mut()),
            _ => accumulate::<T, 32>(op, a, b, indices, sums.as_flattened_mut()),
        }
        if op.c.format == Format::I32 {
            self.write_integers(op, &sums);
        } else {
            self.write_floats(op, &sums);
        }
    }

    /// A register of both halves of the wave.
    fn whole(&self, register: Register) -> Pair {
        [0, self.halves - 1].map(|half| self.wave.files[half].source(register, self.constants)[0])
    }

    /// The registers that an element starts in, and its first bit there.
    #[inline(always)]
    fn locate(&self, operand: &MatrixOperand, element: usize, half: usize) -> (&Pair, usize) {
        let low = element * operand.stride + operand.low;
        let offset = if operand.is_constant { 0 } else { low / 32 };
        let register = operand.first + offset as Register;
        let pair = self.wave.files[half].source(register, self.constants);
        (pair, low % 32)
    }

    /// All of an operand, by position.
    #[inline(always)]
    fn read<T: Real>(&self, operand: &MatrixOperand) -> Vec<[T; LANES]> {
        let flushed_below = match (operand.subnormals, operand.format) {
            (Subnormals::Flushed, Format::F16) => Some(2f32.powi(-14)),
            (Subnormals::Flushed, _) => Some(f32::MIN_POSITIVE),
            (Subnormals::ByMode, _) if self.flushes_singles => Some(f32::MIN_POSITIVE),
            _ => None,
        };
        let mut rows = Vec::with_capacity(operand.layout.elements * self.halves);
        for element in 0..operand.layout.elements {
            for half in 0..self.halves {
                let (pair, low) = self.locate(operand, element, half);
                let mut row = [T::from(0.0); LANES];
                if operand.format == Format::F64 {
                    for (lane, value) in row.iter_mut().enumerate() {
                        *value = T::from_f64(f64::from_bits(join(pair, lane)));
                    }
                } else {
                    let mut singles = operand.format.widen(pair, low);
                    if let Some(least) = flushed_below {
                        for single in &mut singles {
                            *single *= if single.abs() < least { 0.0 } else { 1.0 };
                        }
                    }
                    if operand.absolute {
                        singles = singles.map(f32::abs);
                    }
                    for (value, single) in row.iter_mut().zip(singles) {
                        *value = single.into();
                    }
                }
                if operand.negated[element % 2] {
                    row = row.map(Neg::neg);
                }
                rows.push(row);
            }
        }
        if let Some(sources) = &operand.lanes {
            for element in rows.as_flattened_mut().as_chunks_mut::<64>().0 {
                *element = sources.map(|lane| element[usize::from(lane)]);
            }
        }
        rows
    }

    /// Scales A or B. In both, the low bits of a position number the `size` rows or columns.
    fn scale<T: Real>(&self, values: &mut [T], of: &MatrixOperand, scales: Register, size: usize) {
        let scales = self.whole(scales).map(|row| row.map(block_scale));
        for (k, &step) in of.layout.steps.iter().enumerate() {
            let scales = &scales.as_flattened()[k / SCALED_TOGETHER * size..][..size];
            for (value, scale) in values[step.into()..].iter_mut().zip(scales) {
                *value = T::from_f64((*value).into() * scale);
            }
        }
    }

    #[inline(always)]
    fn write_integers<T: Real>(&mut self, op: &Product, sums: &[[T; LANES]]) {
        // C is read in full first, as D may overlap it.
        let mut results = Vec::with_capacity(sums.len());
        for (at, sums) in sums.iter().enumerate() {
            let mut row = self.locate(&op.c, at / self.halves, at % self.halves).0[0];
            for (bits, &sum) in row.iter_mut().zip(sums) {
                let (addend, sum) = (*bits as i32, sum.into() as i32);
                *bits = if self.saturates {
                    addend.saturating_add(sum)
                } else {
                    addend.wrapping_add(sum)
                } as u32;
            }
            results.push(row);
        }
        for (at, row) in results.into_iter().enumerate() {
            *self.wave.files[at % self.halves].row(op.to + (at / self.halves) as Register) = row;
        }
    }

    #[inline(always)]
    fn write_floats<T: Real>(&mut self, op: &Product, sums: &[[T; LANES]]) {
        for (element, halves) in sums.chunks(self.halves).enumerate() {
            let low = element * op.c.stride + op.c.low;
            let (to, low) = (op.to + (low / 32) as Register, low % 32);
            for (file, sums) in self.wave.files.iter_mut().zip(halves) {
                if op.c.format == Format::F64 {
                    *file.row(to) = sums.map(|sum| sum.into().to_bits() as u32);
                    *file.row(to + 1) = sums.map(|sum| (sum.into().to_bits() >> 32) as u32);
                    continue;
                }
                let mut singles = [0.0; LANES];
                for (single, &sum) in singles.iter_mut().zip(sums) {
                    *single = sum.into() as f32;
                    if self.saturates && sum.into().is_finite() {
                        *single = single.clamp(f32::MIN, f32::MAX);
                    }
                }
                let mut row = singles.map(f32::to_bits);
                match (op.c.format, op.c.subnormals) {
                    (Format::F16, _) => row = singles.map(|sum| f16_from_f32(sum) << low),
                    (Format::Bf16, _) => row = singles.map(|sum| bf16_from_f32(sum) << low),
                    (_, Subnormals::Flushed) => row = row.map(flush_f32),
                    _ => {}
                }
                file.write(to, &row, !0, !0 >> (32 - op.c.format.bits()) << low);
            }
        }
    }
}

/// Adds the products to `sums` in the order of `k`, a few rows of `N` columns at a time.
#[inline(always)]
fn accumulate<T: Real, const N: usize>(
    op: &Product,
    a: &[T],
    b: &[T],
    indices: Option<&[u32]>,
    sums: &mut [T],
) {
    let (a_layout, b_layout) = (&op.a.layout, &op.b.layout);
    let (b, sums) = (b.as_chunks::<N>().0, sums.as_chunks_mut::<N>().0);
    let [a_rows, b_rows, sum_rows] =
        [a_layout, b_layout, &op.c.layout].map(|layout| layout.rows.as_chunks::<ROWS_TOGETHER>().0);
    for ((a_rows, b_rows), sum_rows) in a_rows.iter().zip(b_rows).zip(sum_rows) {
        let mut rows = [[T::from(0.0); N]; ROWS_TOGETHER];
        for (row, &at) in rows.iter_mut().zip(sum_rows) {
            *row = sums[usize::from(at) / N];
        }
        for (held, &a_step) in a_layout.steps.iter().enumerate() {
            for i in 0..ROWS_TOGETHER {
                let at = usize::from(a_rows[i] + a_step);
                let k = match indices {
                    Some(indices) => {
                        let (element, lane) =
                            (at >> indices.len().ilog2(), at & (indices.len() - 1));
                        held / 2 * 4 + (indices[lane] >> (2 * element) & 3) as usize
                    }
                    None => held,
                };
                let (factor, terms) = (a[at], &b[usize::from(b_rows[i] + b_layout.steps[k]) / N]);
                for (sum, &term) in rows[i].iter_mut().zip(terms) {
                    *sum = factor.mul_add(term, *sum);
                }
            }
        }
        for (row, &at) in rows.iter().zip(sum_rows) {
            sums[usize::from(at) / N] = *row;
        }
    }
}
