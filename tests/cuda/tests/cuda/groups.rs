//! Cooperative groups.

use amdgpu_launch::{kernel, sim};

kernel!(groups_of_threads);
kernel!(places_of_parts);

/// What the kernel's `describe` gives thread `i`, in a group of the threads `members`.
fn describe(input: &[i32], i: usize, members: impl Iterator<Item = usize>) -> [u32; 8] {
    let members: Vec<_> = members.collect();
    let rank = members.iter().position(|member| *member == i).unwrap();
    let values: Vec<_> = members.iter().map(|member| input[*member] as u32).collect();
    [
        values.len() as u32,
        rank as u32,
        values
            .iter()
            .enumerate()
            .map(|(rank, x)| (x & 1) << rank)
            .sum(),
        values[values.len() - 1],
        *values.get(rank + 1).unwrap_or(&values[rank]),
        *values.iter().max().unwrap(),
        values[..=rank].iter().sum(),
        values[..rank].iter().sum(),
    ]
}

#[test]
fn tiles_and_coalesced_groups_are_parts_of_a_warp() {
    let mut random = fastrand::Rng::with_seed(2);
    let input: Vec<_> = (0..192).map(|_| random.i32(0..100)).collect();
    sim::each_target(|gpu| {
        let mut out = vec![[[0; 8]; 5]; input.len()];
        // SAFETY: thread i touches element i.
        unsafe { groups_of_threads(gpu.blocks(2, [12, 8]), &input, &mut out)? };
        for (i, found) in out.into_iter().enumerate() {
            let tile = |size| i - i % size..i - i % size + size;
            let rank = i as u32 % 96;
            let expected = [
                describe(&input, i, tile(32)),
                describe(&input, i, tile(8)),
                match input[i] % 3 {
                    0 => [0; 8],
                    _ => describe(&input, i, tile(32).filter(|at| input[*at] % 3 != 0)),
                },
                describe(
                    &input,
                    i,
                    tile(32).filter(|at| input[*at] % 4 == input[i] % 4),
                ),
                [
                    96_000 + rank,
                    4000 + rank % 4,
                    rank / 32,
                    3,
                    rank % 32 / 8,
                    i as u32 / 96,
                    rank / 12,
                    192,
                ],
            ];
            assert_eq!(found, expected, "thread {i}");
        }
        Ok(())
    });
}

#[test]
fn parts_know_their_place_in_the_whole() {
    sim::each_target(|gpu| {
        let mut out = [[[0; 2]; 4]; 64];
        // SAFETY: thread i touches element i.
        unsafe { places_of_parts(gpu.blocks(1, 64), &mut out)? };
        for (i, found) in (0..).zip(out) {
            let expected = [[1 - i % 2, 2], [0, 1], [i % 16 / 3, 6], [i % 32 / 4, 8]];
            assert_eq!(found, expected, "thread {i}");
        }
        Ok(())
    });
}
