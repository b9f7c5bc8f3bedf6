//! Runs each launch on PoCL in a process of its own, so that a crash or a hang costs only that case.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::launch::{Launch, Runner};
use crate::oclgrind::TIMED_OUT;
use crate::opencl::OpenCl;
use crate::program::Source;

const BUILD_SECONDS: u32 = 600;

/// The argument that makes the `compare` program call [`serve`].
pub const SUBCOMMAND: &str = "pocl";

/// A source, and a launch unless it is only to be built.
type Request<S, L> = (S, Option<L>);
/// The buffers after the launch, or PoCL's complaint.
type Reply = Result<Vec<Vec<u8>>, String>;

/// PoCL, at arm's length.
#[derive(Debug)]
pub struct Pocl {
    /// The `compare` program.
    pub program: PathBuf,
    /// How long a launch may take, its compilation included.
    pub seconds: u32,
}

impl Pocl {
    /// The compiler's log, if it rejects `source`.
    pub(crate) fn build_error(&self, source: &Source) -> Result<Option<String>> {
        Ok(self.ask((source, None), BUILD_SECONDS)?.err())
    }

    /// The buffers that `launch` leaves.
    pub(crate) fn run(&self, source: &Source, launch: &Launch) -> Result<Vec<Vec<u8>>> {
        match self.ask((source, Some(launch)), self.seconds)? {
            Ok(buffers) => Ok(buffers),
            Err(complaint) => bail!("PoCL: {complaint}"),
        }
    }

    fn ask(&self, request: Request<&Source, &Launch>, seconds: u32) -> Result<Reply> {
        // Files, as a kernel may print.
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("request"), rmp_serde::to_vec(&request)?)?;
        let output = Command::new("timeout")
            .args(["--kill-after=5", &seconds.to_string()])
            .arg(&self.program)
            .arg(SUBCOMMAND)
            .arg(folder.path())
            .output()
            .context("cannot run timeout")?;
        match output.status.code() {
            Some(0) => Ok(rmp_serde::from_slice(&fs::read(
                folder.path().join("reply"),
            )?)?),
            Some(TIMED_OUT) => bail!("PoCL did not end within {seconds} s"),
            _ => {
                let messages = String::from_utf8_lossy(&output.stderr);
                bail!("PoCL's process failed ({}): {messages}", output.status)
            }
        }
    }
}

/// Answers the request in `folder`.
pub fn serve(folder: &Path) -> Result<()> {
    let request = fs::read(folder.join("request"))?;
    let (source, launch): Request<Source, Launch> = rmp_serde::from_slice(&request)?;
    let pocl = OpenCl::pocl()?;
    let buffers = pocl.build(&source).and_then(|program| match &launch {
        Some(launch) => Ok(program.run(launch)?.buffers),
        None => Ok(Vec::new()),
    });
    let reply: Reply = buffers.map_err(|error| format!("{error:#}"));
    Ok(fs::write(folder.join("reply"), rmp_serde::to_vec(&reply)?)?)
}
