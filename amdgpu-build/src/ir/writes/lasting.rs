//! A copy of a module whose writes the optimiser cannot hide.
//!
//! The optimiser deletes a write that a later one undoes, or that stores what is there. If the code
//! is built without it, that write happens all the same. So each write gets a companion: a volatile
//! store far beyond its address. That stays if the address is in a buffer. If the address is a local
//! variable's, the optimiser deletes it as out of bounds, and can still put the variable in
//! registers. The copy is only ever analysed.

use super::is_wide;
use crate::ir::body::{Instruction, pointer_type, value};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

/// More than any local variable's size.
const FAR: u32 = 1 << 30;

pub(crate) fn with_lasting_writes(text: &str) -> String {
    let module = Module::parse(text);
    let mut edits = Edits::new(text);
    for instruction in module.functions.iter().flat_map(Function::instructions) {
        let operand = destination(&instruction).unwrap_or_default();
        let ty = pointer_type(operand.trim_start_matches("volatile "));
        let Some(address) = value(operand) else {
            continue;
        };
        if !is_wide(ty) {
            continue;
        }
        // Clang 15 may have pointers that state their pointee.
        let bytes = match ty.strip_suffix('*') {
            Some(typed) if typed.ends_with("addrspace(1)") => "i8 addrspace(1)*",
            Some(typed) if typed.ends_with("addrspace(4)") => "i8 addrspace(4)*",
            Some(_) => "i8*",
            None => ty,
        };
        let line = instruction.line;
        let start = edits.insert(line, &format!("bitcast {ty} %{address} to {bytes}"));
        let far = edits.insert(
            line,
            &format!("getelementptr i8, {bytes} {start}, i32 {FAR}"),
        );
        edits.replace(
            &line[..0],
            format!("  store volatile i8 0, {bytes} {far}\n"),
        );
    }
    edits.finish().unwrap_or_else(|| text.to_owned())
}

/// The operand with the address that an instruction writes to.
fn destination<'a>(instruction: &Instruction<'a>) -> Option<&'a str> {
    match instruction.opcode {
        "store" => Some(instruction.address()),
        "cmpxchg" => Some(instruction.operand(0).trim_start_matches("weak ")),
        // The operation comes first.
        "atomicrmw" => {
            let operand = instruction.operand(0).trim_start_matches("volatile ");
            Some(operand.split_once(' ')?.1)
        }
        _ if instruction.is_call() => {
            let call = instruction.call()?;
            let first = *call.args.first()?;
            call.callee.starts_with("llvm.mem").then_some(first)
        }
        _ => None,
    }
}
