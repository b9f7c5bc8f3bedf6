//! The operating system: the environment, processes, threads and files. Nothing here knows of
//! kernels.

pub(crate) mod env;
pub(crate) mod files;
pub(crate) mod jobs;
pub(crate) mod process;
pub(crate) mod temporary;
