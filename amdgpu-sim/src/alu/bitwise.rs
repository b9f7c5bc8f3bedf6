//! Moves, logic, shifts and bit fields.

use super::Operation;
use crate::bits::bits;

/// Bit `i` of the result is whether any bit of the `i`th group of four is set.
fn quad_mask(value: u64) -> u64 {
    (0..16)
        .map(|quad| u64::from(value >> (4 * quad) & 15 != 0) << quad)
        .sum()
}

/// Repeats each bit `times` times.
fn replicate(value: u64, times: u32) -> u64 {
    (0..64 / times)
        .map(|i| (value >> i & 1) * ((1 << times) - 1) * (1 << (times * i)))
        .sum()
}

#[inline(always)]
fn permute_byte(bytes: u64, selector: u32) -> u32 {
    match selector {
        ..8 => (bytes >> (8 * selector)) as u32 & 0xff,
        8..12 => ((bytes >> (16 * (selector - 8) + 15)) as u32 & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    }
}

#[inline(always)]
fn concatenate(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

macro_rules! logic {
    ($kind:ident $t:ident $b:literal) => {
        operations! { $kind:
            concat!("mov_", $b) => |a: $t| -> $t { a }
            concat!("not_", $b) => |a: $t| -> $t { !a }
            concat!("and_", $b) => |a: $t, b: $t| -> $t { a & b }
            concat!("or_", $b) => |a: $t, b: $t| -> $t { a | b }
            concat!("xor_", $b) => |a: $t, b: $t| -> $t { a ^ b }
            concat!("cndmask_", $b) => |a: $t, b: $t, pick: bool| -> $t { if pick { b } else { a } }
        }
    };
}

macro_rules! shifts {
    ($($t:ident $b:literal $signed:ident $count:ident,)*) => {
        operations! { common: $(
            concat!("lshl_", $b) => |a: $t, b: $count| -> $t { a.wrapping_shl(b as u32) }
            concat!("lshr_", $b) => |a: $t, b: $count| -> $t { a.wrapping_shr(b as u32) }
            concat!("ashr_", stringify!($signed)) => |a: $signed, b: $count| -> $signed {
                a.wrapping_shr(b as u32)
            }
            // The abs and neg modifiers: `b` and `c` say whether to clear and to flip the sign.
            concat!("sign_", $b) => |a: $t, b: $t, c: $t| -> $t { a & !b ^ c }
        )* }
    };
}

macro_rules! scalar_only {
    ($($t:ident $b:literal $signed:ident,)*) => {
        operations! { rare: $(
            concat!("andn2_", $b) => |a: $t, b: $t| -> $t { a & !b }
            concat!("orn2_", $b) => |a: $t, b: $t| -> $t { a | !b }
            concat!("nand_", $b) => |a: $t, b: $t| -> $t { !(a & b) }
            concat!("nor_", $b) => |a: $t, b: $t| -> $t { !(a | b) }
            concat!("xnor_", $b) => |a: $t, b: $t| -> $t { !(a ^ b) }
            concat!("brev_", $b) => |a: $t| -> $t { a.reverse_bits() }
            concat!("bcnt0_", $b) => |a: $t| -> u32 { a.count_zeros() }
            concat!("bcnt1_", $b) => |a: $t| -> u32 { a.count_ones() }
            concat!("ff0_", $b) => |a: $t| -> u32 { if !a == 0 { !0 } else { a.trailing_ones() } }
            concat!("ctz_", $b) => |a: $t| -> u32 { if a == 0 { !0 } else { a.trailing_zeros() } }
            concat!("clz_", $b) => |a: $t| -> u32 { if a == 0 { !0 } else { a.leading_zeros() } }
            concat!("cls_", stringify!($signed)) => |a: $signed| -> u32 {
                if a == 0 || a == -1 { !0 } else { a.leading_zeros().max(a.leading_ones()) }
            }
            concat!("bitset0_", $b) => |a: $t, b: u32| -> $t { a & !$t::wrapping_shl(1, b) }
            concat!("bitset1_", $b) => |a: $t, b: u32| -> $t { a | $t::wrapping_shl(1, b) }
            concat!("bitcmp0_", $b) => |a: $t, b: u32| -> bool { a.wrapping_shr(b) & 1 == 0 }
            concat!("bitcmp1_", $b) => |a: $t, b: u32| -> bool { a.wrapping_shr(b) & 1 != 0 }
            concat!("bfm_", $b) => |width: u32, low: u32| -> $t {
                ($t::wrapping_shl(1, width) - 1).wrapping_shl(low)
            }
            concat!("quadmask_", $b) => |a: $t| -> $t { quad_mask(a as u64) as $t }
            concat!("wqm_", $b) => |a: $t| -> $t { replicate(quad_mask(a as u64), 4) as $t }
        )* }
    };
}

macro_rules! packed_fields {
    ($($t:ident)*) => {
        operations! { rare: $(
            concat!("bfe_packed_", stringify!($t)) => |a: $t, field: u32| -> $t {
                let unused = $t::BITS.saturating_sub(bits(field, 16, 7));
                if unused == $t::BITS { 0 } else { a.wrapping_shr(field) << unused >> unused }
            }
        )* }
    };
}

pub(super) const ALL: &[&[Operation]] = &[
    logic!(common u16 "b16"),
    logic!(common u32 "b32"),
    logic!(rare u64 "b64"),
    shifts!(u16 "b16" i16 u16, u32 "b32" i32 u32, u64 "b64" i64 u32,),
    scalar_only!(u32 "b32" i32, u64 "b64" i64,),
    packed_fields!(u32 i32 u64 i64),
    operations! { common:
        "or3_b32" => |a: u32, b: u32, c: u32| -> u32 { a | b | c }
        "xor3_b32" => |a: u32, b: u32, c: u32| -> u32 { a ^ b ^ c }
        "and_or_b32" => |a: u32, b: u32, c: u32| -> u32 { a & b | c }
        "lshl_or_b32" => |a: u32, b: u32, c: u32| -> u32 { a.wrapping_shl(b) | c }
        "bfi_b32" => |mask: u32, b: u32, c: u32| -> u32 { mask & b | !mask & c }
        "bfe_u32" => |a: u32, low: u32, width: u32| -> u32 { bits(a, low & 31, width & 31) }
        "bfe_i32" => |a: i32, low: u32, width: u32| -> i32 {
            let unused = width.wrapping_neg() & 31;
            if unused == 0 { 0 } else { a.wrapping_shr(low) << unused >> unused }
        }
        "alignbit_b32" => |a: u32, b: u32, c: u32| -> u32 { b >> (c & 31) | a << 1 << (!c & 31) }
        "perm_b32" => |a: u32, b: u32, c: u32| -> u32 {
            let byte = |low| permute_byte(concatenate(a, b), bits(c, low, 8)) << low;
            byte(0) | byte(8) | byte(16) | byte(24)
        }
        "bcnt_u32_b32" => |a: u32, b: u32| -> u32 { a.count_ones().wrapping_add(b) }
        "pack_ll_b32_b16" => |a: u32, b: u32| -> u32 { a & 0xffff | b << 16 }
    },
    operations! { rare:
        "alignbyte_b32" => |a: u32, b: u32, c: u32| -> u32 { (concatenate(a, b) >> (8 * (c & 3))) as u32 }
        "mbcnt_lo" => |mask: u32, b: u32, lane: u32| -> u32 {
            (mask & !u32::MAX.unbounded_shl(lane)).count_ones().wrapping_add(b)
        }
        "mbcnt_hi" => |mask: u32, b: u32, lane: u32| -> u32 {
            (mask & !u32::MAX.unbounded_shl(lane.saturating_sub(32))).count_ones().wrapping_add(b)
        }
        "pack_lh_b32_b16" => |a: u32, b: u32| -> u32 { a & 0xffff | b & !0xffff }
        "pack_hl_b32_b16" => |a: u32, b: u32| -> u32 { a >> 16 | b << 16 }
        "pack_hh_b32_b16" => |a: u32, b: u32| -> u32 { a >> 16 | b & !0xffff }
        "bitreplicate_b64_b32" => |a: u32| -> u64 { replicate(a.into(), 2) }
        "sext_i32_i8" => |a: i32| -> i32 { (a as i8).into() }
        "sext_i32_i16" => |a: i32| -> i32 { (a as i16).into() }
        "prng_b32" => |a: u32| -> u32 { (a << 1) ^ ((a >> 31) * 197) }
    },
];
