//! Kernel signatures: what each parameter is on the device, and how a Rust type lies in memory.

pub(crate) mod c_layout;
mod kernel;
mod layout;
mod merge;
mod set;
mod types;

pub use kernel::{Access, Param, ParamKind, Signature};
pub use layout::{FieldLayout, Identity, Layout, Shape};
pub use set::{Signatures, Variant};
pub use types::{Field, LinkedStructs, Scalar, Struct, Type};
