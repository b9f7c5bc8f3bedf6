//! Floating-point arithmetic and comparisons, rounded to nearest and with subnormals.
//! [`super::mode`] adjusts them for the other modes.

use super::Operation;
use super::lane::{F16, F16Fused, F16x2};
use super::mode::flush_f32;
use super::small_float::{bf16_from_f32, f16_from_f32, f32_from_bf16, f32_from_f16, power_of_two};

/// Minimum and maximum order -0 below +0, and come in three treatments of NaN.
macro_rules! extrema {
    ($module:ident $t:ident) => {
        mod $module {
            const QUIET: $t = $t::from_bits(1 << ($t::MANTISSA_DIGITS - 2));

            #[inline(always)]
            fn quiet(a: $t) -> $t {
                $t::from_bits(a.to_bits() | QUIET.to_bits())
            }

            #[inline(always)]
            fn signals(a: $t) -> bool {
                a.is_nan() & (a.to_bits() & QUIET.to_bits() == 0)
            }

            /// Prefers a number to any NaN.
            #[inline(always)]
            pub(super) fn number<const MAX: bool>(a: $t, b: $t) -> $t {
                let below = (a < b) | (a == b) & a.is_sign_negative();
                let pick = if b.is_nan() | !a.is_nan() & (below != MAX) {
                    a
                } else {
                    b
                };
                if pick.is_nan() { quiet(pick) } else { pick }
            }

            /// Prefers a number to a quiet NaN only.
            #[inline(always)]
            pub(super) fn ieee<const MAX: bool>(a: $t, b: $t) -> $t {
                match (signals(a), signals(b)) {
                    (true, _) => quiet(a),
                    (_, true) => quiet(b),
                    _ => number::<MAX>(a, b),
                }
            }

            /// Prefers any NaN.
            pub(super) fn strict<const MAX: bool>(a: $t, b: $t) -> $t {
                if a.is_nan() || b.is_nan() {
                    a + b
                } else {
                    number::<MAX>(a, b)
                }
            }
        }
    };
}

extrema!(single f32);
extrema!(double f64);

const MIN: bool = false;
const MAX: bool = true;

macro_rules! arithmetic {
    ($kind:ident $t:ident $f:literal $extrema:ident) => {
        operations! { $kind:
            concat!("add_", $f) => |a: $t, b: $t| -> $t { a + b }
            concat!("sub_", $f) => |a: $t, b: $t| -> $t { a - b }
            concat!("mul_", $f) => |a: $t, b: $t| -> $t { a * b }
            concat!("eq_", $f) => |a: $t, b: $t| -> bool { a == b }
            concat!("lt_", $f) => |a: $t, b: $t| -> bool { a < b }
            concat!("le_", $f) => |a: $t, b: $t| -> bool { a <= b }
            concat!("min_", $f) => |a: $t, b: $t| -> $t { $extrema::ieee::<MIN>(a, b) }
            concat!("max_", $f) => |a: $t, b: $t| -> $t { $extrema::ieee::<MAX>(a, b) }
        }
    };
}

macro_rules! rounding_and_order {
    ($kind:ident $t:ident $f:literal $extrema:ident $below_one:expr) => {
        operations! { $kind:
            concat!("trunc_", $f) => |a: $t| -> $t { a.trunc() }
            concat!("ceil_", $f) => |a: $t| -> $t { a.ceil() }
            concat!("floor_", $f) => |a: $t| -> $t { a.floor() }
            concat!("rndne_", $f) => |a: $t| -> $t { a.round_ties_even() }
            concat!("fract_", $f) => |a: $t| -> $t {
                let fraction = a - a.floor();
                if fraction > $below_one { $below_one } else { fraction }
            }
            concat!("lg_", $f) => |a: $t, b: $t| -> bool { (a != b) & !a.is_nan() & !b.is_nan() }
            concat!("ordered_", $f) => |a: $t, b: $t| -> bool { !a.is_nan() & !b.is_nan() }
            concat!("min_num_", $f) => |a: $t, b: $t| -> $t { $extrema::number::<MIN>(a, b) }
            concat!("max_num_", $f) => |a: $t, b: $t| -> $t { $extrema::number::<MAX>(a, b) }
            // The clamp modifier; the flag says whether NaN becomes zero.
            concat!("clamp_", $f) => |a: $t, dx10: bool| -> $t {
                if (a <= 0.0) | dx10 & a.is_nan() { 0.0 } else if a > 1.0 { 1.0 } else { a }
            }
        }
    };
}

