//! The one door to the environment.

use std::ffi::OsString;
use std::path::PathBuf;

use amdgpu_object::internal::machine;

/// The variables through which `cc` names this target's compiler.
pub(crate) const CC: [&str; 2] = ["CC_amdgcn-amd-amdhsa", "CC_amdgcn_amd_amdhsa"];
/// The variables through which `cc` names this target's flags.
pub(crate) const CFLAGS: [&str; 2] = ["CFLAGS_amdgcn-amd-amdhsa", "CFLAGS_amdgcn_amd_amdhsa"];
/// The variables that change how `cc` reads those.
pub(crate) const CC_SYNTAX: [&str; 2] = ["CC_KNOWN_WRAPPER_CUSTOM", "CC_SHELL_ESCAPED_FLAGS"];

/// Every variable that can change a bundle, apart from the search paths.
pub(crate) fn watched() -> impl Iterator<Item = &'static str> {
    let own = [
        "AMDGPU_TARGETS",
        "AMDGPU_CLANG",
        "AMDGPU_DEVICE_LIBS",
        "ROCM_PATH",
        "HIP_PATH",
        "XDG_DATA_HOME",
        "SOURCE_DATE_EPOCH",
        "DOCS_RS",
    ];
    own.into_iter().chain(CC).chain(CFLAGS).chain(CC_SYNTAX)
}

/// A variable's value. An empty one counts as unset.
#[expect(clippy::disallowed_methods, reason = "this is the one door")]
pub(crate) fn var(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub(crate) fn text(name: &str) -> Option<String> {
    let text = var(name)?.to_string_lossy().trim().to_owned();
    (!text.is_empty()).then_some(text)
}

pub(crate) fn path(name: &str) -> Option<PathBuf> {
    var(name).map(PathBuf::from)
}

pub(crate) fn is_build_script() -> bool {
    // Cargo sets this for build scripts, but not for the programs and tests that it runs.
    var("CARGO_CFG_TARGET_ARCH").is_some()
}

/// The folders of `PATH`.
pub(crate) fn search_path() -> Vec<PathBuf> {
    var("PATH").map_or_else(Vec::new, |path| std::env::split_paths(&path).collect())
}

/// This user's folder for what `cargo amdgpu setup` installs, whether or not it exists.
pub fn data_dir() -> Option<PathBuf> {
    machine::data_dir(path)
}

pub(crate) fn default_cache_dir() -> Option<PathBuf> {
    machine::user_dir(path, "XDG_CACHE_HOME", ".cache")
}
