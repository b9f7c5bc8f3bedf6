//! Clang offload bundles, plain and compressed: one code object for each target, and the kernels'
//! signatures in the host entry.

mod compression;
mod fields;
mod read;
mod stored;
mod write;

pub use compression::MAX_DECOMPRESSED_BYTES;
#[cfg(feature = "compress")]
pub use compression::compress;
pub use fields::MAX_BUNDLE_ENTRIES;
pub use read::Bundle;
pub use write::BundleWriter;
