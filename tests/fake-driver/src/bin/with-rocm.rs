//! Runs a command on real ROCm over the fake driver.

use std::convert::Infallible;
use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use test_support::rocm::Rocm;

const USAGE: &str = "usage: ./dev rocm 5.2|5.7|6.3|6.4 TARGET[,TARGET...] COMMAND...";

fn main() -> ExitCode {
    let Err(message) = run();
    eprintln!("error: {message}");
    ExitCode::from(2)
}

fn run() -> Result<Infallible, String> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [version, targets, program, arguments @ ..] = &arguments[..] else {
        return Err(USAGE.to_owned());
    };
    let rocm: Rocm = version.to_string_lossy().parse()?;
    let mut command = Command::new(program);
    rocm.apply(&targets.to_string_lossy(), command.args(arguments))?;
    let error = command.exec();
    Err(format!("cannot run {}: {error}", program.display()))
}
