//! Where installers put ROCm.

use std::path::{Path, PathBuf};

use super::patterns::expand;

/// Reads a variable as a path, through the caller's own door to the environment.
pub type Environment = fn(&str) -> Option<PathBuf>;

/// The folder of a whole installation, which need not exist.
#[derive(Clone, Debug)]
pub struct Root {
    /// The folder.
    pub path: PathBuf,
    /// The variable of the Python or conda environment that it is in.
    pub found_by: Option<&'static str>,
}

/// The installations to look in when `ROCM_PATH` names none, best first.
pub fn roots(variable: Environment) -> Vec<Root> {
    let mut roots = Vec::new();
    let mut add = |paths: Vec<PathBuf>, found_by| {
        roots.extend(paths.into_iter().map(|path| Root { path, found_by }));
    };
    add(Vec::from_iter(variable("HIP_PATH")), None);
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        let Some(prefix) = variable(name) else {
            continue;
        };
        let (packages, programs) = match cfg!(windows) {
            true => ("Lib", "Library"),
            false => ("lib/python3*", ""),
        };
        let wheels = format!("{packages}/site-packages/_rocm_sdk_core");
        add(expand(&prefix, &wheels), Some(name));
        add(vec![prefix.join(programs)], Some(name));
    }
    if cfg!(windows) {
        let programs = variable("ProgramFiles").unwrap_or_else(|| r"C:\Program Files".into());
        add(expand(&programs, "AMD/ROCm/*"), None);
    } else {
        // From 7.14, each release is a `core-X.Y`. The last is Fedora's compiler.
        for pattern in [
            "opt/rocm",
            "opt/rocm/core-*",
            "opt/rocm-*",
            "usr/lib64/rocm/llvm",
        ] {
            add(expand(Path::new("/"), pattern), None);
        }
    }
    roots
}

/// The folder in which `cargo amdgpu setup` installs for this user, whether or not it exists.
pub fn data_dir(variable: Environment) -> Option<PathBuf> {
    user_dir(variable, "XDG_DATA_HOME", ".local/share")
}

/// Our folder in the one that the variable `name` gives, or else in its usual place.
pub fn user_dir(variable: Environment, name: &str, under_home: &str) -> Option<PathBuf> {
    let usual = || match cfg!(windows) {
        true => variable("LOCALAPPDATA"),
        false => Some(std::env::home_dir()?.join(under_home)),
    };
    Some(variable(name).or_else(usual)?.join("amdgpu-build"))
}
