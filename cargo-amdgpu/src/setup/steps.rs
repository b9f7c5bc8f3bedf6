//! What each installation needs: a folder, a package manager, and commands that a dry run shows.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{output, process};

pub const CONDA_PROGRAMS: [&str; 3] = ["micromamba", "mamba", "conda"];

pub fn data_folder() -> Result<PathBuf> {
    amdgpu_build::internal::data_dir().context("this user has no home folder; set XDG_DATA_HOME")
}

/// Keeps other runs of `setup` out until the result is dropped.
pub fn lock() -> Result<File> {
    let folder = data_folder()?;
    let take = || {
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("setup.lock"))?;
        lock.lock().map(|()| lock)
    };
    take().with_context(|| format!("cannot write in `{}`", folder.display()))
}

/// Has `make` fill `folder`, whose old contents return if that fails. A conda environment cannot
/// be moved once made, so it is the old one that steps aside.
pub fn replace(folder: &Path, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let unmovable = || format!("cannot move `{}`", folder.display());
    let previous = folder.with_extension("previous");
    if folder.exists() {
        remove(&previous)?;
        fs::rename(folder, &previous).with_context(unmovable)?;
    }
    let result = make();
    if result.is_err() {
        remove(folder)?;
        if previous.exists() {
            fs::rename(&previous, folder).with_context(unmovable)?;
        }
    }
    remove(&previous).and(result)
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot remove `{}`", folder.display()))?;
    }
    Ok(())
}

pub fn conda() -> Option<&'static str> {
    let mut programs = CONDA_PROGRAMS.into_iter();
    programs.find(|program| process::succeeds(program, &["--version"]))
}

/// Makes a conda environment of `packages`, which are `what`, in a folder of this user's.
pub fn conda_create(
    program: &str,
    folder: &str,
    what: &str,
    packages: &[String],
    dry_run: bool,
) -> Result<()> {
    let prefix = data_folder()?.join(folder);
    let mut command = Command::new(program);
    command.args(["create", "--yes", "--prefix"]).arg(&prefix);
    command
        .args(["--override-channels", "--channel", "conda-forge"])
        .args(packages);
    output::status(
        "Installing",
        format_args!("{what} from conda-forge into {}", prefix.display()),
    );
    if dry_run {
        return step(&mut command, true);
    }
    replace(&prefix, || step(&mut command, false))
}

pub fn package_manager() -> Option<&'static str> {
    ["apt-get", "dnf", "pacman", "zypper"]
        .into_iter()
        .find(|program| process::succeeds(program, &["--version"]))
}

/// Runs a line of words, through `sudo` unless this is root.
pub fn as_root(line: &str, dry_run: bool) -> Result<()> {
    let is_root = process::stdout(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0");
    let sudo = if is_root { None } else { Some("sudo") };
    let mut words = sudo.into_iter().chain(line.split(' '));
    step(
        Command::new(words.next().unwrap_or_default()).args(words),
        dry_run,
    )
}

pub fn step(command: &mut Command, dry_run: bool) -> Result<()> {
    output::status(
        if dry_run { "Would run" } else { "Running" },
        process::shown(command),
    );
    if dry_run {
        Ok(())
    } else {
        process::run(command)
    }
}
