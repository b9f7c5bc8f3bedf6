//! A work-item's number in its group, which older libraries count as if the group were full.
//!
//! Their scans, copies and sub-groups all take it from one function. Linking prefers the module's
//! own definition of that.

use crate::ir::edits::Edits;
use crate::ir::module::Module;

/// The first LLVM whose libraries are known to be right.
const FIXED_IN: u32 = 19;
const NAME: &str = "__ockl_get_local_linear_id";
/// How the names start of the built-ins that may call it.
const CALLERS: [&str; 7] = [
    NAME,
    "get_local_linear_id",
    "get_sub_group_",
    "sub_group_",
    "work_group_",
    "async_work_group_",
    "__ockl_wgred_",
];
const CALLEES: [&str; 2] = ["__ockl_get_local_id", "__ockl_get_local_size"];
const BODY: &str = "  %x = call i64 @__ockl_get_local_id(i32 0)
  %y = call i64 @__ockl_get_local_id(i32 1)
  %z = call i64 @__ockl_get_local_id(i32 2)
  %width = call i64 @__ockl_get_local_size(i32 0)
  %height = call i64 @__ockl_get_local_size(i32 1)
  %rows = mul i64 %z, %height
  %row = add i64 %rows, %y
  %start = mul i64 %row, %width
  %id = add i64 %start, %x
  ret i64 %id";

/// The module with that definition, if it needs one. `library` is the LLVM that built the libraries.
pub(crate) fn define(text: &str, library: Option<u32>) -> Option<String> {
    if library >= Some(FIXED_IN) {
        return None;
    }
    let module = Module::parse(text);
    let mut declared = module.functions.iter().filter(|each| each.body.is_none());
    let caller = declared.find(|function| {
        let name = function.identifier();
        !name.ends_with("_barrier") && CALLERS.iter().any(|start| name.starts_with(start))
    })?;
    // Nothing calls it until the library is linked, and only a `weak` function lasts so long.
    let mut definition =
        format!("define weak_odr hidden i64 @{NAME}() norecurse nounwind {{\n{BODY}\n}}\n");
    for callee in CALLEES {
        if !module.by_name.contains_key(callee) {
            definition += &format!("declare i64 @{callee}(i32)\n");
        }
    }
    let place = match module.by_name.get(NAME).map(|at| &module.functions[*at]) {
        Some(own) if own.body.is_some() => return None,
        Some(declaration) => declaration.line,
        None => &caller.line[..0],
    };
    let mut edits = Edits::new(text);
    edits.replace(place, definition);
    edits.finish()
}
