//! An element that a variable index picks from a loaded vector.
//!
//! The back end loads that element alone, and takes the new address for one that the lanes share.
//! Every lane then gets the first lane's element. Kernel arguments become loads only there, and so
//! do the vectors that it makes of private arrays. A vector with a hidden element is no load.

use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) const FIXED_IN: u32 = 22;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    optimises: bool,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    match instruction.opcode {
        "extractelement" => drop(value(instruction.operand(1))?),
        "store" if optimises && may_fill_a_vector(body, instruction) => {}
        _ => return None,
    }
    let operand = instruction.operand(0);
    value(operand)?;
    let (ty, whole) = operand.rsplit_once(' ')?;
    let hidden = match ty.strip_prefix('<') {
        None => hide(ty, whole, emitter)?,
        Some(inside) => {
            let (_, element) = inside.strip_suffix('>')?.split_once(" x ")?;
            let first = emitter.emit(&format!("extractelement {operand}, i32 0"));
            let first = hide(element, &first, emitter)?;
            emitter.emit(&format!(
                "insertelement {operand}, {element} {first}, i32 0"
            ))
        }
    };
    emitter.edits.replace(whole, hidden);
    Some(())
}

/// Whether a store may set all of a private array at once.
fn may_fill_a_vector<'a>(body: &LazyBody<'a>, store: &Instruction<'a>) -> bool {
    let is_wide = ["<", "i64 ", "i128 ", "double "].map(|ty| store.operand(0).starts_with(ty));
    if !is_wide.contains(&true) || !store.address().contains("addrspace(5)") {
        return false;
    }
    let maker = value(store.address()).and_then(|address| body.get().maker(address));
    maker.is_some_and(|maker| maker.opcode == "alloca")
}

fn hide(ty: &str, scalar: &str, emitter: &mut Emitter<'_, '_>) -> Option<String> {
    let operand = format!("{ty} {scalar}");
    if ty.starts_with("ptr") {
        let zero = emitter.zero(Type::WORD);
        return Some(emitter.emit(&format!("getelementptr i8, {operand}, i32 {zero}")));
    }
    let bits = match Type::split(&operand) {
        Some((bits, _)) => bits,
        None => Type::split_number(&operand)?.1,
    };
    let integer = emitter.emit(&format!("bitcast {operand} to {bits}"));
    let hidden = emitter.hidden("xor", bits, &integer);
    Some(emitter.emit(&format!("bitcast {bits} {hidden} to {ty}")))
}
