//! Reductions over a wave whose result depends on the number of its lanes.
//!
//! LLVM 22 takes that of a constant for the constant. It folds no call that is `nobuiltin`.

use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module, split_list};

pub(super) const VERSION: u32 = 22;

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    if !module.functions.iter().any(|each| counts_lanes(each.name)) {
        return;
    }
    for instruction in module.functions.iter().flat_map(Function::instructions) {
        if instruction.is_call()
            && let Some(call) = instruction.call()
            && counts_lanes(call.callee)
            && let Some((_, named)) = instruction.text.split_once('@')
            && let Some((_, args)) = named.split_once('(')
        {
            edits.replace(&split_list(args).1[..0], " nobuiltin".to_owned());
        }
    }
}

fn counts_lanes(name: &str) -> bool {
    let operation = name.strip_prefix("llvm.amdgcn.wave.reduce.");
    let operation = operation.and_then(|rest| rest.split('.').next());
    matches!(operation, Some("add" | "sub" | "xor" | "fadd" | "fsub"))
}
