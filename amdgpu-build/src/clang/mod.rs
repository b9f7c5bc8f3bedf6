//! Talking to clang: its arguments, what it says that they mean, running it on one file or on
//! many, and reading its messages and its lists of dependencies. The headers that we give it are
//! here too.

pub(crate) mod batch;
pub(crate) mod diagnostics;
pub(crate) mod flags;
pub(crate) mod headers;
pub(crate) mod includes;
pub(crate) mod preamble;
pub(crate) mod probes;
pub(crate) mod session;
pub(crate) mod settings;
pub(crate) mod siblings;
pub(crate) mod wide_chars;
mod words;
