//! `get_work_dim` in code object v4, which is always 3 under HIP.
//!
//! The library reads it from the dispatch packet. This one first reads a hidden argument that
//! `amdgpu-launch` sets, and that every other launcher of OpenCL kernels leaves zero.

use amdgpu_object::internal::WORK_DIM_FUNCTION;

use crate::ir::edits::Edits;
use crate::ir::module::Module;

const HIDDEN_ARGUMENTS: &str = "llvm.amdgcn.implicitarg.ptr";
const FROM_PACKET: &str = "__ockl_get_work_dim";
/// The offset of `hidden_multigrid_sync_arg` among the hidden arguments of v4.
const OFFSET: u32 = 48;

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let Some(&index) = module.by_name.get(WORK_DIM_FUNCTION) else {
        return;
    };
    let function = &module.functions[index];
    // Clang 15 states the version only from v5.
    if function.body.is_some() || module.flag("code_object_version").unwrap_or(400) != 400 {
        return;
    }
    // It is never inlined, because its symbol tells the launcher to set the argument. Every LLVM
    // reads typed pointers, and only the later ones read `ptr`.
    let attributes = function.suffix;
    let mut text = format!(
        "define internal i32 @{WORK_DIM_FUNCTION}() {attributes} noinline norecurse {{
  %hidden = call i8 addrspace(4)* @{HIDDEN_ARGUMENTS}()
  %place = getelementptr i8, i8 addrspace(4)* %hidden, i64 {OFFSET}
  %byte = load i8, i8 addrspace(4)* %place
  %stated = zext i8 %byte to i32
  %packet = call i32 @{FROM_PACKET}()
  %is_unset = icmp eq i32 %stated, 0
  %axes = select i1 %is_unset, i32 %packet, i32 %stated
  ret i32 %axes
}}"
    );
    for (result, name) in [("i8 addrspace(4)*", HIDDEN_ARGUMENTS), ("i32", FROM_PACKET)] {
        if !module.by_name.contains_key(name) {
            text += &format!("\ndeclare {result} @{name}()");
        }
    }
    edits.replace(function.line, text);
}
