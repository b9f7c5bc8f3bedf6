//! The MODE register's rounding and subnormal settings.

use super::small_float::f32_from_f16;
use super::{Operation, Type};

/// The low byte of MODE: rounding for single, then for half and double; likewise for subnormals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FloatMode(pub(crate) u8);

/// The bit of MODE that makes narrow conversions and matrix products saturate.
pub(crate) const FP16_OVERFLOW: u32 = 1 << 23;

#[inline(always)]
pub(crate) fn flush_f32(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 {
        bits & 0x8000_0000
    } else {
        bits
    }
}

fn flush(bits: u64, of: Type) -> u64 {
    match of {
        Type::F16 if bits & 0x7c00 == 0 => bits & 0x8000,
        Type::F32 => flush_f32(bits as u32).into(),
        Type::F64 if bits & 0x7ff << 52 == 0 => bits & 1 << 63,
        _ => bits,
    }
}

fn value(bits: u64, of: Type) -> f64 {
    match of {
        Type::F16 => f32_from_f16(bits as u32).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        Type::F64 => f64::from_bits(bits),
        Type::I16 => (bits as i16).into(),
        Type::U16 => (bits as u16).into(),
        Type::I32 => (bits as i32).into(),
        _ => (bits as u32).into(),
    }
}

/// A rounded sum and its error.
#[inline(always)]
pub(super) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// A number with the sign of `a * b + c - rounded`.
fn residual([a, b, c]: [f64; 3], rounded: f64) -> f64 {
    if !(a.is_finite() && b.is_finite() && c.is_finite()) {
        return 0.0;
    }
    if rounded.is_infinite() {
        return -rounded;
    }
    let product = a * b;
    let (low, lowest) = two_sum(c, a.mul_add(b, -product));
    let (high, middle) = two_sum(product, low);
    (high - rounded) + middle + lowest
}

impl FloatMode {
    /// Round to nearest and keep subnormals, as operations are written.
    const PLAIN: u8 = 0xf0;
    /// The bits for single precision's subnormals.
    pub(crate) const SINGLE_SUBNORMALS: u8 = 0x30;

    /// The bits that bear on `operation`.
    pub(crate) fn relevant_to(operation: &Operation) -> u8 {
        let types = operation.sources.iter().chain([&operation.result]);
        types
            .filter(|of| of.is_float())
            .fold(0, |bits, &of| bits | 0x33 << Self::shift(of))
    }

    fn shift(of: Type) -> u8 {
        if of == Type::F32 { 0 } else { 2 }
    }

    /// The bits that differ from the plain mode.
    #[inline(always)]
    pub(crate) fn unusual(self) -> u8 {
        self.0 ^ Self::PLAIN
    }

    #[inline(always)]
    pub(crate) fn flushes_sources(self, of: Type) -> bool {
        self.0 >> Self::shift(of) & 0x10 == 0
    }

    #[inline(always)]
    pub(crate) fn flushes_results(self, of: Type) -> bool {
        self.0 >> Self::shift(of) & 0x20 == 0
    }

    /// Computes one lane in this mode.
    pub(crate) fn apply(
        self,
        operation: &Operation,
        mut sources: [u64; 3],
        flag: bool,
    ) -> (u64, bool) {
        for (bits, &of) in sources.iter_mut().zip(operation.sources) {
            if self.flushes_sources(of) {
                *bits = flush(*bits, of);
            }
        }
        let (nearest, flag) = (operation.lane)(sources[0], sources[1], sources[2], flag);
        let result = self.round(operation, sources, nearest);
        let flushes = self.flushes_results(operation.result);
        (
            if flushes {
                flush(result, operation.result)
            } else {
                result
            },
            flag,
        )
    }

    /// Moves a result that was rounded to nearest one step, if the mode rounds the other way.
    fn round(self, operation: &Operation, sources: [u64; 3], nearest: u64) -> u64 {
        const UP: u8 = 1;
        const DOWN: u8 = 2;
        let direction = self.0 >> Self::shift(operation.result) & 3;
        if direction == 0 || !operation.result.is_float() {
            return nearest;
        }
        let source = |i: usize| value(sources[i], operation.sources[i]);
        let terms = match operation.name.split_once('_') {
            Some(("add", _)) => [source(0), 1.0, source(1)],
            Some(("sub", _)) => [source(0), 1.0, -source(1)],
            Some(("mul", _)) => [source(0), source(1), 0f64.copysign(source(0) * source(1))],
            Some(("fma", _)) => [source(0), source(1), source(2)],
            Some((
                "cvt",
                "f32_i32" | "f32_u32" | "f32_f64" | "f16_f32" | "f16_i16" | "f16_u16",
            )) => [source(0), 1.0, 0f64.copysign(source(0))],
            _ => return nearest,
        };
        let rounded = value(nearest, operation.result);
        let error = residual(terms, rounded);
        if error == 0.0 || error.is_nan() {
            // An exact zero from terms of opposite signs is negative when rounding down.
            let cancels = (terms[0] * terms[1]).is_sign_negative() != terms[2].is_sign_negative();
            let negative_zero = direction == DOWN && rounded == 0.0 && cancels;
            return nearest | u64::from(negative_zero) << (operation.result.bits() - 1);
        }
        let exact_is_larger = (error < 0.0) == rounded.is_sign_negative();
        let away_from_zero = direction == if rounded.is_sign_negative() { DOWN } else { UP };
        match (exact_is_larger, away_from_zero) {
            (true, true) => nearest + 1,
            (false, false) => nearest.saturating_sub(1),
            _ => nearest,
        }
    }
}
