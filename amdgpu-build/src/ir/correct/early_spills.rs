//! Vector registers that are spilled or copied before a join has turned its lanes on again.
//!
//! Scalar registers are allocated first. Where that splits a value at the start of a block, the next
//! allocator takes the block to begin before the instruction that restores `exec`, and the other lanes'
//! values are lost. No change to the IR prevents that, so the generated code is searched, and made
//! again by an allocator that splits nothing.

use amdgpu_object::{CodeObject, Family};

use super::BackEnd;
use crate::ir::body::Instruction;
use crate::ir::has;
use crate::ir::module::{Function, Module};

/// The first LLVM that allocates whole-wave registers apart.
const HAS_WWM_ALLOCATOR: u32 = 20;
/// A value is split only if no 16 registers in a row are free for it, of a kernel's 102 or more.
const FEW_SCALARS: u32 = 80;
/// The starts of the attributes that can lower that limit. The last three do so only before gfx10.
const LOWER_LIMITS: [&str; 4] = [
    "\"amdgpu-num-sgpr\"",
    "\"amdgpu-waves-per-eu\"=\"8",
    "\"amdgpu-waves-per-eu\"=\"9",
    "\"amdgpu-waves-per-eu\"=\"10",
];
const VECTOR: [&str; 7] = [
    "v_", "buffer_", "scratch_", "flat_", "global_", "ds_", "image_",
];

/// The arguments for the assembly to search, which keep its blocks as the allocators left them.
pub(crate) const WHOLE_BLOCKS: [&str; 6] = [
    "-mllvm",
    "-disable-branch-fold",
    "-mllvm",
    "-disable-tail-duplicate",
    "-mllvm",
    "-disable-block-placement",
];

/// Whether the `object` that was made of the module `text` is worth [searching](are_in).
pub(crate) fn are_possible(text: &str, object: &[u8], back_end: BackEnd) -> bool {
    if !back_end.optimises {
        return false;
    }
    let limits = match back_end.processor.family() {
        Family::Gfx8 | Family::Gfx9 => &LOWER_LIMITS[..],
        _ => &LOWER_LIMITS[..1],
    };
    let metadata = CodeObject::parse(object).and_then(|object| object.metadata());
    let has_few =
        metadata.is_ok_and(|all| all.kernels.iter().all(|each| each.sgpr_count < FEW_SCALARS));
    let module = Module::parse(text);
    let mut instructions = module.functions.iter().flat_map(Function::instructions);
    !has_few
        || limits.iter().any(|limit| has(text, limit))
        || instructions.any(|each| is_real_call(&each))
}

/// A call leaves few registers for the values that outlive it.
fn is_real_call(instruction: &Instruction<'_>) -> bool {
    instruction.is_call()
        && !instruction.text.contains(" asm ")
        && !instruction.text.contains("@llvm.")
}

/// Whether a block of `assembly` has a vector instruction before it restores `exec`.
pub(crate) fn are_in(assembly: &str) -> bool {
    // `None` once the block has changed `exec` in another way.
    let mut has_vector = Some(false);
    let mut runs_all_lanes = false;
    for line in assembly.lines() {
        if line.starts_with(".LBB") || line.starts_with("; %bb.") {
            has_vector = Some(false);
        }
        let code = line.split(';').next().unwrap_or_default().trim();
        let (opcode, operands) = code.split_once(' ').unwrap_or((code, ""));
        let sets_mask = operands.starts_with("exec") || opcode.contains("saveexec");
        let joins = [
            "s_or_b",
            "s_or_saveexec",
            "s_andn2_saveexec",
            "s_and_not1_saveexec",
        ];
        if sets_mask && (runs_all_lanes || operands.ends_with("-1")) {
            runs_all_lanes = operands.ends_with("-1");
        } else if sets_mask
            && has_vector == Some(true)
            && joins.iter().any(|join| opcode.starts_with(join))
        {
            return true;
        } else if sets_mask {
            has_vector = None;
        } else if !runs_all_lanes
            && VECTOR.iter().any(|start| opcode.starts_with(start))
            && !["v_readlane_b32", "v_writelane_b32"].contains(&opcode)
        {
            has_vector = has_vector.map(|_| true);
        }
    }
    false
}

/// The arguments that prevent them.
pub(crate) fn cure(back_end: BackEnd) -> &'static [&'static str] {
    let flags = &[
        "-mllvm",
        "-sgpr-regalloc=basic",
        "-mllvm",
        "-wwm-regalloc=basic",
    ];
    match back_end.version {
        HAS_WWM_ALLOCATOR.. => flags,
        _ => &flags[..2],
    }
}
