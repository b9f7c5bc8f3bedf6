//! Where distributions and installers put clang, the device libraries and HIP's headers.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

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

/// The paths under `root` that match `pattern`, highest version first. If there are none, the
/// pattern itself, so that it shows among the places tried.
pub(super) fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    if !pattern.contains('*') {
        return vec![root.join(pattern)];
    }
    let mut paths = vec![root.to_owned()];
    for component in pattern.split('/') {
        let matching = |dir: &PathBuf| match component.split_once('*') {
            None => vec![dir.join(component)],
            Some((start, end)) => {
                entries(dir, |name| name.starts_with(start) && name.ends_with(end))
            }
        };
        paths = paths
            .iter()
            .flat_map(matching)
            .filter(|path| path.exists())
            .collect();
    }
    paths.sort_by_cached_key(|path| {
        let text = path.to_string_lossy();
        let numbers = text
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|digits| digits.parse::<u64>().ok());
        std::cmp::Reverse(numbers.collect::<Vec<_>>())
    });
    if paths.is_empty() {
        vec![root.join(pattern)]
    } else {
        paths
    }
}

/// The roots of whole installations, best first, each with the variable that led to it.
pub(super) fn roots() -> Vec<(PathBuf, Option<&'static str>)> {
    let mut roots = Vec::from_iter(env::data_dir().map(|dir| (dir.join("toolchain"), None)));
    roots.extend(env::path("HIP_PATH").map(|sdk| (sdk, None)));
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        let Some(prefix) = env::path(variable) else {
            continue;
        };
        let (packages, programs) = if cfg!(windows) {
            ("Lib", "Library")
        } else {
            ("lib/python3*", "")
        };
        let wheels = expand(&prefix, &format!("{packages}/site-packages/_rocm_sdk_core"));
        roots.extend(
            wheels
                .into_iter()
                .chain([prefix.join(programs)])
                .map(|root| (root, Some(variable))),
        );
    }
    let system = match env::path("ProgramFiles").filter(|_| cfg!(windows)) {
        Some(programs) => expand(&programs, "AMD/ROCm/*"),
        None => ["opt/rocm", "opt/rocm-*", "usr/lib64/rocm/llvm"]
            .iter()
            .flat_map(|dir| expand(Path::new("/"), dir))
            .collect(),
    };
    roots.extend(system.into_iter().map(|root| (root, None)));
    roots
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

fn entries(dir: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&wanted))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
