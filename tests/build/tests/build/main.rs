//! Tests of `amdgpu-build` with real compilers.

mod accepted;
mod cache;
mod cargo;
mod cuda;
mod effective;
mod errors;
mod faults;
mod languages;
mod opencl_runtime;
mod options;
mod precompiled;
mod project;
mod reference;
mod siblings;
mod signatures;
mod stale;
mod toolchains;
mod writes;
