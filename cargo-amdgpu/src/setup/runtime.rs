//! A runtime for this user, on a machine that has an AMD GPU and no ROCm.

use amdgpu_launch::__cli::Installation;
use amdgpu_object::internal::machine::Driver;
use anyhow::{Result, bail};

use super::steps::{as_root, conda, conda_create, lock, package_manager};
use crate::output;

/// HIP, which brings ROCr.
const CONDA_PACKAGE: &str = "hip-runtime-amd=6.3.3";

pub fn install_if_needed(dry_run: bool) -> Result<()> {
    let driver = Driver::find();
    if !matches!(driver, Driver::Kfd | Driver::Wsl) || Installation::find() == Installation::Loads {
        return Ok(());
    }
    if driver == Driver::Wsl {
        bail!("WSL2 needs AMD's own ROCm for WSL; install that");
    }
    output::status("Found", "an AMD GPU, and no runtime that loads");
    if let Some(program) = conda() {
        let _lock = (!dry_run).then(lock).transpose()?;
        return conda_create(
            program,
            "runtime",
            "HIP and ROCr",
            &[CONDA_PACKAGE.into()],
            dry_run,
        );
    }
    let lines: &[&str] = match package_manager() {
        Some("apt-get") => &[
            "apt-get update",
            "apt-get install --yes --no-install-recommends libhsa-runtime64-1",
        ],
        Some("dnf") => &["dnf install --assumeyes rocm-runtime"],
        Some("pacman") => &["pacman --sync --needed --noconfirm hsa-rocr"],
        _ => bail!("install micromamba and run this again, or install ROCm"),
    };
    lines.iter().try_for_each(|line| as_root(line, dry_run))
}
