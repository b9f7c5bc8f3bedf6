//! Reading and changing LLVM IR as text. Nothing here does I/O, so all of it can be fuzzed.

mod body;
pub(crate) mod correct;
mod edits;
pub(crate) mod inline;
pub(crate) mod inline_assembly;
pub(crate) mod isa_version;
pub(crate) mod kernels;
mod lds_atomics;
mod module;
pub(crate) mod patches;
pub(crate) mod printed_strings;
pub(crate) mod reporting;
pub(crate) mod scanned;
pub(crate) mod twins;
mod types;
pub(crate) mod unused;
pub(crate) mod use_lists;
mod writes;

pub(crate) use module::{Function, Linkage, Module, unescape};
pub(crate) use types::Kernel;
pub(crate) use writes::with_lasting_writes;

/// What clang printed. It escapes all that is not ASCII, except in comments.
pub(crate) fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}

/// `str::contains` for a long text. Without optimisation, this search is three times as fast.
fn has(text: &str, part: &str) -> bool {
    text.match_indices(part).next().is_some()
}
