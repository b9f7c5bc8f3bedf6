//! The Rust types whose bytes a kernel can take.

pub(crate) mod device_data;
pub(crate) mod half;
pub(crate) mod host_values;
pub(crate) mod pointer;
pub mod vector;