macro_rules! seldom {
    ($($t:ident $f:literal $extrema:ident,)*) => {
        operations! { rare: $(
            concat!("never_", $f) => |_a: $t, _b: $t| -> bool { false }
            concat!("minimum_", $f) => |a: $t, b: $t| -> $t { $extrema::strict::<MIN>(a, b) }
            concat!("maximum_", $f) => |a: $t, b: $t| -> $t { $extrema::strict::<MAX>(a, b) }
            concat!("cmpswap_", $f) => |old: $t, new: $t, expected: $t| -> $t {
                if old == expected { new } else { old }
            }
        )* }
    };
}

macro_rules! of_three {
    ($kind:ident $t:ident $f:literal $pick:ident: $($name:literal $first:ident $second:ident),*) => {
        operations! { $kind: $(
            concat!($name, "_", $f) => |a: $t, b: $t, c: $t| -> $t {
                single::$pick::<$second>(single::$pick::<$first>(a, b), c)
            }
        )* }
    };
    ($kind:ident $t:ident $f:literal number) => {
        of_three!($kind $t $f number: "min3" MIN MIN, "max3" MAX MAX, "minmax" MIN MAX, "maxmin" MAX MIN)
    };
    ($kind:ident $t:ident $f:literal strict) => {
        of_three!($kind $t $f strict: "minimum3" MIN MIN, "maximum3" MAX MAX,
            "minimummaximum" MIN MAX, "maximumminimum" MAX MIN)
    };
}

#[inline(always)]
fn median(a: f32, b: f32, c: f32) -> f32 {
    let (min, max) = (single::number::<MIN>, single::number::<MAX>);
    if a.is_nan() | b.is_nan() | c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// Tests the class of a number with the given fields against a mask of classes.
#[inline(always)]
fn has_class(
    negative: bool,
    magnitude: u64,
    smallest_normal: u64,
    infinity: u64,
    mask: u32,
) -> bool {
    let rank = u32::from(magnitude > 0) + u32::from(magnitude >= smallest_normal);
    let rank = rank + u32::from(magnitude == infinity);
    let class = match (magnitude > infinity, negative) {
        (true, _) => u32::from(magnitude & (smallest_normal >> 1) != 0),
        (false, true) => 5 - rank,
        (false, false) => 6 + rank,
    };
    mask >> class & 1 != 0
}

/// A mantissa in [0.5, 1) and its exponent; zero, infinity and NaN stay, with exponent 0.
#[inline(always)]
fn split(a: f64) -> (f64, i32) {
    let tiny = a.abs() < f64::MIN_POSITIVE;
    let bits = if tiny { a * power_of_two(64) } else { a }.to_bits();
    let exponent = (bits >> 52 & 0x7ff) as i32 - if tiny { 1022 + 64 } else { 1022 };
    let mantissa = f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52);
    if a.is_finite() & (a != 0.0) {
        (mantissa, exponent)
    } else {
        (a, 0)
    }
}

/// `a` times 2 to the power of `exponent`, rounded once.
pub(super) fn scale(a: f64, exponent: i32) -> f64 {
    let (mantissa, own) = split(a);
    let exponent = own.saturating_add(exponent).clamp(-1100, 1100);
    mantissa * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
}

/// Direct3D 9's product, in which zero times anything is zero.
#[inline(always)]
fn legacy_product(a: f32, b: f32) -> f32 {
    if (a == 0.0) | (b == 0.0) { 0.0 } else { a * b }
}

#[inline(always)]
pub(super) fn flushed(a: f32) -> f32 {
    f32::from_bits(flush_f32(a.to_bits()))
}

fn flushed_f16(a: f32) -> f32 {
    let rounded = f32_from_f16(f16_from_f32(a));
    if rounded.abs() < power_of_two(-14) as f32 {
        0f32.copysign(a)
    } else {
        rounded
    }
}

fn dot2(a: [f32; 2], b: [f32; 2], c: f64) -> f64 {
    f64::from(a[0]) * f64::from(b[0]) + f64::from(a[1]) * f64::from(b[1]) + c
}

fn bf16x2(bits: u32) -> [f32; 2] {
    [f32_from_bf16(bits), f32_from_bf16(bits >> 16)]
}

