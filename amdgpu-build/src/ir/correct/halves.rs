//! `vloada_half3` and `vstorea_half3`, which touch four halves in ROCm's library.
//!
//! OpenCL defines them as three halves at `p + 4 * offset`. Each call becomes one of the unaligned
//! function at that address, which rounds in the same way.

use super::calls;
use super::integer::Emitter;
use crate::ir::body::{Call, Instruction, pointer_type};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    for function in &module.functions {
        let Some(unaligned) = unaligned_name(function) else {
            continue;
        };
        if module.by_name.contains_key(&*unaligned) {
            edits.replace(function.line, String::new());
        } else {
            edits.replace(function.name, unaligned);
        }
    }
    calls::correct_each(module, edits, unaligned_name, correct_call);
}

/// The name of the function that stands in for a declared one.
fn unaligned_name(function: &Function<'_>) -> Option<String> {
    if function.body.is_some() {
        return None;
    }
    let aligned = function.identifier();
    let unaligned = match aligned.strip_prefix("vstorea_half3") {
        Some(rounding @ ("" | "_rte" | "_rtz" | "_rtp" | "_rtn")) => {
            format!("vstore_half3{rounding}")
        }
        None if aligned == "vloada_half3" => "vload_half3".to_owned(),
        _ => return None,
    };
    let params = function
        .name
        .strip_prefix(&format!("_Z{}{aligned}", aligned.len()))?;
    Some(format!("_Z{}{unaligned}{params}", unaligned.len()))
}

fn correct_call<'a>(
    unaligned: String,
    instruction: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let edits = &mut *emitter.edits;
    let [.., offset_arg, pointer_arg] = call.args[..] else {
        return None;
    };
    // Clang gives these two no other attribute, and `noundef` is no part of an operand.
    let offset = offset_arg.replacen(" noundef ", " ", 1);
    let pointer = pointer_arg.replacen(" noundef ", " ", 1);
    let index = edits.insert(instruction.line, &format!("shl {offset}, 2"));
    let address = format!("getelementptr half, {pointer}, i64 {index}");
    let address = edits.insert(instruction.line, &address);
    edits.replace(call.callee, unaligned);
    edits.replace(offset_arg, "i64 0".to_owned());
    edits.replace(pointer_arg, format!("{} {address}", pointer_type(&pointer)));
    Some(())
}
