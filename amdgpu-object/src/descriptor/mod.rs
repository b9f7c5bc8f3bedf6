//! The kernel descriptor, which tells the hardware how to start a kernel: its bytes, its named
//! fields, and the occupancy that follows from them.

mod fields;
mod occupancy;
mod raw;

pub use fields::DescriptorField;
pub use occupancy::Occupancy;
pub use raw::{DESCRIPTOR_SUFFIX, KernelDescriptor};
