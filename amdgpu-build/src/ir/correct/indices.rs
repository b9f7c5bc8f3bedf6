//! A vector's index that is a variable.
//!
//! LLVM 22 compares a shared one that has a single unknown bit with both of its values by one test,
//! and takes the same answer for each. So it is hidden. At `-O0`, LLVM 15 loses an element that
//! takes two turns of its loop over the lanes' indices, so each element is chosen apart there.

use super::integer::{Emitter, Type};
use crate::ir::body::{Instruction, value};

pub(super) const VERSION: u32 = 22;
/// The first LLVM that is known to keep the element.
pub(super) const KEEPS_ELEMENTS: u32 = 19;

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let index = match instruction.opcode {
        "extractelement" => instruction.operand(1),
        "insertelement" => instruction.operand(2),
        _ => return None,
    };
    value(index)?;
    let (ty, index) = Type::split(index)?;
    emitter.hide("xor", ty, index);
    Some(())
}

/// Replaces an `insertelement` at a variable index with one for each element.
pub(super) fn choose_each<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "insertelement" {
        return None;
    }
    let [vector, element, index, ..] = *instruction.operands() else {
        return None;
    };
    value(index)?;
    let (inside, whole) = vector.strip_prefix('<')?.split_once("> ")?;
    let (lanes, element_type) = inside.split_once(" x ")?;
    let mut whole = whole.to_owned();
    for lane in 0..lanes.parse::<u8>().ok()? {
        let is_chosen = emitter.emit(&format!("icmp eq {index}, {lane}"));
        let old = emitter.emit(&format!("extractelement {vector}, i32 {lane}"));
        let new = emitter.emit(&format!(
            "select i1 {is_chosen}, {element}, {element_type} {old}"
        ));
        whole = emitter.emit(&format!(
            "insertelement <{inside}> {whole}, {element_type} {new}, i32 {lane}"
        ));
    }
    emitter.redefine(instruction.result?, &format!("freeze <{inside}> {whole}"));
    Some(())
}
