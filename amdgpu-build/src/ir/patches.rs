//! Changes to the front end's IR, for what no flag of clang's can ask for.

use std::collections::BTreeSet;

use super::correct::Dialect;
pub(crate) use super::correct::Versions;
use super::kernels::{FULL_GROUPS, assumes_full_groups};
use super::module::{Linkage, Module};
use super::{correct, inline, twins, use_lists};

const GROUP_LIMIT: &str = "\"amdgpu-flat-work-group-size\"=\"1,";
/// What [`limit_marks`] put in the place of a limit of 256 that a kernel states.
const STATED_256: &str = "1048832";

/// HIP's headers called this in ROCm 5.2. It passed its arguments on to OpenCL's built-in, and
/// later libraries have only that.
const HIP_FENCE: &str = "__atomic_work_item_fence";
const OPENCL_FENCE: &str = "_Z22atomic_work_item_fencej12memory_order12memory_scope";

/// What an OpenCL source was asked to be built with.
#[derive(Clone, Copy)]
pub(crate) struct OpenCl<'a> {
    pub uniform_groups: bool,
    /// The front end must have been given the [`limit_marks`] if this is set.
    pub max_workgroup_size: Option<u32>,
    /// The only functions to export beside the kernels, if the front end has exported more.
    pub exports: Option<&'a BTreeSet<String>>,
}

/// The macros that set a stated limit of 256 apart from the default, which looks the same in IR.
pub(crate) fn limit_marks() -> [String; 2] {
    let names = [
        "amdgpu_flat_work_group_size",
        "__amdgpu_flat_work_group_size__",
    ];
    names.map(|name| format!("-D{name}(low,high)={name}(low,(high)==256?{STATED_256}:(high))"))
}

/// The patched module, unless it needs no change. `in_library` tells whether the device libraries
/// have a function, and `wide_char_size` is what they state as the size of `wchar_t`.
pub(crate) fn front_end(
    text: &str,
    versions: Versions,
    opencl: Option<OpenCl<'_>>,
    is_hip: bool,
    in_library: &dyn Fn(&str) -> bool,
    wide_char_size: u32,
) -> Option<String> {
    let dialect = match opencl {
        Some(_) => Dialect::OpenCl,
        None if is_hip => Dialect::Hip,
        None => Dialect::Ir,
    };
    let mut corrected = correct::front_end(text, versions, dialect, in_library);
    if let Some(exports) = opencl.and_then(|opencl| opencl.exports) {
        corrected =
            inline::export_only(corrected.as_deref().unwrap_or(text), exports).or(corrected);
    }
    let so_far = corrected.as_deref().unwrap_or(text);
    let corrected = correct::linear_ids::define(so_far, versions.library).or(corrected);
    let corrected = corrected.map(|corrected| use_lists::mend(text, &corrected));
    let text = corrected.as_deref().unwrap_or(text);
    let module = Module::parse(text);
    let mut replacements = Vec::new();
    if let Some(opencl) = opencl {
        replacements.extend(group_sizes(&module, opencl));
        replacements.extend(initialisers(&module));
        replacements.extend(recursion(&module));
    }
    // Only calls of the C library's functions depend on this, and the linker insists on one value.
    if let Some(size) = module
        .flag("wchar_size")
        .filter(|size| *size != wide_char_size)
    {
        replacements
            .push([size, wide_char_size].map(|size| format!("\"wchar_size\", i32 {size}}}")));
    }
    for (name, linkage) in module.symbols() {
        let renamed = match &*name {
            _ if linkage != Linkage::Declared => None,
            HIP_FENCE => Some(OPENCL_FENCE.to_owned()),
            _ if opencl.is_none() => None,
            _ => older_spelling(&name).filter(|older| in_library(older)),
        };
        replacements.extend(renamed.map(|new| [format!("@{name}("), format!("@{new}(")]));
    }
    if corrected.is_none() && replacements.is_empty() {
        return None;
    }
    let mut patched = text.to_owned();
    for [wrong, right] in replacements {
        patched = patched.replace(&wrong, &right);
    }
    Some(patched)
}

/// A unit's whole module, with the patches that must wait until no other file can join it.
pub(crate) fn linked(text: &str) -> String {
    let module = Module::parse(text);
    let text = twins::hide(text, &module);
    match recursion(&module) {
        Some([wrong, right]) => text.replace(&wrong, &right),
        None => text,
    }
}

/// A text to replace, and its replacement.
type Replacement = [String; 2];

fn group_sizes(module: &Module<'_>, opencl: OpenCl<'_>) -> Vec<Replacement> {
    let mut replacements = Vec::new();
    // Clang assumes full work-groups in OpenCL 1.2, and has no flag against that.
    let mut kernels = module.functions.iter().filter(|each| each.is_kernel());
    if !opencl.uniform_groups && kernels.any(|kernel| assumes_full_groups(module, kernel)) {
        let [with_value, bare] = FULL_GROUPS.map(String::from);
        let partial = with_value.replace("true", "false");
        replacements.extend([[with_value, partial], [bare, " ".into()]]);
    }
    if let Some(size) = opencl.max_workgroup_size {
        replacements.push([256, size].map(|size| format!("{GROUP_LIMIT}{size}\"")));
        replacements.push([STATED_256, "256"].map(|size| format!(",{size}\"")));
    }
    replacements
}

/// Clang makes a C++ file's initialiser a kernel, which the `init` kernel then calls. It would end
/// the wave before the next file's had run, and HIP cannot load a kernel that is not exported.
fn initialisers(module: &Module<'_>) -> Vec<Replacement> {
    let mut replacements = Vec::new();
    for function in &module.functions {
        if function
            .name
            .trim_start_matches('"')
            .starts_with("_GLOBAL__")
        {
            let call = format!("void @{}(", function.name);
            for convention in ["amdgpu_kernel", "spir_kernel"] {
                replacements.push([format!("{convention} {call}"), call.clone()]);
            }
        }
    }
    replacements
}

/// OpenCL forbids recursion, but clang accepts it, and then reserves one frame of stack.
fn recursion(module: &Module<'_>) -> Option<Replacement> {
    module
        .is_recursive()
        .then(|| [" norecurse ", " "].map(String::from))
}

/// The name that older libraries would have for a built-in that takes a generic pointer. Clang 19
/// spells out that address space, and clang 22 does not.
fn older_spelling(name: &str) -> Option<String> {
    let mangled = name.strip_prefix("_Z")?;
    let digits = mangled.bytes().take_while(u8::is_ascii_digit).count();
    let len: usize = mangled[..digits].parse().ok()?;
    let (function, params) = name.split_at_checked(len.checked_add(2 + digits)?)?;
    let older = params.replace('P', "PU3AS0").replace("U3AS0U3AS", "U3AS");
    (older != params).then(|| format!("{function}{older}"))
}
