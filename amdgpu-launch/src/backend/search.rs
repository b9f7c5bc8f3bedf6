//! The files that may be a runtime's library, in the order in which they are tried.

use std::cmp::Reverse;
use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use amdgpu_object::internal::machine::{self, numbers};

use crate::env;

pub(super) const HIP: &[&str] = if cfg!(windows) {
    &["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
} else {
    &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"]
};
pub(super) const HSA: &[&str] = &["libhsa-runtime64.so.1"];

/// A file to give to the loader.
pub(super) struct Candidate {
    /// A bare name stands for the loader's own search.
    pub path: PathBuf,
    /// Whether the file is known to be there.
    pub is_installed: bool,
}

/// The candidates for one of `names`, which are newest first.
///
/// The user's choices come first, and `setup`'s runtime last. The others go by their versions. HIP
/// and ROCr are ranked alike, because a process has room for only one ROCr.
pub(super) fn candidates(names: &[&str]) -> Vec<Candidate> {
    let libraries = |root: PathBuf| root.join(if cfg!(windows) { "bin" } else { "lib" });
    let search_path = env::os("LD_LIBRARY_PATH").unwrap_or_default();
    let search_path = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let has_any = |folder: &PathBuf| names.iter().any(|name| folder.join(name).exists());
    let chosen = env::path("ROCM_PATH").map(libraries).into_iter();
    let chosen = chosen.chain(search_path.filter(has_any));

    let system = system_folders();
    let roots = machine::roots(env::path).into_iter();
    let mut folders = vec![PathBuf::new()];
    folders.extend(roots.map(|root| libraries(root.path)));
    folders.sort_by_cached_key(|folder| {
        let version = match folder.as_os_str().is_empty() {
            true => system.iter().find_map(|folder| rocr_version(folder)),
            false => rocr_version(folder),
        };
        // A wheel's file has no version in its name, and was put within reach on purpose.
        Reverse(version.unwrap_or(vec![u64::MAX]))
    });
    let installed = machine::data_dir(env::path).map(|dir| libraries(dir.join("runtime")));

    let in_folder = |folder: PathBuf| names.iter().map(move |name| folder.join(name));
    let by_version = names
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let paths = chosen.flat_map(in_folder).chain(by_version);
    let paths = paths.chain(installed.into_iter().flat_map(in_folder));
    let candidate = |path: PathBuf| Candidate {
        is_installed: match path.is_absolute() || path.components().count() > 1 {
            true => path.exists(),
            false => system.iter().any(|folder| folder.join(&path).exists()),
        },
        path,
    };
    paths.map(candidate).collect()
}

/// Where the loader finds a distribution's libraries, or on Windows the driver's.
fn system_folders() -> Vec<PathBuf> {
    if cfg!(windows) {
        return Vec::from_iter(env::path("SystemRoot").map(|root| root.join("System32")));
    }
    let debian = format!("/usr/lib/{ARCH}-linux-gnu");
    [&debian, "/usr/lib64", "/usr/lib"]
        .map(PathBuf::from)
        .into()
}

/// The version in the name of the file that a folder's ROCr is a link to, if there is one.
fn rocr_version(folder: &Path) -> Option<Vec<u64>> {
    let file = folder.join(HSA[0]).read_link().ok()?;
    let version = file.file_name()?.to_str()?.strip_prefix(HSA[0])?;
    Some(numbers(version)).filter(|numbers| !numbers.is_empty())
}
