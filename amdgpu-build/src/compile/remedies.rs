//! Further arguments for the sources that need them, and that vendors' compilers accept.
//!
//! Each would slow down or change some other source, so it is added only once clang has shown that
//! a source does not build without it.

use serde::{Deserialize, Serialize};

use crate::clang::diagnostics::{self, Failure};
use crate::clang::flags::{Flags, OPENCL_1_2, OPENCL_2_0, strings};
use crate::config::Language;

/// What may make a source compile, after an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Remedy {
    /// AMD's extensions are declared only in the full header, which is slow to parse.
    FullHeader,
    /// The declarations of `cl_khr_integer_dot_product`. A source that tests for the extension and
    /// has another way keeps that.
    DotProducts,
    /// The language that `clBuildProgram` compiles by default. A pointer with no address space is
    /// private there, and generic in 2.0, so neither accepts all of the other's programs.
    OpenCl12,
    /// The headers that hipRTC gives every source.
    HipRtc,
    /// A `.cu` file that includes HIP's headers has been ported, and expects HIP's warps.
    PortedToHip,
    /// Inline PTX does no harm in a function that no kernel calls.
    UnusedPtx,
}

/// The arguments that make clang define every `inline` function, as it does the others. Without
/// them it leaves out those that it will not inline: all of them, at `-O0`.
pub(super) const DEFINE_INLINES: [&str; 4] = [
    "-Dinline=__attribute__((__unused__))",
    "-D__inline=inline",
    "-D__inline__=inline",
    // This serves a source that undefines those. Alone, it would lose each `extern inline`.
    "-fgnu89-inline",
];

impl Remedy {
    /// Those that a source may get, in the order in which they are considered.
    pub fn all_for(flags: &Flags) -> Vec<Self> {
        let language = flags.language;
        // The first of these is the default.
        let versions = flags
            .chosen
            .iter()
            .filter(|flag| flag.starts_with("-cl-std="));
        let is_chosen = flags.values.opencl_version.is_some() || versions.count() > 1;
        let mut all = Vec::new();
        if language.is_opencl() {
            all.extend([Self::FullHeader, Self::DotProducts]);
        }
        if language == Language::OpenCl && !is_chosen {
            all.push(Self::OpenCl12);
        }
        match language {
            Language::Hip => all.push(Self::HipRtc),
            Language::Cuda => all.extend([Self::PortedToHip, Self::UnusedPtx]),
            _ => {}
        }
        all
    }

    /// Whether this is worth a try after `failure`.
    pub fn suits(self, failure: &Failure) -> bool {
        let Failure::Rejected {
            text, wrong_target, ..
        } = failure
        else {
            return false;
        };
        match self {
            Self::FullHeader => text.contains("'amd_"),
            Self::DotProducts => [
                "'dot'",
                "'dot_4x8packed",
                "'dot_acc_sat",
                "integer_dot_prod",
            ]
            .iter()
            .any(|sign| text.contains(sign)),
            Self::OpenCl12 => !wrong_target && errors_in_source(failure) > 0,
            Self::HipRtc => {
                !wrong_target && errors_in_source(failure) > 0 && !text.contains("' file not found")
            }
            Self::UnusedPtx => text.contains("' in asm"),
            Self::PortedToHip => text.contains("this source asks for HIP's headers"),
        }
    }

    pub fn apply(self, args: &mut Vec<String>) {
        match self {
            Self::FullHeader => args.extend(strings(&["-include", "opencl-c.h"])),
            Self::DotProducts => args.extend(strings(&[
                "-Dcl_khr_integer_dot_product",
                "-D__opencl_c_integer_dot_product_input_4x8bit",
                "-D__opencl_c_integer_dot_product_input_4x8bit_packed",
            ])),
            // Our headers read these macros.
            Self::HipRtc => args.push("-D__AMDGPU_HIPRTC__".to_owned()),
            Self::UnusedPtx => args.push("-D__AMDGPU_PTX__".to_owned()),
            Self::PortedToHip => args.push("-U__AMDGPU_CUDA__".to_owned()),
            // The default comes before the user's flags, so a version among those still wins.
            Self::OpenCl12 => {
                if let Some(default) = args.iter_mut().find(|arg| *arg == OPENCL_2_0) {
                    *default = OPENCL_1_2.to_owned();
                }
            }
        }
    }
}

/// Whether a source that fails in both versions fails in 2.0 partly for being written in 1.2.
pub(super) fn seems_to_be_1_2(in_1_2: &Failure, in_2_0: &Failure) -> bool {
    matches!(in_2_0, Failure::Rejected { text, .. } if text.contains("address space"))
        && (1..errors_in_source(in_2_0)).contains(&errors_in_source(in_1_2))
}

/// The number of errors that are on a line of a file. A crash or a bad flag gives none.
pub(super) fn errors_in_source(failure: &Failure) -> usize {
    let Failure::Rejected { text, .. } = failure else {
        return 0;
    };
    let mut count = 0;
    for diagnostic in diagnostics::split(text.lines()) {
        let is_error = ["error: ", "fatal error: "].map(|kind| diagnostic.text.starts_with(kind));
        count += usize::from(is_error.contains(&true) && diagnostic.location.contains(':'));
    }
    count
}
