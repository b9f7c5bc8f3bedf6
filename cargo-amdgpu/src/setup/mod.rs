//! `setup`: installs a toolchain, HIP's headers and a runtime, unless there are good ones.

mod hip_headers;
mod runtime;
mod steps;

use amdgpu_build::Toolchain;
use amdgpu_build::internal::has_cpp_library;
use amdgpu_object::Processor;
use anyhow::{Context, Result, bail};

use crate::output::{self, list};
use crate::process;
use steps::{CONDA_PROGRAMS, as_root, conda, conda_create, package_manager};

/// LLVM 22 needs detours in most kernels, and conda-forge has no `opt` 23 for `ir_passes`.
const CONDA_PACKAGES: [&str; 4] = [
    "clang=21",
    "lld=21",
    "llvm-tools=21",
    "rocm-device-libs=6.4.3",
];
/// The C++ library's headers, for HIP. Clang takes them from the newest GCC that it finds, so both
/// have one version. Each name lacks its platform.
const CONDA_CPP_PACKAGES: [&str; 2] = ["libstdcxx-devel", "libgcc-devel"];
const CONDA_GCC: u32 = 13;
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
    if let Err(cause) = runtime::install_if_needed(args.dry_run) {
        output::warning(format_args!(
            "cannot install a runtime for the GPU: {cause:#}"
        ));
    }
    if !args.force
        && let Ok(toolchain) = working_toolchain()
        && is_good(&toolchain)
        && has_every_type(&toolchain)
    {
        return report(&toolchain);
    }
    let _lock = (!args.dry_run).then(steps::lock).transpose()?;
    install_toolchain(args)?;
    let toolchain = working_toolchain();
    // A clang that is too old for the headers would have them fetched at every run.
    let wants_headers =
        |toolchain: &Toolchain| toolchain.version() >= 17 && !has_every_type(toolchain);
    if toolchain.as_ref().map_or(args.dry_run, wants_headers)
        && let Err(cause) = hip_headers::install(args.dry_run)
    {
        output::warning(format_args!("cannot install HIP's headers: {cause:#}"));
    }
    if args.dry_run && (args.force || toolchain.is_err()) {
        return Ok(());
    }
    report(&working_toolchain().context("the installed toolchain does not work")?)
}

fn install_toolchain(args: &Args) -> Result<()> {
    let found = working_toolchain();
    let chosen_by = CHOOSING_VARIABLES
        .into_iter()
        .find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    if !args.force {
        match &found {
            Ok(toolchain) if chosen_by.is_some() || is_good(toolchain) || conda().is_none() => {
                return Ok(());
            }
            Ok(toolchain) => {
                let mut wants: Vec<_> =
                    lacking(toolchain).iter().map(ToString::to_string).collect();
                if !has_cpp_library(toolchain) {
                    wants.push("HIP, with no C++ library".to_owned());
                }
                let wants = list(wants);
                output::status(
                    "Found",
                    format_args!("{toolchain}, which cannot build for {wants}"),
                );
            }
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
    Ok(())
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

fn is_good(toolchain: &Toolchain) -> bool {
    lacking(toolchain).is_empty() && has_cpp_library(toolchain)
}

fn has_every_type(toolchain: &Toolchain) -> bool {
    toolchain
        .hip_headers()
        .is_ok_and(|headers| headers.are_complete())
}

fn report(toolchain: &Toolchain) -> Result<()> {
    output::status(
        "Ready",
        format_args!(
            "{toolchain} with {}",
            toolchain.device_libraries()?.dir().display()
        ),
    );
    match toolchain.hip_headers() {
        Ok(headers) if headers.are_complete() => {}
        Ok(headers) => output::warning(format_args!("{headers} lacks bfloat16 or 8-bit floats")),
        Err(_) => output::warning("HIP and CUDA sources will not build, for want of HIP's headers"),
    }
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
    let mut packages = CONDA_PACKAGES.map(String::from).to_vec();
    if cfg!(target_os = "linux") {
        let platform = std::env::consts::ARCH.replace("x86_64", "64");
        packages
            .extend(CONDA_CPP_PACKAGES.map(|name| format!("{name}_linux-{platform}={CONDA_GCC}")));
    }
    let what = "clang and ROCm's device libraries";
    conda_create(program, "toolchain", what, &packages, args.dry_run)
}

fn install_from_distribution(dry_run: bool) -> Result<()> {
    let as_root = |line: &str| as_root(line, dry_run);
    let Some(manager) = package_manager() else {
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
