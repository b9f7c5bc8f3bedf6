//! Code object v2 sources, which LLVM no longer assembles.
//!
//! Their headers and metadata hold expressions, macro arguments and conditionals that only the
//! assembler can evaluate. So each such line becomes a statement that records its value in a spare
//! section, and the descriptors and metadata are made from what a first pass recorded.

pub(super) mod altmacro;
pub(super) mod header;
pub(super) mod metadata;

use amdgpu_object::TargetId;

use super::syntax::{self, Line};

/// Symbols that the assembler defined only for code object v2, and their successors.
const SYMBOLS: [(&str, &str); 5] = [
    (".kernel.sgpr_count", ".amdgcn.next_free_sgpr"),
    (".kernel.vgpr_count", ".amdgcn.next_free_vgpr"),
    (
        ".option.machine_version_major",
        ".amdgcn.gfx_generation_number",
    ),
    (
        ".option.machine_version_minor",
        ".amdgcn.gfx_generation_minor",
    ),
    (
        ".option.machine_version_stepping",
        ".amdgcn.gfx_generation_stepping",
    ),
];

/// Names that v2 had for a processor with xnack on, or for one of its steppings.
const PROCESSORS: [(&str, &str); 7] = [
    ("gfx800", "gfx802"),
    ("gfx804", "gfx803"),
    ("gfx901", "gfx900"),
    ("gfx903", "gfx902"),
    ("gfx905", "gfx904"),
    ("gfx907", "gfx906"),
    ("gfx90d", "gfx90c"),
];

/// The target that an ID means, in today's spelling or an older one.
///
/// In the old spelling, `gfx906+xnack+sram-ecc`, features only added to what the code could do.
pub(super) fn target(id: &str) -> Option<TargetId> {
    let id = if id.contains(':') {
        id
    } else {
        id.split('+').next()?
    };
    PROCESSORS
        .iter()
        .find(|(old, _)| *old == id)
        .map_or(id, |(_, new)| new)
        .parse()
        .ok()
}

/// Renames those symbols in an expression.
pub(super) fn rename_symbols(code: &str) -> String {
    SYMBOLS
        .iter()
        .fold(code.to_owned(), |code, (old, new)| code.replace(old, new))
}

/// Whether `line` uses the value of one of those symbols.
///
/// A source for both versions tests for them or defines them itself. Those lines must stay.
pub(super) fn uses_symbols(line: &Line) -> bool {
    let is_old = |text: &str| SYMBOLS.iter().any(|(old, _)| text.contains(old));
    match line.keyword().as_str() {
        ".ifdef" | ".ifndef" | ".ifnotdef" => false,
        ".set" | ".equ" | ".equiv" => line
            .operands()
            .split_once(',')
            .is_some_and(|(_, value)| is_old(value)),
        _ => is_old(line.operands()),
    }
}

/// Statements that restart the register counters, as `.amdgpu_hsa_kernel` did.
pub(super) fn reset_register_counts() -> impl Iterator<Item = String> {
    SYMBOLS[..2]
        .iter()
        .map(|(_, counter)| format!(".set {counter}, 0"))
}

/// The modern statements for a legacy directive of one line, or `None` for any other line.
pub(super) fn directive(line: &Line) -> Option<Vec<String>> {
    let operands = line.operands();
    Some(match line.word() {
        ".hsa_code_object_version" | ".hsa_code_object_isa" => vec![],
        ".hsatext" => vec![".text".into()],
        ".amdgpu_hsa_kernel" => vec![format!(".type {operands},@function")],
        _ => return None,
    })
}

/// A warning for when `.hsa_code_object_isa` names another generation than the target's.
///
/// LLVM never compared them, and gfx8 code is often valid gfx9 code, so this is no error.
pub(super) fn isa_check(line: &Line) -> Vec<String> {
    match line.operands().split_once(',') {
        Some((major, _)) if line.word() == ".hsa_code_object_isa" => vec![
            format!(".if ({major}) != .amdgcn.gfx_generation_number"),
            syntax::warning(&format!(
                "written for gfx{major}, but built for another generation"
            )),
            ".endif".into(),
        ],
        _ => vec![],
    }
}
