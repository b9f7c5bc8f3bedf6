//! `expm1`, which in ROCm's library gives 0 for -0. A zero argument becomes the call's result.

use super::calls;
use super::integer::{Emitter, Type};
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let select = |function: &Function<'_>| is_the_librarys(function).then_some(());
    calls::correct_each(module, edits, select, correct_call);
}

fn is_the_librarys(function: &Function<'_>) -> bool {
    function.body.is_none()
        && (function.name.starts_with("__ocml_expm1_") || function.name.starts_with("_Z5expm1"))
}

fn correct_call<'a>(
    (): (),
    instruction: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let result = instruction.result?;
    let (ty, bits, argument) = Type::split_number(call.args.first()?)?;
    let is_zero = emitter.emit(&format!("fcmp oeq {ty} {argument}, zeroinitializer"));
    let plain = emitter.rename(result);
    let truth = bits.with_bits(1);
    let choice = format!("select {truth} {is_zero}, {ty} {argument}, {ty} {plain}");
    emitter.append(&format!("%{result}"), &choice);
    Some(())
}
