//! `x ? clz(x) : -1` of 8 or 16 bits, which the DAG combiner makes a count in 32.

use super::integer::{Emitter, Type};
use crate::ir::body::Instruction;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if !instruction.is_call() {
        return None;
    }
    let call = instruction.call()?;
    call.callee.strip_prefix("llvm.ctlz.")?;
    let (ty, _) = Type::split(call.args.first()?)?;
    if ty.bits < 32 {
        emitter.hide_result(ty, instruction.result?);
    }
    Some(())
}
