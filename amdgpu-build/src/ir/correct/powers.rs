//! `pow`, `powr` and `rootn`, which the optimiser replaces with functions that differ from them
//! for zeros, infinities and negative numbers. It leaves a call alone that is `nobuiltin`.

use super::calls;
use super::integer::{Emitter, Type};
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module, split_list};

/// The first LLVM that is known to heed `nobuiltin` here. Earlier ones only fold constant powers.
pub(super) const HEEDS_ATTRIBUTE: u32 = 18;

pub(super) fn correct<'a>(module: &Module<'a>, version: u32, edits: &mut Edits<'a>) {
    calls::correct_each(
        module,
        edits,
        power_name,
        |name, instruction, call, emitter| correct_call(version, name, instruction, call, emitter),
    );
    // These also take `fma(x, 0, y)` for `y`.
    if version < HEEDS_ATTRIBUTE {
        let is_fma = |each: &Function<'_>| each.body.is_none() && each.identifier() == "fma";
        calls::correct_each(
            module,
            edits,
            |each| is_fma(each).then_some(()),
            hide_arguments,
        );
    }
}

fn power_name<'a>(function: &Function<'a>) -> Option<&'a str> {
    let name = function.identifier();
    (function.name.starts_with("_Z") && matches!(name, "pow" | "powr" | "rootn")).then_some(name)
}

fn correct_call<'a>(
    version: u32,
    name: &str,
    instruction: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let (flags, rest) = instruction.text.split_once('@')?;
    let is_fast = flags.contains(" fast ") || flags.contains(" nnan ninf nsz ");
    let folds_rightly = match (name, literal(call.args.get(1)?)) {
        // `pow` becomes a square root, or `powr`, which drops the sign of -0 from an odd power.
        // It may also become `pown`, whose power is an `int`.
        ("pow", Some(power)) => {
            let size = power.abs();
            size <= i32::MAX.into() && size != 0.5 && (size == 1.0 || size % 2.0 != 1.0)
        }
        ("powr", Some(power)) => ![0.0, 0.5, 1.0, 2.0].contains(&power.abs()),
        ("rootn", Some(root)) => root.abs() != 2.0,
        // A variable may yet turn out constant.
        _ => false,
    };
    if is_fast || folds_rightly {
        return None;
    }
    if version < HEEDS_ATTRIBUTE {
        let (ty, bits, power) = Type::split_number(call.args[1])?;
        emitter.hide_number(ty, bits, power);
    } else {
        let (_, attributes) = split_list(rest.split_once('(')?.1);
        emitter
            .edits
            .replace(&attributes[..0], " nobuiltin".to_owned());
    }
    Some(())
}

/// An optimiser that does not heed the attribute replaces only a call that has a constant argument.
pub(super) fn hide_arguments<'a>(
    (): (),
    _: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let numbers = call
        .args
        .iter()
        .filter(|arg| !arg.contains(['*', '{']) && !arg.starts_with("ptr"));
    for (ty, bits, value) in numbers.filter_map(|arg| Type::split_number(arg)) {
        emitter.hide_number(ty, bits, value);
    }
    Some(())
}

/// The number in an operand such as `float noundef 2.5e+00`, or in every element of a vector.
fn literal(operand: &str) -> Option<f64> {
    let number = |element: &str| {
        let word = element.trim_end_matches([')', '>']).rsplit(' ').next()?;
        match word.strip_prefix("0x") {
            Some(bits) => u64::from_str_radix(bits, 16).ok().map(f64::from_bits),
            None => word.parse().ok(),
        }
    };
    let mut numbers = operand.split(',').map(number);
    let first = numbers.next()??;
    numbers.all(|each| each == Some(first)).then_some(first)
}
