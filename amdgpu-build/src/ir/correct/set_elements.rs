//! `or` of vectors, where an element of one has all its bits set.
//!
//! `si-fold-operands` turns `x | -1` into `x`. It only meets one in LLVM 22, which keeps a vector's
//! `or` whole until the instructions are selected.

use super::integer::{Emitter, Type, literals};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) const VERSION: u32 = 22;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "or" {
        return None;
    }
    let (ty, first) = Type::split(instruction.operand(0))?;
    if ty.lanes.is_none() || ty.bits != 32 {
        return None;
    }
    for operand in [first, instruction.operand(1)] {
        let may_be_set = match value(operand) {
            Some(name) => body
                .get()
                .maker(name)
                .is_some_and(|maker| maker.opcode != "load"),
            None => literals(operand).contains(&Some(-1)),
        };
        if may_be_set {
            emitter.hide("sub", ty, operand);
        }
    }
    Some(())
}
