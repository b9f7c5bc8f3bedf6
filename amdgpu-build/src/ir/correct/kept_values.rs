//! The values that a lane keeps when it leaves a loop, on processors with one file of vector and
//! accumulation registers.
//!
//! A value that LLVM takes to differ between lanes can still end in a scalar register, as when it is
//! the one element of a vector that they share. From LLVM 22 nothing holds the lanes' copy of it in
//! the loop, so they all read the last iteration's. Here a vector instruction makes that copy.

use std::collections::HashMap;

use super::blocks::{Block, blocks, loops};
use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::module::{Function, split_list, split_name};

pub(super) const FIRST: u32 = 22;
/// More than all of a lane's registers hold.
const MAX_BITS: u32 = 1 << 16;

pub(super) fn correct<'a>(function: &Function<'a>, edits: &mut Edits<'a>) {
    let blocks = blocks(function);
    let loops = loops(&blocks);
    let mut homes = HashMap::new();
    for &home in loops.iter().flatten() {
        let instructions = blocks[home].instructions.iter();
        let doubtful = instructions.filter(|each| !is_made_by_each_lane(each));
        homes.extend(doubtful.filter_map(|each| Some((each.result?, home))));
    }
    let mut copies = HashMap::new();
    for (place, block) in blocks.iter().enumerate() {
        for user in &block.instructions {
            for (at, _) in user.text.match_indices('%') {
                let name = split_name(&user.text[at + 1..]).0;
                let Some(&home) = homes.get(name) else {
                    continue;
                };
                let mut around = loops.iter().filter(|each| each.contains(&home));
                let is_quoted = || user.text[..at].matches('"').count() % 2 == 1;
                if around.all(|each| each.contains(&place)) || is_quoted() {
                    continue;
                }
                let copy = copies
                    .entry(name)
                    .or_insert_with(|| copy_for(user, at, name, &blocks[home], edits));
                if let Some(copy) = copy {
                    edits.replace(&user.text[at..=at + name.len()], copy.clone());
                }
            }
        }
    }
}

/// Whether the result is in a scalar register only if LLVM knows that the lanes share it. These
/// processors have no scalar arithmetic in floating point.
fn is_made_by_each_lane(instruction: &Instruction<'_>) -> bool {
    // A constant element may turn its operation into a plain copy.
    let has_constant_elements = instruction.text.contains("> <");
    match instruction.opcode {
        "phi" => instruction.text.matches(" ]").count() > 1,
        "fadd" | "fsub" | "fmul" | "fdiv" => !has_constant_elements,
        _ if instruction.is_call() => instruction.call().is_some_and(|call| {
            let starts = |prefix| call.callee.starts_with(prefix);
            let multiplies = starts("llvm.fma.") || starts("llvm.fmuladd.");
            starts("llvm.amdgcn.mfma.")
                || starts("llvm.amdgcn.smfmac.")
                || multiplies && !has_constant_elements
        }),
        _ => false,
    }
}

/// Copies the value `name`, which stands at byte `at` of the text of `user`, at the end of `home`.
fn copy_for<'a>(
    user: &Instruction<'a>,
    at: usize,
    name: &str,
    home: &Block<'a>,
    edits: &mut Edits<'a>,
) -> Option<String> {
    let end = home
        .instructions
        .last()
        .filter(|end| end.result.is_none())?;
    let mut value = format!("%{name}");
    if user.text[at + value.len()..].starts_with('(') {
        return copy(&value, ("ptr", 64), end.line, edits);
    }
    let typed = typed_operand(user, at);
    let Some(fields) = typed.strip_prefix("{ ") else {
        return copy(&value, first_type(typed)?, end.line, edits);
    };
    let whole = &typed[..=typed.rfind('}')?];
    for (index, field) in split_list(fields).0.into_iter().enumerate() {
        if let Some((ty, bits)) = first_type(field) {
            let part = edits.insert(end.line, &format!("extractvalue {whole} {value}, {index}"));
            let part = copy(&part, (ty, bits), end.line, edits)?;
            let insert = format!("insertvalue {whole} {value}, {ty} {part}, {index}");
            value = edits.insert(end.line, &insert);
        }
    }
    Some(value)
}

