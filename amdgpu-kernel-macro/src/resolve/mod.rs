//! The second pass: from declarations to the bundles, kernels and structs that they name.
//!
//! It also writes out what the user left to inference, so the later passes see only whole
//! declarations. It reports names that mean nothing, or several things.

mod bundle;
mod catalog;
mod instances;
mod items;
mod kernel;
mod names;
mod scope;
mod sharing;
mod spellings;
mod structs;

pub(crate) use bundle::Bundle;
pub(crate) use catalog::Catalog;
pub(crate) use items::resolve;
pub(crate) use kernel::{Kernel, ambiguous};
pub(crate) use scope::{Function, Import, Instance, Module, Scope, Struct, Target, UNCOMPILED};
