//! The record that a prebuilt bundle keeps of its inputs, which tells with no compiler whether the
//! bundle is still what the sources give.
//!
//! A record travels with its package. So it holds nothing of the machine that wrote it, and the
//! toolchain and its headers are no input.

mod files;
mod format;
mod options;
mod portable;
mod request;

pub(crate) use files::{Files, Reads};
pub(crate) use format::{Record, Shelf, seal};
pub(crate) use options::{first_difference, options};
pub(crate) use portable::Portable;
pub use request::{Request, Task};
pub(crate) use request::{VARIABLE as REQUEST_VARIABLE, answer, answer_failure, asked};
