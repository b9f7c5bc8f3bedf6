//! Starts a program on the C library of a later Debian, which that Debian's ROCm needs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Makes the dynamic loader in `libraries` start `command`'s program, or those that Cargo runs.
pub(super) fn start_through(libraries: &Path, command: &mut Command) -> Result<(), String> {
    let architecture = env::consts::ARCH;
    let loader = libraries.join(match architecture {
        "aarch64" => "ld-linux-aarch64.so.1",
        _ => "ld-linux-x86-64.so.2",
    });
    let program = Path::new(command.get_program());
    if program.ends_with("cargo") {
        let runner = format!(
            "{} --library-path {}",
            loader.display(),
            libraries.display()
        );
        if runner.split_whitespace().count() != 3 {
            return Err(format!(
                "Cargo splits a runner at spaces, and {} has one; set XDG_DATA_HOME to another folder",
                libraries.display()
            ));
        }
        let target = format!("{}_UNKNOWN_LINUX_GNU", architecture.to_uppercase());
        command.env(format!("CARGO_TARGET_{target}_RUNNER"), runner);
        return Ok(());
    }

    let mut through = Command::new(loader);
    through.arg("--library-path").arg(libraries);
    through.arg(on_path(program)).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => through.env(name, value),
            None => through.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        through.current_dir(folder);
    }
    *command = through;
    Ok(())
}

/// The file that a shell would run. The loader would look for a bare name among its libraries.
fn on_path(program: &Path) -> PathBuf {
    if program.parent() == Some(Path::new("")) {
        for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
            if folder.join(program).is_file() {
                return folder.join(program);
            }
        }
    }
    program.to_owned()
}
