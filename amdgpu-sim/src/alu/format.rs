//! The formats of the elements that matrix instructions and conversions pack into registers.

use super::small_float::{f32_from_bf16, f32_from_f16, power_of_two};
use super::{LANES, Operation, Pair, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    F64,
    F32,
    /// Single precision, of whose fraction only the first ten bits count.
    Xf32,
    F16,
    Bf16,
    /// The Open Compute Project's E4M3, E5M2, E2M3, E3M2 and E2M1.
    Fp8,
    Bf8,
    Fp6,
    Bf6,
    Fp4,
    /// The E4M3 and E5M2 of gfx942, with a larger bias and their one NaN in place of minus zero.
    Fp8Fnuz,
    Bf8Fnuz,
    I32,
    I8,
    U8,
    I4,
    U4,
}

/// A float of at most 16 bits. Codes here are those of positive numbers.
#[derive(Clone, Copy)]
struct Encoding {
    sign: u32,
    fraction_bits: u32,
    /// The exponent of the least normal number.
    least_exponent: i32,
    largest: u32,
    /// The codes for a number that is too large, and for NaN. Some formats only have `largest`.
    overflow: u32,
    nan: u32,
}

impl Encoding {
    const fn value(self, code: u32) -> f32 {
        let magnitude = code & (self.sign - 1);
        let (exponent, unit) = (magnitude >> self.fraction_bits, 1 << self.fraction_bits);
        let least_step = self.least_exponent - self.fraction_bits as i32;
        let value = if code == self.sign && self.nan == self.sign {
            f64::NAN
        } else if magnitude > self.largest {
            let is_infinite = magnitude == self.overflow && self.overflow != self.nan;
            if is_infinite { f64::INFINITY } else { f64::NAN }
        } else if exponent == 0 {
            magnitude as f64 * power_of_two(least_step)
        } else {
            (unit + magnitude % unit) as f64 * power_of_two(least_step + exponent as i32 - 1)
        };
        (if code & self.sign == 0 { value } else { -value }) as f32
    }

    const fn values(self) -> [f32; 256] {
        let mut values = [0.0; _];
        let mut code = 0;
        while code < values.len() {
            values[code] = self.value(code as u32);
            code += 1;
        }
        values
    }
}

const fn encoding(bits: u32, fraction_bits: u32, bias: i32, codes: [u32; 3]) -> Encoding {
    Encoding {
        sign: 1 << (bits - 1),
        fraction_bits,
        least_exponent: 1 - bias,
        largest: codes[0],
        overflow: codes[1],
        nan: codes[2],
    }
}

const F16: Encoding = encoding(16, 10, 15, [0x7bff, 0x7c00, 0x7e00]);
const BF16: Encoding = encoding(16, 7, 127, [0x7f7f, 0x7f80, 0x7fc0]);
const FP8: Encoding = encoding(8, 3, 7, [0x7e, 0x7f, 0x7f]);
const BF8: Encoding = encoding(8, 2, 15, [0x7b, 0x7c, 0x7e]);
const FP8_FNUZ: Encoding = encoding(8, 3, 8, [0x7f, 0x80, 0x80]);
const BF8_FNUZ: Encoding = encoding(8, 2, 16, [0x7f, 0x80, 0x80]);
const FP6: Encoding = encoding(6, 3, 1, [0x1f; 3]);
const BF6: Encoding = encoding(6, 2, 3, [0x1f; 3]);
const FP4: Encoding = encoding(4, 1, 1, [7; 3]);

