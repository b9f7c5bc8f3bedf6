//! `__builtin_sin`, `cos`, `sincos`, `pow`, `powi` and `fmod`, for which the back end has only rough instructions.
//! Unless arithmetic is relaxed, they become calls to the library, as the plain names are.

use std::collections::BTreeMap;

use super::integer::{Emitter, Type};
use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::has;
use crate::ir::module::Module;

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let is_declared = module
        .functions
        .iter()
        .any(|each| rough(each.name).is_some());
    let mut declarations = BTreeMap::new();
    for function in &module.functions {
        if !is_declared && !has(function.body.unwrap_or_default(), " = frem ") {
            continue;
        }
        let mut emitter = Emitter::new(edits);
        for instruction in function.instructions() {
            emitter.visit(instruction.line);
            call_library(&instruction, &mut emitter, &mut declarations);
        }
    }
    declarations.retain(|name, _| !module.by_name.contains_key(name.as_str()));
    if let Some(first) = module.functions.first()
        && !declarations.is_empty()
    {
        edits.replace(&first.line[..0], declarations.into_values().collect());
    }
}

/// The library's functions that give the results of an intrinsic, if it is one of those.
fn rough(intrinsic: &str) -> Option<&'static [&'static str]> {
    Some(match intrinsic.strip_prefix("llvm.")?.split_once('.')?.0 {
        "sin" => &["sin"],
        "cos" => &["cos"],
        "sincos" => &["sin", "cos"],
        "pow" => &["pow"],
        "powi" => &["pown"],
        // The back end has nothing at all for these.
        "tan" => &["tan"],
        "asin" => &["asin"],
        "acos" => &["acos"],
        "atan" => &["atan"],
        "atan2" => &["atan2"],
        "sinh" => &["sinh"],
        "cosh" => &["cosh"],
        "tanh" => &["tanh"],
        _ => return None,
    })
}

/// Replaces the instruction, and adds the functions that it now calls to `declarations`, by name.
fn call_library<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
    declarations: &mut BTreeMap<String, String>,
) -> Option<()> {
    let (names, mut operands) = match instruction.opcode {
        "frem" => (&["fmod"][..], instruction.operands().get(..2)?.to_vec()),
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
    let (given, bits, _) = Type::split_number(operands.first()?)?;
    // The library has nothing for bfloat16.
    let ty = given.replace("bfloat", "float");
    let element = ty.trim_end_matches('>').rsplit(' ').next()?;
    let size = if ty == given { bits.bits } else { 32 };
    // All the elements of a vector have one integer power.
    let power = operands.pop_if(|_| names == ["pown"]);
    let mut values = Vec::new();
    for operand in operands {
        // The second operand of an `frem` comes with no type.
        let value = match operand.split_once(given) {
            Some((flags, value)) if !flags.contains(['%', '<', '(']) => value.trim_start(),
            _ => operand,
        };
        values.push(match ty == given {
            true => value.to_owned(),
            false => emitter.emit(&format!("fpext {given} {value} to {ty}")),
        });
    }
    let mut results = Vec::new();
    for name in names {
        let name = format!("__ocml_{name}_f{size}");
        let call = |values: &[String]| {
            let args = values.iter().map(|each| format!("{element} {each}"));
            let args: Vec<_> = args.chain(power.map(String::from)).collect();
            format!("call {element} @{name}({})", args.join(", "))
        };
        let mut result = match bits.lanes {
            None => emitter.emit(&call(&values)),
            Some(_) => "poison".to_owned(),
        };
        for lane in 0..bits.lanes.unwrap_or(0) {
            let part = |each| emitter.emit(&format!("extractelement {ty} {each}, i32 {lane}"));
            let parts: Vec<_> = values.iter().map(part).collect();
            let part = emitter.emit(&call(&parts));
            result = emitter.emit(&format!(
                "insertelement {ty} {result}, {element} {part}, i32 {lane}"
            ));
        }
        if ty != given {
            result = emitter.emit(&format!("fptrunc {ty} {result} to {given}"));
        }
        results.push(result);
        let mut params = vec![element; values.len()];
        params.extend(power.map(|_| "i32"));
        let declaration = format!("declare {element} @{name}({})\n", params.join(", "));
        declarations.insert(name, declaration);
    }
    let last = match &results[..] {
        [sine, cosine] => {
            let pair = format!("{{ {given}, {given} }}");
            let first = emitter.emit(&format!("insertvalue {pair} poison, {given} {sine}, 0"));
            format!("insertvalue {pair} {first}, {given} {cosine}, 1")
        }
        _ => format!("bitcast {given} {} to {given}", results[0]),
    };
    emitter.redefine(instruction.result?, &last);
    Some(())
}
