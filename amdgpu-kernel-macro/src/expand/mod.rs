//! The last pass: from checked items to Rust code. It decides nothing, and only a derive reports
//! errors of its own here.
//!
//! Generated code reaches `amdgpu-launch` by the path in `krate`, and its helpers through
//! `__private` there.

mod conditions;
mod constants;
mod derive;
mod embed;
mod function;
mod generics;
mod grid;
mod overflow;
mod scope;
mod structs;

pub(crate) use derive::device_data;
pub(crate) use embed::{bundle, bundle_stand_in};
pub(crate) use scope::block;
