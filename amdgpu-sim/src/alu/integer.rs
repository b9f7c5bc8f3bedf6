//! Integer arithmetic and comparisons. `_clamp` variants serve the clamp modifier.

use super::Operation;
use crate::bits::{bits, signed_bits};

#[inline(always)]
fn u24(value: u32) -> u64 {
    u64::from(value & 0xff_ffff)
}

#[inline(always)]
fn i24(value: i32) -> i64 {
    i64::from(value << 8 >> 8)
}

fn saturate_u32(value: u64) -> u32 {
    value.min(u32::MAX.into()) as u32
}

fn saturate_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// The sum of the absolute differences of `width`-bit fields. With `masked`, a zero in `b` is skipped.
fn differences(a: u32, b: u32, width: u32, masked: bool) -> u32 {
    let fields = (0..32)
        .step_by(width as usize)
        .map(|low| (bits(a, low, width), bits(b, low, width)));
    fields
        .filter(|&(_, b)| !masked || b != 0)
        .map(|(a, b)| a.abs_diff(b))
        .sum()
}

fn quad_differences(a: u64, b: u32, sums: u64, masked: bool) -> u64 {
    (0..4).fold(0, |out, i| {
        let sum = differences((a >> (8 * i)) as u32, b, 8, masked) as u16;
        out | u64::from(sum.wrapping_add((sums >> (16 * i)) as u16)) << (16 * i)
    })
}

/// The dot product of `width`-bit fields; `signed` says which of the two have a sign.
fn dot(a: u32, b: u32, width: u32, signed: [bool; 2]) -> i64 {
    let field = |word, low, signed| match signed {
        true => i64::from(signed_bits(word, low, width)),
        false => i64::from(bits(word, low, width)),
    };
    let lows = (0..32).step_by(width as usize);
    lows.map(|low| field(a, low, signed[0]) * field(b, low, signed[1]))
        .sum()
}

macro_rules! dot_product {
    ($name:literal, $width:literal, $signed:expr, $t:ident) => {
        operations! { rare:
            $name => |a: u32, b: u32, c: $t| -> $t { (dot(a, b, $width, $signed) + i64::from(c)) as $t }
            concat!($name, "_clamp") => |a: u32, b: u32, c: $t| -> $t {
                (dot(a, b, $width, $signed) + i64::from(c)).clamp($t::MIN.into(), $t::MAX.into()) as $t
            }
        }
    };
}

macro_rules! ordering {
    ($kind:ident $t:ident) => {
        operations! { $kind:
            concat!("eq_", stringify!($t)) => |a: $t, b: $t| -> bool { a == b }
            concat!("lt_", stringify!($t)) => |a: $t, b: $t| -> bool { a < b }
        }
    };
}

macro_rules! arithmetic {
    ($kind:ident $t:ident) => {
        operations! { $kind:
            concat!("add_", stringify!($t)) => |a: $t, b: $t| -> $t { a.wrapping_add(b) }
            concat!("sub_", stringify!($t)) => |a: $t, b: $t| -> $t { a.wrapping_sub(b) }
            concat!("min_", stringify!($t)) => |a: $t, b: $t| -> $t { a.min(b) }
            concat!("max_", stringify!($t)) => |a: $t, b: $t| -> $t { a.max(b) }
        }
    };
}

macro_rules! selection {
    ($kind:ident $t:ident) => {
        operations! { $kind:
            concat!("min3_", stringify!($t)) => |a: $t, b: $t, c: $t| -> $t { a.min(b).min(c) }
            concat!("max3_", stringify!($t)) => |a: $t, b: $t, c: $t| -> $t { a.max(b).max(c) }
            concat!("med3_", stringify!($t)) => |a: $t, b: $t, c: $t| -> $t {
                a.max(b).min(c).max(a.min(b))
            }
        }
    };
}

macro_rules! seldom {
    ($($t:ident)*) => {
        operations! { rare: $(
            concat!("never_", stringify!($t)) => |_a: $t, _b: $t| -> bool { false }
            concat!("add_", stringify!($t), "_clamp") => |a: $t, b: $t| -> $t { a.saturating_add(b) }
            concat!("sub_", stringify!($t), "_clamp") => |a: $t, b: $t| -> $t { a.saturating_sub(b) }
        )* }
    };
}

macro_rules! words {
    ($($t:ident)*) => {
        operations! { rare: $(
            concat!("minmax_", stringify!($t)) => |a: $t, b: $t, c: $t| -> $t { a.min(b).max(c) }
            concat!("maxmin_", stringify!($t)) => |a: $t, b: $t, c: $t| -> $t { a.max(b).min(c) }
            concat!("min_co_", stringify!($t)) => |a: $t, b: $t| -> ($t, bool) { (a.min(b), a < b) }
            concat!("max_co_", stringify!($t)) => |a: $t, b: $t| -> ($t, bool) { (a.max(b), a >= b) }
        )* }
    };
}

