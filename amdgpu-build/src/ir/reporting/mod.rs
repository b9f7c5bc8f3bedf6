//! HIP's `assert`, `abort` and `printf`, made to write to memory that the launcher provides.
//!
//! HIP's own versions wait for a host thread that only HIP has, and a failed assertion then traps,
//! which ends the process before HIP 7. `amdgpu-object` has the layout of what ours write.
//!
//! The code here has typed pointers, which every LLVM reads.

mod assert;
mod printf;

use super::edits::Edits;
use super::module::{Function, Linkage, Module};
use crate::ir::has;

const ASSERT: &str = "__assert_fail";
/// `abort` in HIP 6 and in HIP 5. It is weak there, and so would not be inlined.
const ABORTS: [&str; 2] = ["abort", "_Z5abortv"];
const TRAP: &str = "llvm.trap";
/// The functions that trap, and that the headers define in every file.
pub(super) const IN_EVERY_FILE: [&str; 4] = [
    ASSERT,
    "__assertfail",
    "__cxa_pure_virtual",
    "__cxa_deleted_virtual",
];
/// The start of the names of the library's functions that HIP's `__assert_fail` calls.
const ASSERT_HELPERS: &str = "__ockl_fprintf_";

/// Whether a module of HIP needs [`lower`].
pub(crate) fn is_needed(module: &Module<'_>) -> bool {
    let mut own = module.functions.iter();
    // Unoptimised kernels list the arguments for calling the host, so a launcher would have to
    // assume that they reach HIP's `__assert_fail`.
    let is_unoptimised = |group: &&str| group.contains(" optnone ");
    module.by_name.contains_key(printf::BEGIN)
        || module.attributes.values().any(is_unoptimised)
        || own.any(|function| {
            !IN_EVERY_FILE.contains(&function.name)
                && (mentions(function, TRAP) || mentions(function, "__assert"))
        })
}

/// Whether a function's code has a symbol that starts with `name`.
fn mentions(function: &Function<'_>, name: &str) -> bool {
    let body = function.body.unwrap_or_default();
    has(body, &format!("@{name}"))
}

/// A unit's whole module with our versions, unless it uses none.
pub(crate) fn lower(text: &str) -> Option<String> {
    let module = Module::parse(text);
    if !is_needed(&module) {
        return None;
    }
    let mut edits = Edits::new(text);
    let mut added = assert::definitions(&module);
    let mut replaced = Vec::new();
    if module.by_name.contains_key(printf::BEGIN) {
        added += &printf::definitions(&module);
        replaced.extend(printf::REPLACED);
    }
    // A source's own definitions stay.
    let symbols = module.symbols();
    for (name, _) in symbols.filter(|(_, linkage)| *linkage != Linkage::Strong) {
        if name == ASSERT {
            added += &assert::assert_fail(ASSERT);
            replaced.push(ASSERT);
        } else if let Some(name) = ABORTS.into_iter().find(|abort| *abort == name) {
            added += &assert::abort(name);
            replaced.push(name);
        }
    }
    let is_replaced = |function: &Function<'_>| replaced.contains(&function.name);
    let kept = || module.functions.iter().filter(|each| !is_replaced(each));
    for function in &module.functions {
        // A declaration alone would link the library's function, and its calls to the host.
        let is_unused = function.body.is_none()
            && function.name.starts_with(ASSERT_HELPERS)
            && !kept().any(|user| mentions(user, function.name));
        if is_replaced(function) || is_unused {
            edits.replace(whole_text(text, function), String::new());
        } else if mentions(function, TRAP) {
            for call in function.instructions().filter_map(|each| each.call()) {
                if call.callee == TRAP {
                    edits.replace(call.callee, assert::ABORT.into());
                }
            }
        }
    }
    edits.replace(&text[text.len()..], added);
    edits.finish()
}

/// A function's text, up to its closing brace.
pub(super) fn whole_text<'a>(text: &'a str, function: &Function<'a>) -> &'a str {
    let Some(body) = function.body else {
        return function.line;
    };
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    &text[offset(function.line)..text.len().min(offset(body) + body.len() + 1)]
}

/// The definition of a variable that the launcher sets in the file, which is why it is not in
/// `.bss`. The optimiser drops it if no code is left to use it.
fn launcher_variable(name: &str, second_word: u64) -> String {
    format!(
        "\n@{name} = linkonce hidden addrspace(1) externally_initialized global [2 x i64] \
         [i64 0, i64 {second_word}], section \".data\", align 8\n"
    )
}

/// Instructions that load `%address` from such a variable.
fn load_address(name: &str) -> String {
    format!(
        "%variable = ptrtoint [2 x i64] addrspace(1)* @{name} to i64
  %variable.at = inttoptr i64 %variable to i64 addrspace(1)*
  %address = load i64, i64 addrspace(1)* %variable.at"
    )
}

/// Instructions that make `%{name}`, a pointer to a `ty` at `offset` bytes after `base`.
fn pointer(name: &str, ty: &str, base: &str, offset: impl std::fmt::Display) -> String {
    format!(
        "%{name}.n = add i64 {base}, {offset}
  %{name} = inttoptr i64 %{name}.n to {ty} addrspace(1)*"
    )
}
