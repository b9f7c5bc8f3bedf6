//! `kernel!` and `bundle!`, and all that their expansions name.

mod checks;
mod conditions;
mod entry;
mod members;
mod methods;
mod overflow;
mod settings;
mod stand_ins;

/// The names for generated code alone, which reaches them as `__private`. Anyone can name them all
/// the same, so each is either harmless or `unsafe`.
pub mod support {
    pub use amdgpu_kernel_macro::{expand_bundle, expand_kernels};
    pub use amdgpu_object::internal::{CLayout, Node, NodeKind};
    pub use amdgpu_object::signature::{FieldLayout, Identity, Layout, Scalar, Shape};
    pub use inventory::submit;

    pub use super::checks::*;
    pub use super::conditions::*;
    pub use super::members::*;
    pub use super::methods::*;
    pub use super::overflow::*;
    pub use super::settings::Seen;
    pub use super::stand_ins::{KernelNotSupported, stand_in};
    pub use crate::data::device_data::{Deepest, Depth, LayoutAt, layout_named, store_at, zeroed};
    pub use crate::launch::passing::Referent;
    pub use crate::module::declared::DeclaredTargets;
    pub use crate::module::embedded::EmbeddedKernel;
}
