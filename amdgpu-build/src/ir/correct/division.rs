//! Integer division and remainder.
//!
//! When LLVM knows that both operands are small it divides in `float`, or in 32 bits for 64. It
//! does so in two places, `AMDGPUCodeGenPrepare` and `AMDGPUISelLowering`, with these faults:
//!
//! | Fault | First place | Second place |
//! |---|---|---|
//! | Unsigned operands whose top bits are ones count as small | before 20 | before 23 |
//! | `float` is inexact for numerators of 23 and 24 bits | before 23 | before 24 |
//! | The least value divided by -1 is cut to the operands' width | before 23 | before 24 |
//!
//! The second place serves `-O0`, and the 32-bit bypass of a 64-bit division at every level. Both
//! ask that *both* operands be small, so hiding one leaves the general algorithm, which is right.
//! In a type of 16 bits or less it leaves `float`, but with nothing cut off.

use super::integer::{Emitter, Type, literals};
use crate::ir::body::Instruction;

pub(super) const FIXED_IN: u32 = 24;

/// `folds_constants` is false where the back end may divide by a constant as by any other value.
pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    folds_constants: bool,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let extension = match instruction.opcode {
        "udiv" | "urem" => "zext",
        "sdiv" | "srem" => "sext",
        _ => return None,
    };
    let (ty, numerator) = Type::split(instruction.operand(0))?;
    let divisor = instruction.operand(1);
    match ty.bits {
        // LLVM shifts and subtracts.
        65.. => {}
        // These are widened with zeros or signs, and `float` is exact for them. The third fault is
        // left, because the optimiser puts a division of two `char`s in 16 bits. A remainder is
        // treated alike, so that it can still share that division's code.
        ..=16 if extension == "zext" => {}
        // The type alone would tell that the operands are small.
        17..32 => {
            let wide = ty.with_bits(32);
            let numerator = emitter.emit(&format!("{extension} {ty} {numerator} to {wide}"));
            let divisor = emitter.emit(&format!("{extension} {ty} {divisor} to {wide}"));
            let numerator = emitter.hidden("add", wide, &numerator);
            let opcode = instruction.opcode;
            let result = emitter.emit(&format!("{opcode} {wide} {numerator}, {divisor}"));
            let narrow = format!("trunc {wide} {result} to {ty}");
            emitter.redefine(instruction.result?, &narrow);
        }
        // The sum has 33 unknown bits if the type is wider. An `xor` would look like a hash to
        // LLVM, which would then leave out the bypass.
        _ => match Option::<Vec<_>>::from_iter(literals(divisor)) {
            // Lanes and iterations mostly share a divisor, so it is the cheaper one to hide.
            None => emitter.hide("add", ty, divisor),
            Some(constants) if folds_constants && is_never_narrowed(ty, &constants) => {}
            Some(_) => emitter.hide("add", ty, numerator),
        },
    }
    Some(())
}

/// Whether `divHasSpecialOptimization` keeps a division from the first place. The DAG combiner
/// then makes it a multiplication or a shift before it reaches the second.
fn is_never_narrowed(ty: Type, divisors: &[i128]) -> bool {
    let is_power_of_two = |n: &i128| u128::try_from(*n).is_ok_and(u128::is_power_of_two);
    ty.bits <= 32 || divisors.iter().all(is_power_of_two)
}
