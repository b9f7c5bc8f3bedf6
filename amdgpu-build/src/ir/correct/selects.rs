//! `x < K || x > K ? y : K`, whose second `K` becomes `x` even where that is a NaN.

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) const FIRST: u32 = 22;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    // The back end may invert `ueq`.
    let is_affected = |word| matches!(word, "one" | "ueq");
    if instruction.opcode != "fcmp" || !instruction.text.split(' ').any(is_affected) {
        return None;
    }
    let constant = instruction.operand(1);
    if value(constant).is_some() {
        return None;
    }
    let mut users = body.get().users(instruction.result?);
    // A vector's elements may be shared one by one.
    if users.any(|user| user.text.contains(constant) || user.text.contains('<')) {
        let (ty, bits, _) = Type::split_number(instruction.operand(0))?;
        emitter.hide_number(ty, bits, constant);
    }
    Some(())
}
