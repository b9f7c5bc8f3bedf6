//! Device and pinned memory as untyped bytes: who owns it, when it is freed, and how it is copied.

pub(crate) mod allocation;
pub(crate) mod allocator;
mod crossing;
pub(crate) mod kernels;
pub(crate) mod lane;
pub(crate) mod owned;
mod pool;
pub(crate) mod reading;
mod reaper;
pub(crate) mod transfer;
