//! The one process runner. Nothing goes through a shell.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::env;
use crate::error::{Error, Result, error};

/// Settings for the host's compilers, or for another toolchain, that clang would obey.
const FOREIGN_VARIABLES: [&str; 12] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
    "ROCM_PATH",
    "HIP_PATH",
    "HIP_DEVICE_LIB_PATH",
    "LLD_REPRODUCE",
    // Nix's wrapper would add flags for the host, such as `-fzero-call-used-regs`.
    "NIX_HARDENING_ENABLE",
];

/// A runaway assembler macro can make messages without end.
pub(crate) const MAX_OUTPUT: usize = 16 << 20;
const SHOWN_OF_TOO_MUCH: usize = 4096;

/// How a tool ended.
pub(crate) struct Finished {
    pub status: ExitStatus,
    /// Both output streams, in the order written. A crash adds a line.
    pub output: Vec<u8>,
}

impl Finished {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }
}

/// The time that `__DATE__` and `__TIME__` give, fixed so that builds repeat.
pub(crate) fn source_date() -> String {
    env::text("SOURCE_DATE_EPOCH").unwrap_or_else(|| "0".to_owned())
}

/// A command that the host's compiler settings do not reach.
#[expect(clippy::disallowed_methods, reason = "this is the one door")]
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in FOREIGN_VARIABLES {
        command.env_remove(name);
    }
    command
        .env("SOURCE_DATE_EPOCH", source_date())
        .stdin(Stdio::null());
    command
}

/// Runs a tool to its end. Fails only if it cannot be started.
pub(crate) fn run(command: Command) -> Result<Finished> {
    run_with_limits(command, MAX_OUTPUT, None)
}

/// As [`run`], for a tool that may print up to `limit` bytes, and is stopped after `patience`.
pub(crate) fn run_with_limits(
    mut command: Command,
    limit: usize,
    patience: Option<Duration>,
) -> Result<Finished> {
    let program = command.get_program().to_string_lossy().into_owned();
    let failed = |cause: io::Error| -> Error { error!(Toolchain, "cannot run {program}: {cause}") };
    let (reader, writer) = io::pipe().map_err(failed)?;
    command
        .stdout(writer.try_clone().map_err(failed)?)
        .stderr(writer);
    let mut child = command.spawn().map_err(failed)?;
    // The command holds the pipe's writing end, and reading lasts until that is closed.
    drop(command);
    let mut output = Vec::new();
    let read = thread::scope(|scope| {
        let (_reading, has_ended) = mpsc::channel::<()>();
        if let Some(patience) = patience {
            let child = &mut child;
            scope.spawn(move || {
                if has_ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                    drop(child.kill());
                }
            });
        }
        read_patiently(reader.take(limit as u64), &mut output)
    });
    if output.len() == limit {
        drop(child.kill());
        output.truncate(SHOWN_OF_TOO_MUCH);
        let advice = "look for a macro that expands itself";
        let mib = limit >> 20;
        output.extend(format!("\nerror: stopped after {mib} MiB of messages; {advice}\n").bytes());
    }
    let status = child.wait().map_err(failed)?;
    read.map_err(failed)?;
    if !status.success() && (output.is_empty() || status.code().is_none()) {
        output.extend(format!("\nerror: {program} ended with {status}\n").bytes());
    }
    Ok(Finished { status, output })
}

/// Reads to the end. LLVM writes each word of a message on its own, and waking this thread for each
/// would cost both sides more than a small kernel does.
fn read_patiently(mut pipe: impl Read, output: &mut Vec<u8>) -> io::Result<()> {
    const A_FEW_WORDS: usize = 4096;
    let mut piece = vec![0; 1 << 16];
    loop {
        match pipe.read(&mut piece) {
            Ok(0) => return Ok(()),
            Ok(len) => {
                output.extend_from_slice(&piece[..len]);
                if len < A_FEW_WORDS {
                    thread::sleep(Duration::from_micros(500));
                }
            }
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
}
