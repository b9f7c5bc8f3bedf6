//! From a kernel, a grid and arguments to a dispatch.

pub(crate) mod arg;
pub(crate) mod check;
pub(crate) mod kernel;
pub(crate) mod pack;
pub(crate) mod passing;
pub(crate) mod printf;
pub(crate) mod run;
pub(crate) mod shape;
