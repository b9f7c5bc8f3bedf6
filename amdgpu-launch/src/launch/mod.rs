//! From a kernel, a shape and arguments to a command, and from there to a timeline.
//!
//! A [`kernel::LoadedKernel`] holds what is worked out once. [`command::Command::new`] checks a
//! [`shape`] and packs each [`arg`] for it, and `Command::submit` orders and dispatches the result.
//! [`run`] does both for a launch that runs now.

pub(crate) mod arg;
pub(crate) mod check;
pub(crate) mod command;
pub(crate) mod info;
pub(crate) mod kernel;
pub(crate) mod occupancy;
pub(crate) mod pack;
pub(crate) mod passing;
pub(crate) mod printf;
pub(crate) mod run;
pub(crate) mod shape;
