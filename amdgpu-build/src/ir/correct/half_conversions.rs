//! Integers that are converted to half with a rounding mode, which older libraries cut to 16 bits.
//!
//! Each call converts a `float` instead. That holds every integer up to far past the largest half.

use std::collections::BTreeSet;

use super::calls;
use super::integer::Emitter;
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

/// The first LLVM whose libraries are known to be right.
pub(super) const FIXED_IN: u32 = 19;

/// The function that stands in for a declared one.
struct StandIn {
    name: String,
    /// The types of its argument and its result.
    from: String,
    to: String,
    cast: &'static str,
}

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let mut declared = BTreeSet::new();
    for function in &module.functions {
        if let Some(StandIn { name, from, to, .. }) = stand_in(function) {
            let is_new = !module.by_name.contains_key(&*name) && declared.insert(name.clone());
            let declaration = is_new.then(|| format!("declare {to} @{name}({from})"));
            edits.replace(function.line, declaration.unwrap_or_default());
        }
    }
    calls::correct_each(module, edits, stand_in, correct_call);
}

fn stand_in(function: &Function<'_>) -> Option<StandIn> {
    let (lanes, mode) = function
        .identifier()
        .strip_prefix("convert_half")?
        .split_once('_')?;
    let (cast, start) = match function.name.strip_suffix(['s', 'i', 'l']) {
        Some(start) => ("sitofp", start),
        None => ("uitofp", function.name.strip_suffix(['t', 'j', 'm'])?),
    };
    let [from, to] = ["float", "half"].map(|element| match lanes {
        "" => element.to_owned(),
        _ => format!("<{lanes} x {element}>"),
    });
    let name = format!("{start}f");
    (function.body.is_none() && mode != "rte").then_some(StandIn {
        name,
        from,
        to,
        cast,
    })
}

fn correct_call<'a>(
    StandIn {
        name,
        from,
        to,
        cast,
    }: StandIn,
    instruction: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let is_attribute = |word: &&str| matches!(*word, "noundef" | "signext" | "zeroext");
    let words = call.args.first()?.split(' ');
    let operand = Vec::from_iter(words.filter(|word| !is_attribute(word))).join(" ");
    let float = emitter.emit(&format!("{cast} {operand} to {from}"));
    emitter.redefine(
        instruction.result?,
        &format!("call {to} @{name}({from} {float})"),
    );
    Some(())
}