/// The text that states the type of the value at byte `at` of the instruction's text.
fn typed_operand<'a>(user: &Instruction<'a>, at: usize) -> &'a str {
    let mut depth = 0;
    let before = &user.text[..at];
    let start = before.rfind(|c| {
        depth += i32::from(")]}>".contains(c)) - i32::from("([{<".contains(c));
        depth < 0 || (depth == 0 && c == ',')
    });
    match before[start.map_or(0, |start| start + 1)..].trim() {
        // A `phi` and an operator state their type once.
        "" => user.operand(0).split(" [ ").next().unwrap_or_default(),
        typed => typed,
    }
}

/// `None` for truth values, which live in masks, and for arrays, structs and pointers to buffers.
fn first_type(text: &str) -> Option<(&str, u32)> {
    let mut rest = text.trim_start();
    loop {
        let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
        if let Some(lanes) = word.strip_prefix('<') {
            let ty = &rest[..=rest.find('>')?];
            let bits = number_bits(ty.strip_suffix('>')?.rsplit(' ').next()?)?;
            return Some((ty, bits.checked_mul(lanes.parse().ok()?)?));
        }
        if word == "ptr" {
            return match after.strip_prefix("addrspace(") {
                None => Some((word, 64)),
                Some(space) => match space.split_once(')')?.0 {
                    "1" | "4" => Some((&rest[..=rest.find(')')?], 64)),
                    "3" | "5" | "6" => Some((&rest[..=rest.find(')')?], 32)),
                    _ => None,
                },
            };
        }
        if let Some(bits) = number_bits(word) {
            return Some((word, bits));
        }
        // All that stands before a type is flags.
        if word.is_empty() || !word.bytes().all(|c| c.is_ascii_lowercase() || c == b'_') {
            return None;
        }
        rest = after;
    }
}

fn number_bits(ty: &str) -> Option<u32> {
    match ty {
        "half" | "bfloat" => Some(16),
        "float" => Some(32),
        "double" => Some(64),
        "i1" => None,
        _ => ty.strip_prefix('i')?.parse().ok(),
    }
}

/// Copies a value before `line`. `v_sad_u8` of two zeros is a copy that has no scalar form, and that
/// LLVM still takes for shared if its operand is.
fn copy<'a>(
    value: &str,
    (ty, bits): (&str, u32),
    line: &'a str,
    edits: &mut Edits<'a>,
) -> Option<String> {
    if bits > MAX_BITS {
        return None;
    }
    let [to_integer, from_integer] = match ty.starts_with("ptr") {
        true => ["ptrtoint", "inttoptr"],
        false => ["bitcast"; 2],
    };
    let count = bits.div_ceil(32);
    let [widen, narrow] = match bits % 32 {
        0 => ["bitcast"; 2],
        _ => ["zext", "trunc"],
    };
    let (whole, words) = (format!("i{}", 32 * count), format!("<{count} x i32>"));
    let mut insert = |text: String| edits.insert(line, &text);
    let integer = insert(format!("{to_integer} {ty} {value} to i{bits}"));
    let padded = insert(format!("{widen} i{bits} {integer} to {whole}"));
    let mut value = insert(format!("bitcast {whole} {padded} to {words}"));
    let mut anchors = String::new();
    for index in 0..count {
        let word = insert(format!("extractelement {words} {value}, i32 {index}"));
        let word = insert(format!(
            "call i32 @llvm.amdgcn.sad.u8(i32 0, i32 0, i32 {word})"
        ));
        value = insert(format!(
            "insertelement {words} {value}, i32 {word}, i32 {index}"
        ));
        // A use in the loop keeps the copy from sinking out of it.
        anchors +=
            &format!("  call void asm sideeffect \"\", \"v\"(i32 {word}) nounwind readnone\n");
    }
    let padded = insert(format!("bitcast {words} {value} to {whole}"));
    let integer = insert(format!("{narrow} {whole} {padded} to i{bits}"));
    let copy = insert(format!("{from_integer} i{bits} {integer} to {ty}"));
    edits.replace(&line[..0], anchors);
    Some(copy)
}
