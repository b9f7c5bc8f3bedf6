//! Atomic additions of floats at an address that the lanes share.
//!
//! The back end sums the wave's values first, and adds that once. No order of the additions may give
//! that result: it can overflow where none does. So the address gets a zero from a vector register.

use super::integer::Emitter;
use crate::ir::body::{Instruction, pointer_type};

/// The first LLVM that may do so.
pub(super) const FIRST: u32 = 17;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "atomicrmw" {
        return None;
    }
    let operation = instruction.operand(0).trim_start_matches("volatile ");
    let ("fadd" | "fsub", address) = operation.split_once(' ')? else {
        return None;
    };
    let zero = emitter.zero_in_each_lane();
    let moved = emitter.emit(&format!("getelementptr i8, {address}, i32 {zero}"));
    let pointer = pointer_type(address);
    emitter.edits.replace(address, format!("{pointer} {moved}"));
    Some(())
}
