//! The file formats of AMD GPU programs: target IDs, code objects, offload bundles and kernel
//! signatures. This crate starts no process and has no unsafe code.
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
//! | Feature | Effect |
//! |---|---|
//! | `decompress`, on by default | Reads bundles that are compressed with zlib or zstd. |
//! | `demangle`, on by default | Gives a C++ kernel its source name even if no signature is stored for it. |
//! | `compress` | Adds `compress`, which writes clang's compressed bundle format. |
#![forbid(unsafe_code)]

mod bundle;
mod descriptor;
mod elf;
mod error;
#[doc(hidden)]
pub mod internal;
mod message;
mod metadata;
mod msgpack;
pub mod printf;
pub mod signature;
mod target;

#[cfg(feature = "compress")]
pub use bundle::compress;
pub use bundle::{Bundle, BundleWriter, MAX_BUNDLE_ENTRIES, MAX_DECOMPRESSED_BYTES};
pub use descriptor::{DESCRIPTOR_SUFFIX, DescriptorField, KernelDescriptor, Occupancy};
pub use elf::{
    CodeObject, Hostcall, KernelResources, OwnedObject, Relocation, Segment, SpecialLaunch, Symbol,
    SymbolKind,
};
pub use error::{Error, Result};
pub use metadata::{ArgMetadata, Hidden, KernelMetadata, Metadata};
pub use msgpack::MAX_NESTING;
pub use rmpv::Value as MetadataValue;
pub use target::{CodeObjectVersion, Family, Feature, Processor, TRIPLE, TargetId};
