//! Compiler messages, each shown once however many targets gave it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use amdgpu_object::TargetId;

use crate::error::list;
use crate::{Error, ErrorKind};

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

    pub fn link(text: String) -> Self {
        Self::Rejected {
            kind: ErrorKind::Link,
            text,
            wrong_target: false,
        }
    }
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
        let mut messages: Vec<String> = Vec::new();
        let mut in_stack = false;
        for line in output.lines().filter(|line| !line.is_empty()) {
            let is_stack = line.starts_with("In file included from");
            let is_head = !line.starts_with(' ')
                && ["warning: ", "error: ", "remark: "]
                    .iter()
                    .any(|word| line.contains(word));
            match messages.last_mut() {
                Some(message) if in_stack || !(is_stack || is_head) => message.extend(["\n", line]),
                _ => messages.push(line.to_owned()),
            }
            in_stack = is_stack;
        }
        self.list.extend(
            messages
                .into_iter()
                .filter(|message| self.seen.insert(message.clone())),
        );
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
    let is_noise =
        |line: &str| is_tally(line) || line.contains("code object v6 is still in development");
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
        let Some(kind) = self
            .rejected
            .values()
            .next()
            .map(|rejection| rejection.kind)
            .filter(|_| self.other.is_none())
        else {
            return self.other.map_or(Ok(()), Err);
        };
        let reports: Vec<_> = self
            .rejected
            .iter()
            .map(|(subject, rejection)| rejection.report(subject))
            .collect();
        Err(Error::new(kind, reports.join("\n\n")))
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
                "If the host program used to pass that as a macro, add `.define(\"NAME\", \"value\")`.",
            ),
            (
                "' file not found",
                "Add its folder with `.include(\"folder\")`.",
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
                "\nIf it is meant for other GPUs, restrict it, and give these targets another source:\n    \
                 .source(Source::file({subject:?}).except([{targets}]))\n\
                 or list the families that it is for, as in `.targets([\"gfx9\"])`."
            );
        }
        text
    }
}
