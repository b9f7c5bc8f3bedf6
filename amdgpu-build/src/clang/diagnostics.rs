//! Compiler messages, each shown once however many targets gave it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use amdgpu_object::TargetId;

use crate::error::{Error, ErrorKind, list};

/// Why one job failed.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// A tool refused its input.
    Rejected {
        kind: ErrorKind,
        text: String,
        wrong_target: bool,
    },
    Other(Error),
}

pub(crate) type JobResult<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Failure {
    pub fn compile(text: String) -> Self {
        let signs = [
            "needs target feature",
            "not supported on this GPU",
            "Cannot select: intrinsic",
        ];
        let wrong_target = signs.iter().any(|sign| text.contains(sign));
        Self::Rejected {
            kind: ErrorKind::Compile,
            text,
            wrong_target,
        }
    }

    /// Adds a line to what the tool said.
    pub fn add_line(&mut self, line: &str) {
        if let Self::Rejected { text, .. } = self {
            text.extend(["\n", line]);
        }
    }

    pub fn link(text: String) -> Self {
        Self::Rejected {
            kind: ErrorKind::Link,
            text,
            wrong_target: false,
        }
    }
}

/// One error, warning, remark or note.
pub(crate) struct Diagnostic<'a> {
    /// The lines before it that say how its file was included.
    pub stack: Vec<&'a str>,
    /// `file:line:column`, a tool's name, or nothing.
    pub location: &'a str,
    /// `error: …` and the like.
    pub text: &'a str,
    /// The lines after it: the source, and the caret under that.
    pub excerpt: Vec<&'a str>,
}

/// Splits the lines that a tool printed into diagnostics.
pub(crate) fn split<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Diagnostic<'a>> {
    let mut diagnostics: Vec<Diagnostic<'_>> = Vec::new();
    let mut stack = Vec::new();
    for line in lines {
        if line.starts_with("In file included from ") || line.starts_with("Included from ") {
            stack.push(line);
            continue;
        }
        let (location, text) = match (split_head(line), diagnostics.last_mut()) {
            (Some(head), _) => head,
            (None, Some(last)) => {
                last.excerpt.push(line);
                continue;
            }
            (None, None) => ("", line),
        };
        diagnostics.push(Diagnostic {
            stack: std::mem::take(&mut stack),
            location,
            text,
            excerpt: Vec::new(),
        });
    }
    diagnostics
}

/// The location and the text, if a diagnostic starts on this line.
fn split_head(line: &str) -> Option<(&str, &str)> {
    let kinds = [
        "error: ",
        "fatal error: ",
        "warning: ",
        "remark: ",
        "note: ",
    ];
    let is_kind = |text: &str| kinds.iter().any(|kind| text.starts_with(kind));
    if line.starts_with(' ') {
        return None;
    }
    if is_kind(line) {
        return Some(("", line));
    }
    let colons = line.match_indices(": ");
    let mut splits = colons.map(|(at, _)| (&line[..at], &line[at + 2..]));
    splits.find(|(_, text)| is_kind(text))
}

/// Each error or warning, together with the notes that follow it.
pub(crate) fn with_notes<'a>(
    diagnostics: &'a [Diagnostic<'a>],
) -> impl Iterator<Item = &'a [Diagnostic<'a>]> {
    diagnostics.chunk_by(|_, next| next.text.starts_with("note"))
}

/// Messages in the order first seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Messages {
    seen: HashSet<String>,
    pub list: Vec<String>,
}

impl Messages {
    /// Adds each diagnostic in a tool's output, with its include stack, excerpt and notes.
    pub fn add(&mut self, output: &str) {
        for group in with_notes(&split(output.lines().filter(|line| !line.is_empty()))) {
            let mut message = String::new();
            for diagnostic in group {
                message.extend(diagnostic.stack.iter().flat_map(|line| [line, "\n"]));
                if !diagnostic.location.is_empty() {
                    message.extend([diagnostic.location, ": "]);
                }
                message.extend([diagnostic.text, "\n"]);
                message.extend(diagnostic.excerpt.iter().flat_map(|line| [line, "\n"]));
            }
            message.pop();
            if self.seen.insert(message.clone()) {
                self.list.push(message);
            }
        }
    }
}

/// Whether this is clang's closing `2 warnings generated.`
fn is_tally(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit())
        && !line.contains(':')
        && line.contains(" generated")
}

/// A tool's output without its tally, which depends on what else the process did, and without
/// clang 19's notice on every use of v6, which ROCm has since released.
pub(crate) fn without_noise(output: &str) -> String {
    let is_noise = |line: &str| {
        is_tally(line)
            || line.contains("code object v6 is still in development")
            // This is how a scan's debug information is dropped, from a scratch file.
            || line.contains("ignoring debug info with an invalid version (0)")
                && line.contains("amdgpu-build-")
    };
    output
        .lines()
        .filter(|line| !is_noise(line))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// The failures of a stage of the build.
#[derive(Default)]
pub(crate) struct Failures {
    other: Option<Error>,
    rejected: BTreeMap<String, Rejection>,
}

struct Rejection {
    kind: ErrorKind,
    messages: Messages,
    targets: BTreeSet<TargetId>,
    wrong_target: bool,
}

impl Failures {
    /// The value, or else `None` with the failure recorded against `subject`.
    pub fn check<T>(
        &mut self,
        subject: impl FnOnce() -> String,
        target: TargetId,
        result: JobResult<T>,
    ) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(Failure::Other(error)) => drop(self.other.get_or_insert(error)),
            Err(Failure::Rejected {
                kind,
                text,
                wrong_target,
            }) => {
                let rejection = self.rejected.entry(subject()).or_insert_with(|| Rejection {
                    kind,
                    messages: Messages::default(),
                    targets: BTreeSet::new(),
                    wrong_target: false,
                });
                rejection.messages.add(&without_noise(&text));
                rejection.targets.insert(target);
                rejection.wrong_target |= wrong_target;
            }
        }
        None
    }

    pub fn finish(self) -> Result<(), Error> {
        if let Some(error) = self.other {
            return Err(error);
        }
        let Some(first) = self.rejected.values().next() else {
            return Ok(());
        };
        let reports: Vec<_> = self
            .rejected
            .iter()
            .map(|(subject, rejection)| rejection.report(subject))
            .collect();
        Err(Error::new(first.kind, reports.join("\n\n")))
    }
}

impl Rejection {
    fn report(&self, subject: &str) -> String {
        let action = if self.kind == ErrorKind::Link {
            "link"
        } else {
            "build"
        };
        let mut text = format!(
            "cannot {action} {subject} for {}:\n{}",
            list(&self.targets),
            self.messages.list.join("\n")
        );
        let hints = [
            (
                "undeclared identifier",
                "If the host program used to pass that as a macro, add \
                 `.define(\"NAME\", \"value\")`.",
            ),
            (
                "' file not found",
                "Add its folder with `.include(\"folder\")`.",
            ),
            (
                "illegal VGPR to SGPR copy",
                "In inline assembly, \"r\" and \"s\" mean a register that all lanes share. Write \
                 \"v\" for a value that differs between them.",
            ),
        ];
        for (sign, hint) in hints {
            if text.contains(sign) {
                text.extend(["\n", hint]);
            }
        }
        if self.wrong_target {
            let targets = list(self.targets.iter().map(|target| format!("\"{target}\"")));
            text += &format!(
                "\nIf it is meant for other GPUs, restrict it, and give these targets another \
                 source:\n    \
                 .source(Source::file({subject:?}).except([{targets}]))\n\
                 or list the families that it is for, as in `.targets([\"gfx9\"])`."
            );
        }
        text
    }
}
