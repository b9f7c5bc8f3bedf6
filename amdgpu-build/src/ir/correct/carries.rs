//! The carry out of `(x + y) + carry`, and the borrow out of `(x - y) - borrow`.
//!
//! `performAddCarrySubCarryCombine` makes one instruction of the two, whose carry then includes
//! that of `x + y`. So the value that a carry is added to is hidden, if the next carry is wanted.

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if !body.widens_bits {
        return None;
    }
    let (first, second) = match instruction.opcode {
        "add" | "sub" => (instruction.operand(0), instruction.operand(1)),
        _ if instruction.is_call() => {
            let call = instruction.call()?;
            let name = call.callee.strip_prefix("llvm.u")?;
            if !name.starts_with("add.with.") && !name.starts_with("sub.with.") {
                return None;
            }
            (*call.args.first()?, Type::split(call.args.get(1)?)?.1)
        }
        _ => return None,
    };
    let (ty, first) = Type::split(first)?;
    // From LLVM 22, a 64-bit carry is made of 32-bit ones.
    if ty.bits < 32 {
        return None;
    }
    let body = body.get();
    let is_carry = |operand| {
        let maker = value(operand).and_then(|name| body.maker(name));
        let source = maker.and_then(|maker| Type::split(maker.cast().0));
        source.is_some_and(|(source, _)| source.bits == 1)
    };
    // `CodeGenPrepare` takes a comparison of the sum, or of the operands, for the carry.
    let is_compared = |name| body.users(name).any(|user| user.opcode == "icmp");
    for (sum, carry) in [(first, second), (second, first)] {
        if let Some(name) = value(sum)
            && is_carry(carry)
            && !is_carry(sum)
            && (instruction.is_call()
                || is_compared(instruction.result?)
                || instruction.opcode == "sub" && is_compared(name))
        {
            emitter.hide("xor", ty, sum);
        }
    }
    Some(())
}
