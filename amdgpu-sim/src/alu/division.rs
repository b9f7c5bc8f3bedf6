//! The steps around a Newton-Raphson division, which keep its terms clear of the subnormal range.

use super::Operation;
use super::lane::F16;
use super::mode::two_sum;
use super::small_float::power_of_two;

macro_rules! steps {
    ($module:ident $t:ident, shift $shift:literal, huge $huge:literal, tiny $tiny:literal) => {
        mod $module {
            pub(super) const UP: $t = super::power_of_two($shift) as $t;
            pub(super) const DOWN: $t = 1.0 / UP;

            #[inline(always)]
            fn exponent(a: $t) -> i32 {
                (a.abs().to_bits() >> ($t::MANTISSA_DIGITS - 1)) as i32
            }

            /// Scales `a`, which is one of the other two, and says whether the quotient changes.
            #[inline(always)]
            pub(super) fn scale(a: $t, denominator: $t, numerator: $t) -> ($t, bool) {
                let only = |chosen: $t, factor: $t| (if a == chosen { factor } else { 1.0 }, true);
                let tiny_reciprocal = denominator.abs() > 1.0 / $t::MIN_POSITIVE;
                let tiny_quotient = (numerator / denominator).abs() < $t::MIN_POSITIVE;
                let (factor, changes) = if (numerator == 0.0) | (denominator == 0.0) {
                    ($t::NAN, false)
                } else if exponent(numerator) - exponent(denominator) >= $huge {
                    only(denominator, UP)
                } else if exponent(denominator) == 0 {
                    (UP, false)
                } else if tiny_reciprocal & tiny_quotient {
                    only(denominator, DOWN)
                } else if tiny_reciprocal {
                    (DOWN, false)
                } else if tiny_quotient {
                    only(numerator, UP)
                } else {
                    (
                        if exponent(numerator) <= $tiny {
                            UP
                        } else {
                            1.0
                        },
                        false,
                    )
                };
                (a * factor, changes)
            }

            /// Gives the special cases their values, and the quotient its sign.
            #[inline(always)]
            pub(super) fn fix_up(quotient: $t, denominator: $t, numerator: $t) -> $t {
                let ordinary = |a: $t| a.is_finite() & (a != 0.0);
                let plain = numerator / denominator;
                let usable = ordinary(numerator) & ordinary(denominator) & quotient.is_finite();
                if usable & (plain != 0.0) {
                    quotient.copysign(plain)
                } else {
                    plain
                }
            }
        }
    };
}

steps!(single f32, shift 64, huge 96, tiny 23);
steps!(double f64, shift 128, huge 768, tiny 53);

/// The sum, rounded to an odd last bit if inexact, so that rounding it again never meets a false tie.
#[inline(always)]
fn odd_sum(a: f64, b: f64) -> f64 {
    let (sum, error) = two_sum(a, b);
    let overshot = error * sum < 0.0;
    let inexact = error.abs() > 0.0;
    f64::from_bits((sum.to_bits() - u64::from(overshot)) | u64::from(inexact))
}

/// The last step, which undoes the scaling before it rounds. `c` is the quotient so far, and is
/// large exactly when it was scaled down.
fn last_step(a: f64, b: f64, c: f64, scaled: bool) -> f64 {
    let sum = a.mul_add(b, c);
    if !scaled || c.abs() >= 2.0 {
        return if scaled { sum * double::UP } else { sum };
    }
    // A subnormal result has been rounded twice; that matters only if the first made a tie.
    let (result, step) = (sum * double::DOWN, f64::from_bits(1));
    let excess = sum - result * double::UP;
    let error = a.mul_add(b, c - sum);
    let false_tie = 2.0 * excess.abs() == step * double::UP && error != 0.0;
    if false_tie && (error < 0.0) == (excess < 0.0) {
        result + step.copysign(excess)
    } else {
        result
    }
}

pub(super) const ALL: &[&[Operation]] = &[
    operations! { common:
        "div_scale_f32" => |a: f32, b: f32, c: f32| -> (f32, bool) { single::scale(a, b, c) }
        "div_scale_f64" => |a: f64, b: f64, c: f64| -> (f64, bool) { double::scale(a, b, c) }
        "div_fixup_f32" => |a: f32, b: f32, c: f32| -> f32 { single::fix_up(a, b, c) }
        "div_fixup_f64" => |a: f64, b: f64, c: f64| -> f64 { double::fix_up(a, b, c) }
        // The sources are bits, as no mode flushes them.
        "div_fmas_f32" => |a: u32, b: u32, c: u32, scaled: bool| -> f32 {
            let (a, b, c) = (f32::from_bits(a), f32::from_bits(b), f32::from_bits(c));
            let factor = if c.abs() >= 2.0 { single::UP } else { single::DOWN };
            let wide = odd_sum(f64::from(a) * f64::from(b), c.into()) * f64::from(factor);
            if scaled { wide as f32 } else { a.mul_add(b, c) }
        }
    },
    operations! { rare:
        "div_fmas_f64" => |a: f64, b: f64, c: f64, scaled: bool| -> f64 { last_step(a, b, c, scaled) }
        "div_fixup_f16" => |a: F16, b: F16, c: F16| -> F16 { single::fix_up(a, b, c) }
    },
];
