//! What the test crates share.

mod consumer;
mod diagnostics;
pub mod rocm;

pub use consumer::{Consumer, checkout, fails, succeeds, write_file};
pub use diagnostics::Diagnostic;
