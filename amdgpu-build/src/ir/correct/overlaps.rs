//! Accesses that overlap, at a distance which is no multiple of their elements' size.
//!
//! `load-store-vectorizer` merges them, and rounds that distance down. It merges only elements of
//! one size, so an access that is aligned to less than its elements is given smaller ones.

use super::integer::Emitter;
use crate::ir::body::Instruction;

pub(super) const FIRST: u32 = 22;

/// The notes that hold whatever the type is.
const KEPT_NOTES: [&str; 7] = [
    "!dbg ",
    "!tbaa ",
    "!alias.scope ",
    "!noalias ",
    "!nontemporal ",
    "!invariant.load ",
    "!amdgpu.",
];

pub(super) fn correct<'a>(
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if !matches!(instruction.opcode, "load" | "store") {
        return None;
    }
    let [first, address, alignment, notes @ ..] = instruction.operands() else {
        return None;
    };
    let align: u32 = alignment.strip_prefix("align ")?.parse().ok()?;
    let access = Access::of(first).filter(|access| (1..access.bytes).contains(&align))?;
    let Access { ty, value, .. } = access;
    let count = access.lanes.checked_mul(access.bytes / align)?;
    let pieces = format!("<{count} x i{}>", 8 * align);
    let mut rest = format!("{address}, {alignment}");
    for note in notes {
        if KEPT_NOTES.iter().any(|kept| note.starts_with(kept)) {
            rest += &format!(", {note}");
        }
    }
    // A pointer is cast by way of an integer.
    let number = match ty.starts_with('<') {
        true => format!("<{} x i{}>", access.lanes, 8 * access.bytes),
        false => format!("i{}", 8 * access.bytes),
    };
    let is_pointer = ty.contains("ptr");
    if let Some(result) = instruction.result {
        let loaded = emitter.emit(&format!("load {pieces}, {rest}"));
        let whole = emitter.emit(&format!("bitcast {pieces} {loaded} to {number}"));
        let cast = if is_pointer { "inttoptr" } else { "bitcast" };
        emitter.redefine(result, &format!("{cast} {number} {whole} to {ty}"));
    } else {
        let cast = if is_pointer { "ptrtoint" } else { "bitcast" };
        let whole = emitter.emit(&format!("{cast} {ty} {value} to {number}"));
        let split = emitter.emit(&format!("bitcast {number} {whole} to {pieces}"));
        let store = format!("  store {pieces} {split}, {rest}");
        emitter.edits.replace(instruction.line, store);
    }
    Some(())
}

/// What a load or a store moves.
#[derive(Clone, Copy)]
struct Access<'a> {
    ty: &'a str,
    /// Empty for a load.
    value: &'a str,
    lanes: u32,
    /// The size of an element.
    bytes: u32,
}

impl<'a> Access<'a> {
    /// `None` for what the pass leaves alone, such as a volatile access or a struct.
    fn of(operand: &'a str) -> Option<Self> {
        let (lanes, element, end) = match operand.strip_prefix('<') {
            Some(vector) => {
                let (inside, _) = vector.split_once('>')?;
                let (lanes, element) = inside.split_once(" x ")?;
                (lanes.parse().ok()?, element, inside.len() + 2)
            }
            None => {
                let end = match operand.starts_with("ptr addrspace(") {
                    true => operand.find(')')? + 1,
                    false => operand.find(' ').unwrap_or(operand.len()),
                };
                (1, &operand[..end], end)
            }
        };
        let bytes = match element {
            "i16" | "half" | "bfloat" => 2,
            "i32" | "float" | "ptr addrspace(3)" | "ptr addrspace(5)" => 4,
            "i64" | "double" | "ptr" | "ptr addrspace(1)" | "ptr addrspace(4)" => 8,
            "i128" => 16,
            _ => return None,
        };
        let (ty, value) = operand.split_at(end);
        Some(Self {
            ty,
            value: value.trim_start(),
            lanes,
            bytes,
        })
    }
}
