//! Launch typed AMD GPU kernels through HIP, HSA or a simulator.

mod data;
mod embed;
mod embed_checks;
mod embed_macro;
pub mod vector;

pub use amdgpu_kernel_macro::DeviceData;
pub use data::{DeviceData, ReadBack, Unaligned};
pub use half::f16;

#[doc(hidden)]
pub mod __private {
    pub use crate::embed_macro::support::*;
}

/// A result.
pub type Result<T> = std::result::Result<T, amdgpu_object::Error>;
