//! `setup`: installs a toolchain, unless there is a good one.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use amdgpu_build::Toolchain;
use amdgpu_object::Processor;
use anyhow::{Context, Result, bail};

use crate::output::{self, list};
use crate::process;

const CONDA_PROGRAMS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// LLVM 22 needs detours in most kernels, and conda-forge has no `opt` 23 for `ir_passes`.
const CONDA_PACKAGES: [&str; 4] = [
    "clang=21",
    "lld=21",
    "llvm-tools=21",
    "rocm-device-libs=6.4.3",
];
/// A toolchain that builds for these is as good as the one that would be installed.
const NEWEST_TARGETS: [&str; 3] = ["gfx942", "gfx1100", "gfx1201"];
/// These choose a toolchain, so that builds would not use a newly installed one.
const CHOOSING_VARIABLES: [&str; 5] = [
    "AMDGPU_CLANG",
    "AMDGPU_DEVICE_LIBS",
    "ROCM_PATH",
    "CC_amdgcn_amd_amdhsa",
    "CC_amdgcn-amd-amdhsa",
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Install even if there is a good toolchain
    #[arg(long)]
    force: bool,
    /// Show the commands, and run none
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let found = working_toolchain();
    let chosen_by = CHOOSING_VARIABLES
        .into_iter()
        .find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    let conda = || {
        CONDA_PROGRAMS
            .into_iter()
            .find(|program| process::succeeds(program, &["--version"]))
    };
    if !args.force {
        match &found {
            Ok(toolchain)
                if chosen_by.is_some() || lacking(toolchain).is_empty() || conda().is_none() =>
            {
                return report(toolchain);
            }
            Ok(toolchain) => output::status(
                "Found",
                format_args!(
                    "{toolchain}, which cannot build for {}",
                    list(lacking(toolchain))
                ),
            ),
            Err(cause) if chosen_by.is_some() => bail!("{cause}"),
            Err(_) => {}
        }
    }

    let from_conda = conda().map(|program| install_from_conda(program, args));
    if let Some(Err(cause)) = &from_conda {
        output::warning(format_args!("{cause:#}"));
    }
    match from_conda {
        Some(Ok(())) => {}
        Some(Err(_)) if args.force => bail!("nothing was installed"),
        Some(Err(_)) if found.is_ok() => {}
        _ => install_from_distribution(args.dry_run)?,
    }
    if let Some(variable) = chosen_by {
        output::warning(format_args!(
            "builds use the toolchain that {variable} names until it is unset"
        ));
    }
    if args.dry_run {
        Ok(())
    } else {
        report(&working_toolchain().context("the installed toolchain does not work")?)
    }
}

fn working_toolchain() -> Result<Toolchain> {
    let toolchain = Toolchain::find()?;
    toolchain.device_libraries()?;
    toolchain.linker()?;
    Ok(toolchain)
}

/// Whether the toolchain can compile OpenCL and HIP for `processor`.
pub fn compiles_for(toolchain: &Toolchain, processor: Processor) -> bool {
    toolchain.processors().contains(&processor)
        && toolchain
            .device_libraries()
            .is_ok_and(|libraries| libraries.supports(processor))
}

fn lacking(toolchain: &Toolchain) -> Vec<Processor> {
    let newest = NEWEST_TARGETS.into_iter().filter_map(Processor::from_name);
    newest
        .filter(|&processor| !compiles_for(toolchain, processor))
        .collect()
}

fn report(toolchain: &Toolchain) -> Result<()> {
    output::status(
        "Ready",
        format_args!(
            "{toolchain} with {}",
            toolchain.device_libraries()?.dir().display()
        ),
    );
    let lacking = lacking(toolchain);
    if !lacking.is_empty() {
        output::warning(format_args!(
            "it cannot build for newer GPUs such as {}; with micromamba, mamba or conda installed, \
             `cargo amdgpu setup --force` gets one that can",
            list(lacking)
        ));
    }
    Ok(())
}

fn install_from_conda(program: &str, args: &Args) -> Result<()> {
    let folder = amdgpu_build::internal::data_dir()
        .context("this user has no home folder; set XDG_DATA_HOME")?;
    let prefix = folder.join("toolchain");
    let mut command = Command::new(program);
    command.args(["create", "--yes", "--prefix"]).arg(&prefix);
    command
        .args(["--override-channels", "--channel", "conda-forge"])
        .args(CONDA_PACKAGES);
    output::status(
        "Installing",
        format_args!(
            "clang and ROCm's device libraries from conda-forge into {}",
            prefix.display()
        ),
    );
    if args.dry_run {
        return step(&mut command, true);
    }

    let unwritable = || format!("cannot write in `{}`", folder.display());
    fs::create_dir_all(&folder).with_context(unwritable)?;
    let lock = File::create(folder.join("setup.lock")).with_context(unwritable)?;
    lock.lock().with_context(unwritable)?;
    // Another setup may have finished meanwhile.
    if !args.force && working_toolchain().is_ok_and(|toolchain| lacking(&toolchain).is_empty()) {
        return Ok(());
    }
    // An environment cannot be moved once made, so the old one steps aside until the new one works.
    let previous = folder.join("toolchain.previous");
    if prefix.exists() {
        remove(&previous)?;
        fs::rename(&prefix, &previous).with_context(unwritable)?;
    }
    let result = step(&mut command, false);
    if result.is_err() {
        remove(&prefix)?;
        if previous.exists() {
            fs::rename(&previous, &prefix).with_context(unwritable)?;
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

fn install_from_distribution(dry_run: bool) -> Result<()> {
    let is_root = process::stdout(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0");
    let as_root = |line: &str| {
        let mut words = ["sudo"]
            .into_iter()
            .filter(|_| !is_root)
            .chain(line.split(' '));
        step(
            Command::new(words.next().unwrap_or_default()).args(words),
            dry_run,
        )
    };
    let manager = ["apt-get", "dnf", "pacman", "zypper"]
        .into_iter()
        .find(|program| process::succeeds(program, &["--version"]));
    let Some(manager) = manager else {
        bail!(
            "found none of {} and no known package manager. Install micromamba and run this again, \
             or install ROCm or the HIP SDK",
            list(CONDA_PROGRAMS)
        );
    };
    output::status(
        "Installing",
        format_args!(
            "this distribution's clang and device libraries, which needs root; with {} it would \
             not",
            CONDA_PROGRAMS[0]
        ),
    );
    match manager {
        "apt-get" => {
            as_root("apt-get update")?;
            // The unversioned package is too old on Debian 12 and Ubuntu 22.04.
            let offered = |version: &u32| {
                process::succeeds("apt-cache", &["show", &format!("clang-{version}")])
            };
            let version = [23, 22, 21, 20, 19, 18, 17, 16]
                .into_iter()
                .find(offered)
                .unwrap_or(15);
            as_root(&format!(
                "apt-get install --yes --no-install-recommends clang-{version} lld-{version} \
                 llvm-{version} rocm-device-libs"
            ))
        }
        "dnf" => as_root("dnf install --assumeyes clang lld llvm rocm-device-libs"),
        "pacman" => as_root("pacman --sync --needed --noconfirm rocm-llvm rocm-device-libs"),
        _ => as_root("zypper --non-interactive install clang lld llvm rocm-device-libs"),
    }
}

fn step(command: &mut Command, dry_run: bool) -> Result<()> {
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