/// A cube map's face, its two coordinates, and twice the major axis.
fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 {
            [5.0, -x, -y, 2.0 * z]
        } else {
            [4.0, x, -y, 2.0 * z]
        }
    } else if y.abs() >= x.abs() {
        if y < 0.0 {
            [3.0, x, -z, 2.0 * y]
        } else {
            [2.0, x, z, 2.0 * y]
        }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

pub(super) const ALL: &[&[Operation]] = &[
    arithmetic!(common F16 "f16" single),
    arithmetic!(common f32 "f32" single),
    arithmetic!(common f64 "f64" double),
    rounding_and_order!(rare F16 "f16" single 1.0 - power_of_two(-11) as f32),
    rounding_and_order!(common f32 "f32" single 1f32.next_down()),
    rounding_and_order!(common f64 "f64" double 1f64.next_down()),
    seldom!(F16 "f16" single, f32 "f32" single, f64 "f64" double,),
    of_three!(rare F16 "f16" number),
    of_three!(common f32 "f32" number),
    of_three!(rare F16 "f16" strict),
    of_three!(rare f32 "f32" strict),
    operations! { common:
        "fma_f16" => |a: F16Fused, b: F16Fused, c: F16Fused| -> F16Fused { a * b + c }
        "fma_f32" => |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }
        "fma_f64" => |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }
        "mad_f32" => |a: f32, b: f32, c: f32| -> f32 {
            flushed(flushed(flushed(a) * flushed(b)) + flushed(c))
        }
        "med3_f32" => |a: f32, b: f32, c: f32| -> f32 { median(a, b, c) }
        // Classes are of the bits, whatever the mode flushes.
        "class_f32" => |a: u32, mask: u32| -> bool {
            has_class(a >> 31 != 0, (a << 1 >> 1).into(), 1 << 23, 0xff << 23, mask)
        }
        "class_f64" => |a: f64, mask: u32| -> bool {
            has_class(a.is_sign_negative(), a.abs().to_bits(), 1 << 52, 0x7ff << 52, mask)
        }
        "ldexp_f32" => |a: f32, b: i32| -> f32 { (f64::from(a) * power_of_two(b.clamp(-400, 400))) as f32 }
        "frexp_mant_f32" => |a: f32| -> f32 { split(a.into()).0 as f32 }
        "frexp_exp_i32_f32" => |a: f32| -> i32 { split(a.into()).1 }
    },
    operations! { rare:
        "class_f16" => |a: u16, mask: u32| -> bool {
            has_class(a >> 15 != 0, (a & 0x7fff).into(), 1 << 10, 0x1f << 10, mask)
        }
        "mad_f16" => |a: F16, b: F16, c: F16| -> F16 {
            flushed_f16(flushed_f16(flushed_f16(a) * flushed_f16(b)) + flushed_f16(c))
        }
        "med3_f16" => |a: F16, b: F16, c: F16| -> F16 { median(a, b, c) }
        "ldexp_f16" => |a: F16Fused, b: i16| -> F16Fused { scale(a, b.into()) }
        "ldexp_f64" => |a: f64, b: i32| -> f64 { scale(a, b) }
        "frexp_mant_f16" => |a: F16Fused| -> F16Fused { split(a).0 }
        "frexp_mant_f64" => |a: f64| -> f64 { split(a).0 }
        "frexp_exp_i16_f16" => |a: F16Fused| -> i16 { split(a).1 as i16 }
        "frexp_exp_i32_f64" => |a: f64| -> i32 { split(a).1 }
        "mul_legacy_f32" => |a: f32, b: f32| -> f32 { legacy_product(a, b) }
        "mad_legacy_f32" => |a: f32, b: f32, c: f32| -> f32 {
            flushed(flushed(legacy_product(flushed(a), flushed(b))) + flushed(c))
        }
        "fma_legacy_f32" => |a: f32, b: f32, c: f32| -> f32 {
            if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) }
        }
        "mullit_f32" => |a: f32, b: f32, c: f32| -> f32 {
            if b > f32::MIN && c > 0.0 { legacy_product(a, b) } else { f32::MIN }
        }
        "cubeid_f32" => |x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[0] }
        "cubesc_f32" => |x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[1] }
        "cubetc_f32" => |x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[2] }
        "cubema_f32" => |x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[3] }
        "dot2_f32_f16" => |a: F16x2, b: F16x2, c: f32| -> f32 { dot2(a, b, c.into()) as f32 }
        "dot2_f32_f16_flushed" => |a: F16x2, b: F16x2, c: f32| -> f32 {
            let normal = |half: f32| if half.abs() < 2f32.powi(-14) { half * 0.0 } else { half };
            flushed(dot2(a.map(normal), b.map(normal), flushed(c).into()) as f32)
        }
        "dot2_f16_f16" => |a: F16x2, b: F16x2, c: F16Fused| -> F16Fused { dot2(a, b, c) }
        "dot2_f32_bf16" => |a: u32, b: u32, c: f32| -> f32 { dot2(bf16x2(a), bf16x2(b), c.into()) as f32 }
        "dot2_bf16_bf16" => |a: u32, b: u32, c: u16| -> u16 {
            bf16_from_f32(dot2(bf16x2(a), bf16x2(b), f32_from_bf16(c.into()).into()) as f32) as u16
        }
        "add_f16x2" => |a: F16x2, b: F16x2| -> F16x2 { [a[0] + b[0], a[1] + b[1]] }
        "add_bf16x2" => |a: u32, b: u32| -> u32 {
            let (a, b) = (bf16x2(a), bf16x2(b));
            bf16_from_f32(a[0] + b[0]) | bf16_from_f32(a[1] + b[1]) << 16
        }
    },
];
