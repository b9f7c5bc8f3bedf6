//! The releases of ROCm, and how a command comes to load one over the fake driver.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::{env, fmt};

use amdgpu_object::TargetId;

use super::driver::variable;
use super::loader;

/// A release of ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rocm {
    /// Debian's 5.2.3, which knows no gfx11.
    V5_2,
    /// Debian 13's HIP and OpenCL 5.7.1, on its ROCr 6.1.2.
    V5_7,
    /// conda-forge's 6.3.3, which has no OpenCL.
    V6_3,
    /// Debian testing's HIP, OpenCL and ROCr 6.4.3.
    V6_4,
}

impl Rocm {
    /// Every release.
    pub const ALL: [Self; 4] = [Self::V5_2, Self::V5_7, Self::V6_3, Self::V6_4];

    /// The releases that `AMDGPU_TEST_ROCM` lists, if it is set. The tests then run on no other.
    pub fn chosen() -> Option<Vec<Self>> {
        let list = env::var("AMDGPU_TEST_ROCM").ok()?;
        let releases: Result<_, String> = list.split(',').map(str::parse).collect();
        Some(releases.unwrap_or_else(|message| panic!("AMDGPU_TEST_ROCM: {message}")))
    }

    /// The releases for a test that names none.
    pub fn tested() -> Vec<Self> {
        Self::chosen().unwrap_or_else(|| vec![Self::V5_2, Self::V6_3])
    }

    /// The releases for a test of AMD's OpenCL runtime.
    pub fn tested_with_opencl() -> Vec<Self> {
        let mut releases = Self::chosen().unwrap_or_else(|| vec![Self::V5_7]);
        releases.retain(|rocm| rocm.is_from_later_debian());
        assert!(
            !releases.is_empty(),
            "only ROCm 5.7 and 6.4 have OpenCL here"
        );
        releases
    }

    fn is_from_later_debian(self) -> bool {
        matches!(self, Self::V5_7 | Self::V6_4)
    }

    /// The folder with this release's libraries, or a message on how to install them.
    pub fn libraries(self) -> Result<PathBuf, String> {
        let system = format!("usr/lib/{}-linux-gnu", env::consts::ARCH);
        let own = || data_folder().map(|data| data.join(format!("rocm-{self}")));
        let (folder, hip) = match self {
            Self::V5_2 => (Path::new("/").join(system), "libamdhip64.so.5"),
            Self::V5_7 => (own()?.join(system), "libamdhip64.so.5"),
            Self::V6_3 => (own()?.join("lib"), "libamdhip64.so.6"),
            Self::V6_4 => (own()?.join(system), "libamdhip64.so.6"),
        };
        let hip = folder.join(hip);
        if hip.exists() {
            Ok(folder)
        } else {
            let hip = hip.display();
            Err(format!(
                "ROCm {self} is missing: there is no {hip}; `./dev rocm {self} gfx90c true` installs it"
            ))
        }
    }

    /// Whether this release can drive `target` over the fake driver, and if not, why.
    pub(super) fn check(self, target: &str) -> Result<(), String> {
        let id = target.parse::<TargetId>();
        let processor = id.map_err(|error| error.to_string())?.processor();
        let version = processor.version();
        if processor.is_generic() || version[0] < 9 {
            Err(format!(
                "the fake driver cannot play {target}: name a real processor, gfx900 or later"
            ))
        } else if self == Self::V5_2 && !matches!(version, [9, 0, _] | [10, _, 0..=5])
            || self == Self::V5_7 && !matches!(version, [9 | 10, ..] | [11, 0, _])
        {
            Err(format!("ROCm {self} is older than {target}: use 6.3"))
        } else {
            Ok(())
        }
    }

    /// Makes `command` and its children load this release, and see one GPU for each of the
    /// comma-separated `targets`. The choice between HIP and HSA is left to the program.
    ///
    /// On 5.7 and 6.4, only the program itself loads it, or those that it runs if it is Cargo.
    /// Set the command's standard streams afterwards.
    pub fn apply(self, targets: &str, command: &mut Command) -> Result<(), String> {
        TargetId::split_list(targets).try_for_each(|target| self.check(target))?;
        let libraries = self.libraries()?;
        if self.is_from_later_debian() {
            loader::start_through(&libraries, command)?;
            // The OpenCL loader then opens this one library, in place of those that are registered.
            command.env("OCL_ICD_VENDORS", libraries.join("libamdocl64.so"));
        }
        let library = driver_library()?;
        let mut preload = library.clone().into_os_string();
        if preload.to_string_lossy().contains([' ', ':']) {
            // LD_PRELOAD splits at spaces, and the search path does not.
            let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
            let folders = env::split_paths(&inherited).filter(|path| path.is_absolute());
            let search = env::join_paths(folders.chain([library.with_file_name("")]))
                .map_err(|error| format!("cannot preload {}: {error}", library.display()))?;
            command.env("LD_LIBRARY_PATH", search);
            preload = DRIVER_LIBRARY.into();
        }
        command
            .env("LD_PRELOAD", preload)
            .env(variable::TARGETS, targets)
            .env(variable::LIBRARIES, libraries)
            .env(variable::FILES, library.with_file_name("fake-driver-files"))
            // On gfx942, ROCr 6.3 would use a second scratch area that only real firmware manages.
            .env("HSA_ENABLE_SCRATCH_ALT", "0")
            // The fake GPUs have neither copy engines nor texture units.
            .env("HSA_ENABLE_SDMA", "0")
            .env("HSA_DISABLE_IMAGE", "1");
        Ok(())
    }
}

impl fmt::Display for Rocm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V5_2 => "5.2",
            Self::V5_7 => "5.7",
            Self::V6_3 => "6.3",
            Self::V6_4 => "6.4",
        })
    }
}

impl FromStr for Rocm {
    type Err = String;

    fn from_str(version: &str) -> Result<Self, String> {
        let found = Self::ALL
            .into_iter()
            .find(|rocm| rocm.to_string() == version);
        found.ok_or_else(|| format!("expected ROCm 5.2, 5.7, 6.3 or 6.4, found `{version}`"))
    }
}

/// Where `./dev` installs what needs no root.
fn data_folder() -> Result<PathBuf, String> {
    let data = env::var_os("XDG_DATA_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".local/share")))
        .ok_or("neither XDG_DATA_HOME nor HOME is set")?;
    Ok(data.join("amdgpu-build"))
}

const DRIVER_LIBRARY: &str = "libfake_driver.so";

/// Tests run from Cargo's `deps` folder, binaries from the one above it.
fn driver_library() -> Result<PathBuf, String> {
    let program =
        env::current_exe().map_err(|error| format!("cannot find this program: {error}"))?;
    [format!("deps/{DRIVER_LIBRARY}"), DRIVER_LIBRARY.to_owned()]
        .into_iter()
        .map(|name| program.with_file_name(name))
        .find(|library| library.exists())
        .ok_or_else(|| {
            let program = program.display();
            format!("no {DRIVER_LIBRARY} beside {program}: add `fake-driver` to its dependencies")
        })
}
