//! Unsigned saturation on gfx8, whose 32-bit addition has `clamp` only in its long encoding.
//!
//! Two passes choose the short one and lose the bit. `si-fold-operands` does so to fit in a
//! constant operand, so no saturating operation may have a constant one. That includes those that
//! the DAG combiner makes from other instructions. `si-fix-sgpr-copies` does so when it moves a
//! 64-bit count of zeros to the vector unit, which spoils the count for zero.

use super::integer::{Emitter, Type, literals};
use crate::ir::body::{Call, Instruction};

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if matches!(instruction.opcode, "xor" | "add") {
        return hide_sign_bit(instruction, emitter);
    }
    if !instruction.is_call() {
        return None;
    }
    let call = instruction.call()?;
    let (intrinsic, _) = call.callee.strip_prefix("llvm.")?.rsplit_once('.')?;
    let (ty, first) = Type::split(call.args.first()?)?;
    match intrinsic {
        // 16-bit instructions keep their `clamp`.
        "uadd.sat" | "usub.sat" if ty.bits > 16 => {
            // A variable may yet turn out constant, so both are hidden.
            let (_, second) = Type::split(call.args.get(1)?)?;
            emitter.hide("xor", ty, first);
            emitter.hide("xor", ty, second);
        }
        // `umax(a, b) - b` and `a - umin(a, b)` become saturating subtractions.
        "umax" | "umin" => {
            let (_, second) = Type::split(call.args.get(1)?)?;
            let callee = call.callee;
            let extreme =
                emitter.emit(&format!("call {ty} @{callee}({ty} {first}, {ty} {second})"));
            let zero = emitter.zero(ty);
            emitter.redefine(instruction.result?, &format!("xor {ty} {extreme}, {zero}"));
        }
        "ctlz" | "cttz" if ty.bits > 32 => {
            let count = count_zeros(&call, ty, first, emitter);
            emitter.redefine(instruction.result?, &count);
        }
        _ => {}
    }
    Some(())
}

/// `(x ^ MIN) & (x >> 31)` becomes a saturating subtraction, also as the top half of 64 bits.
fn hide_sign_bit<'a>(instruction: &Instruction<'a>, emitter: &mut Emitter<'a, '_>) -> Option<()> {
    let constant = instruction.operand(1);
    if !constant.contains('-') {
        return None;
    }
    let (ty, _) = Type::split(instruction.operand(0))?;
    let top_word = |n: i128| n.checked_shr(ty.bits.checked_sub(32)?);
    let is_sign_bit = |n: Option<i128>| n.and_then(top_word) == Some(i32::MIN.into());
    if literals(constant).into_iter().any(is_sign_bit) {
        // Subtraction borrows, so it hides the top half too.
        emitter.hide("sub", ty, constant);
    }
    Some(())
}

/// An instruction that gives the count for zero by a comparison that cannot be folded back in.
fn count_zeros(call: &Call<'_>, ty: Type, value: &str, emitter: &mut Emitter<'_, '_>) -> String {
    let count = emitter.emit(&format!(
        "call {ty} @{}({ty} {value}, i1 true)",
        call.callee
    ));
    let zero = emitter.zero(ty);
    let is_zero = emitter.emit(&format!("icmp eq {ty} {value}, {zero}"));
    let width = emitter.splat(ty, ty.bits.to_string());
    let condition = ty.with_bits(1);
    format!("select {condition} {is_zero}, {ty} {width}, {ty} {count}")
}
