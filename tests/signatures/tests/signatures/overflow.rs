//! Arithmetic wraps nowhere in a condition or a derived argument.

use std::time::Duration;

use amdgpu_launch::{Device, ErrorKind, Result, kernel};
use test_support::rocm::{self, Machine};

#[derive(Clone, Copy)]
enum Limit {
    Low = 9,
    High = 300,
    Unset = -1,
}

#[derive(Clone, Copy)]
struct Sides(i32, i32);

impl Sides {
    fn product(&self) -> i64 {
        i64::from(self.0) * i64::from(self.1)
    }
}

macro_rules! same {
    ($value:expr) => {
        $value
    };
}

/// Gives the outcome of a launch that passes `$value` to a kernel that sums its arguments.
macro_rules! derived {
    ($gpu:ident, |$w:ident| $value:expr) => {
        |input: i32| -> Result<i64> {
            kernel! {
                // SAFETY: one work-item writes one value.
                #[unsafe(safe)]
                odd_names(
                    $w: i32, n: i32 = $value, a: i32 = 0, b: i32 = 0, c: i32 = 0, d: i32 = 0,
                    e: i32 = 0, f: i32 = 0, g: i32 = 0, h: i32 = 0, i: i32 = 0, j: i32 = 0,
                    out: &mut i32,
                );
            }
            let mut sum = 0;
            odd_names($gpu.grid(1), input, &mut sum)?;
            Ok(i64::from(sum) - i64::from(input))
        }
    };
}

/// Checks that each value is 9 for `w` = 3, and is refused for `w` = `i32::MIN`.
macro_rules! nine_or_refused {
    ($gpu:ident, |$w:ident| $($value:expr;)*) => {$(
        let launch = derived!($gpu, |$w| $value);
        assert_eq!(launch(3).unwrap(), 9, "{}", stringify!($value));
        let error = launch(i32::MIN).expect_err(stringify!($value));
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    )*};
}

kernel! {
    // SAFETY: one work-item writes one value.
    #[unsafe(safe)]
    high_half(w: i128, out: &mut i64) where grid.len() == 1, !!(w as u32 * 2 != 0),
        (w as u32 * w as u32).max(1) < 100;
}

#[test]
fn overflow_is_an_error_wherever_it_stands() {
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        nine_or_refused! { gpu, |w|
            if w != 0 { w * w } else { 0 };
            match w { 0 => 0, -5..=-1 => 1, _ => w * 3 };
            match w { _ if w + w == 6 => 9, _ => 0 };
            { let mut n = w; n *= n; n };
            (3 * w).max(1);
            i32::max(w - 1, 9);
            i32::max(w << 1, 9);
            i32::max(1 >> w, 9);
            i32::max(w % -1, 9);
            i32::max(27 / (w & 3), 0);
            [9, 0][w as usize / 4];
            i32::from(w as i8).max(9);
            i32::from(w as f32 as u8).max(9);
            i32::from(if w == 3 { Limit::Low } else { Limit::High } as u8);
            (if w == 3 { Limit::Low } else { Limit::Unset } as usize).min(9);
            (-w).max(9);
            -(-9).min(w);
            [w].iter().map(|x| x * 3).sum::<i32>();
            if matches!(w * w, -1 | 9) { 9 } else { 0 };
            if matches!(w, x if x * x == 9) { 9 } else { 0 };
            same!(w * w);
            (Duration::from_secs(3) * w as u32).as_secs();
            w.pow(2);
            same!(w.pow(2));
            w.abs().max(9);
            [w].iter().map(|x| x.pow(2)).max().unwrap();
            (w.unsigned_abs() | 1).next_power_of_two().clamp(9, 9);
            (w.unsigned_abs() | 1).next_multiple_of(if w == 3 { 9 } else { 1 << 31 });
            7u32.next_multiple_of(if w == 3 { 9 } else { 0 });
            [w, w].iter().product::<i32>();
            [w; 3].into_iter().sum::<i32>();
            { let total: i32 = [w, w].iter().product(); total };
            Sides(w, w).product() * i64::from(w == 3) / i64::from(w == 3);
            [w as f32; 3].iter().sum::<f32>().abs() as i32;
        }

        let mut out = 1;
        high_half(gpu.grid(1), 3, &mut out).unwrap();
        assert_eq!(out, 0);
        let error = high_half(gpu.grid(1), 65536, &mut out).unwrap_err();
        assert!(error.to_string().contains("overflows"), "{error}");
    });
}

#[test]
fn rounding_with_a_narrow_mask_keeps_the_high_bits() {
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        let wanted = i64::from(70_000u32.next_multiple_of(64));
        let after = derived!(gpu, |w| (w + 63) & !(64u16 - 1));
        assert_eq!(after(70_000).unwrap(), wanted);
        let bare = derived!(gpu, |w| (w + 63) & !(64 - 1));
        assert_eq!(bare(70_000).unwrap(), wanted);
        let inner = derived!(gpu, |w| ((w + 63) & !63).min(!0 >> 1 & i32::MAX));
        assert_eq!(inner(70_000).unwrap(), wanted);
        let before = derived!(gpu, |w| !7u8 & !56u8 & (w + 63));
        assert_eq!(before(70_000).unwrap(), wanted);
        let error = after(i32::MAX).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    });
}

#[test]
fn floats_round_as_their_own_types_do() {
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        // In `f64`, the product is just below 7, and the quotient differs from 0.7.
        let scaled = derived!(gpu, |w| (w as f32 * 0.7f32) as i32);
        assert_eq!(scaled(10).unwrap(), (10.0 * 0.7f32) as i64);
        let equal = derived!(gpu, |w| (w as f32 / 10.0 == 0.7) as i32);
        assert_eq!(equal(7).unwrap(), 1);
        let negative = derived!(gpu, |w| (1.0 / -(w as f64) < -1.0) as i32);
        assert_eq!(negative(0).unwrap(), 1);
    });
}

#[test]
fn an_expression_from_a_macro_stays_whole() {
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        const LOW: i32 = Limit::Low as i32;
        macro_rules! with {
            ($mask:expr, $either:expr) => {
                [
                    derived!(gpu, |w| (w & $mask).count_ones())(8).unwrap(),
                    derived!(gpu, |w| $mask.min(w))(1).unwrap(),
                    derived!(gpu, |w| if $either && w > 9 { 1 } else { 0 })(8).unwrap(),
                    derived!(gpu, |w| i32::from(matches!(w & $mask, 0)))(8).unwrap(),
                ]
            };
        }
        assert_eq!(
            with!(4i32 | 1i32, LOW.is_positive() || LOW == 0),
            [0, 1, 0, 1]
        );
    });
}
