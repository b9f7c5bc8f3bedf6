//! Comparing a Rust type with a device type.
//!
//! The comparison is a `const fn`, so that one piece of code serves the macro, the constants that
//! it emits for types it cannot see into, and launches by name at run time.

mod message;
mod nodes;
mod walk;

pub use message::Difference;
pub use nodes::{Node, NodeKind, nodes};
pub use walk::{difference, same_name};

use crate::signature::{Layout, Signature, Type};

/// How the Rust type `host` differs from `device`, which is part of `signature`, if it does.
pub fn type_difference(host: &Layout, device: &Type, signature: &Signature) -> Option<Difference> {
    difference(host, &nodes(device, &signature.linked))
}
