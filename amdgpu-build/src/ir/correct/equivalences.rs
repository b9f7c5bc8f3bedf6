//! `~(a ^ b)` of 64 bits, where the lanes share values that are in vector registers.
//!
//! For a GPU with no `v_xnor`, `splitScalar64BitXnor` gives one of those registers to a scalar
//! instruction, which reads something else. So a complement is kept apart from any `xor` beside it.

use amdgpu_object::Processor;

use super::integer::{Emitter, Type, literals};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) fn is_affected(processor: Processor) -> bool {
    matches!(processor.version(), [8, ..] | [9, 0, 0..=4 | 9 | 12])
}

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "xor" {
        return None;
    }
    let (ty, first) = Type::split(instruction.operand(0))?;
    let inverts = |n: i128| n as i64 == -1 || ty.bits > 64 && n >> 64 == -1;
    let mut constants = literals(instruction.operand(1)).into_iter().flatten();
    if ty.bits.saturating_mul(ty.lanes.unwrap_or(1)) < 64 || !constants.any(inverts) {
        return None;
    }
    // The back end looks past what only moves bits, and splits a wider value.
    let is_xor = |other: &Instruction<'_>| {
        ty.bits > 64
            || matches!(other.opcode, "xor" | "trunc" | "bitcast" | "freeze")
            || matches!(
                other.opcode,
                "insertelement" | "extractelement" | "shufflevector"
            )
            || other.opcode.ends_with("ext") && other.cast().1.ends_with("i128")
    };
    let (body, result) = (body.get(), instruction.result?);
    if body.maker(value(first)?).is_some_and(is_xor) {
        emitter.hide("sub", ty, first);
    }
    if body.users(result).any(is_xor) {
        emitter.hide_result(ty, result);
    }
    Some(())
}
