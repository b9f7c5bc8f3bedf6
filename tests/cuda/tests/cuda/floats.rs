//! Half, bfloat16 and the 8-bit floats, where HIP's own headers are wrong or have nothing.

use std::array;

use amdgpu_launch::{Device, ReadBack, Result, kernel, sim};
use half::{bf16, f16};

kernel! {
    trait Narrow: ReadBack + Into<f64> + Default in [f16, bf16];

    to_integers<T: Narrow>;
    from_integers<T: Narrow>(input: &[i64], out: &mut [[T; 4]]);
    from_double<T: Narrow>;
    compare<T: Narrow>(input: &[[T; 4]], out: &mut [[f32; 16]]);
    limits<T: Narrow>(out: &mut [T; 5]);
    to_fp8;
    from_fp8;
    singles;
    casts(input: &[f32; 4], out: &mut [f64; 12]);
    raw_bits(one: f16, pair: [f16; 2], out: &mut [f64; 10]);
    fp8_to_integers;
    bessel(x: f64, out: &mut [f64; 4]);
}

/// A format, as its values from zero up, by their bits. The last stands for an overflow.
struct Format(Vec<f64>);

impl Format {
    fn new(mantissa_bits: i32, bias: i32, overflow: i32) -> Self {
        let value = |bits: i32| {
            let exponent = (bits >> mantissa_bits).max(1);
            let mantissa = bits - ((exponent - 1) << mantissa_bits);
            f64::from(mantissa) * 2f64.powi(exponent - bias - mantissa_bits)
        };
        Self((0..=overflow).map(value).collect())
    }

    /// The bits of the values on each side of `x`, with the nearest or the even one first.
    fn around(&self, x: f64) -> [usize; 3] {
        let last = self.0.len() - 1;
        let above = self.0.partition_point(|value| *value < x).min(last);
        let below = (self.0.partition_point(|value| *value <= x) - 1).min(last - 1);
        let middle = self.0[below].midpoint(self.0[above]);
        let is_below = x < middle || x == middle && below.is_multiple_of(2);
        [if is_below { below } else { above }, below, above]
    }

    /// `x` rounded to nearest, toward zero, down and up.
    fn round(&self, x: f64) -> [f64; 4] {
        let [nearest, inward, outward] = self.around(x.abs()).map(|bits| match bits + 1 {
            _ if !x.is_finite() => x,
            count if count == self.0.len() => f64::INFINITY.copysign(x),
            _ => self.0[bits].copysign(x),
        });
        [nearest, inward, inward.min(outward), inward.max(outward)]
    }

    /// Numbers at and just beside each of a sample of the ties.
    fn ties(&self, step: usize, nudge: f64) -> Vec<f64> {
        let ties = self
            .0
            .windows(2)
            .step_by(step)
            .map(|pair| pair[0].midpoint(pair[1]));
        ties.flat_map(|tie| [tie, tie * (1.0 + nudge), -tie * (1.0 - nudge)])
            .collect()
    }
}

#[track_caller]
fn assert_same<const N: usize>(
    found: [impl Into<f64>; N],
    expected: [f64; N],
    input: impl std::fmt::Debug,
) {
    let found = found.map(Into::into);
    let is_same = |(a, b): (&f64, f64)| *a == b || a.is_nan() && b.is_nan();
    assert!(
        found.iter().zip(expected).all(is_same),
        "{input:?}:\n{found:?}, not\n{expected:?}"
    );
}

fn conversions<T: Narrow>(gpu: &Device, format: &Format, from_bits: fn(u16) -> T) -> Result<()> {
    let all: Vec<_> = (0..=u16::MAX).map(from_bits).collect();
    let mut integers = vec![[0; 12]; all.len()];
    // SAFETY: thread i touches element i.
    unsafe { to_integers(gpu.grid(all.len()), &all, &mut integers)? };
    for (x, found) in all.into_iter().map(Into::<f64>::into).zip(integers) {
        let rounded = [x.round_ties_even(), x.trunc(), x.floor(), x.ceil()];
        let expected = [
            rounded.map(|x| i64::from(x as i32)),
            rounded.map(|x| i64::from(x as u16)),
            rounded.map(|x| if x.is_nan() { i64::MIN } else { x as i64 }),
        ];
        assert_eq!(found, expected.as_flattened(), "{x}");
    }

    let doubles = format.ties(37, 1e-12);
    let mut narrowed = vec![T::default(); doubles.len()];
    // SAFETY: as above.
    unsafe { from_double(gpu.grid(doubles.len()), &doubles, &mut narrowed)? };
    for (&x, found) in doubles.iter().zip(narrowed) {
        assert_same([found], [format.round(x)[0]], x);
    }

    let integers = doubles
        .iter()
        .filter(|x| x.abs() < 1e15)
        .map(|x| x.ceil() as i64);
    let integers: Vec<_> = integers.chain([65_520, -70_000]).collect();
    let mut narrowed = vec![[T::default(); 4]; integers.len()];
    // SAFETY: as above.
    unsafe { from_integers(gpu.grid(integers.len()), &integers, &mut narrowed)? };
    for (&x, found) in integers.iter().zip(narrowed) {
        assert_same(found, format.round(x as f64), x);
    }
    Ok(())
}

