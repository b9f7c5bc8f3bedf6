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
//! | `decompress` | On by default: loads compressed bundles. Without it, loading one is an error. |
//! | `demangle` | On by default: finds C++ variables, and the C++ kernels of files from other builds, by their source names as well as their symbols. |
//! | `sim` | Adds the simulator, which is used when the machine has no AMD GPU, and the `sim` module. |
//! | `half` | Lets `half::f16` and `half::bf16` stand for [`Half`] and [`BFloat16`]. |
//! | `float8` | Lets `float8::F8E4M3` and `float8::F8E5M2` stand for [`Fp8E4M3`] and [`Fp8E5M2`]. |
//! | `link-hip` | Links HIP at build time, through `hip-runtime-sys`. Without it, the runtimes are opened at run time. |
//!
//! # Environment
//!
//! | Variable | Effect |
//! |---|---|
//! | `AMDGPU_BACKEND` | `hip`, `hsa` or `sim`: use only this back end. |
//! | `AMDGPU_SIM_TARGET` | The GPU that the simulator plays, or a list of them. |
//! | `AMDGPU_SIM_MAX_STEPS`, `AMDGPU_SIM_THREADS`, `AMDGPU_SIM_CHECKS`, `AMDGPU_SIM_APPROXIMATIONS` | The simulator's settings; see `amdgpu-sim`. |
//! | `AMDGPU_TRACE` | `1` writes each load and launch to standard error. |
//! | `AMDGPU_SUBSTITUTE` | `name=path` swaps an embedded bundle for a file; see [`allow_substitution`]. |
//! | `ROCM_PATH`, `LD_LIBRARY_PATH` | Where to look for the runtimes first. |
//! | `HIP_PATH`, `VIRTUAL_ENV`, `CONDA_PREFIX`, `XDG_DATA_HOME` | Other places to look for them. |
//! | `HIP_VISIBLE_DEVICES`, `CUDA_VISIBLE_DEVICES`, `ROCR_VISIBLE_DEVICES` | Which GPUs HIP and HSA show, and in what order. |
//! | `HIP_FORCE_DEV_KERNARG` | `0` keeps arguments in host memory, and `1` puts them in device memory on more GPUs. |
//! | `HSA_OVERRIDE_GFX_VERSION` | Read by the runtimes. Errors about targets mention it. |

mod backend;
mod data;
mod device;
mod env;
mod error;
mod graph;
mod handles;
mod launch;
mod lock;
mod macros;
mod memory;
mod module;
#[cfg(feature = "sim")]
pub mod sim;
mod sync;

pub use amdgpu_kernel_macro::DeviceData;
pub use amdgpu_object::{KernelResources, TargetId, signature};
pub use backend::priority::Priority;
pub use backend::properties::{Backend, Properties};
pub use backend::roctx::ProfilerRange;
pub use data::device_data::{DeviceData, ReadBack, Unaligned};
pub use data::floats::{BFloat16, Fp8E4M3, Fp8E4M3Fnuz, Fp8E5M2, Fp8E5M2Fnuz, Half};
pub use data::pointer::{DevicePtr, Local};
pub use data::vector;
pub use error::{Error, ErrorKind, Result};
pub use handles::buffer::{Buffer, Pinned};
pub use handles::device::Device;
pub use handles::event::Event;
pub use handles::futures::{Completion, Download};
pub use handles::global::Global;
pub use handles::graph::Graph;
pub use handles::grid::Grid;
pub use handles::kernel::Kernel;
pub use handles::module::Module;
pub use handles::slice::{InPlace, Slice, SliceMut};
pub use handles::stream::Stream;
pub use launch::arg::Arg;
pub use launch::info::KernelInfo;
pub use launch::occupancy::Occupancy;
pub use launch::passing::{
    Null, PointerArg, PointerMutArg, RefArg, RefMutArg, SliceArg, SliceMutArg,
};
pub use launch::shape::Extent;
pub use memory::allocator::MemoryUse;
pub use module::bundle::EmbeddedBundle;
pub use module::substitute::allow_substitution;

/// What `cargo amdgpu` needs beyond the users' API.
#[doc(hidden)]
pub mod __cli {
    pub use crate::backend::library::Installation;
    pub use crate::device::presence::unusable_gpu;
    pub use crate::module::choose::object_for;
}

#[doc(hidden)]
pub use macros::support as __private;
