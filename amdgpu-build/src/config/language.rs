//! The kinds of input, and the extensions that name them.

use std::path::Path;

use crate::error::{Result, bail};

/// What a source is written in, for [`Source::language`](crate::Source::language).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// OpenCL C, as in `.cl`.
    OpenCl,
    /// C++ for OpenCL, as in `.clcpp`.
    OpenClCpp,
    /// HIP, as in `.hip`. Its warps are whole waves.
    Hip,
    /// CUDA C++, as in `.cu`. Its warps have 32 threads on every GPU.
    Cuda,
    /// LLVM IR, as in `.ll` and `.bc`.
    Ir,
    /// Assembly, as in `.s`. Only a file named `.S` is preprocessed.
    Assembly,
    /// A code object, a relocatable object or a bundle.
    Prebuilt,
}

impl Language {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase();
        Ok(match &*extension {
            "cl" | "ocl" => Self::OpenCl,
            "clcpp" => Self::OpenClCpp,
            "hip" => Self::Hip,
            "cu" => Self::Cuda,
            "ll" | "bc" => Self::Ir,
            "s" | "asm" => Self::Assembly,
            "co" | "hsaco" | "hipfb" | "o" => Self::Prebuilt,
            _ => bail!(
                Config,
                "the extension of {} names no language; use .cl, .clcpp, .hip, .cu, .ll, .bc, .s or \
                 .S for a source, or .co, .hsaco, .o or .hipfb for a prebuilt file, or state one with \
                 `Source::file(..).language(Language::Cuda)` or `--language`",
                path.display()
            ),
        })
    }

    pub(crate) fn is_opencl(self) -> bool {
        matches!(self, Self::OpenCl | Self::OpenClCpp)
    }

    /// Whether clang takes it as HIP, as it does CUDA.
    pub(crate) fn is_hip(self) -> bool {
        matches!(self, Self::Hip | Self::Cuda)
    }

    /// Whether clang makes LLVM IR of it.
    pub(crate) fn is_compiled(self) -> bool {
        !matches!(self, Self::Assembly | Self::Prebuilt)
    }
}
