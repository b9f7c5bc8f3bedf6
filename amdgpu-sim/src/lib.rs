//! Runs AMD GPU machine code on the CPU, and checks it while it runs.
//!
//! It plays gfx8 to gfx12, in wave32 and wave64. A kernel that leaves its buffers, races on LDS,
//! misses a wait or a barrier, or never ends, gives an [`Error`] and leaves the host unharmed.
//! Most programs reach this crate through the `sim` feature of `amdgpu-launch`, which also packs
//! arguments and owns buffers.
//!
//! ```no_run
//! use amdgpu_sim::{Gpu, Launch, Region};
//!
//! // kernel void fill(global int *out) { out[get_local_id(0)] = 7; }
//! let gpu = Gpu::new("gfx1100")?;
//! let kernel = gpu.load(&std::fs::read("fill.hsaco")?)?.kernel("fill")?;
//! let mut out = [0i32; 64];
//! let address = out.as_mut_ptr() as u64;
//! let launch = Launch {
//!     grid: [64, 1, 1],
//!     workgroup: [64, 1, 1],
//!     dimensions: 1,
//!     group_segment_size: 0,
//!     private_segment_size: 0,
//!     kernarg: &address.to_le_bytes(),
//!     regions: &[Region { address, host: address, len: 256, writable: true, name: "out" }],
//! };
//! // SAFETY: the one region is `out`, which nothing else uses meanwhile.
//! unsafe { gpu.launch(&kernel, &launch)? };
//! assert_eq!(out, [7; 64]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Environment
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `AMDGPU_SIM_MAX_STEPS` | instructions that one work-group may run | 500,000,000 |
//! | `AMDGPU_SIM_THREADS` | threads that one launch may use | all cores |
//! | `AMDGPU_SIM_CHECKS` | `all`, `default`, `none`, or a list of [`Check`]s, where `-` removes one | `default` |
//! | `AMDGPU_SIM_APPROXIMATIONS` | `nearest`, `high` or `low`: see [`Approximations`] | `nearest` |
//!
//! # Speed in dev builds
//!
//! ```toml
//! [profile.dev.package.amdgpu-sim]
//! opt-level = 3
//! debug-assertions = false
//! overflow-checks = false
//! ```

mod alu;
mod binding;
mod bits;
mod check;
mod error;
mod exec;
mod gpu;
mod inspect;
mod isa;
mod lower;
mod memory;
mod module;
mod notes;
mod op;
mod packet;
mod program;
mod routine;
mod settings;
mod simd;
mod source_line;

pub use alu::Approximations;
pub use error::{Error, ErrorKind, Result};
pub use gpu::{Gpu, Launch};
pub use inspect::Decoded;
pub use memory::Region;
pub use module::{Kernel, Module};
pub use settings::Check;

/// What these locks guard is never left half-changed, so poisoning means nothing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
