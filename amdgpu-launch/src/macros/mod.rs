//! `kernel!` and `bundle!`, and all that their expansions name.

mod checks;
mod embed;
mod entry;

/// The names for generated code alone, which reaches them as `__private`.
pub mod support {
    pub use amdgpu_kernel_macro::{expand_bundle, expand_kernels};
    pub use amdgpu_object::internal::{CLayout, Node, NodeKind};
    pub use amdgpu_object::signature::{FieldLayout, Layout, Scalar, Shape};
    pub use include_bytes_aligned::include_bytes_aligned;
    pub use inventory::submit;

    pub use super::checks::*;
    pub use super::embed::{KernelNotSupported, stand_in};
    pub use crate::data::device_data::{Deepest, Depth, LayoutAt, layout_named, store_at, zeroed};
    pub use crate::launch::passing::Referent;
    pub use crate::module::bundle::EmbeddedBundle;
    pub use crate::module::declared::DeclaredTargets;
    pub use crate::module::embedded::EmbeddedKernel;
}
