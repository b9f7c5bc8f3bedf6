//! HIP's headers, and those of the C++ library that they need.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use amdgpu_object::internal::machine::expand;

use crate::error::{Result, bail};
use crate::sys::env;

/// A folder with one release of HIP's headers.
#[derive(Clone, Debug)]
pub struct HipHeaders {
    dir: PathBuf,
    version: [u32; 2],
}

impl HipHeaders {
    pub(crate) fn at(dir: &Path) -> Option<Self> {
        let text = fs::read_to_string(dir.join("hip/hip_version.h")).ok()?;
        let number = |name: &str| {
            let (_, rest) = text.split_once(name)?;
            rest.split_whitespace().next()?.parse().ok()
        };
        Some(Self {
            dir: dir.to_owned(),
            version: [number("HIP_VERSION_MAJOR")?, number("HIP_VERSION_MINOR")?],
        })
    }

    /// The first headers in `roots` that suit this clang. Those that lack some types are taken
    /// only if they are in `ROCM_PATH`, or if there are no others.
    pub(super) fn find(roots: Vec<PathBuf>, clang: u32) -> Result<Self> {
        let named = env::path("ROCM_PATH");
        let installed = env::data_dir().map(|dir| dir.join("hip"));
        let mut incomplete = None;
        let mut tried = String::new();
        for root in roots.into_iter().chain(installed) {
            let dir = root.join("include");
            match Self::at(&dir) {
                None => tried += &format!("\n  {}: no hip/hip_version.h", dir.display()),
                Some(headers) if !headers.suit(clang) => {
                    tried += &format!("\n  {headers}: not for clang {clang}");
                }
                Some(headers) if headers.are_complete() || Some(&root) == named.as_ref() => {
                    return Ok(headers);
                }
                Some(headers) => drop(incomplete.get_or_insert(headers)),
            }
        }
        match incomplete {
            Some(headers) => Ok(headers),
            None => bail!(
                Toolchain,
                "no HIP headers for clang {clang} were found. Run `cargo amdgpu setup`, or install \
                 ROCm and set ROCM_PATH. Tried:{tried}"
            ),
        }
    }

    /// A release uses the built-ins of the LLVM that came with it, and clang 23 dropped some that
    /// HIP 5 uses.
    fn suit(&self, clang: u32) -> bool {
        match self.version {
            [..=5, _] => clang < 23,
            [6, _] => clang >= 17,
            _ => clang >= 20,
        }
    }

    pub(crate) fn is_release_of(&self, other: &Self) -> bool {
        self.version == other.version
    }

    /// The folder that has `hip/hip_runtime.h`.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Whether they have bfloat16 and each 8-bit float, as they do from HIP 6.3.
    pub fn are_complete(&self) -> bool {
        self.version >= [6, 3]
    }
}

/// Shows the release and the folder.
impl fmt::Display for HipHeaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor] = self.version;
        write!(f, "HIP {major}.{minor} in {}", self.dir.display())
    }
}

/// The flags that let the clang in `prefix` find a C++ library, unless there is none to find.
pub(super) fn cpp_library_flags(prefix: &Path) -> Option<Vec<String>> {
    if !prefix.join("conda-meta").is_dir() {
        return Some(Vec::new());
    }
    // Conda's clang looks only where it is told. Its own library suits it, as the system's may not.
    let existing = |pattern| expand(prefix, pattern).into_iter().find(|dir| dir.is_dir());
    if existing("lib/gcc/*/*/include/c++").is_some()
        && let Some(sysroot) = existing("*-conda-linux-gnu/sysroot")
    {
        let sysroot = format!("--sysroot={}", sysroot.display());
        // Libraries of kernels, such as rocPRIM, are still found in the system's folder.
        let system = [
            "-Xclang",
            "-internal-externc-isystem",
            "-Xclang",
            "/usr/include",
        ];
        return Some(
            [sysroot]
                .into_iter()
                .chain(system.map(String::from))
                .collect(),
        );
    }
    let system = ["--sysroot=/", "--gcc-toolchain=/usr"];
    Path::new("/usr/include/c++")
        .is_dir()
        .then(|| system.map(String::from).into())
}
