//! Transposing loads. A matrix lies in memory by rows, and each lane must get a run of one column.

use fastrand::Rng;

use super::{Case, Registers, check, operand};

/// The matrix has sixteen columns, and fills the first two registers of all 64 lanes.
fn case(code: String, bits: usize, lanes: usize, rows: impl Fn(usize) -> Vec<usize>) -> Case {
    let before = Registers::random(&mut Rng::with_seed(1));
    let mut after = before.clone();
    for lane in 0..lanes {
        for (element, row) in rows(lane / 16).into_iter().enumerate() {
            let at = (16 * row + lane % 16) * bits;
            let value = before.get(at / 2048, at / 32 % 64, at % 32, bits);
            after.set(64, lane, element * bits, bits, value);
        }
    }
    Case {
        code,
        before,
        after,
    }
}

#[test]
fn lds_gives_each_group_of_lanes_its_rows() {
    let cases = [8, 16].map(|bits| {
        let code = format!(
            "ds_write2st64_b32 v101, v0, v1 offset1:1\nv_lshlrev_b32 v102, 1, v101\n\
             ds_read_b64_tr_b{bits} v[64:65], v102"
        );
        let count = 64 / bits;
        case(code, bits, 64, |group| {
            (count * group..count * (group + 1)).collect()
        })
    });
    check("gfx950", 64, &cases);
}

#[test]
fn global_memory_gives_the_layout_of_an_accumulator() {
    for lanes in [32, 64] {
        let cases = [8, 16].map(|bits| {
            let count = 256 / lanes;
            // Each lane points to half a row: eight lanes to the left halves, then eight to the right.
            let code = format!(
                "v_bfe_u32 v102, v101, 2, 3\nv_bfe_u32 v103, v101, 6, 1\n\
                 v_lshl_add_u32 v102, v103, 3, v102\nv_bfe_u32 v103, v101, 5, 1\n\
                 v_lshl_add_u32 v102, v102, 1, v103\nv_mul_u32_u24 v102, {bits}, v102\n\
                 global_load_tr_b{} {}, v102, s[4:5]",
                8 * bits,
                operand(64, count * bits),
            );
            let first = |group: usize| 8 * (group % 2) + 4 * (group / 2);
            case(code, bits, lanes, |group| {
                (first(group)..first(group) + count).collect()
            })
        });
        check("gfx1200", lanes, &cases);
    }
}
