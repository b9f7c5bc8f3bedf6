//! What code is built for: processors, their features, target IDs and ABI versions.
//!
//! A new GPU is a row in `processor.rs`.

mod feature;
mod id;
mod processor;
mod version;

pub use feature::Feature;
pub use id::{TRIPLE, TargetId};
pub use processor::{Family, Processor};
pub use version::CodeObjectVersion;
