//! `0 - x`, which instruction selection takes for `-x`. The two differ where `x` is zero.

use super::integer::{Emitter, Type};
use crate::ir::body::Instruction;

pub(super) const FIRST: u32 = 16;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "fsub" {
        return None;
    }
    let operand = instruction.operand(0);
    let ignores_sign = |word| matches!(word, "nsz" | "fast");
    let is_zero = |word: &str| {
        let number = word.trim_end_matches([',', '>', ')']);
        matches!(
            number,
            "0.000000e+00" | "0xH0000" | "0xR0000" | "zeroinitializer"
        )
    };
    if operand.split(' ').any(is_zero) && !operand.split(' ').any(ignores_sign) {
        let (ty, bits, zero) = Type::split_number(operand)?;
        emitter.hide_number(ty, bits, zero);
    }
    Some(())
}
