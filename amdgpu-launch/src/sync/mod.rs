//! The order of work on a device.

pub(crate) mod timeline;
