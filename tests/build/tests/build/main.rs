//! Tests of `amdgpu-build` with real compilers.

mod accepted;
mod cache;
mod cargo;
mod cuda;
mod effective;
mod errors;
mod faults;
mod languages;
mod options;
mod project;
mod reference;
mod signatures;
mod stale;
mod toolchains;
mod writes;
