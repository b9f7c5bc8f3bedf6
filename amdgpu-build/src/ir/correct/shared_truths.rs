//! The sum of a number and an `xor` of truth values, all of which the lanes share.
//!
//! That truth becomes a carry, which is set if any bit of its mask is. An `xor` can set the bits of
//! lanes that are not running. So the number that it is widened to is hidden.

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Body, Instruction, value};

/// Past so many operations on truth values, one of them is taken for an `xor`.
const MAX_DEPTH: u32 = 4;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if !body.widens_bits || !matches!(instruction.opcode, "zext" | "sext") {
        return None;
    }
    let (operand, wide) = instruction.cast();
    let (from, truth) = Type::split(operand)?;
    let (_, bits) = wide.trim_end_matches('>').rsplit_once('i')?;
    if from.bits == 1 && has_xor(body.get(), truth, 0) {
        let ty = from.with_bits(bits.parse().ok()?);
        emitter.hide_number_result(wide, ty, instruction.result?);
    }
    Some(())
}

fn has_xor(body: &Body<'_>, truth: &str, depth: u32) -> bool {
    let Some(maker) = value(truth).and_then(|name| body.maker(name)) else {
        return false;
    };
    match maker.opcode {
        "xor" => true,
        "and" | "or" | "select" | "freeze" => {
            let mut operands = maker.operands().iter();
            depth == MAX_DEPTH || operands.any(|each| has_xor(body, each, depth + 1))
        }
        _ => false,
    }
}
