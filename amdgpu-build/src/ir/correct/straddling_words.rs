//! A word that starts 16 bits into a register, as an element of a pair of `float`.
//!
//! Selecting a packed instruction takes a shift by 16 for the choice of the second element, which
//! holds only for halves.

use super::integer::{Emitter, Type, literals};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "trunc" || instruction.cast().1 != "i32" {
        return None;
    }
    let (body, result) = (body.get(), instruction.result?);
    let shift = body.maker(value(instruction.cast().0)?)?;
    let by_a_half = |count: &Option<i128>| count.is_some_and(|count| count % 32 == 16);
    let may_be_float = |user: &Instruction<'_>| matches!(user.opcode, "bitcast" | "insertelement");
    if matches!(shift.opcode, "lshr" | "ashr")
        && literals(shift.operand(1)).iter().any(by_a_half)
        && body.users(result).any(may_be_float)
    {
        emitter.hide_result(Type::WORD, result);
    }
    Some(())
}
