//! The twin that clang 21 and later give each OpenCL kernel, for other kernels to call.
//!
//! The kernel's own call of it is inlined, but the twin is exported and so stays. It doubles the
//! code and the time to compile, and draws a false warning if the kernel has a `local` array.

use super::module::{Function, Linkage, Module, unescape};

/// The first clang that makes twins.
const SINCE: u32 = 21;

fn is_twin(function: &Function<'_>) -> bool {
    let name = function.name.trim_start_matches('"');
    function.body.is_some() && name.starts_with("__clang_ocl_kern_imp_")
}

pub(crate) fn any(module: &Module<'_>) -> bool {
    module.functions.iter().any(is_twin)
}

/// The name of a kernel whose code clang has lost. An `asm` label names both a kernel and its twin,
/// so the twin is never made and the kernel calls itself. A recursive kernel calls its twin instead.
pub(crate) fn lost_kernel(module: &Module<'_>, version: u32) -> Option<String> {
    if version < SINCE {
        return None;
    }
    let mut kernels = module.functions.iter().filter(|each| each.is_kernel());
    let lost = kernels.find(|kernel| {
        let call = format!("call void @{}(", kernel.name);
        kernel.body.is_some_and(|body| body.contains(&call))
    })?;
    Some(unescape(lost.name).into_owned())
}

/// Whether the module exports nothing but kernels and twins, so that telling the optimiser to hide
/// all but the kernels hides just the twins.
pub(crate) fn are_only_other_exports(module: &Module<'_>) -> bool {
    module.symbols().all(|(name, linkage)| {
        let function = module.by_name.get(&*name).map(|at| &module.functions[*at]);
        linkage == Linkage::Declared
            || name.starts_with("__oclc_")
            || function.is_some_and(|function| function.is_kernel() || is_twin(function))
    })
}

/// The module with its twins made private, so that the optimiser drops those that nothing calls.
pub(super) fn hide(text: &str, module: &Module<'_>) -> String {
    let mut hidden = String::with_capacity(text.len());
    let mut copied = 0;
    for twin in module.functions.iter().filter(|each| is_twin(each)) {
        let start = twin.prefix.as_ptr().addr() - text.as_ptr().addr();
        hidden += &text[copied..start];
        hidden += "define internal void ";
        copied = start + twin.prefix.len();
    }
    hidden + &text[copied..]
}
