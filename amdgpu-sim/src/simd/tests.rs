//! Each set of instructions that this CPU has, against plain loops.

use super::*;

fn agrees_with_loops(simd: impl Simd) {
    let memory: Vec<u8> = (0..4096u32).map(|i| (i * 7 + i / 256) as u8).collect();
    let patterns: [fn(u32) -> u32; _] = [
        |_| 40,
        |lane| 4 * lane,
        |lane| 4 * lane + 1,
        |lane| 124 - 4 * lane,
        |lane| 8 * lane,
        |lane| lane,
        |lane| lane / 16 * 640,
        |lane| lane / 16 * 640 + lane % 16 * 4,
        |lane| lane / 8 * 100 + lane % 3 * 4,
        |lane| lane * 1237 % 1000 * 4,
    ];
    let values = std::array::from_fn(|lane| 0x0101_0101 * lane as u32);
    let (mut loads, mut stores) = (0, 0);
    for pattern in patterns {
        let offsets: Row = std::array::from_fn(|lane| pattern(lane as u32));
        let (low, high) = (offsets.iter().min().unwrap(), offsets.iter().max().unwrap());
        assert_eq!(simd.bounds(&offsets), (*low, *high));
        let word = |offset| u32::from_le_bytes(*memory[offset as usize..].first_chunk().unwrap());
        // SAFETY: every pattern ends 16 bytes or more before `memory` does.
        let fours = unsafe { simd.load_fours(memory.as_ptr(), &offsets) };
        assert_eq!(
            fours,
            [0, 4, 8, 12].map(|at| offsets.map(|offset| word(offset + at)))
        );
        for mask in [!0, 1, 1 << 31, 0xffff, 0xffff_0000, 0x8421_fe70] {
            assert_eq!(simd.collect(&simd.spread(mask)), mask);
            let blended = simd.blend(mask, &offsets, &[1 << 20; LANES]);
            assert_eq!(simd.equal(&blended, &offsets), mask);
            assert_eq!(simd.equal(&blended, &[1 << 20; LANES]), !mask);
            let lanes = || (0..LANES).filter(|lane| mask >> lane & 1 != 0);
            let used = || lanes().map(|lane| offsets[lane]);
            let (least, greatest) = (used().min().unwrap(), used().max().unwrap());
            for (first, last) in [
                (0, 4000),
                (least, greatest),
                (least + 1, 4000),
                (0, greatest.max(1) - 1),
            ] {
                let (mut expected, mut found) = (memory.clone(), memory.clone());
                let near = Near {
                    origin: found.as_mut_ptr(),
                    offsets: &offsets,
                    mask,
                    window: Span { first, last },
                };
                let is_right = |span: Span| {
                    first <= span.first
                        && span.first <= least
                        && greatest <= span.last
                        && span.last <= last
                };
                let (mut rows, mut expected_rows) = ([[7; LANES]; 2], [[7; LANES]; 2]);
                // SAFETY: the window and two more words lie within `found`.
                if let Some(span) = unsafe { simd.load(near, &mut rows[..]) } {
                    assert!(is_right(span), "{offsets:?} {mask:#x}");
                    for lane in lanes() {
                        expected_rows[0][lane] = word(offsets[lane]);
                        expected_rows[1][lane] = word(offsets[lane] + 4);
                    }
                    loads += 1;
                }
                assert_eq!(rows, expected_rows);
                // SAFETY: as above.
                if let Some(span) = unsafe { simd.store(near, &values) } {
                    assert!(is_right(span), "{offsets:?} {mask:#x}");
                    for lane in lanes() {
                        expected[offsets[lane] as usize..][..4].fill(lane as u8);
                    }
                    stores += 1;
                }
                assert!(found == expected, "{offsets:?} {mask:#x}");
            }
        }
    }
    assert!(
        loads >= 6 && stores >= 4,
        "{loads} loads and {stores} stores"
    );
}

#[test]
fn all_levels_agree_with_loops() {
    for level in Level::all() {
        match level {
            Level::Portable => agrees_with_loops(Portable),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => agrees_with_loops(simd),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => agrees_with_loops(simd),
        }
    }
}
