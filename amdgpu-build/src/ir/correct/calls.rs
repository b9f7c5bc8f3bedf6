//! The walk over a module's calls to certain functions.

use super::integer::Emitter;
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

/// Hands `correct` each call of a function that `select` gives something for, together with that.
pub(super) fn correct_each<'a, T>(
    module: &Module<'a>,
    edits: &mut Edits<'a>,
    select: impl Fn(&Function<'a>) -> Option<T>,
    correct: impl Fn(T, &Instruction<'a>, &Call<'a>, &mut Emitter<'a, '_>) -> Option<()>,
) {
    if module.functions.iter().find_map(&select).is_none() {
        return;
    }
    for function in &module.functions {
        let mut emitter = Emitter::new(edits);
        for instruction in function.instructions() {
            emitter.visit(instruction.line);
            if instruction.is_call()
                && let Some(call) = instruction.call()
                && let Some(&callee) = module.by_name.get(call.callee)
                && let Some(selected) = select(&module.functions[callee])
            {
                correct(selected, &instruction, &call, &mut emitter);
            }
        }
    }
}
