//! Products of halves in a module that keeps `v_dot2_f32_f16`.
//!
//! `performFMACombine` makes that instruction, which flushes denormals, of two multiply-adds whose
//! factors are all widened elements of vectors. One hidden factor in each keeps them apart.

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Body, Instruction, value};

/// Unreachable code may make a value of itself.
const MAX_STEPS: usize = 16;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let factors = if instruction.opcode == "fmul" {
        [instruction.operand(0), instruction.operand(1)]
    } else if instruction.is_call() {
        let call = instruction.call()?;
        let name = call.callee.strip_prefix("llvm.fm")?;
        name.strip_prefix("a.").or(name.strip_prefix("uladd."))?;
        *call.args.first_chunk()?
    } else {
        return None;
    };
    let (ty, bits, first) = Type::split_number(factors[0])?;
    let is_half = |factor| may_be_widened(body.get(), factor, MAX_STEPS);
    if bits.bits == 32 && factors.into_iter().all(is_half) {
        emitter.hide_number(ty, bits, first);
    }
    Some(())
}

fn may_be_widened(body: &Body<'_>, operand: &str, steps: usize) -> bool {
    let Some(maker) = value(operand).and_then(|name| body.maker(name)) else {
        return false;
    };
    let follow = |index, steps| may_be_widened(body, maker.operand(index), steps);
    match maker.opcode {
        "fpext" => true,
        _ if steps == 0 => true,
        "extractelement" | "fneg" | "freeze" => follow(0, steps - 1),
        "insertelement" | "shufflevector" => follow(0, steps / 2) || follow(1, steps / 2),
        _ => false,
    }
}
