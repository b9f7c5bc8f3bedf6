//! The first pass: from the tokens of `kernel!` and `bundle!` to declarations. It knows nothing of
//! bundles, and reports only what is not in the grammar.

mod generics;
mod head;
mod item;
mod param;

pub(crate) use generics::{Generic, GenericKind, Member, TypeSet};
pub(crate) use head::Head;
pub(crate) use item::{BundleInput, Declaration, Input, Item};
pub(crate) use param::{Param, Params, Passing, primitive};
