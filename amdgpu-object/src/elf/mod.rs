//! Code objects, which are ELF files: their symbols, their metadata notes, their image in memory,
//! and what each kernel in them needs.

mod code_object;
mod image;
mod launching;
mod loadable;
mod notes;
mod references;
pub mod reporting;
mod resources;

pub use code_object::{CodeObject, OwnedObject, Relocation, Symbol, SymbolKind};
pub use image::{Segment, relative_relocation_part};
pub use launching::{Hostcall, SHAPE_FUNCTIONS};
pub use notes::with_first_note;
pub use references::SpecialLaunch;
pub use resources::KernelResources;
