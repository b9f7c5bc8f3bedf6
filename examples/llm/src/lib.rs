//! A Llama model on CUDA kernels, generic over `f32`, `f16` and `bf16`.
//!
//! Read kernels/llama.cu first, then build.rs, ops.rs and session.rs.

mod model;
mod ops;
mod session;

pub use model::{Config, Model};
pub use ops::Float;
pub use session::Session;
