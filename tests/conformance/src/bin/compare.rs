//! Compares the simulator with PoCL.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use conformance::pocl::{self, Pocl};
use conformance::report::{Options, Report};
use conformance::{compare, generate};

/// Runs kernels on the simulator and on PoCL, and compares their results
#[derive(Parser)]
enum Command {
    /// Generated programs
    Generated {
        /// The first seed
        first: u64,
        /// The number of programs
        count: u64,
        #[command(flatten)]
        options: Options,
    },
    /// Prints the generated program for a seed
    Show { seed: u64 },
    /// Every kernel in OpenCL files, with guessed arguments
    Files {
        /// .cl files, or folders of them
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
    #[command(name = pocl::SUBCOMMAND, hide = true)]
    Serve { folder: PathBuf },
}

/// How long PoCL may take over one launch.
const SECONDS: u32 = 120;

fn main() -> anyhow::Result<ExitCode> {
    let pocl = &Pocl {
        program: std::env::current_exe()?,
        seconds: SECONDS,
    };
    Ok(Report::finish(match Command::parse() {
        Command::Generated {
            first,
            count,
            options,
        } => compare::generated(first..first.saturating_add(count), pocl, &options),
        Command::Files { paths, options } => compare::files(&paths, pocl, &options),
        Command::Show { seed } => {
            print!("{}", generate::program(seed));
            return Ok(ExitCode::SUCCESS);
        }
        Command::Serve { folder } => return pocl::serve(&folder).map(|()| ExitCode::SUCCESS),
    }))
}