impl Format {
    pub(crate) fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Fp8 | Self::Bf8 | Self::Fp8Fnuz | Self::Bf8Fnuz | Self::I8 | Self::U8 => 8,
            Self::Fp6 | Self::Bf6 => 6,
            Self::Fp4 | Self::I4 | Self::U4 => 4,
        }
    }

    /// Each lane's element that starts at bit `low` of a pair of registers, which is below 32.
    /// Single precision holds all but `F64` and `I32`, whose bits it gives as they are.
    #[inline(always)]
    pub(crate) fn widen(self, pair: &Pair, low: usize) -> [f32; LANES] {
        #[inline(always)]
        fn each(codes: &Row, widen: impl Fn(u32) -> f32) -> [f32; LANES] {
            let mut values = [0.0; LANES];
            for (value, &code) in values.iter_mut().zip(codes) {
                *value = widen(code);
            }
            values
        }
        let mut codes = [0; LANES];
        for lane in 0..LANES {
            codes[lane] = pair[0][lane] >> low | pair[1][lane] << 1 << (31 - low);
        }
        let values = match self {
            Self::F64 | Self::F32 | Self::I32 => return each(&codes, f32::from_bits),
            Self::Xf32 => return each(&codes, |code| f32::from_bits(code & !0x1fff)),
            Self::F16 => return each(&codes, f32_from_f16),
            Self::Bf16 => return each(&codes, f32_from_bf16),
            Self::I8 => return each(&codes, |code| (code as i8).into()),
            Self::U8 => return each(&codes, |code| (code as u8).into()),
            Self::I4 => return each(&codes, |code| ((code << 4) as i8 >> 4).into()),
            Self::U4 => return each(&codes, |code| (code as u8 & 15).into()),
            Self::Fp8 => &const { FP8.values() },
            Self::Bf8 => &const { BF8.values() },
            Self::Fp8Fnuz => &const { FP8_FNUZ.values() },
            Self::Bf8Fnuz => &const { BF8_FNUZ.values() },
            Self::Fp6 => &const { FP6.values() },
            Self::Bf6 => &const { BF6.values() },
            Self::Fp4 => &const { FP4.values() },
        };
        each(&codes, |code| values[code as usize & 255])
    }

    /// The code nearest to `value`. With a `seed`, its top bits are added to those that do not fit,
    /// and the sum is truncated. `saturates` is the MODE register's FP16_OVFL.
    pub(crate) fn narrow(self, value: f64, seed: Option<u32>, saturates: bool) -> u32 {
        let (to, saturates) = match self {
            Self::F16 => (F16, saturates && value.is_finite()),
            Self::Bf16 => (BF16, false),
            Self::Fp8 => (FP8, saturates),
            Self::Bf8 => (BF8, saturates),
            Self::Fp8Fnuz => (FP8_FNUZ, saturates),
            Self::Bf8Fnuz => (BF8_FNUZ, saturates),
            Self::Fp6 => (FP6, true),
            Self::Bf6 => (BF6, true),
            Self::Fp4 => (FP4, true),
            _ => return (value as f32).to_bits(),
        };
        let sign = if value.is_sign_negative() { to.sign } else { 0 };
        if value.is_nan() {
            return sign | to.nan;
        }
        let magnitude = value.abs().min(power_of_two(200));
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(to.least_exponent);
        let steps = magnitude * power_of_two(to.fraction_bits as i32 - exponent);
        let steps = match seed {
            Some(seed) => {
                let dropped_bits = 23 - to.fraction_bits;
                let noise = f64::from(seed >> (32 - dropped_bits));
                (steps + noise * power_of_two(-(dropped_bits as i32))).floor()
            }
            None => steps.round_ties_even(),
        };
        match (((exponent - to.least_exponent) as u32) << to.fraction_bits) + steps as u32 {
            0 if to.nan == to.sign => 0,
            code if code <= to.largest => sign | code,
            _ if saturates => sign | to.largest,
            _ => sign | to.overflow,
        }
    }
}

/// The factor that the low byte of `code` stands for, in the format E8M0.
pub(crate) fn block_scale(code: u32) -> f64 {
    match code as u8 {
        255 => f64::NAN,
        exponent => power_of_two(i32::from(exponent) - 127),
    }
}

/// One step of the shift register that gives each element of a conversion its seed.
pub(crate) fn next_seed(seed: u32) -> u32 {
    (seed << 1) ^ ((seed >> 31) * 197)
}

fn dot4([first, second]: [Encoding; 2], a: u32, b: u32, c: f32) -> f32 {
    let product = |low| f64::from(first.value(a >> low)) * f64::from(second.value(b >> low));
    ([0u32, 8, 16, 24].map(product).iter().sum::<f64>() + f64::from(c)) as f32
}

pub(super) const ALL: &[&[Operation]] = &[operations! { rare:
    "prng_b32" => |a: u32| -> u32 { next_seed(a) }
    "dot4_f32_fp8_fp8" => |a: u32, b: u32, c: f32| -> f32 { dot4([FP8, FP8], a, b, c) }
    "dot4_f32_fp8_bf8" => |a: u32, b: u32, c: f32| -> f32 { dot4([FP8, BF8], a, b, c) }
    "dot4_f32_bf8_fp8" => |a: u32, b: u32, c: f32| -> f32 { dot4([BF8, FP8], a, b, c) }
    "dot4_f32_bf8_bf8" => |a: u32, b: u32, c: f32| -> f32 { dot4([BF8, BF8], a, b, c) }
}];
