//! Sums and differences of more than 64 bits, whose low half alone is the same in all lanes.
//!
//! The low half is added by scalar instructions and the high half by vector ones, which look for
//! the carry in another register. A hidden operand of that width differs between the lanes.

use super::integer::{Emitter, Type};
use crate::ir::body::Instruction;

pub(super) const FIXED_IN: u32 = 23;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let first = match instruction.opcode {
        // A signed division, and a conversion from a signed number, start by negating it.
        "add" | "sub" | "udiv" | "urem" | "sdiv" | "srem" => instruction.operand(0),
        "sitofp" => instruction.cast().0,
        _ if instruction.is_call() && instruction.text.contains("i128") => {
            let call = instruction.call()?;
            let name = call.callee.strip_prefix("llvm.")?;
            let adds = ["abs.", "add.", "sub.", "mul."]
                .iter()
                .any(|part| name.contains(part));
            *call.args.first().filter(|_| adds)?
        }
        _ => return None,
    };
    let (ty, first) = Type::split(first)?;
    if ty.bits > 64 {
        emitter.hide("xor", ty, first);
    }
    Some(())
}
