//! The causes of the commonest errors for which the assembler gives none.

use super::syntax;
use crate::clang::diagnostics::Diagnostic;

/// Directives that only CLRX's assembler has. Each of its programs needs one of them.
const CLRX_DIRECTIVES: &str = ".amd .amd3 .amdcl2 .gallium .rocm .rawcode .format .gpu .arch \
    .32bit .64bit .kernel .config .hsaconfig .regvar .ifarch .ifnarch .ifgpu .ifngpu .iffmt \
    .ifnfmt .if32 .if64";

/// The directive, if the assembler says that it does not know one.
fn unknown_directive(message: &Diagnostic) -> Option<String> {
    let kinds = ["unknown directive", "unknown .amdhsa_kernel directive"];
    let line = syntax::lines(message.excerpt.first()?.as_bytes()).next()?;
    let is_unknown = kinds.iter().any(|kind| message.text.ends_with(kind));
    is_unknown.then(|| line.keyword())
}

pub(super) fn is_about_clrx(message: &Diagnostic) -> bool {
    unknown_directive(message)
        .is_some_and(|name| CLRX_DIRECTIVES.split(' ').any(|known| known == name))
}

/// Whether this may only follow from an earlier error, at which LLVM leaves a kernel's block.
pub(super) fn is_rest_of_block(message: &Diagnostic) -> bool {
    message.text.ends_with("unknown directive")
        && unknown_directive(message).is_some_and(|name| {
            name == ".end_amdhsa_kernel" || name.starts_with(".amdhsa_") && name != VERSION
        })
}

const VERSION: &str = ".amdhsa_code_object_version";

/// What to add to a message that points at `column`, from clang of this major `version`.
pub(super) fn help(message: &Diagnostic, column: &str, version: u32) -> Option<String> {
    let later = "a later clang may have it, and AMDGPU_CLANG chooses one";
    if is_about_clrx(message) {
        return Some(
            "this is the syntax of CLRX's assembler, and only LLVM's is supported. Write an \
             `.amdhsa_kernel` block in place of `.kernel` and `.config`, and `.if` in place of \
             CLRX's conditions"
                .into(),
        );
    }
    match unknown_directive(message) {
        Some(name) if name == VERSION => {
            return Some(format!(
                "clang {version} lacks this directive; set `code_object_version` to the same number"
            ));
        }
        Some(name) => {
            return Some(format!(
                "clang {version} has no directive `{name}`. If that is no mistake, {later}"
            ));
        }
        None => {}
    }
    if message.text.ends_with("invalid HSA metadata") {
        return Some(
            "it needs amdhsa.version and amdhsa.kernels. Each kernel needs .name, .symbol, \
             .kernarg_segment_size and _align, .group_ and .private_segment_fixed_size, \
             .wavefront_size, .sgpr_count, .vgpr_count and .max_flat_workgroup_size, and each \
             argument .size, .offset and .value_kind. Without the block, metadata is generated"
                .into(),
        );
    }
    if message.text.ends_with("invalid instruction") {
        return Some(format!(
            "clang {version} has no such instruction for any GPU. If that is no mistake, {later}"
        ));
    }

    let kinds = ["invalid operand for instruction", "not a valid operand."];
    kinds.iter().find(|kind| message.text.ends_with(**kind))?;
    let column = column.parse::<usize>().ok()?.checked_sub(1)?;
    let (before, from) = message.excerpt.first()?.split_at_checked(column)?;
    if before.contains("global_") && from.starts_with("s[") {
        return Some(
            "with a scalar base, the offset is one VGPR. Old assemblers wanted a pair; name only \
             its first"
                .into(),
        );
    }
    let name = modifier(before, from)?;
    Some(format!(
        "clang {version} has no modifier `{name}` for this instruction on this target. It may be \
         another GPU's, or {later}"
    ))
}

/// The modifier that starts `from`: a word that follows an operand with no comma between them.
fn modifier<'a>(before: &str, from: &'a str) -> Option<&'a str> {
    let line = syntax::lines(before.as_bytes()).next()?;
    let follows_operand = !line.operands().is_empty() && !line.operands().ends_with(',');
    let mut words = from.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_word = from.starts_with(|c: char| c.is_ascii_alphabetic());
    words.next().filter(|_| follows_operand && is_word)
}
