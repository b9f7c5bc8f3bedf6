//! A warp has 32 threads, whatever the wave has.

use amdgpu_launch::{kernel, sim};
use half::{bf16, f16};

kernel! {
    shuffles;
    votes;
    block_sum;
    atomics(halves: &mut [f16], brains: &mut [bf16], pair: &mut [f16; 2], counts: &mut [u32]);
}

/// Three warps, so that the second wave of 64 is half empty.
const THREADS: usize = 96;

#[test]
fn shuffles_stay_within_the_warp() {
    let input: Vec<_> = (100..).take(THREADS).collect();
    sim::each_target(|gpu| {
        for (by, width) in [(0, 32), (1, 32), (16, 32), (31, 32), (3, 8), (9, 8), (1, 2)] {
            let mut out = [[0; 8]; THREADS];
            // SAFETY: thread i touches element i.
            unsafe {
                shuffles(
                    gpu.blocks(1, THREADS),
                    &input,
                    by as u32,
                    width as i32,
                    &mut out,
                )?
            };
            for (i, found) in out.into_iter().enumerate() {
                let down = |width| if i % width + by < width { i + by } else { i };
                let sources = [
                    i - i % width + by % width,
                    if by <= i % width { i - by } else { i },
                    down(width),
                    // An earlier segment can be read, and a later one cannot.
                    if (i ^ by) / width <= i / width {
                        i ^ by
                    } else {
                        i
                    },
                    i - i % 32 + by,
                    i - i % 32 + by,
                    down(32),
                    i ^ by,
                ];
                assert_eq!(
                    found,
                    sources.map(|at| input[at]),
                    "thread {i}, by {by} of {width}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn votes_and_reductions_count_the_threads_of_their_mask() {
    sim::each_target(|gpu| {
        let mut random = fastrand::Rng::with_seed(1);
        for (least, mask) in [
            (0, u32::MAX),
            (-1, u32::MAX),
            (-2, 0xffff),
            (0, 0x8421_1248),
            (1, 1),
        ] {
            let input: Vec<_> = (0..THREADS).map(|_| random.i32(least..9)).collect();
            let mut out = [[0; 10]; THREADS];
            // SAFETY: thread i touches element i.
            unsafe { votes(gpu.blocks(1, THREADS), &input, mask, &mut out)? };
            for (i, &x) in input.iter().enumerate().filter(|(_, x)| **x >= 0) {
                let warp = &input[i - i % 32..][..32];
                let mask = if mask >> (i % 32) & 1 == 1 {
                    mask
                } else {
                    !mask
                };
                let ballot = |test: &dyn Fn(i32) -> bool| -> u32 {
                    let voters = (0..32).filter(|lane| warp[*lane] >= 0 && test(warp[*lane]));
                    voters.map(|lane| 1 << lane).sum()
                };
                let members = ballot(&|_| true) & mask;
                let values = (0..32).filter(|lane| members >> lane & 1 == 1);
                let values = values.map(|lane| warp[lane] as u32);
                let all_match = ballot(&|other| (other > 0) == (x > 0)) & mask == members;
                let expected = [
                    ballot(&|_| true),
                    ballot(&|x| x & 1 == 1) & mask,
                    values.clone().any(|x| x == 3).into(),
                    values.clone().all(|x| x != 3).into(),
                    ballot(&|other| other == x) & mask,
                    if all_match { mask } else { 0 },
                    values.clone().sum(),
                    values.clone().min().unwrap() + 1,
                    values.fold(0, |a, b| a ^ b),
                    32,
                ];
                assert_eq!(out[i], expected, "thread {i}, mask {mask:#x}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_block_sum_written_for_warps_of_32_is_right() {
    sim::each_target(|gpu| {
        for threads in [32u16, 96, 1024] {
            let input: Vec<_> = (0..threads).map(f32::from).collect();
            let mut sum = [0.0];
            // SAFETY: thread i reads element i, and the first writes the sum.
            unsafe { block_sum(gpu.blocks(1, input.len()), &input, &mut sum)? };
            assert_eq!(sum[0], input.iter().sum::<f32>());
        }
        Ok(())
    });
}

#[test]
fn narrow_atomics_leave_their_neighbours_alone() {
    sim::each_target(|gpu| {
        let (mut halves, mut brains) = ([f16::ONE; 3], [bf16::ZERO; 3]);
        let (mut pair, mut counts) = ([f16::ZERO; 2], [0; 2]);
        let grid = gpu.blocks(1, THREADS);
        // SAFETY: the kernel touches the elements that these have.
        unsafe { atomics(grid, &mut halves, &mut brains, &mut pair, &mut counts)? };
        assert_eq!(
            (halves.map(f32::from), brains.map(f32::from)),
            ([33.0; 3], [64.0; 3])
        );
        assert_eq!((pair.map(f32::from), counts), ([96.0, -192.0], [288, 6]));
        Ok(())
    });
}