#[test]
fn conversions_round_as_their_names_say() {
    sim::each_target(|gpu| {
        conversions(gpu, &Format::new(10, 15, 0x7c00), f16::from_bits)?;
        conversions(gpu, &Format::new(7, 127, 0x7f80), bf16::from_bits)
    });
}

fn comparisons<T: Narrow>(gpu: &Device, from: fn(f64) -> T) -> Result<()> {
    let values = [f64::NEG_INFINITY, -1.5, 0.25, 2.0, f64::NAN];
    let digits = |n: usize| array::from_fn(|at| values[n / 5usize.pow(at as u32) % 5]);
    let input: Vec<[f64; 4]> = (0..625).map(digits).collect();
    let narrow: Vec<_> = input.iter().map(|four| four.map(from)).collect();
    let mut out = vec![[0.0; 16]; input.len()];
    // SAFETY: thread i touches element i.
    unsafe { compare(gpu.grid(input.len()), &narrow, &mut out)? };
    for ([a, a2, b, b2], found) in input.into_iter().zip(out) {
        let unordered = |a: f64, b: f64| a.is_nan() || b.is_nan();
        let fused = a * b + a2;
        let expected = [
            (a != b && !unordered(a, b)).into(),
            (a != b).into(),
            (a <= b).into(),
            (a >= b && a2 >= b2).into(),
            (a < b && a2 < b2).into(),
            ((a < b || unordered(a, b)) && (a2 < b2 || unordered(a2, b2))).into(),
            (a2 > b2).into(),
            (a == b || unordered(a, b)).into(),
            a2.is_nan().into(),
            f64::from(a <= b) + f64::from(a2 <= b2) * 131_070.0,
            -f64::from(a.is_infinite()),
            a2.max(b2),
            if unordered(a, b) { f64::NAN } else { a.min(b) },
            if unordered(a, b) {
                0.0
            } else {
                (a + b).clamp(0.0, 1.0)
            },
            if fused < 0.0 { 0.0 } else { fused },
            a * b,
        ];
        assert_same(found, expected, [a, a2, b, b2]);
    }
    Ok(())
}

#[test]
fn comparisons_are_right_for_nan_and_in_both_lanes() {
    sim::each_target(|gpu| {
        comparisons(gpu, f16::from_f64)?;
        comparisons(gpu, bf16::from_f64)
    });
}

#[test]
fn numeric_limits_know_the_narrow_floats() {
    sim::each_target(|gpu| {
        let (mut halves, mut brains) = ([f16::ZERO; 5], [bf16::ZERO; 5]);
        // SAFETY: one thread writes the five.
        unsafe {
            limits(gpu.grid(1), &mut halves)?;
            limits(gpu.grid(1), &mut brains)?;
        }
        assert_eq!(
            halves,
            [
                f16::MIN_POSITIVE,
                f16::MAX,
                f16::MIN,
                f16::EPSILON,
                f16::INFINITY
            ]
        );
        assert_eq!(
            brains,
            [
                bf16::MIN_POSITIVE,
                bf16::MAX,
                bf16::MIN,
                bf16::EPSILON,
                bf16::INFINITY
            ]
        );
        Ok(())
    });
}

#[test]
fn eight_bit_floats_are_ocps_on_every_gpu() {
    let (e4m3, e5m2) = (Format::new(3, 7, 0x7f), Format::new(2, 15, 0x7c));
    let powers = (-149..128).map(|exponent| 1.3 * 2f64.powi(exponent));
    let input = [
        e4m3.ties(1, 1e-6),
        e5m2.ties(1, 1e-6),
        powers.collect(),
        vec![-0.0, f64::INFINITY],
    ];
    let input: Vec<_> = input.concat().into_iter().map(|x| x as f32).collect();
    sim::each_target(|gpu| {
        let mut out = vec![[0; 4]; input.len()];
        // SAFETY: thread i touches element i.
        unsafe { to_fp8(gpu.grid(input.len()), &input, &mut out)? };
        for (&x, found) in input.iter().zip(out) {
            let [narrow, wide] =
                [&e4m3, &e5m2].map(|format| format.around(x.abs().into())[0] as u8);
            let expected = [narrow.min(0x7e), wide.min(0x7b), narrow, wide.min(0x7b)];
            assert_eq!(
                found,
                expected.map(|bits| bits | u8::from(x.is_sign_negative()) << 7),
                "{x:e}"
            );
        }

        let mut out = [[0.0; 3]; 256];
        // SAFETY: as above.
        unsafe { from_fp8(gpu.grid(256), &mut out)? };
        for (bits, found) in out.into_iter().enumerate() {
            let sign = if bits < 128 { 1.0 } else { -1.0 };
            let narrow = if bits % 128 == 0x7f {
                f64::NAN
            } else {
                sign * e4m3.0[bits % 128]
            };
            let wide = f16::from_bits((bits as u16) << 8).into();
            assert_same(found, [narrow, wide, narrow], bits);
        }
        Ok(())
    });
}

