//! The file formats of AMD GPU programs: target IDs, code objects, offload bundles and kernel
//! signatures. This crate starts no process, reads no environment variable and has no unsafe code.
//!
//! ```no_run
//! use amdgpu_object::{Bundle, CodeObject, TargetId};
//!
//! let bytes = std::fs::read("kernels.hipfb")?;
//! let bundle = Bundle::parse(&bytes)?;
//! let device: TargetId = "gfx90a:sramecc+:xnack-".parse()?;
//! if let Some((target, elf)) = bundle.best_match(&device) {
//!     for kernel in CodeObject::parse(elf)?.metadata()?.kernels {
//!         println!("{target}: {} uses {} VGPRs", kernel.name, kernel.vgpr_count);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The `compress` feature adds `compress`, which writes clang's compressed bundle format.
#![forbid(unsafe_code)]

mod bundle;
mod code_object;
mod compression;
mod descriptor;
mod descriptor_fields;
mod error;
pub mod handoff;
mod image;
mod launching;
mod metadata;
mod notes;
mod occupancy;
pub mod printf;
mod processor;
pub mod signature;
mod target;
mod yaml;

pub use bundle::{Bundle, BundleWriter, MAX_BUNDLE_ENTRIES};
pub use code_object::{CodeObject, CodeObjectVersion, Symbol, SymbolKind};
pub use compression::MAX_DECOMPRESSED_BYTES;
#[cfg(feature = "compress")]
pub use compression::compress;
pub use descriptor::KernelDescriptor;
pub use descriptor_fields::{DescriptorDirectives, DescriptorField};
pub use error::{Error, Result, closest, list};
pub use image::{Relocation, Segment, relative_relocation_part};
pub use launching::{Hidden, Hostcall};
pub use metadata::{ArgMetadata, KernelMetadata, Metadata};
pub use occupancy::Occupancy;
pub use processor::{Family, Processor};
pub use rmpv::Value as MetadataValue;
pub use target::{Feature, TargetId};
pub use yaml::metadata_directive;

/// The triple of every code object.
pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// What a kernel's name is followed by in the symbol of its descriptor.
pub const DESCRIPTOR_SUFFIX: &str = ".kd";

/// How deeply metadata and types may nest.
pub const MAX_NESTING: usize = 64;
