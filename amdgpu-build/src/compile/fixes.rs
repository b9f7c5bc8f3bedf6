//! Corrections to a file's IR, for what no flag of clang's can do.

use crate::Result;
use crate::ir::{FULL_GROUPS, Linkage, Scan, division};
use crate::plan::Part;
use crate::session::Session;
use crate::source::Language;

/// HIP's headers called this in ROCm 5.2. It passed its arguments on to OpenCL's built-in, and
/// later libraries have only that.
const HIP_FENCE: [&str; 2] = [
    "__atomic_work_item_fence",
    "_Z22atomic_work_item_fencej12memory_order12memory_scope",
];

pub(super) struct Fixes {
    /// Texts to replace, each with its replacement.
    replacements: Vec<[String; 2]>,
    guard_divisions: bool,
}

impl Fixes {
    pub fn new(session: &Session, part: &Part<'_>, scan: &Scan) -> Result<Self> {
        Ok(Self {
            replacements: replacements(session, part, scan)?,
            guard_divisions: scan.has_risky_division,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.replacements.is_empty() && !self.guard_divisions
    }

    pub fn apply(&self, text: String) -> String {
        let text = self
            .replacements
            .iter()
            .fold(text, |text, [wrong, right]| text.replace(wrong, right));
        if self.guard_divisions {
            division::guard(&text)
        } else {
            text
        }
    }
}

fn replacements(session: &Session, part: &Part<'_>, scan: &Scan) -> Result<Vec<[String; 2]>> {
    let mut fixes = Vec::new();
    if scan.must_allow_partial_groups {
        fixes.push([FULL_GROUPS.to_owned(), FULL_GROUPS.replace("true", "false")]);
    }
    if let Some(size) = part
        .flags
        .values
        .max_workgroup_size
        .filter(|_| part.flags.language.is_opencl())
    {
        fixes.push([256, size].map(|size| format!("\"amdgpu-flat-work-group-size\"=\"1,{size}\"")));
    }
    // OpenCL forbids recursion, but clang accepts it, and then reserves one frame of stack.
    if scan.is_recursive && part.flags.language.is_opencl() {
        fixes.push([" norecurse ", " "].map(String::from));
    }
    // Clang makes a file's initialiser a kernel, which the `init` kernel then calls. It would end
    // the wave before the next file's had run, and HIP cannot load a kernel that is not exported.
    if part.flags.language == Language::OpenClCpp
        && scan
            .symbols
            .iter()
            .any(|(name, _)| name == "llvm.global_ctors")
    {
        for convention in ["amdgpu_kernel", "spir_kernel"] {
            fixes.extend(["@", "@\""].map(|at| {
                [
                    format!("{convention} void {at}_GLOBAL__"),
                    format!("void {at}_GLOBAL__"),
                ]
            }));
        }
    }
    let call = |name: &str| format!("@{name}(");
    for (name, _) in scan
        .symbols
        .iter()
        .filter(|(_, linkage)| *linkage == Linkage::Declared)
    {
        if name == HIP_FENCE[0] {
            fixes.push(HIP_FENCE.map(call));
        } else if let Some(older) = older_spelling(name).filter(|_| part.flags.language.is_opencl())
            && session.toolchain.device_libraries()?.mentions(&older)?
        {
            fixes.push([call(name), call(&older)]);
        }
    }
    Ok(fixes)
}

/// The name that older libraries would have for a built-in that takes a generic pointer. Clang 19
/// spells out that address space, and clang 22 does not.
fn older_spelling(name: &str) -> Option<String> {
    let digits = name
        .strip_prefix("_Z")?
        .bytes()
        .take_while(u8::is_ascii_digit)
        .count();
    let (function, params) = name.split_at_checked(
        name[2..2 + digits]
            .parse::<usize>()
            .ok()?
            .checked_add(2 + digits)?,
    )?;
    let older = params.replace('P', "PU3AS0").replace("U3AS0U3AS", "U3AS");
    (older != params).then(|| format!("{function}{older}"))
}
