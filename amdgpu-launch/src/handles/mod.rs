//! The public handles.

pub(crate) mod buffer;
pub(crate) mod device;
pub(crate) mod event;
pub(crate) mod grid;
pub(crate) mod module;
pub(crate) mod slice;
pub(crate) mod stream;
