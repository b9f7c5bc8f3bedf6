//! C's `inline` functions, which other files cannot call.
//!
//! C lets a compiler ignore such a definition, and call one that another file is to supply. OpenCL
//! programs have no other file, so each keeps its own.

use std::collections::BTreeSet;

use super::edits::Edits;
use super::module::{Function, Module, unescape};

/// The first LLVM that can [keep the bodies](keep_bodies) with no patch.
pub(crate) const KEPT_BY_OPTION: u32 = 18;

/// The words that go with a symbol that other files see, and may not go with a private one.
const EXPORTING: [&str; 5] = [
    "available_externally",
    "dso_local",
    "dso_preemptable",
    "protected",
    "hidden",
];

/// Whether the optimiser will drop this function's body, once it has inlined what it chooses to.
pub(crate) fn is_for_inlining(function: &Function<'_>) -> bool {
    function.prefix.contains(" available_externally ") && !function.is_kernel()
}

/// The module with those functions made private to it, but for those that another file defines.
pub(crate) fn keep_bodies(text: &str, is_defined: impl Fn(&str) -> bool) -> Option<String> {
    make_private(text, |function| {
        is_for_inlining(function) && !is_defined(&unescape(function.name))
    })
}

/// The module with its ordinary functions made private to it, but for those in `exports`.
pub(super) fn export_only(text: &str, exports: &BTreeSet<String>) -> Option<String> {
    make_private(text, |function| {
        function.body.is_some()
            && !function.is_kernel()
            && !function.prefix.starts_with("define internal ")
            && !exports.contains(&*unescape(function.name))
    })
}

fn make_private(text: &str, is_chosen: impl Fn(&Function<'_>) -> bool) -> Option<String> {
    let mut edits = Edits::new(text);
    for function in Module::parse(text).functions {
        if is_chosen(&function) {
            let words = function.prefix.split(' ').skip(1);
            let rest = words.skip_while(|word| EXPORTING.contains(word));
            let rest = Vec::from_iter(rest).join(" ");
            edits.replace(function.prefix, format!("define internal {rest}"));
        }
    }
    edits.finish()
}
