//! What clang and HIP's headers define in every file, whether or not it is used.

use super::edits::Edits;
use super::module::Module;
use super::reporting::{IN_EVERY_FILE, whole_text};

/// A unit's whole module of HIP, without those functions that it does not use.
pub(crate) fn drop_functions(text: &str) -> Option<String> {
    let module = Module::parse(text);
    let mut edits = Edits::new(text);
    // `__assert_fail` alone takes ten times as long to compile as a small kernel.
    for function in &module.functions {
        if IN_EVERY_FILE.contains(&function.name)
            && function.prefix.starts_with("define weak ")
            && mentions(text, function.name) == 1
        {
            edits.replace(whole_text(text, function), String::new());
        }
    }
    edits.finish()
}

/// A module of HIP without the variable that marks each file, if it has no other. Its
/// object then needs no real linker.
pub(crate) fn drop_mark(text: &str) -> Option<String> {
    let module = Module::parse(text);
    let mut edits = Edits::new(text);
    if let [id, used] = Vec::from_iter(module.globals.iter().filter(is_named))[..]
        && id.0.starts_with("__hip_cuid_")
        && used.0 == "llvm.compiler.used"
        && used.1.contains(" [1 x ")
        && mentions(text, id.0) == 2
    {
        for (name, definition) in [id, used] {
            let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
            let line = &text[offset(name) - 1..offset(definition) + definition.len()];
            edits.replace(line, String::new());
        }
    }
    edits.finish()
}

/// Whether a module has a variable that [`drop_mark`] would count.
pub(crate) fn has_variables(text: &str) -> bool {
    Module::parse(text)
        .globals
        .iter()
        .any(|each| is_named(&each))
}

fn is_named((_, definition): &&(&str, &str)) -> bool {
    let linkage = definition.split(' ').next().unwrap_or_default();
    let is_shared = definition.contains(" addrspace(3) global ");
    // CUDA's `threadIdx` and its kin hold nothing.
    let is_empty = definition.starts_with("internal addrspace(4) constant %struct.__amdgpu_");
    !is_shared && !is_empty && !matches!(linkage, "private" | "external" | "extern_weak")
}

fn mentions(text: &str, name: &str) -> usize {
    text.matches(&format!("@{name}")).count()
}
