//! Vectors whose elements are multiplied by zero, or masked with it.
//!
//! LLVM 21 leaves such an element out of the vector, which then has the `poison` that it was built
//! from. That spoils the product, whereas `undef` times zero is zero.

use super::signed_zeros::is_hidden;
use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::module::Function;

pub(super) const VERSION: u32 = 21;

pub(super) fn correct<'a>(function: &Function<'a>, edits: &mut Edits<'a>) {
    let can_clear_elements = |instruction: Instruction<'_>| {
        matches!(instruction.opcode, "mul" | "and") && instruction.text.contains('<')
    };
    if !function.instructions().any(can_clear_elements) {
        return;
    }
    for instruction in function.instructions() {
        if instruction.opcode == "insertelement" && !is_hidden(instruction.operand(0)) {
            let vector = instruction.operand(0);
            for (_, word) in vector.match_indices(" poison") {
                edits.replace(word, " undef".to_owned());
            }
        }
    }
}
