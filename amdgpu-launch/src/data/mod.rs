//! The Rust types whose bytes a kernel can take. Nothing here knows of a device.
//!
//! A type becomes one by implementing [`device_data::DeviceData`].

pub(crate) mod device_data;
pub(crate) mod floats;
pub(crate) mod host_values;
pub(crate) mod pointer;
pub(crate) mod validity;
pub mod vector;
