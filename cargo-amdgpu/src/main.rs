//! `cargo amdgpu`: the command line of `amdgpu-build` and `amdgpu-launch`.
//!
//! ```text
//! cargo amdgpu setup
//! cargo amdgpu new demo
//! cargo amdgpu build demo/kernels/saxpy.cl --target gfx1100 -o saxpy.hipfb
//! cargo amdgpu inspect saxpy.hipfb
//! ```
//!
//! It reads the environment variables of those two crates, and `NO_COLOR`.

mod build;
mod disasm;
mod doctor;
mod extract;
mod input;
mod inspect;
mod migrate;
mod new;
mod output;
mod prebuild;
mod process;
mod setup;

use std::process::ExitCode;

use clap::Parser;

/// Build, inspect and tune AMD GPU kernels
#[derive(Debug, Parser)]
#[command(bin_name = "cargo amdgpu", version)]
enum Command {
    /// Install clang and ROCm's device libraries for this user
    Setup(setup::Args),
    /// Check the toolchain, the runtimes and the GPUs, and which code each GPU would get
    Doctor(doctor::Args),
    /// Make a crate with a kernel and a test
    New(new::Args),
    /// Compile sources into a bundle, outside build.rs
    Build(build::Args),
    /// Store a package's bundles beside its source, so that its users need no compiler
    Prebuild(prebuild::Args),
    /// List the targets, kernels, signatures and resources in a file
    Inspect(inspect::Args),
    /// Take one target's code object out of a file
    Extract(extract::Args),
    /// Write a code object as assembly that builds back into it
    Disasm(disasm::Args),
    /// Rewrite code object v2 assembly in today's directives
    Migrate(migrate::Args),
}

fn main() -> ExitCode {
    // Cargo passes the subcommand's name as the first argument.
    let args = std::env::args_os().enumerate();
    let args = args
        .filter(|(index, arg)| *index != 1 || arg != "amdgpu")
        .map(|(_, arg)| arg);
    let result = match Command::parse_from(args) {
        Command::Setup(args) => setup::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::New(args) => new::run(&args),
        Command::Build(args) => build::run(&args),
        Command::Prebuild(args) => prebuild::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Extract(args) => extract::run(&args),
        Command::Disasm(args) => disasm::run(&args),
        Command::Migrate(args) => migrate::run(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            output::error(format!("{cause:#}").trim_end());
            ExitCode::FAILURE
        }
    }
}
