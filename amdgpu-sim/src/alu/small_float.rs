//! 16-bit floats, converted without branches so that loops over lanes vectorise.

/// 2 to the power of `exponent`, which must give a normal number.
#[inline(always)]
pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Widens the half-precision number in the low bits.
#[inline(always)]
pub(crate) fn f32_from_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let widened = match magnitude {
        ..0x400 => (magnitude as i32 as f32 * power_of_two(-24) as f32).to_bits(),
        0x7c00.. => magnitude << 13 | 0x7f80_0000,
        _ => (magnitude << 13) + ((127 - 15) << 23),
    };
    f32::from_bits(widened | (bits & 0x8000) << 16)
}

/// Rounds to the nearest half-precision number, ties to even.
#[inline(always)]
pub(crate) fn f16_from_f32(value: f32) -> u32 {
    let magnitude = value.abs().to_bits();
    let narrowed = if value.is_nan() {
        0x7e00 | (magnitude >> 13 & 0x1ff)
    } else if value.abs() >= 65536.0 {
        0x7c00
    } else if value.abs() < power_of_two(-14) as f32 {
        // Next to 0.5, single precision has the spacing of subnormal halves.
        (value.abs() + 0.5).to_bits() - 0.5f32.to_bits()
    } else {
        (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13
    };
    narrowed | (value.to_bits() >> 16 & 0x8000)
}

#[inline(always)]
pub(super) fn f16_toward_zero(value: f32) -> u32 {
    let nearest = f16_from_f32(value);
    nearest - u32::from(f32_from_f16(nearest).abs() > value.abs())
}

/// Narrows so that a second, coarser rounding is still correct.
#[inline(always)]
pub(super) fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | u32::from(f64::from(nearest) != value))
}

/// Widens the bfloat16 in the low bits.
#[inline(always)]
pub(super) fn f32_from_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

#[inline(always)]
pub(crate) fn bf16_from_f32(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() {
        bits >> 16 | 0x40
    } else {
        (bits + 0x7fff + (bits >> 16 & 1)) >> 16
    }
}