#[test]
fn functions_that_round_once_are_not_fused_or_approximate() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut input: Vec<_> = (0..250)
        .map(|_| [(); 3].map(|()| random.f32() * 4.0 - 2.0))
        .collect();
    input.extend([f32::NAN, 3e9, -3e9, 5e9, 2.5, 1e-42].map(|x| [x, 1.0, 1.0]));
    sim::each_target(|gpu| {
        let mut out = vec![[0.0; 6]; input.len()];
        // SAFETY: thread i touches element i.
        unsafe { singles(gpu.grid(input.len()), &input, &mut out)? };
        for (&[a, b, c], found) in input.iter().zip(out) {
            let expected = [
                (a * b + c).into(),
                (a * c + b).into(),
                a.sqrt().into(),
                if a.is_nan() {
                    0.0
                } else {
                    a.clamp(0.0, 1.0).into()
                },
                (a.round_ties_even() as i32).into(),
                (a.floor() as u32).into(),
            ];
            assert_same(found, expected, [a, b, c]);
        }
        Ok(())
    });
}

#[test]
fn casts_clamp_and_round_once() {
    sim::each_target(|gpu| {
        let mut out = [0.0; 12];
        // SAFETY: one thread touches these.
        unsafe { casts(gpu.grid(1), &[300.0, -3.0, 1.0625, 1e-20], &mut out)? };
        assert_eq!(out[..4], [255.0, 127.0, 0.0, 32767.0]);
        // Each is just above a tie, whose even side is below.
        assert_eq!(out[4..7], [1.0078125, 16_908_288.0, 1.1328125]);
        // Pairs differ only if both lanes do.
        assert_eq!(out[7..10], [-3.0, 0.0, 1.0]);
        assert_eq!(out[10..], [0x5048_4038, 0x4844_403c].map(f64::from));
        Ok(())
    });
}

#[test]
fn raw_types_hold_bits() {
    sim::each_target(|gpu| {
        let mut out = [0.0; 10];
        // SAFETY: one thread writes these.
        unsafe { raw_bits(gpu.grid(1), f16::ONE, [f16::ONE, f16::NEG_ONE], &mut out)? };
        let expected = [1, 3, 2, 0xbc00, 0x3c00, 1, 2, 0x4000, 0x38, 0xb838];
        assert_eq!(out, expected.map(f64::from));
        Ok(())
    });
}

#[test]
fn eight_bit_floats_clamp_to_integers() {
    sim::each_target(|gpu| {
        let mut out = [[0; 5]; 256];
        // SAFETY: thread i touches element i.
        unsafe { fp8_to_integers(gpu.grid(256), &mut out)? };
        for (bits, found) in (0..).zip(out) {
            let x = f16::from_bits(bits << 8).to_f32();
            let expected = match x.is_nan() {
                true => [i64::MIN, i64::MIN, 0, 0, 0],
                false => [
                    x as i64,
                    x as u64 as i64,
                    (x as i32).into(),
                    (x as u16).into(),
                    (x as i8).into(),
                ],
            };
            assert_eq!(found, expected, "{x}");
        }
        Ok(())
    });
}

/// The numbers are SciPy's.
#[test]
fn bessel_functions_have_high_orders_and_no_negative_ones() {
    sim::each_target(|gpu| {
        let mut out = [0.0; 4];
        // SAFETY: one thread writes these.
        unsafe { bessel(gpu.grid(1), 1.5, &mut out)? };
        assert!(out[1].is_nan() && out[2].is_nan(), "{out:?}");
        for (found, right) in [
            (out[0], 1.2689972189333e-21),
            (out[3], -5.1106068152566e+37),
        ] {
            assert!((found / right - 1.0).abs() < 1e-12, "{found:e}");
        }
        Ok(())
    });
}
