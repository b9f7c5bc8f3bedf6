//! Runs a command on real ROCm over the fake driver.

use std::convert::Infallible;
use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use amdgpu_object::TargetId;
use test_support::rocm::Rocm;

const USAGE: &str = "usage: ./dev rocm 5.2|6.3 TARGET[,TARGET...] COMMAND...";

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
    let rocm = Rocm::ALL
        .into_iter()
        .find(|rocm| *version == *rocm.to_string())
        .ok_or_else(|| format!("there is no ROCm {} here\n{USAGE}", version.display()))?;
    let targets = targets.to_string_lossy();
    // A misspelt target is reported now, and not after the command has built something.
    for target in TargetId::split_list(&targets) {
        let target = target.parse::<TargetId>();
        target.map_err(|error| error.to_string())?;
    }
    let mut command = Command::new(program);
    rocm.apply(&targets, command.args(arguments))?;
    let error = command.exec();
    Err(format!("cannot run {}: {error}", program.display()))
}
