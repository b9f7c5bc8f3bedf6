//! The sign of zero, which instruction selection loses in three ways.
//!
//! It takes `0 - x` for `-x`, packs a 16-bit -0 as if it were 0, and makes `x < 0 ? x : 0` a minimum,
//! which is -0 for -0. So the zero is hidden.

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

const ZEROS: [&str; 4] = ["0.000000e+00", "0xH0000", "0xR0000", "zeroinitializer"];
const NEGATIVE_ZEROS: [&str; 3] = ["-0.000000e+00", "0xH8000", "0xR8000"];

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let ignores_sign = || mentions(instruction.text, &["nsz", "fast"]);
    match instruction.opcode {
        "fsub" if !ignores_sign() && may_hold_zero(body, instruction.operand(0)) => {
            let (ty, bits, zero) = Type::split_number(instruction.operand(0))?;
            emitter.hide_number(ty, bits, zero);
        }
        // One element's `-x + 0` becomes `0 - x` only in the back end.
        "fadd"
            if instruction.text.contains('<')
                && !ignores_sign()
                && mentions(instruction.operand(1), &ZEROS) =>
        {
            let (ty, bits, _) = Type::split_number(instruction.operand(0))?;
            emitter.hide_number(ty, bits, instruction.operand(1));
        }
        "insertelement" | "shufflevector" => {
            for operand in instruction.operands().iter().take(2) {
                if is_hidden(operand)
                    && let Some((ty, bits, zero)) = Type::split_number(operand)
                {
                    emitter.hide_number(ty, bits, zero);
                }
            }
        }
        "fcmp" if !ignores_sign() => {
            let compared = instruction.operand(1);
            // A maximum with +0, and a minimum with -0, give that constant for either zero.
            let chosen: &[&str] = match instruction.operand(0) {
                first if mentions(first, &["olt", "uge"]) => &ZEROS,
                first if mentions(first, &["ogt", "ule"]) => &NEGATIVE_ZEROS,
                _ => return None,
            };
            if !mentions(compared, &ZEROS) && !mentions(compared, &NEGATIVE_ZEROS) {
                return None;
            }
            let (ty, bits, tested) = Type::split_number(instruction.operand(0))?;
            let chooses = |user: &Instruction<'_>| {
                user.opcode == "select"
                    && mentions(user.text, chosen)
                    && mentions(user.text, &[tested])
            };
            if body.get().users(instruction.result?).any(chooses) {
                emitter.hide_number(ty, bits, compared);
            }
        }
        _ => {}
    }
    Some(())
}

/// Whether a constant that a vector is built from is hidden here. The back end may yet negate a +0.
pub(super) fn is_hidden(operand: &str) -> bool {
    (operand.contains("half") || operand.contains("bfloat"))
        && (mentions(operand, &NEGATIVE_ZEROS) || mentions(operand, &ZEROS))
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let mut all = text.split(' ');
    all.any(|word| words.contains(&word.trim_end_matches([',', '>', ')'])))
}

/// Whether an operand is +0, or a vector that may have been built with one.
fn may_hold_zero(body: &LazyBody<'_>, operand: &str) -> bool {
    let maker = value(operand).filter(|_| operand.contains('<'));
    let Some(maker) = maker.and_then(|name| body.get().maker(name)) else {
        return mentions(operand, &ZEROS);
    };
    // A splat has one variable, and is the commonest such vector.
    let is_splat = maker.opcode == "shufflevector" && maker.operand(2).ends_with("zeroinitializer");
    matches!(maker.opcode, "insertelement" | "shufflevector") && !is_splat
}
