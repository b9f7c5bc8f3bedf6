//! What a module says of its kernels, and their signatures in a bundle.

use std::collections::BTreeMap;

use amdgpu_object::KernelMetadata;
use amdgpu_object::signature::{Access, ParamKind, Signature};

use super::module::{Function, Module, split_name, unescape};
use super::types::{DebugInfo, Kernel};
use super::writes::{Analysis, Verdict};

/// The attribute of a kernel that assumes full work-groups. Clang 23 gives it no value.
pub(super) const FULL_GROUPS: [&str; 2] = [
    " \"uniform-work-group-size\"=\"true\"",
    " \"uniform-work-group-size\" ",
];

/// For each kernel, whether it writes through each parameter.
pub(crate) type Writes = BTreeMap<String, Vec<Verdict>>;

/// The kernels' source names and types, from a module with debug information.
pub(crate) fn declarations(module: &Module<'_>) -> BTreeMap<String, Kernel> {
    let debug_info = DebugInfo::new(module);
    let mut kernels = BTreeMap::new();
    for function in module.functions.iter().filter(|each| each.is_kernel()) {
        if let Some(kernel) = debug_info.kernel(function) {
            kernels.insert(unescape(function.name).into_owned(), kernel);
        }
    }
    kernels
}

/// The names of an exported alias and of the kernel that it stands for, if there is such an alias.
pub(crate) fn alias(module: &Module<'_>) -> Option<[String; 2]> {
    for (name, definition) in &module.globals {
        let mut keywords = definition.split(' ');
        let kinds = ["internal", "private", "global", "constant", "alias"];
        if keywords.find(|word| kinds.contains(word)) != Some("alias") {
            continue;
        }
        let aliasee = definition
            .split_once('@')
            .map(|(_, rest)| split_name(rest).0);
        if let Some(&index) = aliasee.and_then(|aliasee| module.by_name.get(aliasee))
            && module.functions[index].is_kernel()
        {
            return Some([name, module.functions[index].name].map(|name| unescape(name).into()));
        }
    }
    None
}

/// Whether each exported variable is a constant, from a module with debug information.
pub(crate) fn constness(module: &Module<'_>) -> BTreeMap<String, bool> {
    let debug_info = DebugInfo::new(module);
    let mut variables = BTreeMap::new();
    for (name, definition) in &module.globals {
        let mut keywords = definition.split(' ').take_while(|word| *word != "global");
        let is_const = match keywords.find(|word| {
            matches!(*word, "internal" | "private" | "external" | "appending")
                || matches!(*word, "externally_initialized" | "constant")
        }) {
            // IR calls HIP's `__constant__` a constant too, and the host may set that.
            Some("externally_initialized") => debug_info.is_const(definition),
            Some("constant") if !name.starts_with("__oclc_") => Some(true),
            _ => None,
        };
        variables.extend(is_const.map(|is_const| (unescape(name).into_owned(), is_const)));
    }
    variables
}

pub(crate) fn writes(module: &Module<'_>) -> Writes {
    let mut analysis = Analysis::new(module);
    let mut writes = Writes::new();
    for (index, function) in module.functions.iter().enumerate() {
        if function.is_kernel() {
            writes.insert(
                unescape(function.name).into_owned(),
                analysis.verdicts(index),
            );
        }
    }
    writes
}

/// Whether the optimised module might show more parameters to be only read.
pub(crate) fn has_doubts(writes: &Writes) -> bool {
    let mut verdicts = writes.values().flatten();
    verdicts.any(|verdict| *verdict == Verdict::Perhaps)
}

/// Settles the doubts in `writes` from the same module once it is `optimised`.
pub(crate) fn settle_doubts(writes: &mut Writes, optimised: &Module<'_>) {
    let mut analysis = Analysis::new(optimised);
    for (index, function) in optimised.functions.iter().enumerate() {
        let Some(verdicts) = writes.get_mut(&*unescape(function.name)) else {
            continue;
        };
        if !function.is_kernel() || !verdicts.contains(&Verdict::Perhaps) {
            continue;
        }
        for (verdict, better) in verdicts.iter_mut().zip(analysis.verdicts(index)) {
            if *verdict == Verdict::Perhaps {
                *verdict = better;
            }
        }
    }
}

/// The signature of a compiled kernel: the metadata's layout, with what the scans add.
pub(crate) fn signature(
    metadata: &KernelMetadata,
    kernel: Option<&Kernel>,
    writes: Option<&Vec<Verdict>>,
) -> Signature {
    let mut signature = Signature::from_metadata(metadata);
    let count = signature.params.len();
    for (index, param) in signature.params.iter_mut().enumerate() {
        if let (ParamKind::Global { access, .. }, Some(writes)) = (
            &mut param.kind,
            writes.filter(|writes| writes.len() == count),
        ) {
            *access = if writes[index] != Verdict::Never {
                Access::Written
            } else {
                Access::ReadOnly
            };
        }
    }
    if let Some(kernel) = kernel {
        kernel.describe(&mut signature);
    }
    signature
}

pub(crate) fn assumes_full_groups(module: &Module<'_>, kernel: &Function<'_>) -> bool {
    let attributes = module.attributes_of(kernel);
    FULL_GROUPS.iter().any(|form| attributes.contains(form))
}
