//! Runs piglit's OpenCL program tests through `amdgpu-build` and `amdgpu-launch`.

mod errata;
mod format;

use std::fs;
use std::path::Path;

use amdgpu_object::TargetId;
use amdgpu_object::signature::ParamKind;
use anyhow::{Context, Result, ensure};

use crate::launch::{Argument, Runner};
use crate::program::{Simulated, Source, toolchain};
use crate::report::{Options, Report, Verdict, files};
use format::{Case, Section, TestFile, integer};

/// Where Debian's `piglit` package keeps the tests that run kernels.
pub const DEBIAN_TESTS: &str = "/usr/lib/x86_64-linux-gnu/piglit/tests/cl/program/execute";

/// The largest work-group of any AMD GPU.
const MAX_WORKGROUP: u64 = 1024;
/// The newest OpenCL C that ROCm offers, as piglit writes versions.
const LANGUAGE: i128 = 20;

/// Runs every test at or under `path`.
pub fn run(path: &Path, options: &Options) -> Result<Report> {
    let files = files(path, &["cl", "program_test"])?;
    toolchain()?;
    Ok(options.run(&files, |file, options, report| {
        let name = file
            .strip_prefix(path)
            .ok()
            .filter(|name| *name != Path::new(""));
        let name = name.unwrap_or(file).display().to_string();
        if let Err(error) = run_file(file, &name, options, report) {
            report.record_all(&name, &options.targets, Err(error).into());
        }
    }))
}

/// A case's name, and its verdict on each target.
type Outcome = (String, Vec<(TargetId, Verdict)>);

fn run_file(path: &Path, name: &str, options: &Options, report: &mut Report) -> Result<()> {
    let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
    let mut outcomes = run_text(path, &text, false, options, report)?;
    // The edited file runs second, so that only the cases that need the edit count as repaired.
    if let Some((edited, reason)) = errata::edit(path, &text) {
        let again = run_text(path, &edited, true, options, report)?;
        for ((_, verdicts), (_, again)) in outcomes.iter_mut().zip(again) {
            for (target, verdict) in verdicts.iter_mut() {
                let again = again.iter().find(|(other, _)| other == target);
                match (&verdict, again) {
                    (Verdict::Passed, _) | (_, None) => {}
                    (_, Some((_, Verdict::Passed))) => *verdict = Verdict::Repaired(reason.into()),
                    (_, Some((_, other))) => *verdict = other.clone(),
                }
            }
        }
    }
    for (case, verdicts) in outcomes {
        report.record(&format!("{name}{case}"), verdicts);
    }
    Ok(())
}

