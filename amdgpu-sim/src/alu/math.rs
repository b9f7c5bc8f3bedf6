//! The transcendental unit.
//!
//! Series in double precision stand in for the hardware's tables. They are well within its one unit
//! in the last place, vectorise, and give the same bits on every host, which a C library would not.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::Operation;
use super::float::{flushed, scale};
use super::lane::F16Fused;
use super::small_float::power_of_two;

/// What the instructions that hardware only approximates give: reciprocals, roots, exponentials,
/// logarithms, sines and cosines. A result that its format holds exactly is never moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approximations {
    /// The nearest value, which is better than a GPU promises.
    #[default]
    Nearest,
    /// The largest magnitude within the error that the ISA manuals allow.
    High,
    /// The smallest magnitude within that error.
    Low,
}

impl Approximations {
    /// What the names of its operations end with.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Nearest => "",
            Self::High => "_high",
            Self::Low => "_low",
        }
    }
}

/// The coefficients `1 / first!`, `1 / (first + step)!` and so on.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let mut terms = [0.0; N];
    let (mut factorial, mut n) = (1.0, 0);
    while n <= first + step * (N - 1) {
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
        factorial *= n as f64;
    }
    terms
}

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let (mut sum, mut i) = (coefficients[N - 1], N - 1);
    while i > 0 {
        i -= 1;
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

#[inline(always)]
fn exp2(x: f64) -> f64 {
    let x = x.clamp(-200.0, 200.0);
    // The sum's low bits are the biased exponent of the nearest whole power.
    const BIAS: f64 = (1u64 << 52) as f64 + 1023.0;
    let biased = x + BIAS;
    let fraction = polynomial(
        (x - (biased - BIAS)) * LN_2,
        const { inverse_factorials::<10>(0, 1) },
    );
    fraction * f64::from_bits(biased.to_bits() << 52)
}

/// For numbers that are not subnormal as doubles.
#[inline(always)]
fn log2(x: f64) -> f64 {
    let shifted = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits());
    let exponent = (shifted >> 32) as i32 >> 20;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(shifted & 0xfff << 52));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(
        s * s,
        [
            2.0,
            2.0 / 3.0,
            2.0 / 5.0,
            2.0 / 7.0,
            2.0 / 9.0,
            2.0 / 11.0,
            2.0 / 13.0,
        ],
    );
    if x == 0.0 {
        f64::NEG_INFINITY
    } else if x < 0.0 {
        f64::NAN
    } else if x.is_finite() {
        (s * series).mul_add(LOG2_E, exponent.into())
    } else {
        x
    }
}

/// The sine of at most a quarter of a turn.
#[inline(always)]
fn quarter_sine(turns: f64) -> f64 {
    let x = turns * TAU;
    x * polynomial(-x * x, const { inverse_factorials::<8>(1, 2) })
}

#[inline(always)]
fn sine(turns: f64) -> f64 {
    let x = if turns == 0.0 {
        turns
    } else {
        turns - turns.round_ties_even()
    };
    quarter_sine(if x.abs() > 0.25 {
        0.5f64.copysign(x) - x
    } else {
        x
    })
}

#[inline(always)]
fn cosine(turns: f64) -> f64 {
    quarter_sine(0.25 - (turns - turns.round_ties_even()).abs())
}

/// The first 1,216 bits of 2/pi.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// The 53 bits of 2/pi that step `segment` of the range reduction of `x` needs.
fn reduction_segment(x: f64, segment: u32) -> f64 {
    let exponent = (x.abs().to_bits() >> 52) as usize;
    let shift = 53 * (segment as usize & 31) + exponent.saturating_sub(1077);
    let word = |index: usize| u128::from(TWO_OVER_PI.get(index).copied().unwrap_or(0));
    let window = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> (128 - 53);
    scale(
        window as f64,
        if exponent >= 1968 { 128 } else { 0 } - 53 - shift as i32,
    )
}

/// The relative error that the series above stay within.
const SERIES_ERROR: f64 = power_of_two(-36);

/// Single precision is good to one unit in the last place: the neighbour of `value` in `direction`.
/// A `value` within `error` of a float counts as that float.
fn single_edge(value: f64, error: f64, direction: i32) -> f32 {
    let nearest = value as f32;
    let beyond = (value.abs() - f64::from(nearest.abs())) * f64::from(direction);
    if nearest.is_normal() && beyond > error * value.abs() {
        f32::from_bits(nearest.to_bits().wrapping_add_signed(direction))
    } else {
        nearest
    }
}

/// Double precision is good to 2^29 units in the last place. `residual` is zero if `value` is exact.
fn double_edge(value: f64, residual: f64, direction: i32) -> f64 {
    if !value.is_normal() || residual == 0.0 {
        return value;
    }
    let unit = value.abs() - value.abs().next_down();
    (value.abs() + unit * f64::from(direction * ((1 << 29) - 1))).copysign(value)
}

/// Half precision is good to 0.51 units in the last place, of which rounding takes 0.5.
fn half_edge(value: f64, direction: i32) -> f64 {
    let binade = f64::from_bits(value.to_bits() & 0x7ff << 52).max(power_of_two(-14));
    if value == 0.0 || !value.is_finite() {
        return value;
    }
    let moved = value.abs() + 0.01 * binade * power_of_two(-10) * f64::from(direction);
    moved.max(0.0).copysign(value)
}