/// The atomics that have no counterpart in the ALUs. The first source is the value in memory.
macro_rules! atomics {
    ($($t:ident $b:literal)*) => {
        operations! { rare: $(
            concat!("swap_", $b) => |_old: $t, new: $t| -> $t { new }
            concat!("cmpswap_", $b) => |old: $t, new: $t, expected: $t| -> $t {
                if old == expected { new } else { old }
            }
            concat!("mskor_", $b) => |old: $t, clear: $t, set: $t| -> $t { old & !clear | set }
            concat!("rsub_", stringify!($t)) => |old: $t, b: $t| -> $t { b.wrapping_sub(old) }
            concat!("inc_", stringify!($t)) => |old: $t, top: $t| -> $t {
                if old >= top { 0 } else { old + 1 }
            }
            concat!("dec_", stringify!($t)) => |old: $t, top: $t| -> $t {
                if old == 0 || old > top { top } else { old - 1 }
            }
        )* }
    };
}

pub(super) const ALL: &[&[Operation]] = &[
    ordering!(common u16),
    ordering!(common i16),
    ordering!(common u32),
    ordering!(common i32),
    ordering!(common u64),
    ordering!(common i64),
    arithmetic!(common u16),
    arithmetic!(rare i16),
    arithmetic!(common u32),
    arithmetic!(common i32),
    arithmetic!(rare u64),
    arithmetic!(rare i64),
    selection!(rare u16),
    selection!(rare i16),
    selection!(common u32),
    selection!(common i32),
    seldom!(u16 i16 u32 i32 u64 i64),
    words!(u32 i32),
    atomics!(u32 "b32" u64 "b64"),
    dot_product!("dot2_i32_i16", 16, [true; 2], i32),
    dot_product!("dot2_u32_u16", 16, [false; 2], u32),
    dot_product!("dot4_i32_i8", 8, [true; 2], i32),
    dot_product!("dot4_u32_u8", 8, [false; 2], u32),
    dot_product!("dot8_i32_i4", 4, [true; 2], i32),
    dot_product!("dot8_u32_u4", 4, [false; 2], u32),
    dot_product!("dot4_i32_iu8", 8, [false; 2], i32),
    dot_product!("dot4_i32_iu8_first_signed", 8, [true, false], i32),
    dot_product!("dot8_i32_iu4", 4, [false; 2], i32),
    dot_product!("dot8_i32_iu4_first_signed", 4, [true, false], i32),
    operations! { common:
        "add_co_u32" => |a: u32, b: u32| -> (u32, bool) { (a.wrapping_add(b), a > !b) }
        "sub_co_u32" => |a: u32, b: u32| -> (u32, bool) { (a.wrapping_sub(b), a < b) }
        "addc_co_u32" => |a: u32, b: u32, carry: bool| -> (u32, bool) {
            let sum = a.wrapping_add(b).wrapping_add(carry.into());
            (sum, (a & b | (a | b) & !sum) >> 31 != 0)
        }
        "subb_co_u32" => |a: u32, b: u32, borrow: bool| -> (u32, bool) {
            let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
            (difference, (!a & b | (!a | b) & difference) >> 31 != 0)
        }
        "add3_u32" => |a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_add(c) }
        "xad_u32" => |a: u32, b: u32, c: u32| -> u32 { (a ^ b).wrapping_add(c) }
        "lshl_add_u32" => |a: u32, b: u32, c: u32| -> u32 { a.wrapping_shl(b).wrapping_add(c) }
        "lshl_add_u64" => |a: u64, b: u32, c: u64| -> u64 { (a << (b & 7)).wrapping_add(c) }
        "add_lshl_u32" => |a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_shl(c) }
        "mul_lo_u16" => |a: u16, b: u16| -> u16 { a.wrapping_mul(b) }
        "mul_lo_u32" => |a: u32, b: u32| -> u32 { a.wrapping_mul(b) }
        "mul_hi_u32" => |a: u32, b: u32| -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 }
        "mul_hi_i32" => |a: i32, b: i32| -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 }
        "mul_u32_u24" => |a: u32, b: u32| -> u32 { (u24(a) * u24(b)) as u32 }
        "mul_i32_i24" => |a: i32, b: i32| -> i32 { (i24(a) * i24(b)) as i32 }
        "mad_u16" => |a: u16, b: u16, c: u16| -> u16 { a.wrapping_mul(b).wrapping_add(c) }
        "mad_u32_u24" => |a: u32, b: u32, c: u32| -> u32 { ((u24(a) * u24(b)) as u32).wrapping_add(c) }
        "mad_i32_i24" => |a: i32, b: i32, c: i32| -> i32 { ((i24(a) * i24(b)) as i32).wrapping_add(c) }
        "mad_u64_u32" => |a: u32, b: u32, c: u64| -> (u64, bool) {
            let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
            (sum, sum < c)
        }
        "mad_i64_i32" => |a: i32, b: i32, c: i64| -> (i64, bool) {
            let product = i64::from(a) * i64::from(b);
            let sum = product.wrapping_add(c);
            // Bit 64 of the 65-bit sum.
            (sum, (product & c | (product | c) & !sum) < 0)
        }
    },
    operations! { rare:
        "add_co_i32" => |a: i32, b: i32| -> (i32, bool) { a.overflowing_add(b) }
        "sub_co_i32" => |a: i32, b: i32| -> (i32, bool) { a.overflowing_sub(b) }
        "add_co_u32_clamp" => |a: u32, b: u32| -> (u32, bool) { (a.saturating_add(b), a > !b) }
        "sub_co_u32_clamp" => |a: u32, b: u32| -> (u32, bool) { (a.saturating_sub(b), a < b) }
        "lshl1_add_u32" => |a: u32, b: u32| -> (u32, bool) { shift_and_add(a, 1, b) }
        "lshl2_add_u32" => |a: u32, b: u32| -> (u32, bool) { shift_and_add(a, 2, b) }
        "lshl3_add_u32" => |a: u32, b: u32| -> (u32, bool) { shift_and_add(a, 3, b) }
        "lshl4_add_u32" => |a: u32, b: u32| -> (u32, bool) { shift_and_add(a, 4, b) }
        "abs_i32" => |a: i32| -> i32 { a.wrapping_abs() }
        "absdiff_i32" => |a: i32, b: i32| -> i32 { a.wrapping_sub(b).wrapping_abs() }
        "mul_lo_u64" => |a: u64, b: u64| -> u64 { a.wrapping_mul(b) }
        "mul_hi_u32_u24" => |a: u32, b: u32| -> u32 { ((u24(a) * u24(b)) >> 32) as u32 }
        "mul_hi_i32_i24" => |a: i32, b: i32| -> i32 { ((i24(a) * i24(b)) >> 32) as i32 }
        "mul_u32_u24_clamp" => |a: u32, b: u32| -> u32 { saturate_u32(u24(a) * u24(b)) }
        "mul_i32_i24_clamp" => |a: i32, b: i32| -> i32 { saturate_i32(i24(a) * i24(b)) }
        "mad_i16" => |a: i16, b: i16, c: i16| -> i16 { a.wrapping_mul(b).wrapping_add(c) }
        "mad_u16_clamp" => |a: u16, b: u16, c: u16| -> u16 { a.saturating_mul(b).saturating_add(c) }
        "mad_i16_clamp" => |a: i16, b: i16, c: i16| -> i16 {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(-0x8000, 0x7fff) as i16
        }
        "mad_u32_u16" => |a: u16, b: u16, c: u32| -> u32 { (u32::from(a) * u32::from(b)).wrapping_add(c) }
        "mad_i32_i16" => |a: i16, b: i16, c: i32| -> i32 { (i32::from(a) * i32::from(b)).wrapping_add(c) }
        "mad_u32_u16_clamp" => |a: u16, b: u16, c: u32| -> u32 {
            (u32::from(a) * u32::from(b)).saturating_add(c)
        }
        "mad_i32_i16_clamp" => |a: i16, b: i16, c: i32| -> i32 {
            (i32::from(a) * i32::from(b)).saturating_add(c)
        }
        "mad_u32_u24_clamp" => |a: u32, b: u32, c: u32| -> u32 {
            saturate_u32(u24(a) * u24(b) + u64::from(c))
        }
        "mad_i32_i24_clamp" => |a: i32, b: i32, c: i32| -> i32 {
            saturate_i32(i24(a) * i24(b) + i64::from(c))
        }
        "lerp_u8" => |a: u32, b: u32, c: u32| -> u32 {
            let byte = |low| ((bits(a, low, 8) + bits(b, low, 8) + bits(c, low, 1)) >> 1) << low;
            byte(0) | byte(8) | byte(16) | byte(24)
        }
        "sad_u8" => |a: u32, b: u32, c: u32| -> u32 { differences(a, b, 8, false).wrapping_add(c) }
        "msad_u8" => |a: u32, b: u32, c: u32| -> u32 { differences(a, b, 8, true).wrapping_add(c) }
        "sad_hi_u8" => |a: u32, b: u32, c: u32| -> u32 {
            (differences(a, b, 8, false) << 16).wrapping_add(c)
        }
        "sad_u16" => |a: u32, b: u32, c: u32| -> u32 { differences(a, b, 16, false).wrapping_add(c) }
        "sad_u32" => |a: u32, b: u32, c: u32| -> u32 { a.abs_diff(b).wrapping_add(c) }
        "qsad_pk_u16_u8" => |a: u64, b: u32, c: u64| -> u64 { quad_differences(a, b, c, false) }
        "mqsad_pk_u16_u8" => |a: u64, b: u32, c: u64| -> u64 { quad_differences(a, b, c, true) }
        "csub_u32" => |old: u32, b: u32| -> u32 { old.saturating_sub(b) }
        "cond_sub_u32" => |old: u32, b: u32| -> u32 { old.checked_sub(b).unwrap_or(old) }
        "wrap_b32" => |old: u32, b: u32, c: u32| -> u32 {
            old.checked_sub(b).unwrap_or(old.wrapping_add(c))
        }
    },
];

fn shift_and_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}
