//! A negated `clamp`, whose `v_med3` gets the negations of its operands instead.
//!
//! That instruction gives the least operand for a NaN, so the result is the wrong bound. A median
//! is hidden if a negation can be moved back to it.

use std::collections::HashSet;

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Body, Instruction, value};

pub(super) const FIXED_IN: u32 = 23;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let text = instruction.text;
    if !instruction.is_call() || text.contains(" nnan ") || text.contains(" fast ") {
        return None;
    }
    let call = instruction.call()?;
    // The back end makes a median of `min(max(x, a), b)`, for constant bounds.
    let is_maximum = |operand: &str| {
        let maker = value(operand).and_then(|name| body.get().maker(name));
        maker.is_some_and(|maker| maker.text.contains("@llvm.max"))
    };
    let is_median = match call.args[..] {
        [_, _, _] => call.callee.starts_with("llvm.amdgcn.fmed3."),
        [first, bound] => {
            call.callee.starts_with("llvm.min") && value(bound).is_none() && is_maximum(first)
        }
        _ => false,
    };
    if is_median && is_negated(body.get(), instruction) {
        let (ty, bits, _) = Type::split_number(call.args[0])?;
        emitter.hide_number_result(ty, bits, instruction.result?);
    }
    Some(())
}

fn is_negated<'a>(body: &Body<'a>, median: &Instruction<'a>) -> bool {
    let mut seen = HashSet::new();
    let mut pending = Vec::from_iter(median.result);
    while let Some(name) = pending.pop() {
        for user in body.users(name).filter(|user| seen.insert(user.index)) {
            // `performFNegCombine` moves a negation through arithmetic and conversions.
            let passes = match user.opcode {
                "fneg" | "fsub" | "xor" => return true,
                "fmul" | "fadd" | "fdiv" | "fpext" | "fptrunc" | "select" | "freeze" => true,
                "bitcast" | "insertelement" | "extractelement" | "shufflevector" => true,
                _ => user.is_call() && user.text.contains("@llvm."),
            };
            // A product with -1 or -2 becomes a negation.
            let factors = ["-1.000000e+00", "-2.000000e+00", "0xHBC00", "0xHC000"];
            if passes && factors.iter().any(|factor| user.text.contains(factor)) {
                return true;
            }
            pending.extend(user.result.filter(|_| passes));
        }
    }
    false
}
