//! A work-item's ID under a mask that clears its low bits, in a kernel with a required size.
//!
//! `isAlwaysUniform` takes that for the same in all lanes, even if each has a mask of its own.

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if !body.has_required_size || instruction.opcode != "and" {
        return None;
    }
    let (ty, first) = Type::split(instruction.operand(0))?;
    let operands = [first, instruction.operand(1)];
    let names = [value(operands[0])?, value(operands[1])?];
    for (operand, name) in operands.into_iter().zip(names) {
        let maker = body.get().maker(name);
        if maker.is_some_and(|maker| maker.text.contains("@llvm.amdgcn.workitem.id.x(")) {
            emitter.hide("xor", ty, operand);
        }
    }
    Some(())
}
