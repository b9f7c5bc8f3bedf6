//! `length`, `distance` and `normalize` of vectors of halves. ROCm's library scales a short vector
//! up so far that its squares overflow, so each call works in `float` instead.

use super::calls;
use super::integer::{Emitter, Type};
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    for function in &module.functions {
        let Some((name, _)) = in_float(function) else {
            continue;
        };
        let declaration = match module.by_name.contains_key(&*name) {
            true => String::new(),
            false => function.line.replace(function.name, &name),
        };
        edits.replace(function.line, declaration.replace("half", "float"));
    }
    calls::correct_each(module, edits, in_float, correct_call);
}

/// The name of the function that stands in for a declared one, and whether it gives a vector.
fn in_float(function: &Function<'_>) -> Option<(String, bool)> {
    let name = function.identifier();
    let is_faulty = matches!(name, "length" | "distance" | "normalize")
        && function.body.is_none()
        && function.name.contains("_Dh");
    is_faulty.then(|| (function.name.replace("_Dh", "_f"), name == "normalize"))
}

fn correct_call<'a>(
    (name, gives_vector): (String, bool),
    instruction: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let (vector, ..) = Type::split_number(call.args.first()?)?;
    let wide_vector = vector.replace("half", "float");
    let mut args = Vec::new();
    for operand in &call.args {
        let (.., value) = Type::split_number(operand)?;
        let wide = emitter.emit(&format!("fpext {vector} {value} to {wide_vector}"));
        args.push(format!("{wide_vector} {wide}"));
    }
    let (narrow, wide) = match gives_vector {
        true => (vector, &*wide_vector),
        false => ("half", "float"),
    };
    let result = emitter.emit(&format!("call {wide} @{name}({})", args.join(", ")));
    emitter.redefine(
        instruction.result?,
        &format!("fptrunc {wide} {result} to {narrow}"),
    );
    Some(())
}
