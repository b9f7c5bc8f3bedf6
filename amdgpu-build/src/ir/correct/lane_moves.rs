//! Moves between lanes that the processor lacks, in the library's scans and reductions.
//!
//! The library chooses its way by the processor as it runs. Only the optimiser drops the other
//! ways, and the back end refuses them. Here they become moves that every processor has.

use amdgpu_object::Processor;

use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::module::Function;

/// The control that leaves each value in its lane.
const NO_MOVE: &str = "i32 228";

pub(super) fn correct<'a>(function: &Function<'a>, processor: Processor, edits: &mut Edits<'a>) {
    // The library's own helpers have numbers for names.
    let name = function.name;
    if name.starts_with("__ockl_") || name.bytes().all(|c| c.is_ascii_digit()) {
        for instruction in function.instructions().filter(Instruction::is_call) {
            correct_call(&instruction, processor.version()[0] >= 10, edits);
        }
    }
}

fn correct_call<'a>(
    instruction: &Instruction<'a>,
    is_rdna: bool,
    edits: &mut Edits<'a>,
) -> Option<()> {
    let call = instruction.call()?;
    if call.callee.starts_with("llvm.amdgcn.update.dpp.") {
        let control = call.args.get(2)?;
        let is_lacking = match control.strip_prefix("i32 ")?.parse().ok()? {
            // These shift or rotate the whole wave, or broadcast to later rows.
            0x130..=0x13f | 0x142 | 0x143 => is_rdna,
            // These share a lane within its row, or swap lanes by a mask.
            0x150..=0x16f => !is_rdna,
            _ => false,
        };
        if is_lacking {
            edits.replace(control, NO_MOVE.to_owned());
        }
    } else if call.callee == "llvm.amdgcn.permlanex16" && !is_rdna {
        // From LLVM 19 the name has a type, and the back end drops such functions itself.
        let line = format!("  %{} = add i32 0, 0", instruction.result?);
        edits.replace(instruction.line, line);
    }
    Some(())
}
