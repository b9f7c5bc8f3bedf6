//! Compiles AMD GPU kernels into fat bundles from `build.rs`, for `amdgpu-launch`'s `kernel!` to
//! check and embed.
//!
//! ```no_run
//! // In the `main` of build.rs:
//! amdgpu_build::Build::new()
//!     .targets(["gfx90c", "gfx90a:xnack-", "gfx1100"])
//!     .file("kernels/saxpy.cl")
//!     .compile("kernels");
//! ```
//!
//! | Extension | Input |
//! |---|---|
//! | `.cl`, `.clcpp` | OpenCL C 1.2, 2.0 or 3.0; C++ for OpenCL |
//! | `.hip`, `.cu` | HIP; CUDA C++ |
//! | `.ll`, `.bc` | LLVM IR |
//! | `.s`, `.S` | Assembly, with modern or code object v2 directives |
//! | `.co`, `.hsaco`, `.o`, `.hipfb` | Prebuilt code objects and bundles |
//!
//! [`Source`] gives a file its own options and targets. Outside a build script, set
//! [`Build::out_dir`] and use [`Build::try_compile`].
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `decompress` | On by default: reads compressed bundles, such as those of a [`prebuilt_dir`](Build::prebuilt_dir) |
//! | `compress` | Adds `Build::compress`, and builds the zstd C library |
//!
//! # Environment variables
//!
//! | Variable | Meaning |
//! |---|---|
//! | `AMDGPU_TARGETS` | Takes the place of the build script's targets |
//! | `AMDGPU_PREBUILT` | `ignore` compiles the bundles of a [`prebuilt_dir`](Build::prebuilt_dir) from source, and `require` never does |
//! | `AMDGPU_CLANG` | The compiler |
//! | `AMDGPU_DEVICE_LIBS` | The folder with `ocml.bc` and the other device libraries |
//! | `ROCM_PATH` | The installation to take both from, where those are unset |
//! | `CC_amdgcn_amd_amdhsa`, `CFLAGS_amdgcn_amd_amdhsa` | A compiler, with any wrapper, and flags, as `cc` reads them. The host's `CC` and `CFLAGS` are never used |
//! | `HIP_PATH`, `CONDA_PREFIX`, `VIRTUAL_ENV`, `XDG_DATA_HOME`, `PATH` | Places to search for a toolchain |
//! | `AMDGPU_CACHE_DIR` | The cache's folder, or `off`. The default is `amdgpu-build` in `XDG_CACHE_HOME` or `~/.cache` |
//! | `AMDGPU_CACHE_SIZE` | The cache's limit, `1G` by default |
//! | `HSA_OVERRIDE_GFX_VERSION` | What the target `native` means |
//! | `SOURCE_DATE_EPOCH` | The time that `__DATE__` gives, 0 by default |
//! | `DOCS_RS` | If the build fails, as with no toolchain, makes stand-ins that serve documentation only |

mod assembly;
mod cache;
mod clang;
mod compile;
mod config;
mod driver;
mod error;
mod ir;
mod link;
mod record;
mod sys;
mod toolchain;

pub use amdgpu_object::{CodeObjectVersion, KernelResources, Processor, TargetId};
pub use config::{
    Build, DEFAULT_TARGETS, Denormals, Ir, Language, OpenClVersion, Options, Progress, Source,
    WaveSize,
};
pub use driver::Output;
pub use error::{Error, ErrorKind, Result};
pub use toolchain::{DeviceLibraries, HipHeaders, Toolchain};

/// What `cargo amdgpu` needs. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::assembly::{migrate, stated_target};
    pub use crate::record::{Request, Task};
    pub use crate::sys::env::data_dir;

    /// The flags that find HIP's and the C++ library's headers.
    pub fn hip_header_flags(toolchain: &crate::Toolchain) -> &[String] {
        toolchain.hip_header_flags()
    }

    /// Whether clang has somewhere to look for the C++ library's headers.
    pub fn has_cpp_library(toolchain: &crate::Toolchain) -> bool {
        toolchain.has_cpp_library()
    }
}
