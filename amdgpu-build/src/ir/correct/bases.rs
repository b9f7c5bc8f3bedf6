//! Conversions between pointers to a class and to its base, in C++ for OpenCL.
//!
//! A null pointer must stay null, so clang tests for one before it adds the base's offset. It takes
//! null for address 0. But a `private` or `local` null has all its bits set, and address 0 holds
//! the first object. So that object's pointer is left as it is, and null is moved.

use crate::ir::body::{Instruction, pointer_type};
use crate::ir::edits::Edits;
use crate::ir::module::Module;

/// The local and the private address space.
const SPACES: [&str; 2] = ["addrspace(3)", "addrspace(5)"];

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    for function in &module.functions {
        if !function.body.unwrap_or_default().contains("[ null, ") {
            continue;
        }
        let instructions: Vec<_> = function.instructions().collect();
        for phi in instructions.iter().filter(|each| each.opcode == "phi") {
            correct_conversion(phi, &instructions[..phi.index], edits);
        }
    }
}

/// Corrects the conversion that ends in `phi`, if one does. Its first choice comes from the block
/// that a failed test for address 0 leads to, which no `?:` has.
fn correct_conversion<'a>(
    phi: &Instruction<'a>,
    earlier: &[Instruction<'a>],
    edits: &mut Edits<'a>,
) -> Option<()> {
    let (ty, moved) = phi.operand(0).rsplit_once(" [ ")?;
    let null = null_of(ty)?;
    let choice = phi.operand(1);
    let zero = choice.strip_prefix("[ ")?.strip_suffix(" ]")?;
    let zero = zero.split(", ").next().filter(|value| *value == "null")?;

    let is_conditional = |each: &&Instruction| each.opcode == "br" && each.text.starts_with(" i1 ");
    let branch = earlier.iter().rfind(is_conditional)?;
    let moving_block = branch.operand(2).strip_prefix("label ")?;
    moved.strip_suffix(" ]")?.strip_suffix(moving_block)?;

    // Before clang 19, a variable's address is tested in a constant expression.
    let (tested_type, compared) = match branch.operand(0).strip_prefix("i1 icmp eq (") {
        Some(test) => {
            let (_, operand) = test.strip_suffix(')')?.rsplit_once(", ")?;
            operand.rsplit_once(' ')?
        }
        None => {
            let test = earlier[..branch.index].last()?;
            let pointer = test.operand(0).strip_prefix("eq ")?;
            (pointer_type(pointer), test.operand(1))
        }
    };
    if compared == "null" {
        edits.replace(compared, null_of(tested_type)?);
        edits.replace(zero, null);
    }
    Some(())
}

/// The language's null pointer of this type, if that is not address 0.
fn null_of(ty: &str) -> Option<String> {
    let (pointer, generic) = match ty.strip_suffix('*') {
        Some(typed) => (typed, "i8*"),
        None => (ty, "ptr"),
    };
    let is_all_ones = SPACES.iter().any(|space| pointer.ends_with(space));
    is_all_ones.then(|| format!("addrspacecast ({generic} null to {ty})"))
}
