//! `and` and `or` of a value with itself, which LLVM 23 keeps in a function that is not optimised.
//!
//! `si-lower-control-flow` takes the repeated operand for the mask of active lanes, and drops it.
//! Instructions that look different can become one value, so each such operation is treated.

use super::integer::{Emitter, Type};
use crate::ir::body::{Instruction, value};

pub(super) const FIRST: u32 = 23;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if !matches!(instruction.opcode, "and" | "or") {
        return None;
    }
    let (ty, first) = Type::split(instruction.operand(0))?;
    if value(first).is_some() && value(instruction.operand(1)).is_some() {
        emitter.hide("xor", ty, first);
    }
    Some(())
}
