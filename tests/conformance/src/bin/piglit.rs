//! Runs a folder of piglit's OpenCL program tests on the simulator.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use conformance::piglit;
use conformance::report::{Options, Report};

/// Runs piglit's OpenCL program tests on the simulator
#[derive(Parser)]
struct Command {
    /// A folder of .cl and .program_test files, or one such file
    #[arg(default_value = piglit::DEBIAN_TESTS)]
    path: PathBuf,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Command { path, options } = Command::parse();
    Report::finish(piglit::run(&path, &options))
}
