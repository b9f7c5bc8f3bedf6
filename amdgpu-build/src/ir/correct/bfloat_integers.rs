//! Integers that are converted to bfloat16, which the back end rounds to `float` first.
//!
//! The low bits of a large integer are folded into one that says whether any was set. It then fits
//! a `float`, and still rounds to the same bfloat16.

use super::integer::{Emitter, Type};
use crate::ir::body::Instruction;

/// The bits of a `float`'s significand.
const EXACT_BITS: u32 = 24;
/// A fold leaves the 8 bits of a bfloat16, the one that decides its rounding, and itself.
const KEPT_BITS: u32 = 10;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let is_signed = match instruction.opcode {
        "sitofp" => true,
        "uitofp" => false,
        _ => return None,
    };
    let (operand, to) = instruction.cast();
    // Any flags come before the type.
    let mut starts = std::iter::successors(Some(operand), |rest| Some(rest.split_once(' ')?.1));
    let (ty, given) = starts.find_map(Type::split)?;
    let magnitude = ty.bits.checked_sub(is_signed.into())?;
    if !to.contains("bfloat") || !(EXACT_BITS + 1..=u128::BITS).contains(&magnitude) {
        return None;
    }
    let truth = ty.with_bits(1);
    let mut value = given.to_owned();
    for large in (EXACT_BITS..magnitude).step_by((EXACT_BITS - KEPT_BITS) as usize) {
        let mut apply = |operation: &str, value: &str, constant: i128| {
            let constant = emitter.splat(ty, constant.to_string());
            emitter.emit(&format!("{operation} {ty} {value}, {constant}"))
        };
        let mask = (1 << (large - KEPT_BITS)) - 1;
        let low = apply("and", &value, mask);
        let carried = apply("add", &low, mask);
        let sticky = apply("and", &carried, mask + 1);
        let high = apply("and", &value, !mask);
        let is_small = if is_signed {
            let top = apply("ashr", &value, large.into());
            let moved = apply("add", &top, 1);
            apply("icmp ult", &moved, 2)
        } else {
            let top = apply("lshr", &value, large.into());
            apply("icmp eq", &top, 0)
        };
        let folded = emitter.emit(&format!("or {ty} {high}, {sticky}"));
        value = emitter.emit(&format!(
            "select {truth} {is_small}, {ty} {value}, {ty} {folded}"
        ));
    }
    emitter.edits.replace(given, value);
    Some(())
}
