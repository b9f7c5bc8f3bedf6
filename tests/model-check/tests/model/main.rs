//! The timelines, use records and pool of `amdgpu-launch`, in each interleaving that loom finds.
//!
//! The crate's own files are compiled here, on loom's primitives and a device that checks their work.

mod backend;
mod harness;
mod lock;
mod ordering;
mod pooling;

#[allow(
    dead_code,
    unused_imports,
    unexpected_cfgs,
    reason = "the rest of the crate is not here"
)]
#[path = "../../../../amdgpu-launch/src"]
mod product {
    pub mod error;

    #[path = "backend/location.rs"]
    pub mod location;

    pub mod sync {
        pub mod timeline;
        pub mod turns;
        pub mod uses;
    }

    pub mod memory {
        pub mod allocation;
        pub mod allocator;
        pub mod owned;
        mod pool;
        mod reaper;
    }
}

use product::{error, memory, sync};
