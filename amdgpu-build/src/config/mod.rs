//! What the user asks for: a [`Build`], its [`Source`]s, their options and their targets. Nothing
//! here runs a compiler.

mod builder;
mod language;
pub(crate) mod native;
pub(crate) mod options;
mod source;
pub(crate) mod targets;

pub use builder::{Build, Progress};
pub use language::Language;
pub use options::{Denormals, Ir, OpenClVersion, Options, WaveSize};
pub(crate) use options::{IrStep, Values};
pub use source::Source;
pub use targets::DEFAULT_TARGETS;
