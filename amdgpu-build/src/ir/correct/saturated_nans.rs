//! `convert_int_sat` and its kin, which in ROCm's library give the least value for a NaN. OpenCL
//! asks for 0, so they get a zero in its place.

use super::calls;
use super::integer::{Emitter, Type};
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    calls::correct_each(module, edits, saturates_a_float, correct_call);
}

fn saturates_a_float(function: &Function<'_>) -> Option<()> {
    let name = function.identifier().strip_prefix("convert_")?;
    let is_signed = !name.starts_with('u');
    let takes_float = function.name.ends_with(['f', 'd']) || function.name.ends_with("Dh");
    (function.body.is_none() && is_signed && name.contains("_sat") && takes_float).then_some(())
}

fn correct_call<'a>(
    (): (),
    _: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let (ty, bits, argument) = Type::split_number(call.args.first()?)?;
    let is_nan = emitter.emit(&format!("fcmp uno {ty} {argument}, zeroinitializer"));
    let truth = bits.with_bits(1);
    let choice = format!("select {truth} {is_nan}, {ty} zeroinitializer, {ty} {argument}");
    let number = emitter.emit(&choice);
    emitter.edits.replace(argument, number);
    Some(())
}