/// The approximate operations at one edge of their error. The manuals give no figure for sines and
/// cosines, which get that of the others.
macro_rules! edge {
    ($suffix:literal, $direction:literal) => {
        operations! { rare:
            concat!("rcp_f32", $suffix) => |a: f32| -> f32 {
                flushed(single_edge(1.0 / f64::from(flushed(a)), 0.0, $direction))
            }
            concat!("sqrt_f32", $suffix) => |a: f32| -> f32 {
                single_edge(f64::from(flushed(a)).sqrt(), 0.0, $direction)
            }
            concat!("rsq_f32", $suffix) => |a: f32| -> f32 {
                single_edge(1.0 / f64::from(flushed(a)).sqrt(), 0.0, $direction)
            }
            concat!("exp_f32", $suffix) => |a: f32| -> f32 {
                flushed(single_edge(exp2(flushed(a).into()), SERIES_ERROR, $direction))
            }
            concat!("log_f32", $suffix) => |a: f32| -> f32 {
                single_edge(log2(flushed(a).into()), SERIES_ERROR, $direction)
            }
            concat!("sin_f32", $suffix) => |a: f32| -> f32 {
                single_edge(sine(a.into()), SERIES_ERROR, $direction)
            }
            concat!("cos_f32", $suffix) => |a: f32| -> f32 {
                single_edge(cosine(a.into()), SERIES_ERROR, $direction)
            }
            concat!("rcp_f64", $suffix) => |a: f64| -> f64 {
                double_edge(1.0 / a, a.mul_add(1.0 / a, -1.0), $direction)
            }
            concat!("sqrt_f64", $suffix) => |a: f64| -> f64 {
                double_edge(a.sqrt(), a.sqrt().mul_add(a.sqrt(), -a), $direction)
            }
            concat!("rsq_f64", $suffix) => |a: f64| -> f64 {
                let root = a.sqrt();
                let residual = root.mul_add(root, -a).abs() + root.mul_add(1.0 / root, -1.0).abs();
                double_edge(1.0 / root, residual, $direction)
            }
            concat!("rcp_f16", $suffix) => |a: F16Fused| -> F16Fused { half_edge(1.0 / a, $direction) }
            concat!("sqrt_f16", $suffix) => |a: F16Fused| -> F16Fused { half_edge(a.sqrt(), $direction) }
            concat!("rsq_f16", $suffix) => |a: F16Fused| -> F16Fused { half_edge(1.0 / a.sqrt(), $direction) }
            concat!("exp_f16", $suffix) => |a: F16Fused| -> F16Fused { half_edge(exp2(a), $direction) }
            concat!("log_f16", $suffix) => |a: F16Fused| -> F16Fused { half_edge(log2(a), $direction) }
            concat!("sin_f16", $suffix) => |a: F16Fused| -> F16Fused { half_edge(sine(a), $direction) }
            concat!("cos_f16", $suffix) => |a: F16Fused| -> F16Fused { half_edge(cosine(a), $direction) }
        }
    };
}

pub(super) const ALL: &[&[Operation]] = &[
    edge!("_high", 1),
    edge!("_low", -1),
    // In single precision the unit knows no subnormals, whatever the mode.
    operations! { common:
        "rcp_f32" => |a: f32| -> f32 { flushed(1.0 / flushed(a)) }
        "sqrt_f32" => |a: f32| -> f32 { flushed(a).sqrt() }
        "rsq_f32" => |a: f32| -> f32 { (1.0 / f64::from(flushed(a)).sqrt()) as f32 }
        "exp_f32" => |a: f32| -> f32 { flushed(exp2(a.into()) as f32) }
        "log_f32" => |a: f32| -> f32 { log2(flushed(a).into()) as f32 }
        "sin_f32" => |a: f32| -> f32 { sine(a.into()) as f32 }
        "cos_f32" => |a: f32| -> f32 { cosine(a.into()) as f32 }
        "rcp_f64" => |a: f64| -> f64 { 1.0 / a }
        "sqrt_f64" => |a: f64| -> f64 { a.sqrt() }
        "rsq_f64" => |a: f64| -> f64 { 1.0 / a.sqrt() }
    },
    operations! { rare:
        "rcp_f16" => |a: F16Fused| -> F16Fused { 1.0 / a }
        "sqrt_f16" => |a: F16Fused| -> F16Fused { a.sqrt() }
        "rsq_f16" => |a: F16Fused| -> F16Fused { 1.0 / a.sqrt() }
        "exp_f16" => |a: F16Fused| -> F16Fused { exp2(a) }
        "log_f16" => |a: F16Fused| -> F16Fused { log2(a) }
        "sin_f16" => |a: F16Fused| -> F16Fused { sine(a) }
        "cos_f16" => |a: F16Fused| -> F16Fused { cosine(a) }
        "trig_preop_f64" => |a: f64, segment: u32| -> f64 { reduction_segment(a, segment) }
    },
];
