//! Asks Oclgrind whether a launch has undefined behaviour, in which case no result is wrong.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::launch::{Argument, Launch};
use crate::program::Source;

const SECONDS: &str = "30";
/// How `timeout` reports that the time ran out.
pub const TIMED_OUT: i32 = 124;

/// Words in the headlines that blame the kernel. Oclgrind reports its own limits in the same form.
const FAULTS: [&str; 5] = [
    "Invalid ",
    "Uninitialized ",
    "uninitialized ",
    "data race",
    "divergence",
];

/// Oclgrind's first complaint, if it has one. It gets a process of its own, as it may never return.
pub fn complaint(source: &Source, launch: &Launch) -> Result<Option<String>> {
    let folder = tempfile::tempdir()?;
    fs::copy(&source.path, folder.path().join("program.cl"))?;
    fs::write(folder.path().join("launch.sim"), describe(launch)?)?;
    let options = source.opencl_options();
    // Optimised code runs faster, but may hold LLVM instructions that Oclgrind lacks.
    run(folder.path(), &options).or_else(|_| run(folder.path(), &(options + " -cl-opt-disable")))
}

fn run(folder: &Path, options: &str) -> Result<Option<String>> {
    let output = Command::new("timeout")
        .args([
            SECONDS,
            "oclgrind-kernel",
            "--data-races",
            "--uninitialized",
        ])
        .args([
            "--max-errors",
            "1",
            "--build-options",
            options,
            "launch.sim",
        ])
        .current_dir(folder)
        .output()
        .context("cannot run timeout")?;
    let messages = String::from_utf8_lossy(&output.stderr);
    let mut lines = messages.lines().zip(messages.lines().skip(1));
    // A report is a headline followed by indented details.
    let report = lines.find(|(_, next)| next.starts_with("\tKernel:"));
    match (report, output.status.code()) {
        (Some((headline, _)), _) if FAULTS.iter().any(|fault| headline.contains(fault)) => {
            Ok(Some(headline.to_owned()))
        }
        (None, Some(0)) => Ok(None),
        (None, Some(TIMED_OUT)) => Ok(Some(format!("no end after {SECONDS} s"))),
        _ => bail!("oclgrind-kernel failed ({}): {messages}", output.status),
    }
}

/// The launch as a simulation file for `oclgrind-kernel`.
fn describe(launch: &Launch) -> Result<String> {
    let mut text = format!("program.cl\n{}\n", launch.kernel);
    for sizes in [
        &launch.grid,
        launch.workgroup.as_ref().unwrap_or(&launch.grid),
    ] {
        let [x, y, z] = [0, 1, 2].map(|axis| sizes.get(axis).unwrap_or(&1));
        writeln!(text, "{x} {y} {z}")?;
    }
    for argument in &launch.arguments {
        match argument {
            Argument::Value(bytes) | Argument::Buffer(bytes) => {
                writeln!(text, "<size={} uchar>", bytes.len())?;
                bytes.iter().try_for_each(|byte| write!(text, "{byte} "))?;
                writeln!(text)?;
            }
            Argument::Local(size) => writeln!(text, "<size={size} uchar>")?,
            Argument::Null => writeln!(text, "<null>")?,
        }
    }
    Ok(text)
}
