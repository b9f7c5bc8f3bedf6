//! Launch typed AMD GPU kernels through HIP, HSA or a simulator.
//!
//! `amdgpu-build` compiles kernels in `build.rs`, and [`kernel!`] declares each as a function:
//!
//! ```text
//! kernel!(saxpy(a: f32, x: &[f32], y: &mut [f32]));
//!
//! unsafe { saxpy(gpu.grid(1000), 2.0, &x, &mut y)? };
//! ```
//!
//! A bundle can also be loaded at run time, and its arguments checked then:
//!
//! ```no_run
//! use amdgpu_launch::{Arg, Device};
//!
//! fn main() -> amdgpu_launch::Result<()> {
//!     let gpu = Device::open()?;
//!     let saxpy = gpu.load_file("kernels.hipfb")?.kernel("saxpy")?;
//!     let x = gpu.upload(&[1.0f32; 1000])?;
//!     let mut y = gpu.zeros::<f32>(1000)?;
//!     let args = &mut [Arg::value(&2.0f32), Arg::slice(&x), Arg::slice_mut(&mut y)];
//!     // SAFETY: work-item i touches x[i] and y[i] only.
//!     unsafe { saxpy.launch(gpu.grid(1000), args)? };
//!     assert_eq!(y.to_vec()?, [2.0; 1000]);
//!     Ok(())
//! }
//! ```
//!
//! Launches and most copies return before the device has done them. Yet safe code can never free,
//! read or overwrite memory that such work still uses, on any stream: memory remembers its work.
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `sim` | Adds the simulator, which is used when the machine has no AMD GPU, and the `sim` module. |
//! | `half` | Lets `half::f16` be a kernel's `half`, beside [`Half`]. |
//! | `link-hip` | Links HIP at build time, through `hip-runtime-sys`. Without it, the runtimes are opened at run time. |
//!
//! # Environment
//!
//! | Variable | Effect |
//! |---|---|
//! | `AMDGPU_BACKEND` | `hip`, `hsa` or `sim`: use only this back end. |
//! | `AMDGPU_SIM_TARGET` | The GPU that the simulator plays, or a list of them. |
//! | `AMDGPU_SIM_MAX_STEPS`, `AMDGPU_SIM_THREADS`, `AMDGPU_SIM_CHECKS` | The simulator's settings; see `amdgpu-sim`. |
//! | `AMDGPU_TRACE` | `1` writes each load and launch to standard error. |
//! | `AMDGPU_SUBSTITUTE` | `name=path` swaps an embedded bundle for a file; see [`allow_substitution`]. |
//! | `ROCM_PATH` | Where to look for the runtimes first. |
//! | `HIP_VISIBLE_DEVICES`, `CUDA_VISIBLE_DEVICES`, `ROCR_VISIBLE_DEVICES` | Which GPUs HIP and HSA show, and in what order. |
//! | `HSA_OVERRIDE_GFX_VERSION` | Read by the runtimes. Errors about targets mention it. |

mod allocation;
mod arg;
mod backend;
mod buffer;
mod check;
mod context;
mod data;
mod data_half;
mod device;
mod embed;
mod embed_checks;
mod embed_macro;
mod embedded;
mod env;
mod error;
mod event;
mod grid;
mod heap;
mod host;
mod launch;
mod lock;
mod module;
mod pack;
mod passing;
mod plan;
mod pointer;
mod print;
mod program;
mod select;
#[cfg(feature = "sim")]
pub mod sim;
mod slice;
mod stream;
mod substitute;
mod timeline;
mod transfer;
pub mod vector;

pub use amdgpu_kernel_macro::DeviceData;
pub use amdgpu_object::{TargetId, signature};
pub use arg::Arg;
pub use buffer::{Buffer, Pinned};
pub use data::{DeviceData, ReadBack, Unaligned};
pub use data_half::Half;
pub use device::Device;
pub use embedded::EmbeddedBundle;
pub use error::{Error, ErrorKind, Result};
pub use event::Event;
pub use grid::{Extent, Grid};
pub use module::{Global, Kernel, Module};
pub use passing::{RefArg, RefMutArg, SliceArg, SliceMutArg};
pub use plan::KernelInfo;
pub use pointer::{DevicePtr, Local};
pub use program::object_for;
pub use select::{Backend, Properties};
pub use slice::{Slice, SliceMut};
pub use stream::Stream;
pub use substitute::allow_substitution;

#[doc(hidden)]
pub mod __private {
    pub use crate::embed_macro::support::*;
    pub use crate::embedded::{EmbeddedBundle, EmbeddedKernel};
    pub use crate::error::condition_failed;
    pub use crate::passing::Referent;
}
