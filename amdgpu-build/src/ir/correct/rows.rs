//! Work-item IDs in a kernel that requires a group of several rows.
//!
//! From LLVM 22, if `reqd_work_group_size` makes a row a power of two, the back end takes
//! a wave to lie within one row: its Y and Z IDs and the high bits of its X ID count as the same in
//! every lane, and a lane's number is taken from its X ID. A partial group has shorter rows, so that
//! its waves span several.

use crate::ir::edits::Edits;
use crate::ir::kernels::assumes_full_groups;
use crate::ir::module::{Function, Module, elements};

pub(crate) const FIRST_VERSION: u32 = 22;
/// Turns off the optimiser's one use of that belief, which drops operations across lanes.
pub(crate) const OPTIMISER_FLAGS: [&str; 2] =
    ["-mllvm", "-amdgpu-enable-uniform-intrinsic-combine=false"];
const OPAQUE_ONES: &str = "call i32 asm \"\", \"=s,0\"(i32 -1) nounwind readnone willreturn";

/// Whether LLVM counts on full rows in a function that may run without them.
pub(crate) fn may_be_partial(module: &Module<'_>, function: &Function<'_>) -> bool {
    let required = || {
        let rest = function.suffix.split_once("!reqd_work_group_size ")?.1;
        let sizes = elements(module.node(rest.split(' ').next()?)?);
        let number = |size: &&str| size.rsplit(' ').next()?.parse::<u64>().ok();
        sizes.iter().map(number).collect::<Option<Vec<_>>>()
    };
    match required().as_deref() {
        Some(&[x, y, z]) => {
            x.is_power_of_two() && y.max(z) > 1 && !assumes_full_groups(module, function)
        }
        _ => false,
    }
}

/// Passes each ID through a vector register of inline assembly, whose lanes count as different,
/// and hides the mask by which a lane counts those before it.
pub(super) fn correct<'a>(module: &Module<'a>, function: &Function<'a>, edits: &mut Edits<'a>) {
    if !may_be_partial(module, function) {
        return;
    }
    for instruction in function.instructions().filter(|each| each.is_call()) {
        let Some(call) = instruction.call() else {
            continue;
        };
        if call.callee == "llvm.amdgcn.mbcnt.lo"
            && let Some(mask) = call.args.first().filter(|mask| mask.ends_with(" -1"))
        {
            let hidden = edits.insert(instruction.line, OPAQUE_ONES);
            edits.replace(mask, format!("i32 {hidden}"));
        }
        if !call.callee.starts_with("llvm.amdgcn.workitem.id.") {
            continue;
        }
        let id = edits.insert(instruction.line, &format!("call i32 @{}()", call.callee));
        let hide = format!("call i32 asm \"\", \"=v,0\"(i32 {id}) nounwind readnone willreturn");
        let hidden = edits.insert(instruction.line, &hide);
        edits.replace(instruction.opcode, "and".to_owned());
        // The mask tells the back end again that an ID is small.
        edits.replace(instruction.text, format!(" i32 {hidden}, 1023"));
    }
}
