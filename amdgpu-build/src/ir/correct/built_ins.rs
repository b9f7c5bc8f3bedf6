//! `__builtin_sin`, `cos`, `pow` and `fmod`, for which the back end has only rough instructions.
//! Unless arithmetic is relaxed, they become calls to the library, as the plain names are.

use std::collections::BTreeSet;

use super::integer::{Emitter, Type};
use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::has;
use crate::ir::module::Module;

const NAMES: [&str; 3] = ["sin", "cos", "pow"];

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let is_declared = module
        .functions
        .iter()
        .any(|each| rough(each.name).is_some());
    let mut declarations = BTreeSet::new();
    for function in &module.functions {
        if !is_declared && !has(function.body.unwrap_or_default(), " = frem ") {
            continue;
        }
        let mut emitter = Emitter::new(edits);
        for instruction in function.instructions() {
            emitter.visit(instruction.line);
            if let Some((name, declaration)) = call_library(&instruction, &mut emitter)
                && !module.by_name.contains_key(&*name)
            {
                declarations.insert(declaration);
            }
        }
    }
    if let Some(first) = module.functions.first()
        && !declarations.is_empty()
    {
        edits.replace(&first.line[..0], String::from_iter(declarations));
    }
}

/// The function that an intrinsic stands for, if it is one of those.
fn rough(intrinsic: &str) -> Option<&str> {
    let (name, _) = intrinsic.strip_prefix("llvm.")?.split_once('.')?;
    NAMES.contains(&name).then_some(name)
}

/// Gives the name and the declaration of the function that the instruction now calls.
fn call_library<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<(String, String)> {
    let (name, operands) = match instruction.opcode {
        "frem" => ("fmod", instruction.operands().get(..2)?.to_vec()),
        _ if instruction.is_call() => {
            let call = instruction.call()?;
            (rough(call.callee)?, call.args)
        }
        _ => return None,
    };
    let mut words = instruction.text.split(' ');
    if words.any(|word| matches!(word, "afn" | "fast")) {
        return None;
    }
    let (ty, bits, _) = Type::split_number(operands.first()?)?;
    let element = ty.trim_end_matches('>').rsplit(' ').next()?;
    if element == "bfloat" {
        return None;
    }
    // The second operand of an `frem` comes with no type.
    let value = |operand: &'a str| match operand.split_once(ty) {
        Some((flags, value)) if !flags.contains(['%', '<', '(']) => value.trim_start(),
        _ => operand,
    };
    let name = format!("__ocml_{name}_f{}", bits.bits);
    let call = |values: Vec<String>| {
        let args: Vec<_> = values
            .iter()
            .map(|each| format!("{element} {each}"))
            .collect();
        format!("call {element} @{name}({})", args.join(", "))
    };
    let last = match bits.lanes {
        None => call(operands.iter().map(|each| value(each).to_owned()).collect()),
        Some(lanes) => {
            let mut vector = "poison".to_owned();
            for lane in 0..lanes {
                let part = |each: &&'a str| {
                    emitter.emit(&format!("extractelement {ty} {}, i32 {lane}", value(each)))
                };
                let parts = operands.iter().map(part).collect();
                let part = emitter.emit(&call(parts));
                vector = emitter.emit(&format!(
                    "insertelement {ty} {vector}, {element} {part}, i32 {lane}"
                ));
            }
            format!("bitcast {ty} {vector} to {ty}")
        }
    };
    emitter.redefine(instruction.result?, &last);
    let params = vec![element; operands.len()].join(", ");
    let declaration = format!("declare {element} @{name}({params})\n");
    Some((name, declaration))
}
