//! Results go to a file or standard output; everything else goes to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

pub use amdgpu_object::internal::list;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};

pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Reports a step, as Cargo does.
pub fn status(verb: &str, what: impl Display) {
    anstream::eprintln!("{GOOD}{verb:>12}{GOOD:#} {what}");
}

/// Shows how far some work has got, on a terminal only.
pub fn progress(done: usize, total: usize) {
    if io::stderr().is_terminal() {
        anstream::eprint!("{GOOD}{:>12}{GOOD:#} {done}/{total}\r", "Building");
    }
}

pub fn end_progress() {
    if io::stderr().is_terminal() {
        anstream::eprint!("{:40}\r", "");
    }
}

pub fn warning(what: impl Display) {
    anstream::eprintln!("{DOUBTFUL}warning{DOUBTFUL:#}: {what}");
}

pub fn error(what: impl Display) {
    anstream::eprintln!("{BAD}error{BAD:#}: {what}");
}

/// Prints a report, with its colours only if it goes to a terminal.
pub fn print(report: &str) -> Result<()> {
    to_stream(anstream::stdout(), report.as_bytes())
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    write(
        None,
        (serde_json::to_string_pretty(value)? + "\n").as_bytes(),
    )
}

/// Writes all of `bytes` to `path` or none, or else to standard output.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<()> {
    match path.filter(|path| *path != Path::new("-")) {
        Some(path) => {
            replace(path, bytes).with_context(|| format!("cannot write `{}`", path.display()))
        }
        None => to_stream(io::stdout(), bytes),
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A link must stay a link, and a device or a pipe cannot be replaced.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return std::fs::write(path, bytes);
    }
    let folder = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path)
        .map(drop)
        .map_err(|failure| failure.error)
}

fn to_stream(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
