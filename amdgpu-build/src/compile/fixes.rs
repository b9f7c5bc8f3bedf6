//! Corrections to a file's IR, for what no flag of clang's can do.

use crate::Result;
use crate::plan::Part;
use crate::scan::{FULL_GROUPS, Linkage, Scan};
use crate::session::Session;

/// HIP's headers called this in ROCm 5.2. It passed its arguments on to OpenCL's built-in, and
/// later libraries have only that.
const HIP_FENCE: [&str; 2] = [
    "__atomic_work_item_fence",
    "_Z22atomic_work_item_fencej12memory_order12memory_scope",
];

/// Texts to replace, each with its replacement.
pub(super) fn needed(session: &Session, part: &Part<'_>, scan: &Scan) -> Result<Vec<[String; 2]>> {
    let mut fixes = Vec::new();
    if scan.must_allow_partial_groups {
        fixes.push([FULL_GROUPS.to_owned(), FULL_GROUPS.replace("true", "false")]);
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
