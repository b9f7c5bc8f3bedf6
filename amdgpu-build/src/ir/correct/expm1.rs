//! `expm1`, which in ROCm's library gives 0 for -0. A zero argument becomes the call's result.

use super::integer::{Emitter, Type};
use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    if !module.functions.iter().any(is_the_librarys) {
        return;
    }
    for function in &module.functions {
        let mut emitter = Emitter::new(edits);
        for instruction in function.instructions() {
            emitter.visit(instruction.line);
            if instruction.is_call() {
                correct_call(module, &instruction, &mut emitter);
            }
        }
    }
}

fn is_the_librarys(function: &Function<'_>) -> bool {
    function.body.is_none()
        && (function.name.starts_with("__ocml_expm1_") || function.name.starts_with("_Z5expm1"))
}

fn correct_call<'a>(
    module: &Module<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let call = instruction.call()?;
    if !is_the_librarys(&module.functions[*module.by_name.get(call.callee)?]) {
        return None;
    }
    let result = instruction.result?;
    let (ty, bits, argument) = Type::split_number(call.args.first()?)?;
    let is_zero = emitter.emit(&format!("fcmp oeq {ty} {argument}, zeroinitializer"));
    let plain = emitter.rename(result);
    let truth = bits.with_bits(1);
    let choice = format!("select {truth} {is_zero}, {ty} {argument}, {ty} {plain}");
    emitter.append(&format!("%{result}"), &choice);
    Some(())
}
