//! What a code object's metadata says about its kernels and their arguments.

mod hidden;
mod kernels;

pub use hidden::Hidden;
pub use kernels::{ArgMetadata, KernelMetadata, Metadata};
