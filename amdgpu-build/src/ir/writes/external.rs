//! What a function without a body does with its arguments: a built-in, an intrinsic, or a function
//! of another file.

use super::{Effect, LOST, Verdict};
use crate::ir::body::{is_annotation, is_pointer};
use crate::ir::module::{Function, Module};

pub(super) fn effect(module: &Module<'_>, function: &Function<'_>, param: usize) -> Effect {
    let declared = function.params.get(param).copied().unwrap_or_default();
    let is_pure = is_pure(module, function);
    let only_reads = match function.identifier() {
        "printf" | "__ockl_printf_append_args" | "__ockl_printf_append_string_n" => true,
        // Assembly may have a function with one of these names. The library's own has a body once it
        // is linked, which settles the doubt.
        "prefetch" | "get_fence" | "atomic_load" | "atomic_load_explicit" if param == 0 => {
            return LOST;
        }
        "async_work_group_copy" | "async_work_group_strided_copy" if param == 1 => {
            return LOST;
        }
        "__to_global" | "__to_local" | "__to_private" => {
            return Effect {
                returned: true,
                ..Effect::default()
            };
        }
        name if is_vector_load(name) => is_pure && is_pointer(declared),
        name => is_annotation(name) || is_pure && is_uncaptured(declared),
    };
    if only_reads {
        return READ;
    }
    let verdict = match promised(declared) {
        Some(effect) => return effect,
        None if is_pure => Verdict::Never,
        None if is_pointer(declared) => Verdict::Written,
        None => Verdict::Perhaps,
    };
    Effect { verdict, ..LOST }
}

const READ: Effect = Effect {
    verdict: Verdict::Never,
    returned: false,
    observed: false,
    loads_address: true,
};

/// The effect that a parameter's attributes promise.
pub(super) fn promised(param: &str) -> Option<Effect> {
    let only_reads = has_word(param, "readonly") || has_word(param, "readnone");
    (only_reads && is_uncaptured(param)).then_some(READ)
}

/// Whether a function neither returns a pointer that it made, nor writes through one.
pub(super) fn makes_no_pointers(module: &Module<'_>, function: &Function<'_>) -> bool {
    let name = function.identifier();
    if function.prefix.contains(" ptr ") || function.prefix.contains('*') {
        return name == "llvm.amdgcn.implicitarg.ptr" || name == "llvm.amdgcn.dispatch.ptr";
    }
    let attributes = module.attributes_of(function);
    let only_touches_arguments =
        attributes.contains("memory(argmem: ") || has_word(attributes, "argmemonly");
    is_pure(module, function)
        || only_touches_arguments
        || is_annotation(name)
        || ["barrier", "work_group_barrier", "llvm.amdgcn.s.barrier"].contains(&name)
}

/// Whether a function writes no memory.
fn is_pure(module: &Module<'_>, function: &Function<'_>) -> bool {
    // Named attributes come before those in quotes, which are any text.
    let attributes = module.attributes_of(function);
    let attributes = attributes.split('"').next().unwrap_or_default();
    let forms = [
        " memory(none) ",
        " memory(read) ",
        " memory(argmem: read) ",
        " readonly ",
        " readnone ",
    ];
    forms.iter().any(|form| attributes.contains(form))
}

fn is_vector_load(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    ["vload", "vload_half", "vloada_half"].contains(&stem)
}

fn is_uncaptured(param: &str) -> bool {
    has_word(param, "nocapture") || has_word(param, "captures(none)")
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(' ').any(|each| each == word)
}
