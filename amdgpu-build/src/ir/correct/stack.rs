//! Memory that a function takes from the stack as it runs, as with `__builtin_alloca`.
//!
//! Where buffer instructions reach the stack, its pointer counts the bytes of a whole wave, and LLVM
//! gives that count as a lane's address. Elsewhere it counts a lane's bytes, and before 23 LLVM
//! moves it by a wave's. Both soon lead beyond the lane's memory.

use super::BackEnd;
use super::blocks::{blocks, loops};
use super::integer::Type;
use crate::ir::body::{Body, Instruction, value};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

/// The last versions that are known to have each fault. A correction would break a right one.
const LAST_WRONG_ADDRESS: u32 = 23;
const LAST_WRONG_SIZE: u32 = 22;
const LANES: &str = "llvm.amdgcn.wavefrontsize";

pub(super) fn corrected(text: &str, back_end: BackEnd) -> Option<String> {
    let module = Module::parse(text);
    let mut edits = Edits::new(text);
    let mut undeclared = Some(LANES).filter(|name| !module.by_name.contains_key(name));
    let [major, minor, _] = back_end.processor.version();
    for function in module.functions.iter().filter(|each| may_grow(each)) {
        let attributes = module.attributes_of(function);
        let is_flat = major >= 11
            || (major == 9 && minor >= 4)
            || attributes.contains("+enable-flat-scratch");
        let last_wrong = match is_flat {
            true => LAST_WRONG_SIZE,
            false => LAST_WRONG_ADDRESS,
        };
        if back_end.version > last_wrong {
            continue;
        }
        let body = Body::parse(function.body.unwrap_or_default());
        let blocks = blocks(function);
        let loops = loops(&blocks);
        for (place, block) in blocks.iter().enumerate() {
            let instructions = block.instructions.iter();
            for alloca in instructions.filter(|each| each.opcode == "alloca") {
                let repeats = loops.iter().any(|each| each.contains(&place));
                if is_fixed(alloca) && !repeats {
                    if place > 0 {
                        hoist(alloca, &body, &mut edits);
                    }
                } else if is_flat {
                    let least_lanes = if major == 9 { 64 } else { 32 };
                    divide_size(alloca, least_lanes, &mut edits);
                } else {
                    if let Some(name) = undeclared.take() {
                        edits.replace(&function.line[..0], format!("declare i32 @{name}()\n"));
                    }
                    divide_address(alloca, &body, &mut edits);
                }
            }
        }
    }
    edits.finish()
}

fn is_fixed(alloca: &Instruction<'_>) -> bool {
    alloca.opcode == "alloca" && value(alloca.operand(1)).is_none()
}

/// Whether there is an `alloca` other than those of fixed size that start the function.
fn may_grow(function: &Function<'_>) -> bool {
    let body = function.body.unwrap_or_default();
    body.matches(" = alloca ").count() > function.instructions().take_while(is_fixed).count()
}

/// Makes the memory a part of the frame, whose size the kernel then states.
fn hoist<'a>(alloca: &Instruction<'a>, body: &Body<'a>, edits: &mut Edits<'a>) -> Option<()> {
    let first_line = body.instructions.first()?.line;
    let moved = edits.insert(first_line, &format!("alloca{}", alloca.text));
    let ty = pointer_type(alloca);
    redefine(alloca, &format!("bitcast {ty} {moved}"), body, edits)
}

/// Asks for a lane's share of the elements. A single element stays too large, which is safe.
fn divide_size<'a>(alloca: &Instruction<'a>, lanes: u32, edits: &mut Edits<'a>) -> Option<()> {
    let (ty, count) = Type::split(alloca.operand(1))?;
    let resize = match ty.bits {
        ..32 => "zext",
        32 => "bitcast",
        _ => "trunc",
    };
    let mut insert = |text: String| edits.insert(alloca.line, &text);
    let count = insert(format!("{resize} {ty} {count} to i32"));
    let padded = insert(format!("add i32 {count}, {}", lanes - 1));
    let share = insert(format!("lshr i32 {padded}, {}", lanes.ilog2()));
    edits.replace(alloca.operand(1), format!("i32 {share}"));
    Some(())
}

fn divide_address<'a>(
    alloca: &Instruction<'a>,
    body: &Body<'a>,
    edits: &mut Edits<'a>,
) -> Option<()> {
    let mut insert = |text: String| edits.insert(alloca.line, &text);
    let pointer = insert(format!("alloca{}", alloca.text));
    let of_wave = insert(format!(
        "ptrtoint {} {pointer} to i32",
        pointer_type(alloca)
    ));
    let lanes = insert(format!("call i32 @{LANES}()"));
    let is_wide = insert(format!("icmp eq i32 {lanes}, 64"));
    let shift = insert(format!("select i1 {is_wide}, i32 6, i32 5"));
    let of_lane = insert(format!("lshr i32 {of_wave}, {shift}"));
    redefine(alloca, &format!("inttoptr i32 {of_lane}"), body, edits)
}

/// Replaces an `alloca` with a cast. The marks of its lifetime go, since they must name an `alloca`.
fn redefine<'a>(
    alloca: &Instruction<'a>,
    cast: &str,
    body: &Body<'a>,
    edits: &mut Edits<'a>,
) -> Option<()> {
    let result = alloca.result?;
    let line = format!("  %{result} = {cast} to {}", pointer_type(alloca));
    edits.replace(alloca.line, line);
    for user in body.users(result) {
        if user.text.contains("@llvm.lifetime.") {
            edits.replace(user.line, String::new());
        }
    }
    Some(())
}

/// Every LLVM reads a typed pointer, unless it points to an untyped one.
fn pointer_type(alloca: &Instruction<'_>) -> String {
    match alloca.operand(0) {
        element if element.starts_with("ptr") => "ptr addrspace(5)".to_owned(),
        element => format!("{element} addrspace(5)*"),
    }
}
