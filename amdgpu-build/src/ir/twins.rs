//! The twin that clang 22 and later give each OpenCL kernel, for other kernels to call.
//!
//! The kernel's own call of it is inlined, but the twin is exported and so stays. It doubles the
//! code, and draws a false warning if the kernel has a `local` array.

use std::collections::HashSet;

use super::module::{Linkage, Module, split_name};

const PREFIX: &str = "__clang_ocl_kern_imp_";

fn is_twin(name: &str) -> bool {
    name.trim_start_matches('"').starts_with(PREFIX)
}

pub(crate) fn any(module: &Module<'_>) -> bool {
    let mut functions = module.functions.iter();
    functions.any(|function| function.body.is_some() && is_twin(function.name))
}

/// Whether the module defines nothing but kernels and twins. Hiding all but the kernels from the
/// optimiser then removes the twins, and changes nothing else.
pub(crate) fn are_alone(module: &Module<'_>) -> bool {
    let mut functions = module.functions.iter();
    let is_exported_variable = |(name, linkage): (std::borrow::Cow<'_, str>, Linkage)| {
        linkage != Linkage::Declared
            && !module.by_name.contains_key(&*name)
            && !name.starts_with("__oclc_")
    };
    functions.all(|each| each.body.is_none() || each.is_kernel() || is_twin(each.name))
        && !module.symbols().any(is_exported_variable)
}

/// An optimised module without the twins that nothing refers to, unless it has none.
pub(crate) fn remove_unused(text: &str) -> Option<String> {
    let mut used = HashSet::new();
    let mut definitions = Vec::new();
    for (at, _) in text.match_indices(PREFIX) {
        let Some(before) = text[..at].trim_end_matches('"').strip_suffix('@') else {
            continue;
        };
        let name = split_name(&text[before.len() + 1..]).0;
        let line = before.rfind('\n').map_or(0, |end| end + 1);
        if before[line..].starts_with("define ") {
            definitions.push((name, line));
        } else if !before[line..].trim_start().starts_with("uselistorder") {
            used.insert(name);
        }
    }
    let mut kept = String::new();
    let mut copied = 0;
    for (name, start) in definitions {
        if used.contains(name) || start < copied {
            continue;
        }
        kept += &text[copied..start];
        copied = start;
        for line in text[start..].split_inclusive('\n') {
            copied += line.len();
            if line.starts_with('}') {
                break;
            }
        }
    }
    (copied > 0).then(|| kept + &text[copied..])
}
