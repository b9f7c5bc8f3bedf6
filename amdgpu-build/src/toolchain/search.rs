//! Where distributions and installers put clang, the device libraries and HIP's headers.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use amdgpu_object::internal::machine::{self, Root, entries, expand};

use crate::sys::env;

pub(super) const INSTALL_HINT: &str = "Run `cargo amdgpu setup` (from \
     `cargo install cargo-amdgpu`), or install ROCm, or your distribution's clang, lld and \
     rocm-device-libs";

/// The clang versions that are looked for by name, best first.
const VERSIONS: [u32; 9] = [23, 22, 21, 20, 19, 18, 17, 16, 15];

/// Where an installation's root has its compiler: ROCm 6.2 and later, older ROCm, then conda, the
/// Windows HIP SDK and `/usr`.
const BIN_DIRS: [&str; 3] = ["lib/llvm/bin", "llvm/bin", "bin"];

/// Where a root has the device libraries: ROCm and Arch, conda and the Python wheels, Debian 12,
/// old Fedora, then inside a compiler's resource folder, as on Fedora and later Debian.
const LIBRARY_DIRS: [&str; 9] = [
    "amdgcn/bitcode",
    "lib/amdgcn/bitcode",
    "lib/llvm/amdgcn/bitcode",
    "lib/*-linux-gnu/amdgcn/bitcode",
    "lib64/amdgcn/bitcode",
    "lib/clang/*/amdgcn/bitcode",
    "lib/clang/*/lib/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/amdgcn/bitcode",
    "lib/llvm*/lib/clang/*/lib/amdgcn/bitcode",
];

/// The roots of whole installations, best first.
pub(super) fn roots() -> Vec<Root> {
    let installed = env::data_dir().map(|dir| Root {
        path: dir.join("toolchain"),
        found_by: None,
    });
    installed
        .into_iter()
        .chain(machine::roots(env::path))
        .collect()
}

/// Each copy of one of ROCm's programs, in the installations and on `PATH`.
pub(crate) fn rocm_programs(name: &str) -> Vec<PathBuf> {
    let others = roots().into_iter().map(|root| root.path);
    let roots = env::path("ROCM_PATH").into_iter().chain(others);
    let programs = roots.map(|root| program(&root.join("bin"), name));
    programs
        .filter(|path| path.is_file())
        .chain(on_path(name))
        .collect()
}

pub(super) fn program(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("{name}{EXE_SUFFIX}"))
}

/// The first program of this name on `PATH`.
pub(super) fn on_path(name: &str) -> Option<PathBuf> {
    env::search_path()
        .iter()
        .map(|dir| program(dir, name))
        .find(|path| path.is_file())
}

fn versioned_names() -> impl Iterator<Item = String> {
    VERSIONS.iter().map(|version| format!("clang-{version}"))
}

/// Where an installation may have clang.
pub(super) fn compilers_in(root: &Path) -> Vec<PathBuf> {
    let plain = BIN_DIRS.iter().map(|dir| program(&root.join(dir), "clang"));
    let versioned = versioned_names().map(|name| program(&root.join("bin"), &name));
    plain
        .chain(versioned.filter(|path| path.is_file()))
        .collect()
}

/// The compilers on `PATH`.
pub(super) fn compilers_on_path() -> Vec<PathBuf> {
    let names = ["amdclang".to_owned(), "clang".to_owned()]
        .into_iter()
        .chain(versioned_names());
    names.filter_map(|name| on_path(&name)).collect()
}

/// Where Debian, Fedora and Arch keep the versions that are not the default.
pub(super) fn side_by_side_compilers() -> Vec<PathBuf> {
    expand(Path::new("/usr"), "lib*/llvm*/bin/clang")
}

pub(super) fn libraries_in(root: &Path) -> Vec<PathBuf> {
    LIBRARY_DIRS
        .iter()
        .flat_map(|dir| expand(root, dir))
        .collect()
}

/// The roots that a compiler in `bin` may belong to, nearest first.
pub(super) fn roots_of(bin: &Path) -> Vec<PathBuf> {
    let Some(prefix) = bin.parent() else {
        return Vec::new();
    };
    let levels = if prefix.ends_with("lib/llvm") {
        3
    } else if prefix.ends_with("llvm") {
        2
    } else {
        1
    };
    prefix
        .ancestors()
        .take(levels)
        .map(Path::to_owned)
        .collect()
}

/// The shared libraries in which most of a compiler in `bin` lives.
pub(super) fn compiler_libraries(bin: &Path) -> Vec<PathBuf> {
    let is_part = |name: &str| {
        (name.starts_with("libLLVM") || name.starts_with("libclang-cpp")) && name.contains(".so")
    };
    entries(&bin.with_file_name("lib"), is_part)
}
