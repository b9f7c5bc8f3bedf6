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
                scalar: scalar_function!(lane $result, $($type),*),
            }
        }),*]
    };
    (@rare $lane:ident $result:ty) => { None };
    (@common $lane:ident $result:ty) => { Some(row_functions!($lane $result)) };
}

#[macro_use]
mod bound;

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

pub(crate) use crate::simd::{LANES, Pair, Row};
pub(crate) use bound::{Function, Operands, Starts, join};

#[derive(Debug)]
pub(crate) struct Operation {
    pub(crate) name: &'static str,
    pub(crate) sources: &'static [Type],
    pub(crate) result: Type,
    /// Whether it also gives a carry or the outcome of a comparison.
    pub(crate) has_flag: bool,
    pub(crate) lane: fn(u64, u64, u64, bool) -> (u64, bool),
    pub(crate) rows: Option<bound::RowFunctions>,
    pub(crate) scalar: Option<Function>,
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
