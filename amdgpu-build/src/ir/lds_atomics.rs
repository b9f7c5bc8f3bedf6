//! Marks the functions that may load or store LDS atomically, for the simulator's race check.
//!
//! Such an access has the machine code of a plain one. The mark is a local absolute symbol, so
//! nothing that is loaded changes.

use amdgpu_object::internal::LDS_ATOMICS_SUFFIX;

use super::body::{Instruction, pointer_type};
use super::module::Module;
use crate::ir::has;

/// An optimised module with its marks, or `None` if it needs none.
pub(super) fn marked(text: &str) -> Option<String> {
    if !has(text, " atomic") {
        return None;
    }
    let mut marks = String::new();
    for function in &Module::parse(text).functions {
        if function.instructions().any(|each| looks_plain(&each)) {
            let name = function.name.trim_matches('"');
            marks += &format!("module asm \".set \\22{name}{LDS_ATOMICS_SUFFIX}\\22, 1\"\n");
        }
    }
    (!marks.is_empty()).then(|| format!("{text}\n{marks}"))
}

/// Whether an instruction is an atomic that may become a plain access to LDS.
fn looks_plain(instruction: &Instruction<'_>) -> bool {
    let address = match instruction.opcode {
        "load" | "store" if instruction.text.starts_with(" atomic ") => instruction.address(),
        "atomicrmw" => {
            let operation = instruction.operand(0).trim_start_matches("volatile ");
            let (operation, address) = operation.split_once(' ').unwrap_or_default();
            // The back end makes a load of an update that changes nothing.
            match (operation, instruction.operand(1).split(' ').nth(1)) {
                ("add" | "sub" | "or" | "xor", Some("0")) | ("and", Some("-1")) => address,
                _ => return false,
            }
        }
        _ => return false,
    };
    let pointer = pointer_type(address);
    pointer.contains("addrspace(3)") || !pointer.contains("addrspace(")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_atomics_that_may_look_plain_in_lds_are_marked() {
        for (line, is_marked) in [
            ("store atomic i32 1, ptr addrspace(3) %p release", true),
            ("%v = load atomic volatile i32, ptr %p monotonic", true),
            ("%v = atomicrmw or ptr addrspace(3) %p, i32 0 acquire", true),
            ("%v = atomicrmw or ptr %p, i32 1 acquire", false),
            ("store atomic i32 1, ptr addrspace(1) %p release", false),
            ("store volatile i32 1, ptr addrspace(3) %p", false),
        ] {
            let text = format!("define void @f() {{\n  {line}, align 4\n}}\n");
            assert_eq!(super::marked(&text).is_some(), is_marked, "{line}");
        }
    }
}
