//! The public handles: typed, and safe but for a launch.
//!
//! They check what users give them, and leave the work to the folders below. They alone point at
//! each other, as a stream makes buffers and a buffer names its device.

pub(crate) mod buffer;
pub(crate) mod device;
pub(crate) mod event;
pub(crate) mod futures;
pub(crate) mod global;
pub(crate) mod graph;
pub(crate) mod grid;
mod interop;
pub(crate) mod kernel;
pub(crate) mod module;
mod passing;
pub(crate) mod slice;
pub(crate) mod stream;
