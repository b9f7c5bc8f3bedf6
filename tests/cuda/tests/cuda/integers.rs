//! Dot products, packed arithmetic, and the functions whose types differ in HIP.

use amdgpu_launch::{kernel, sim};

kernel!(packed; words);

fn inputs() -> Vec<[u32; 3]> {
    let mut random = fastrand::Rng::with_seed(3);
    let mut byte = || [0, 1, 0x7f, 0x80, 0xff, random.u8(..)][random.usize(..6)];
    let word = |_| u32::from_le_bytes([byte(), byte(), byte(), byte()]);
    Vec::from_iter((0..256 * 3).map(word))
        .as_chunks()
        .0
        .to_vec()
}

/// `$result` of the lanes `$x` and `$y` of two words, for lanes of 16 bits and then of 8.
macro_rules! both {
    ($a:ident, $b:ident, $wide:ty, $narrow:ty, |$x:ident, $y:pat_param| $result:expr) => {
        [both!(@ $a, $b, $wide, $x, $y, $result), both!(@ $a, $b, $narrow, $x, $y, $result)]
    };
    (@ $a:ident, $b:ident, $lane:ty, $x:ident, $y:pat_param, $result:expr) => {{
        let lanes = (0..32).step_by(<$lane>::BITS as usize).map(|shift| {
            let ($x, $y) = (($a >> shift) as $lane, ($b >> shift) as $lane);
            ($result as u32 & u32::MAX >> (32 - <$lane>::BITS)) << shift
        });
        lanes.sum::<u32>()
    }};
}

#[test]
fn packed_arithmetic_works_on_each_lane() {
    let input = inputs();
    sim::each_target(|gpu| {
        let mut out = vec![[0; 32]; input.len()];
        // SAFETY: thread i touches element i.
        unsafe { packed(gpu.blocks(1, input.len()), &input, &mut out)? };
        for (&[a, b, _], found) in input.iter().zip(out) {
            let [halves, bytes] = both!(a, b, u16, u8, |x, y| x.abs_diff(y));
            let expected = [
                both!(a, b, u16, u8, |x, y| x.wrapping_add(y)),
                both!(a, b, u16, u8, |x, y| x.wrapping_sub(y)),
                both!(a, b, i16, i8, |x, y| x.saturating_add(y)),
                both!(a, b, i16, i8, |x, y| x.saturating_sub(y)),
                both!(a, b, u16, u8, |x, y| x.saturating_add(y)),
                both!(a, b, u16, u8, |x, y| x.saturating_sub(y)),
                both!(a, b, u16, u8, |x, y| -i32::from(x != y)),
                both!(a, b, i16, i8, |x, y| -i32::from(x < y)),
                both!(a, b, u16, u8, |x, y| x >= y),
                both!(a, b, i16, i8, |x, y| x.max(y)),
                both!(a, b, u16, u8, |x, y| x.min(y)),
                both!(a, b, i16, i8, |x, y| x.abs_diff(y)),
                both!(a, b, u16, u8, |x, y| (u64::from(x) + u64::from(y))
                    .div_ceil(2)),
                [
                    (halves >> 16) + (halves & 0xffff),
                    bytes.to_le_bytes().map(u32::from).iter().sum(),
                ],
                both!(a, b, i16, i8, |x, _| x.saturating_abs()),
                both!(a, b, i16, i8, |x, _| x.wrapping_neg()),
            ];
            assert_eq!(found, expected.as_flattened(), "{a:#x} and {b:#x}");
        }
        Ok(())
    });
}

#[test]
fn dot_products_and_words_have_cudas_signs() {
    let input = inputs();
    let dot = |a: &[i64], b: &[i64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<i64>();
    let unsigned = |word: u32| word.to_le_bytes().map(i64::from);
    let signed = |word: u32| word.to_le_bytes().map(|byte| i64::from(byte as i8));
    sim::each_target(|gpu| {
        let mut out = vec![[0; 11]; input.len()];
        // SAFETY: thread i touches element i.
        unsafe { words(gpu.blocks(1, input.len()), &input, &mut out)? };
        for (&[a, b, c], found) in input.iter().zip(out) {
            let plus_signed = |sum: i64| i64::from((sum + i64::from(c)) as i32);
            let plus_unsigned = |sum: i64| i64::from((sum + i64::from(c)) as u32);
            let halves = [a as u16, (a >> 16) as u16];
            let bytes = [a, b].map(u32::to_le_bytes);
            let chosen = [0, 4, 8, 12].map(|at| bytes.as_flattened()[(c >> at & 7) as usize]);
            let expected = [
                plus_signed(dot(&signed(a), &signed(b))),
                plus_unsigned(dot(&unsigned(a), &unsigned(b))),
                plus_signed(dot(&halves.map(|half| i64::from(half as i16)), &signed(b))),
                plus_unsigned(dot(&halves.map(i64::from), &unsigned(b)[2..])),
                dot(&signed(a), &[1, 1, 1, -1]),
                u32::from_le_bytes(chosen).into(),
                i64::from(a.count_ones()) - i64::from(b.count_ones()),
                (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff).into(),
                a.min(b).into(),
                (((i64::from(a as i32) << 8) as u64).max(5) >> 4) as i64,
                a.into(),
            ];
            assert_eq!(found, expected, "{a:#x}, {b:#x} and {c:#x}");
        }
        Ok(())
    });
}
