//! Products of `float` that are narrowed to 16 bits.
//!
//! Instruction selection makes one `v_fma_mixlo` or `v_mad_mixlo` of the two steps, and gives it +0
//! to add. That turns a product of -0 into +0.

use amdgpu_object::Family;

use super::BackEnd;
use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

const FIRST: u32 = 16;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    back_end: BackEnd,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "fptrunc"
        || back_end.version < FIRST
        || back_end.processor.family() == Family::Gfx8
    {
        return None;
    }
    let (operand, narrow) = instruction.cast();
    let (ty, bits, number) = Type::split_number(operand)?;
    let mixes_bfloat = back_end.processor.version() >= [12, 5, 0];
    if bits.bits != 32 || !(narrow.contains("half") || mixes_bfloat) {
        return None;
    }
    // Only the optimiser reduces a sum with -0 to its other term before the back end does.
    let maker = body.get().maker(value(number)?)?;
    if !back_end.optimises || may_be_product(maker) {
        emitter.hide_number(ty, bits, number);
    }
    Some(())
}

/// The back end also ends quotients and functions with a multiplication, and looks through signs and
/// vectors. So this lists what cannot be one, and the products whose sign of zero is free.
fn may_be_product(maker: &Instruction<'_>) -> bool {
    match maker.opcode {
        "load" | "phi" | "fadd" | "fsub" | "sitofp" | "uitofp" => false,
        "fmul" => !(maker.text.split(' ')).any(|word| matches!(word, "nsz" | "fast")),
        _ if maker.is_call() => !maker.call().is_some_and(|call| {
            call.callee.starts_with("llvm.fma.") || call.callee.starts_with("llvm.fmuladd.")
        }),
        _ => true,
    }
}
