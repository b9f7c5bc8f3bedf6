//! Maths functions whose zeros have another sign than OpenCL and C prescribe.

use super::integer::{Emitter, Type};
use super::{Dialect, calls};
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

#[derive(Clone, Copy)]
enum Rule {
    /// A zero argument is the result.
    KeepsZero,
    /// A zero or an infinity gives the zero of its sign.
    Fraction,
    /// A zero result has the argument's sign.
    SignOfArgument,
    /// A zero result is positive.
    Positive,
}

/// The first LLVM that is known to keep the sign of a number that it rounds to zero.
const ROUNDS_RIGHTLY: u32 = 19;

pub(super) fn correct<'a>(
    module: &Module<'a>,
    version: u32,
    dialect: Dialect,
    edits: &mut Edits<'a>,
) {
    calls::correct_each(
        module,
        edits,
        |each| rule(each, version, dialect),
        correct_call,
    );
}

fn rule(function: &Function<'_>, version: u32, dialect: Dialect) -> Option<Rule> {
    if function.body.is_some() {
        return None;
    }
    let name = match function.name.strip_prefix("__ocml_") {
        Some(rest) => rest.split('_').next()?,
        None if function.name.starts_with("_Z") && dialect != Dialect::Hip => function.identifier(),
        None if function.name.starts_with("llvm.round.") => "round",
        None => return None,
    };
    let gives = |ty| function.prefix.contains(ty);
    match name {
        "expm1" => Some(Rule::KeepsZero),
        "fract" => Some(Rule::Fraction),
        "round" if version < ROUNDS_RIGHTLY => Some(Rule::SignOfArgument),
        "log1p" if gives("double") => Some(Rule::KeepsZero),
        "sinh" | "tanh" if gives("half") => Some(Rule::KeepsZero),
        "sinpi" => Some(Rule::SignOfArgument),
        "cospi" => Some(Rule::Positive),
        _ => None,
    }
}

fn correct_call<'a>(
    rule: Rule,
    instruction: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let result = instruction.result?;
    let (ty, bits, argument) = Type::split_number(call.args.first()?)?;
    let plain = emitter.rename(result);
    let mut signed_zero = || {
        let sign = emitter.splat(bits, (-1i128 << (bits.bits - 1)).to_string());
        let integer = emitter.emit(&format!("bitcast {ty} {argument} to {bits}"));
        let zero = emitter.emit(&format!("and {bits} {integer}, {sign}"));
        emitter.emit(&format!("bitcast {bits} {zero} to {ty}"))
    };
    let (zero, compared) = match rule {
        Rule::KeepsZero => (argument.to_owned(), format!("{argument}, zeroinitializer")),
        Rule::Fraction => {
            let zero = signed_zero();
            let twice = emitter.emit(&format!("fadd {ty} {argument}, {argument}"));
            (zero, format!("{argument}, {twice}"))
        }
        Rule::SignOfArgument => (signed_zero(), format!("{plain}, zeroinitializer")),
        Rule::Positive => (
            "zeroinitializer".to_owned(),
            format!("{plain}, zeroinitializer"),
        ),
    };
    let is_zero = emitter.edits.new_name();
    emitter.append(&is_zero, &format!("fcmp oeq {ty} {compared}"));
    let truth = bits.with_bits(1);
    let choice = format!("select {truth} {is_zero}, {ty} {zero}, {ty} {plain}");
    emitter.append(&format!("%{result}"), &choice);
    Some(())
}
