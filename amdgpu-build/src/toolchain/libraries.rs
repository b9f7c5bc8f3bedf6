//! ROCm's device libraries, and which of them a compilation links.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use amdgpu_object::{CodeObjectVersion, Processor};

use super::bitcode;
use super::search::INSTALL_HINT;
use crate::error::{Result, bail};

/// A folder of ROCm's device libraries, which hold the built-in functions.
#[derive(Clone, Debug)]
pub struct DeviceLibraries {
    dir: PathBuf,
    llvm_version: Option<u32>,
    opencl: Arc<Names>,
}

/// What has been looked up in the OpenCL library.
#[derive(Default)]
struct Names {
    /// The names in the library, with nothing between them.
    text: OnceLock<String>,
    answers: Mutex<HashMap<String, bool>>,
}

impl std::fmt::Debug for Names {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

/// The settings that the libraries read, each from a small library of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Controls {
    pub flush_denormals: bool,
    pub unsafe_math: bool,
    pub finite_only: bool,
    pub exact_sqrt: bool,
    pub wave64: bool,
    pub version: CodeObjectVersion,
}

fn isa_library(processor: Processor) -> String {
    format!(
        "oclc_isa_version_{}",
        processor.name().trim_start_matches("gfx")
    )
}

impl DeviceLibraries {
    pub(super) fn at(dir: &Path) -> Option<Self> {
        let ocml = dir.join("ocml.bc");
        ocml.is_file().then(|| Self {
            dir: dir.to_owned(),
            llvm_version: bitcode::producer(&ocml),
            opencl: Arc::default(),
        })
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The major version of the LLVM that built them. An older clang cannot read them.
    pub fn llvm_version(&self) -> Option<u32> {
        self.llvm_version
    }

    /// Whether they know this processor.
    pub fn supports(&self, processor: Processor) -> bool {
        self.file(&isa_library(processor)).is_file()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.bc"))
    }

    fn required(&self, name: &str, purpose: impl std::fmt::Display) -> Result<PathBuf> {
        let file = self.file(name);
        if !file.is_file() {
            bail!(
                Toolchain,
                "the device libraries in {} lack {name}.bc, which {purpose} needs. {}, or set \
                 AMDGPU_DEVICE_LIBS to a newer set",
                self.dir.display(),
                INSTALL_HINT,
            );
        }
        Ok(file)
    }

    /// Whether the OpenCL library has a function of this mangled name.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let names = self.opencl.text.get_or_init(|| {
            // Bitcode keeps its names as plain text, in one table near its end.
            let bytes = std::fs::read(self.file("opencl")).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let mut answers = self.opencl.answers.lock().expect("a search does not panic");
        *answers
            .entry(name.into())
            .or_insert_with(|| names.contains(name))
    }

    /// A library that is quick to read, for what they all have in common.
    pub(crate) fn smallest(&self) -> PathBuf {
        let small = Some(self.file("oclc_abi_version_500")).filter(|file| file.is_file());
        small.unwrap_or_else(|| self.file("ocml"))
    }

    /// The libraries with the functions, in link order.
    pub(crate) fn functions(&self) -> Result<Vec<PathBuf>> {
        let opencl = vec![self.required("opencl", "OpenCL")?];
        Ok([opencl, self.functions_without_opencl()?].concat())
    }

    pub(crate) fn functions_without_opencl(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::from_iter(Some(self.file("hip")).filter(|file| file.is_file()));
        for name in ["ocml", "ockl"] {
            files.push(self.required(name, "every kernel")?);
        }
        Ok(files)
    }

    /// The library that has a processor's number.
    pub(crate) fn isa(&self, processor: Processor) -> Result<PathBuf> {
        self.required(&isa_library(processor), processor)
    }

    /// The libraries with the settings, which are linked after the functions.
    pub(crate) fn controls(
        &self,
        processor: Processor,
        controls: Controls,
    ) -> Result<Vec<PathBuf>> {
        let switches = [
            ("daz_opt", controls.flush_denormals),
            ("unsafe_math", controls.unsafe_math),
            ("finite_only", controls.finite_only),
            ("correctly_rounded_sqrt", controls.exact_sqrt),
            ("wavefrontsize64", controls.wave64),
        ];
        let switch =
            |(name, on)| self.file(&format!("oclc_{name}_{}", if on { "on" } else { "off" }));
        // A release that no longer reads a switch does not ship its libraries.
        let mut files: Vec<_> = switches
            .into_iter()
            .map(switch)
            .filter(|file| file.is_file())
            .collect();
        files.push(self.isa(processor)?);
        let abi = format!("oclc_abi_version_{}00", controls.version.number());
        files.push(self.required(&abi, format_args!("code object {}", controls.version))?);
        Ok(files)
    }
}
