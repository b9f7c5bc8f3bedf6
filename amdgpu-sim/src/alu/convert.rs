//! Conversions. Those to integers saturate and turn NaN into zero, as Rust's `as` does.

use super::Operation;
use super::lane::{F16, F16x2};
use super::small_float::{bf16_from_f32, f16_from_f32, f16_toward_zero, f32_from_bf16};
use crate::bits::{bits, signed_bits};

fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

fn signed_norm(a: f32) -> u16 {
    (f64::from(a).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn unsigned_norm(a: f32) -> u16 {
    (f64::from(a) * 65535.0).round_ties_even() as u16
}

/// `a as i32` in steps that vector units have: adding 1.5 * 2^52 leaves an integer in the low bits.
#[inline(always)]
fn truncate(a: f64, min: f64, max: f64) -> u32 {
    let within = if a.is_nan() {
        0.0
    } else {
        a.trunc().clamp(min, max)
    };
    (within + 6_755_399_441_055_744.0).to_bits() as u32
}

#[inline(always)]
fn to_i32(a: f64) -> i32 {
    truncate(a, i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline(always)]
fn to_u32(a: f64) -> u32 {
    truncate(a, 0.0, u32::MAX.into())
}

pub(super) const ALL: &[&[Operation]] = &[
    operations! { common:
        "cvt_f32_i32" => |a: i32| -> f32 { a as f32 }
        "cvt_f32_u32" => |a: u32| -> f32 { a as f32 }
        "cvt_f64_i32" => |a: i32| -> f64 { a.into() }
        "cvt_f64_u32" => |a: u32| -> f64 { a.into() }
        "cvt_i32_f32" => |a: f32| -> i32 { to_i32(a.into()) }
        "cvt_u32_f32" => |a: f32| -> u32 { to_u32(a.into()) }
        "cvt_i32_f64" => |a: f64| -> i32 { to_i32(a) }
        "cvt_u32_f64" => |a: f64| -> u32 { to_u32(a) }
        "cvt_f32_f64" => |a: f64| -> f32 { a as f32 }
        "cvt_f64_f32" => |a: f32| -> f64 { a.into() }
        "cvt_f16_f32" => |a: f32| -> F16 { a }
        "cvt_f32_f16" => |a: F16| -> f32 { a }
        "cvt_f32_ubyte0" => |a: u32| -> f32 { bits(a, 0, 8) as f32 }
        "cvt_f32_ubyte1" => |a: u32| -> f32 { bits(a, 8, 8) as f32 }
        "cvt_f32_ubyte2" => |a: u32| -> f32 { bits(a, 16, 8) as f32 }
        "cvt_f32_ubyte3" => |a: u32| -> f32 { bits(a, 24, 8) as f32 }
    },
    operations! { rare:
        "cvt_hi_f32_f16" => |a: F16x2| -> f32 { a[1] }
        "cvt_f32_bf16" => |a: u16| -> f32 { f32_from_bf16(a.into()) }
        "cvt_f16_u16" => |a: u16| -> F16 { a.into() }
        "cvt_f16_i16" => |a: i16| -> F16 { a.into() }
        "cvt_u16_f16" => |a: F16| -> u16 { a as u16 }
        "cvt_i16_f16" => |a: F16| -> i16 { a as i16 }
        "cvt_i32_i16" => |a: i16| -> i32 { a.into() }
        "cvt_u32_u16" => |a: u16| -> u32 { a.into() }
        "cvt_nearest_i32_f32" => |a: f32| -> i32 { (f64::from(a) + 0.5).floor() as i32 }
        "cvt_floor_i32_f32" => |a: f32| -> i32 { a.floor() as i32 }
        "cvt_off_f32_i4" => |a: u32| -> f32 { signed_bits(a, 0, 4) as f32 / 16.0 }
        "cvt_norm_i16_f16" => |a: F16| -> u16 { signed_norm(a) }
        "cvt_norm_u16_f16" => |a: F16| -> u16 { unsigned_norm(a) }
        "cvt_pk_norm_i16_f16" => |a: F16, b: F16| -> u32 { pack(signed_norm(a), signed_norm(b)) }
        "cvt_pk_norm_u16_f16" => |a: F16, b: F16| -> u32 { pack(unsigned_norm(a), unsigned_norm(b)) }
        "cvt_pk_norm_i16_f32" => |a: f32, b: f32| -> u32 { pack(signed_norm(a), signed_norm(b)) }
        "cvt_pk_norm_u16_f32" => |a: f32, b: f32| -> u32 { pack(unsigned_norm(a), unsigned_norm(b)) }
        "cvt_pk_rtz_f16_f32" => |a: f32, b: f32| -> u32 { f16_toward_zero(a) | f16_toward_zero(b) << 16 }
        "cvt_pk_f16_f32" => |a: f32, b: f32| -> u32 { f16_from_f32(a) | f16_from_f32(b) << 16 }
        "cvt_pk_bf16_f32" => |a: f32, b: f32| -> u32 { bf16_from_f32(a) | bf16_from_f32(b) << 16 }
        "cvt_pk_i16_f32" => |a: f32, b: f32| -> u32 { pack(a as i16 as u16, b as i16 as u16) }
        "cvt_pk_u16_f32" => |a: f32, b: f32| -> u32 { pack(a as u16, b as u16) }
        "cvt_pk_u16_u32" => |a: u32, b: u32| -> u32 { a.min(0xffff) | b.min(0xffff) << 16 }
        "cvt_pk_i16_i32" => |a: i32, b: i32| -> u32 {
            pack(a.clamp(-0x8000, 0x7fff) as u16, b.clamp(-0x8000, 0x7fff) as u16)
        }
        "cvt_pk_u8_f32" => |a: f32, byte: u32, c: u32| -> u32 {
            let low = 8 * (byte & 3);
            c & !(0xff << low) | u32::from(a.round_ties_even() as u8) << low
        }
        "sat_pk_u8_i16" => |a: u32| -> u16 {
            (signed_bits(a, 0, 16).clamp(0, 255) | signed_bits(a, 16, 16).clamp(0, 255) << 8) as u16
        }
        "ashr_pk_i8_i32" => |a: i32, b: i32, shift: u32| -> u16 {
            u16::from_le_bytes([a, b].map(|it| it.wrapping_shr(shift).clamp(-128, 127) as u8))
        }
        "ashr_pk_u8_i32" => |a: i32, b: i32, shift: u32| -> u16 {
            u16::from_le_bytes([a, b].map(|it| it.wrapping_shr(shift).clamp(0, 255) as u8))
        }
        "pack_b32_f16" => |a: F16, b: F16| -> F16x2 { [a, b] }
    },
];
