//! A vector's index that the lanes share, and of which only one bit is unknown.
//!
//! LLVM 22 compares it with both of its values by one test of that bit, and takes the same answer
//! for each. So a variable index is hidden.

use super::integer::{Emitter, Type};
use crate::ir::body::{Instruction, value};

pub(super) const VERSION: u32 = 22;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let index = match instruction.opcode {
        "extractelement" => instruction.operand(1),
        "insertelement" => instruction.operand(2),
        _ => return None,
    };
    value(index)?;
    let (ty, index) = Type::split(index)?;
    emitter.hide("xor", ty, index);
    Some(())
}
