//! Running other programs.

use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

/// Runs `command` to its end, capturing what it prints.
pub fn output(command: &mut Command) -> Result<Output> {
    command
        .output()
        .with_context(|| format!("cannot run `{}`", command.get_program().display()))
}

/// What `command` prints, if it succeeds.
pub fn stdout(command: &mut Command) -> Result<String> {
    let Output {
        status,
        stdout,
        stderr,
    } = output(command)?;
    let errors = String::from_utf8_lossy(&stderr);
    ensure!(
        status.success(),
        "`{}` failed ({status}):\n{errors}",
        command.get_program().display()
    );
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

/// Runs `command`, with all that it prints going to standard error.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(std::io::stderr()).status();
    let status = status.with_context(|| format!("cannot run `{}`", shown(command)))?;
    ensure!(status.success(), "`{}` failed ({status})", shown(command));
    Ok(())
}

/// Whether `program` is installed, and succeeds with these arguments.
pub fn succeeds(program: &str, args: &[&str]) -> bool {
    output(Command::new(program).args(args)).is_ok_and(|output| output.status.success())
}

/// The program and its arguments, for people to read.
pub fn shown(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}