fn run_text(
    path: &Path,
    text: &str,
    is_edited: bool,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<Outcome>> {
    let is_source = path
        .extension()
        .is_some_and(|e| e.eq_ignore_ascii_case("cl"));
    let mut file = match TestFile::comment(text) {
        Some(comment) if is_source => TestFile::parse(comment)?,
        // Source that a `.program_test` file refers to.
        None if is_source => return Ok(Vec::new()),
        _ => TestFile::parse(text)?,
    };
    if is_edited {
        file.source = Some(text.into());
    }
    let scratch = tempfile::tempdir()?;
    let source = source(path, &file, scratch.path())?;

    let mut built = Vec::new();
    let mut wanted = Vec::new();
    for target in &options.targets {
        match exclusion(&file.config, target)? {
            Some(reason) => built.push((*target, Err(Verdict::Skipped(reason)))),
            None => wanted.push(*target),
        }
    }
    let must_fail = file.config.is_set("expect_build_fail");
    for (target, program) in source.build(&wanted, options, report) {
        let program = match program {
            Ok(_) if must_fail => Err(Verdict::Failed("it builds, and must not".into())),
            Err(Verdict::Skipped(_)) if must_fail => Err(Verdict::Passed),
            other => other,
        };
        built.push((target, program));
    }

    if file.tests.is_empty() {
        let verdicts = built.into_iter();
        let verdicts = verdicts.map(|(id, built)| (id, built.err().unwrap_or(Verdict::Passed)));
        return Ok(vec![(String::new(), verdicts.collect())]);
    }
    let mut outcomes = Vec::new();
    for test in &file.tests {
        let verdicts = built.iter().map(|(target, program)| match program {
            _ if Case::uses_images(test) => (*target, Verdict::Skipped("uses images".into())),
            Ok(program) => (
                *target,
                run_case(path, test, program).unwrap_or_else(|e| Err(e).into()),
            ),
            Err(verdict) => (*target, verdict.clone()),
        });
        let case = format!(": {}", test.get("name").unwrap_or("unnamed"));
        outcomes.push((case, verdicts.collect()));
    }
    Ok(outcomes)
}

fn source(path: &Path, file: &TestFile, scratch: &Path) -> Result<Source> {
    let config = &file.config;
    let mut source = Source::new(path)?;
    if let Some(text) = &file.source {
        source.path = scratch.join("program.cl");
        fs::write(&source.path, text)?;
    } else if let Some(name) = config.get("program_source_file") {
        let named = source.path.with_file_name(name);
        ensure!(named.exists(), "there is no {}", named.display());
        // The extension picks the language, and piglit's sources may be called anything.
        if named.extension().is_some_and(|e| e == "cl" || e == "s") {
            source.path = named;
        } else {
            source.path = scratch.join("program.cl");
            fs::copy(named, &source.path)?;
        }
    }
    let newest = config.get("clc_version_max").map(integer).transpose()?;
    let older = newest.filter(|newest| (1..LANGUAGE).contains(newest));
    let standard = older.map(|version| format!("-cl-std=CL{}.{}", version / 10, version % 10));
    let options = config.get("build_options").unwrap_or_default();
    source.flags.extend(standard);
    source
        .flags
        .extend(options.split_whitespace().map(Into::into));
    Ok(source)
}

/// Why piglit itself would skip the whole file on ROCm's OpenCL for this GPU.
fn exclusion(config: &Section, target: &TargetId) -> Result<Option<String>> {
    if config.is_set("need_image_support") {
        return Ok(Some("uses images".into()));
    }
    if config.get("clc_version_min").map_or(Ok(0), integer)? > LANGUAGE {
        return Ok(Some("needs an OpenCL C newer than 2.0".into()));
    }
    let names = [
        ("device_regex", target.to_string()),
        (
            "platform_regex",
            "AMD Accelerated Parallel Processing".into(),
        ),
    ];
    for (key, name) in names {
        if let Some(pattern) = config.get(key) {
            let regex = regex_lite::Regex::new(pattern).with_context(|| format!("bad {key}"))?;
            if !regex.is_match(&name) {
                return Ok(Some(format!("the test's {key} is {pattern}")));
            }
        }
    }
    Ok(None)
}

fn run_case(path: &Path, test: &Section, program: &Simulated) -> Result<Verdict> {
    let Case {
        mut launch,
        expected,
    } = Case::parse(test)?;
    let workgroup = launch.workgroup.iter().flatten();
    if workgroup.fold(1, |product, size| size.saturating_mul(product)) > MAX_WORKGROUP {
        let reason = "piglit skips work-groups above the device's limit";
        return Ok(Verdict::Skipped(reason.into()));
    }
    let params = &program.signature(&launch.kernel)?.params;
    for (argument, param) in launch.arguments.iter_mut().zip(params) {
        if let (Argument::Local(_), ParamKind::Global { .. }) = (&argument, &param.kind) {
            *argument = Argument::Null;
        }
    }
    let (finished, mut verdict) = match (program.run(&launch), errata::padded(path, &launch)) {
        (Err(overrun), Some(padded)) => {
            let reason =
                format!("it passes with larger buffers, after this true report: {overrun}");
            (program.run(&padded)?, Verdict::Repaired(reason))
        }
        (result, _) => (result?, Verdict::Passed),
    };
    for expected in &expected {
        let result = expected.check(&finished.buffers);
        if test.is_set("expect_test_fail") {
            ensure!(
                result.is_err(),
                "it matches values that are marked as wrong"
            );
        } else if let Err(difference) = result {
            errata::lenient(expected, &finished.buffers).check(&finished.buffers)?;
            verdict = Verdict::AnyNan(difference.to_string());
        }
    }
    Ok(verdict)
}
