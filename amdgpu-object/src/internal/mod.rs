//! What only the macro, the build, the simulator and the command line use. None of it is stable:
//! those crates pin this one's version exactly.

mod compare;
pub mod cpp;
mod directives;
mod handoff;
pub mod machine;
pub mod names;
pub mod spelling;
mod structs;
mod yaml;

pub use compare::{Difference, Node, NodeKind, difference, nodes, same_name, type_difference};
pub use directives::DescriptorDirectives;
pub use handoff::{BundleFile, Handoff};
pub use structs::{Definition, Reach, StructNames};
pub use yaml::metadata_directive;

pub use crate::elf::{SHAPE_FUNCTIONS, relative_relocation_part, reporting, with_first_note};
pub use crate::message::{closest, list};
pub use crate::signature::c_layout::{CLayout, OPAQUE_ARG_NAME};

/// What follows a function's name in the symbol that says it may load or store LDS atomically.
pub const LDS_ATOMICS_SUFFIX: &str = ".lds_atomics";
