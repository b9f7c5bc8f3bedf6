//! `__builtin_assume_aligned` in OpenCL.
//!
//! In clang 19 to 22, a cast of its result goes through an integer, which clang makes from the pointer
//! with `zext`. That is not valid IR, so no later stage can read it.

use crate::ir::body::is_pointer;
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    if !module.by_name.contains_key("llvm.assume") {
        return;
    }
    for instruction in module.functions.iter().flat_map(Function::instructions) {
        if instruction.opcode == "zext" && is_pointer(instruction.cast().0) {
            edits.replace(instruction.opcode, "ptrtoint".to_owned());
        }
    }
}
