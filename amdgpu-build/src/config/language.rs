//! The kinds of input, and the extensions that name them.

use std::path::Path;

use crate::error::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    OpenCl,
    OpenClCpp,
    Hip,
    Ir,
    Assembly,
    /// A code object, a relocatable object or a bundle.
    Prebuilt,
}

impl Language {
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase();
        Ok(match &*extension {
            "cl" | "ocl" => Self::OpenCl,
            "clcpp" => Self::OpenClCpp,
            "hip" => Self::Hip,
            "ll" | "bc" => Self::Ir,
            "s" | "asm" => Self::Assembly,
            "co" | "hsaco" | "hipfb" | "o" => Self::Prebuilt,
            _ => bail!(
                Config,
                "the extension of {} names no language; use .cl, .clcpp, .hip, .ll, .bc, .s or .S \
                 for a source, or .co, .hsaco, .o or .hipfb for a prebuilt file",
                path.display()
            ),
        })
    }

    pub fn is_opencl(self) -> bool {
        matches!(self, Self::OpenCl | Self::OpenClCpp)
    }

    /// Whether clang makes LLVM IR of it.
    pub fn is_compiled(self) -> bool {
        !matches!(self, Self::Assembly | Self::Prebuilt)
    }
}
