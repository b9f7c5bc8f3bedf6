//! The options that all runs share, and the count of their verdicts.

use std::fmt;
use std::ops::Add;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use amdgpu_object::TargetId;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

/// One GPU of each instruction set.
pub const TARGETS: &str = "gfx803,gfx90c,gfx942,gfx1030,gfx1100,gfx1201";

/// What to run each program on.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The GPUs that the simulator plays
    #[arg(long, value_delimiter = ',', default_value = TARGETS)]
    pub targets: Vec<TargetId>,
    /// Give each program to just one of the targets, in turn
    #[arg(long)]
    pub rotate: bool,
    /// Also compare the decoder with llvm-objdump on every object
    #[arg(long)]
    pub decoder: bool,
    /// One more flag for clang, such as -O0 or -mwavefrontsize64; may be repeated
    #[arg(long = "flag", value_name = "FLAG", allow_hyphen_values = true)]
    pub flags: Vec<String>,
}

impl Options {
    /// Checks `programs` in parallel. `check` gets the options as they apply to its program.
    pub fn run<P: Sync>(
        &self,
        programs: &[P],
        check: impl Fn(&P, &Self, &mut Report) + Sync,
    ) -> Report {
        let one = |(index, program)| {
            let mut options = self.clone();
            if self.rotate {
                options.targets = vec![self.targets[index % self.targets.len()]];
            }
            let mut report = Report::default();
            check(program, &options, &mut report);
            // Printed as they come, since a whole suite takes minutes.
            print!("{}", report.lines);
            report
        };
        let reports = programs.par_iter().with_max_len(1).enumerate().map(one);
        reports.reduce(Report::default, Report::add)
    }
}

/// The files at or under `path` with one of the `extensions`, sorted.
pub fn files(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let file = entry.with_context(|| format!("cannot read {}", path.display()))?;
        let extension = file.path().extension().unwrap_or_default();
        if extensions
            .iter()
            .any(|one| extension.eq_ignore_ascii_case(one))
        {
            files.push(file.into_path());
        }
    }
    let wanted = extensions.join(" or .");
    ensure!(
        !files.is_empty(),
        "{} has no .{wanted} file",
        path.display()
    );
    Ok(files)
}

/// How a case ended on one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It gave the expected results.
    Passed,
    /// It gave them after a mistake in the case itself was repaired, and which.
    Repaired(String),
    /// It gave a number where a NaN or an infinity is expected, which piglit accepts, and where.
    AnyNan(String),
    /// It did not, and why.
    Failed(String),
    /// It says nothing about the simulator, and why.
    Skipped(String),
}

impl From<Result<()>> for Verdict {
    fn from(result: Result<()>) -> Self {
        result.map_or_else(
            |error| Self::Failed(format!("{error:#}")),
            |()| Self::Passed,
        )
    }
}

/// Verdicts so far. One case on one target counts once.
#[derive(Debug, Default)]
pub struct Report {
    /// How many passed.
    pub passed: usize,
    /// How many passed only after a repair.
    pub repaired: usize,
    /// How many passed only because any number may stand for NaN.
    pub any_nan: usize,
    /// How many failed.
    pub failed: usize,
    /// How many were skipped.
    pub skipped: usize,
    /// Instructions on which the decoder and llvm-objdump agreed.
    pub instructions: usize,
    /// Each case that did not simply pass, with its reason.
    pub lines: String,
}

impl Report {
    /// Counts the verdicts of one case. Targets with the same verdict share a line.
    pub fn record(&mut self, case: &str, verdicts: impl IntoIterator<Item = (TargetId, Verdict)>) {
        let mut groups: Vec<(Verdict, Vec<String>)> = Vec::new();
        for (target, verdict) in verdicts {
            match groups.iter_mut().find(|(known, _)| *known == verdict) {
                Some((_, targets)) => targets.push(target.to_string()),
                None => groups.push((verdict, vec![target.to_string()])),
            }
        }
        for (verdict, targets) in groups {
            let (count, line) = match &verdict {
                Verdict::Passed => (&mut self.passed, None),
                Verdict::Repaired(reason) => (&mut self.repaired, Some(("repaired", reason))),
                Verdict::AnyNan(reason) => (&mut self.any_nan, Some(("any-NaN", reason))),
                Verdict::Failed(reason) => (&mut self.failed, Some(("FAIL", reason))),
                Verdict::Skipped(reason) => (&mut self.skipped, Some(("skip", reason))),
            };
            *count += targets.len();
            if let Some((label, reason)) = line {
                let reason = reason.trim_end().replace('\n', "\n    ");
                self.lines += &format!("{label} {case} [{}]: {reason}\n", targets.join(" "));
            }
        }
    }

    /// Counts one verdict for every target.
    pub fn record_all(&mut self, case: &str, targets: &[TargetId], verdict: Verdict) {
        self.record(
            case,
            targets.iter().map(|target| (*target, verdict.clone())),
        );
    }

    /// Ends a command: prints the totals, or the error that prevented the run.
    pub fn finish(report: Result<Self>) -> ExitCode {
        match report {
            Ok(report) => {
                println!("{report}");
                ExitCode::from(u8::from(report.failed > 0))
            }
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::from(2)
            }
        }
    }
}

impl Add for Report {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            repaired: self.repaired + other.repaired,
            any_nan: self.any_nan + other.any_nan,
            failed: self.failed + other.failed,
            skipped: self.skipped + other.skipped,
            instructions: self.instructions + other.instructions,
            lines: self.lines + &other.lines,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.instructions > 0 {
            let count = self.instructions;
            writeln!(
                f,
                "the decoder agrees with llvm-objdump on {count} instructions"
            )?;
        }
        write!(
            f,
            "{} passed, {} repaired, {} any-NaN, {} failed, {} skipped",
            self.passed, self.repaired, self.any_nan, self.failed, self.skipped
        )
    }
}

/// The first line of a compiler's output that reports an error.
pub(crate) fn first_error(log: &str) -> &str {
    let line = log.lines().find(|line| line.contains("error"));
    line.unwrap_or(log).trim()
}
