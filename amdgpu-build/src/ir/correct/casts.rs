//! Casts of pointers that are not valid IR, which no later stage can read.
//!
//! In clang 19 to 22, an OpenCL cast of `__builtin_assume_aligned`'s result goes through an integer,
//! which clang makes from the pointer with `zext`. A `bitcast` changes a pointer's address space
//! where clang 15 converts to a derived class or calls `__builtin_alloca`, and where 21 and 22 cast
//! a parameter's address.

use crate::ir::body::{is_pointer, pointer_type};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let has_assumptions = module.by_name.contains_key("llvm.assume");
    let is_suspect = |function: &&Function<'_>| {
        has_assumptions || function.body.unwrap_or_default().contains(" bitcast ptr ")
    };
    let suspects = module.functions.iter().filter(is_suspect);
    for instruction in suspects.flat_map(Function::instructions) {
        let right = match instruction.opcode {
            "zext" if is_pointer(instruction.cast().0) => "ptrtoint",
            "bitcast" if changes_space(instruction.cast()) => "addrspacecast",
            _ => continue,
        };
        edits.replace(instruction.opcode, right.to_owned());
    }
}

fn changes_space((from, to): (&str, &str)) -> bool {
    from.starts_with("ptr ") && to.starts_with("ptr") && pointer_type(from) != to
}
