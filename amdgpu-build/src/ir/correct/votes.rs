//! Built-ins whose result depends on which lanes are active.
//!
//! The optimiser gives one in a branch the result of an equal one before the branch. Assembly with
//! side effects makes each call differ from the others.

use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

/// The first LLVM that is known to keep them apart.
pub(super) const FIXED_IN: u32 = 19;
const OF_OPERAND: [&str; 3] = [
    "llvm.amdgcn.icmp.",
    "llvm.amdgcn.fcmp.",
    "llvm.amdgcn.readfirstlane",
];
/// How `exec` is read. That counts as reading memory, which the assembly may have changed.
const OF_REGISTER: &str = "llvm.read_register.";

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    for instruction in module.functions.iter().flat_map(Function::instructions) {
        let Some(call) = instruction.is_call().then(|| instruction.call()).flatten() else {
            continue;
        };
        if call.callee.starts_with(OF_REGISTER) {
            edits.insert(instruction.line, "call i32 asm sideeffect \"\", \"=s\"()");
        } else if OF_OPERAND.iter().any(|name| call.callee.starts_with(name))
            && let Some(operand) = call.args.first()
            && let Some(ty) = vector_register_type(operand)
        {
            let copy = format!("call {ty} asm sideeffect \"\", \"=v,0\"({operand})");
            let copy = edits.insert(instruction.line, &copy);
            edits.replace(operand, format!("{ty} {copy}"));
        }
    }
}

fn vector_register_type(operand: &str) -> Option<&str> {
    let (ty, _) = operand.split_once(' ')?;
    matches!(ty, "i32" | "i64" | "float" | "double").then_some(ty)
}
