//! `cargo amdgpu prebuild`: refreshing, or checking, the bundles that ship with a package's source.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use amdgpu_build::internal::{Request, Task};
use amdgpu_object::Bundle;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::{output, process};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Change nothing, and fail if a bundle is out of date. This needs no compiler
    #[arg(long)]
    check: bool,
    /// The package's or the workspace's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Arguments for `cargo check`, such as --workspace or --features
    #[arg(last = true, value_name = "CARGO ARGUMENTS")]
    cargo: Vec<OsString>,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let cargo = |words: &[&str]| {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args(words);
        if let Some(path) = &args.manifest_path {
            cargo.arg("--manifest-path").arg(path);
        }
        cargo
    };
    let listing = process::stdout(&mut cargo(&["metadata", "--no-deps", "--format-version=1"]))?;
    let workspace: Workspace = serde_json::from_str(&listing)?;
    let packages = workspace.packages.iter();
    let packages = packages.filter_map(|package| package.manifest_path.parent());
    let packages = Vec::from_iter(packages.map(PathBuf::from));

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let task = if args.check {
        Task::Check
    } else {
        Task::Refresh
    };
    let request = Request::new(folder.path(), task, &packages)?;
    process::run(
        cargo(&["check"])
            .args(&args.cargo)
            .envs([request.variable()])
            .env_remove("AMDGPU_TARGETS")
            .env_remove("DOCS_RS"),
    )?;
    let [_, compressed] = Bundle::MAGICS;
    let bundles = request.finish(|bundle| match bundle.starts_with(compressed) {
        true => Ok(bundle),
        false => amdgpu_object::compress(&bundle),
    })?;
    ensure!(
        !bundles.is_empty(),
        "no build script has a folder for prebuilt bundles; add `.prebuilt_dir(\"prebuilt\")` to its \
         `Build`, or choose other packages after `--`"
    );
    for bundle in &bundles {
        let verb = if args.check { "Fresh" } else { "Stored" };
        let kilobytes = bundle.metadata()?.len().div_ceil(1000);
        output::status(verb, format_args!("{} ({kilobytes} kB)", bundle.display()));
    }
    Ok(())
}
