//! What each operation computes, written once, for one lane.
//!
//! The scalar unit, the vector unit and the atomics of every generation share these definitions.

/// Defines operations from typed closures. A `bool` parameter is the lane's bit of a mask (or SCC),
/// and so is a `bool` in the result. `common` operations also get a loop in vector instructions;
/// `rare` ones save that compile time and run lane by lane.
macro_rules! operations {
    ($kind:ident: $($name:expr => |$($source:ident: $type:ty),*| -> $result:ty $body:block)*) => {
        &[$({
            #[inline(always)]
            fn lane(a: u64, b: u64, c: u64, flag: bool) -> (u64, bool) {
                let [$($source,)* ..] = [a, b, c, 0];
                $(let $source = <$type as $crate::alu::Lane>::get($source, flag);)*
                <$result as $crate::alu::Lane>::put($body)
            }
            $crate::alu::Operation {
                name: $name,
                sources: &[$(<$type as $crate::alu::Lane>::TYPE),*],
                result: <$result as $crate::alu::Lane>::TYPE,
                has_flag: <$result as $crate::alu::Lane>::HAS_FLAG,
                lane,
                rows: operations!(@$kind lane $result),
            }
        }),*]
    };
    (@rare $lane:ident $result:ty) => { None };
    (@common $lane:ident $result:ty) => {{
        use $crate::alu::{Lane, Pair, each_lane};
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        fn rows(a: &Pair, b: &Pair, c: &Pair, out: &mut Pair, flags: u32) -> u32 {
            each_lane($lane, <$result as Lane>::TYPE.registers(), [a, b, c], out, flags)
        }
        Some(rows)
    }};
}

mod bitwise;
mod convert;
mod division;
mod float;
mod format;
mod integer;
mod lane;
mod math;
mod mode;
mod small_float;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use format::{Format, block_scale, next_seed};
pub(crate) use lane::{Lane, Type};
pub use math::Approximations;
pub(crate) use mode::{FP16_OVERFLOW, FloatMode, flush_f32};
pub(crate) use small_float::{bf16_from_f32, f16_from_f32, f32_from_f16};

/// Lanes in a [`Row`]. A wave64 has two rows for each register.
pub(crate) const LANES: usize = 32;

/// One register of 32 lanes.
pub(crate) type Row = [u32; LANES];

/// A register and the next one, which has the upper halves of a 64-bit operand.
pub(crate) type Pair = [Row; 2];

/// Each lane's bit in a mask. Vector units test and gather bits through this without shifting.
pub(crate) const LANE_BITS: Row = {
    let mut row = [1; LANES];
    let mut lane = 0;
    while lane < LANES {
        row[lane] <<= lane;
        lane += 1;
    }
    row
};

/// Needs AVX2 and FMA on x86-64.
type RowFunction = unsafe fn(&Pair, &Pair, &Pair, &mut Pair, u32) -> u32;

#[derive(Debug)]
pub(crate) struct Operation {
    pub(crate) name: &'static str,
    pub(crate) sources: &'static [Type],
    pub(crate) result: Type,
    /// Whether it also gives a carry or the outcome of a comparison.
    pub(crate) has_flag: bool,
    pub(crate) lane: fn(u64, u64, u64, bool) -> (u64, bool),
    pub(crate) rows: Option<RowFunction>,
}

impl Operation {
    pub(crate) fn find(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<HashMap<&str, &Operation>> = LazyLock::new(|| {
            let modules = [
                bitwise::ALL,
                convert::ALL,
                division::ALL,
                float::ALL,
                format::ALL,
                integer::ALL,
                math::ALL,
            ];
            let all = modules.into_iter().flatten().copied().flatten();
            all.map(|operation| (operation.name, operation)).collect()
        });
        BY_NAME.get(name).copied()
    }
}

/// Applies `lane` to every lane, and gathers the flags into a mask.
#[inline(always)]
pub(crate) fn each_lane(
    lane: impl Fn(u64, u64, u64, bool) -> (u64, bool),
    result_registers: u16,
    [a, b, c]: [&Pair; 3],
    out: &mut Pair,
    flags: u32,
) -> u32 {
    let mut mask = 0;
    let mut i = 0;
    // Not a `for`: hundreds of copies of a range iterator take long to optimise away.
    while i < LANES {
        let flag = flags & LANE_BITS[i] != 0;
        let (value, flag) = lane(join(a, i), join(b, i), join(c, i), flag);
        if result_registers > 0 {
            out[0][i] = value as u32;
        }
        if result_registers > 1 {
            out[1][i] = (value >> 32) as u32;
        }
        mask |= LANE_BITS[i] & (flag as u32).wrapping_neg();
        i += 1;
    }
    mask
}

/// One lane's 64-bit value.
#[inline(always)]
pub(crate) fn join(pair: &Pair, lane: usize) -> u64 {
    pair[0][lane] as u64 | (pair[1][lane] as u64) << 32
}
