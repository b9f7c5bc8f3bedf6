//! Runs kernels on the simulator and on PoCL, and compares what they leave in their buffers.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use amdgpu_object::signature::{ParamKind, Signature};
use amdgpu_object::{Family, TargetId};
use anyhow::Result;

use crate::launch::{Argument, Launch, Runner};
use crate::opencl::OpenCl;
use crate::pocl::Pocl;
use crate::program::{Simulated, Source, toolchain};
use crate::report::{self, Options, Report, Verdict, first_error};
use crate::values::{Expected, Tolerance};
use crate::{generate, guess, oclgrind};

/// Compilers differ in where they fuse multiplications and additions, and sums cancel.
const FOREIGN_TOLERANCE: Tolerance = Tolerance::Relative(1e-3);

/// Compares the generated programs for `seeds`.
pub fn generated(seeds: Range<u64>, pocl: &Pocl, options: &Options) -> Result<Report> {
    toolchain()?;
    OpenCl::pocl()?;
    let seeds: Vec<_> = seeds.collect();
    Ok(options.run(&seeds, |seed, options, report| {
        let name = format!("seed {seed}");
        if let Err(error) = compare_seed(*seed, &name, pocl, options, report) {
            report.record_all(&name, &options.targets, Err(error).into());
        }
    }))
}

fn compare_seed(
    seed: u64,
    name: &str,
    pocl: &Pocl,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("generated.cl");
    fs::write(&path, generate::program(seed))?;
    let mut verdicts = Vec::new();
    // gfx8 flushes single-precision denormals, as OpenCL allows, so it gets a variant without them.
    let (flushing, others): (Vec<TargetId>, _) =
        (options.targets.iter()).partition(|target| target.processor().family() == Family::Gfx8);
    for (targets, flush) in [(flushing, 1), (others, 0)] {
        let mut source = Source::new(&path)?;
        source.flags.extend(generate::flags(flush));
        let mut reference = None;
        for (target, program) in source.build(&targets, options, report) {
            let program = match program {
                Ok(program) => program,
                Err(verdict) => {
                    verdicts.push((target, verdict));
                    continue;
                }
            };
            let (launch, expected) = match &reference {
                Some(known) => known,
                None => {
                    let signature = &program.signature(generate::KERNEL)?;
                    let launch = generate::launch(seed, signature);
                    let results = pocl.run(&source, &launch)?;
                    let expected = expect(signature, &results, generate::tolerance);
                    reference.insert((launch, expected))
                }
            };
            verdicts.push((target, check(&program, launch, expected).into()));
        }
    }
    report.record(name, verdicts);
    Ok(())
}

/// Compares every kernel in the OpenCL files at or under `paths`, with guessed arguments.
pub fn files(paths: &[PathBuf], pocl: &Pocl, options: &Options) -> Result<Report> {
    toolchain()?;
    OpenCl::pocl()?;
    let files = paths.iter().map(|path| report::files(path, &["cl"]));
    let files = files.collect::<Result<Vec<_>>>()?.concat();
    Ok(options.run(&files, |path, options, report| {
        if let Err(error) = compare_file(path, pocl, options, report) {
            let name = path.display().to_string();
            report.record_all(&name, &options.targets, Err(error).into());
        }
    }))
}

/// The verdicts for one kernel, or for a whole file if the name is empty.
type Case = (String, Vec<(TargetId, Verdict)>);

fn compare_file(path: &Path, pocl: &Pocl, options: &Options, report: &mut Report) -> Result<()> {
    let mut source = Source::new(path)?;
    // These select the code, so the references need them too.
    let shared = |flag: &&String| flag.starts_with("-D") || flag.starts_with("-I");
    source
        .flags
        .extend(options.flags.iter().filter(shared).cloned());
    let mut cases = compare_kernels(&source, pocl, options, report, |_| true)?;

    let is_failure = |(_, verdict): &(TargetId, Verdict)| matches!(verdict, Verdict::Failed(_));
    let failed = cases
        .iter()
        .filter(|(_, verdicts)| verdicts.iter().any(is_failure));
    let failed: Vec<_> = failed.map(|(kernel, _)| kernel.clone()).collect();
    if !failed.is_empty() {
        // An ill-conditioned kernel magnifies the rounding that OpenCL leaves to the compiler.
        let folder = tempfile::tempdir()?;
        source.path = folder.path().join("unfused.cl");
        let pragma = b"#pragma OPENCL FP_CONTRACT OFF\n".as_slice();
        fs::write(&source.path, [pragma, &fs::read(path)?].concat())?;
        source.flags.push(generate::EXACT_DIVISION.into());
        let wanted = |kernel: &str| failed.iter().any(|name| name == kernel);
        let unfused = compare_kernels(&source, pocl, options, report, wanted)?;
        for (kernel, verdicts) in &mut cases {
            for (target, verdict) in verdicts {
                let agrees = |(name, again): &Case| {
                    name == kernel && again.contains(&(*target, Verdict::Passed))
                };
                if let Verdict::Failed(difference) = verdict
                    && unfused.iter().any(agrees)
                {
                    let note =
                        format!("it agrees only without fused or fast arithmetic: {difference}");
                    *verdict = Verdict::Repaired(note);
                }
            }
        }
    }
    for (kernel, verdicts) in cases {
        report.record(format!("{} {kernel}", path.display()).trim_end(), verdicts);
    }
    Ok(())
}

fn compare_kernels(
    source: &Source,
    pocl: &Pocl,
    options: &Options,
    report: &mut Report,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Case>> {
    let (mut programs, mut unbuilt) = (Vec::new(), Vec::new());
    for (target, program) in source.build(&options.targets, options, report) {
        match program {
            Ok(program) => programs.push((target, program)),
            Err(verdict) => unbuilt.push((target, verdict)),
        }
    }
    let mut cases = vec![(String::new(), unbuilt)];
    let Some((_, first)) = programs.first() else {
        return Ok(cases);
    };
    let on_each = |verdict: &dyn Fn(&Simulated) -> Verdict| {
        let programs = programs.iter();
        programs
            .map(|(target, program)| (*target, verdict(program)))
            .collect()
    };
    if let Some(log) = pocl.build_error(source)? {
        let reason = format!("PoCL cannot build it: {}", first_error(&log));
        cases.push((
            String::new(),
            on_each(&|_| Verdict::Skipped(reason.clone())),
        ));
        return Ok(cases);
    }
    for kernel in first.module.kernel_names().filter(|kernel| wanted(kernel)) {
        let verdicts = match usable_launch(source, first, &first.signature(kernel)?, pocl) {
            Ok((launch, expected)) => on_each(&|program| {
                let result = check(program, &launch, &expected);
                result.map_or_else(|error| judge(source, &launch, error), |()| Verdict::Passed)
            }),
            Err(verdict) => on_each(&|_| verdict.clone()),
        };
        cases.push((kernel.to_owned(), verdicts));
    }
    Ok(cases)
}

/// The first guess at a launch that is well defined and writes something, with PoCL's results.
fn usable_launch(
    source: &Source,
    program: &Simulated,
    signature: &Signature,
    pocl: &Pocl,
) -> Result<(Launch, Vec<Expected>), Verdict> {
    let mut reason = "it writes nothing with the guessed arguments".to_owned();
    for launch in guess::launches(program, signature)? {
        // PoCL checks no bounds, so it only gets launches that the simulator has survived.
        let outcome = program.run(&launch).and_then(|found| {
            let results = pocl.run(source, &launch)?;
            let changed = launch.arguments.iter().zip(&results).any(
                |(before, after)| matches!(before, Argument::Buffer(before) if before != after),
            );
            let expected = expect(signature, &results, |_| FOREIGN_TOLERANCE);
            (expected.iter()).try_for_each(|expected| expected.check(&found.buffers))?;
            Ok(changed.then_some(expected))
        });
        match outcome {
            Ok(Some(expected)) => return Ok((launch, expected)),
            Ok(None) => {}
            Err(error) => match judge(source, &launch, error) {
                Verdict::Skipped(complaint) => reason = complaint,
                failure => return Err(failure),
            },
        }
    }
    Err(Verdict::Skipped(reason))
}

/// The simulator's own word is never a reason to drop a guess: Oclgrind must object to it too.
fn judge(source: &Source, launch: &Launch, error: anyhow::Error) -> Verdict {
    match oclgrind::complaint(source, launch) {
        Ok(Some(complaint)) => Verdict::Skipped(format!(
            "Oclgrind rejects the guess: {complaint}\nours: {error}"
        )),
        Ok(None) => Err(error).into(),
        Err(trouble) => Verdict::Failed(format!("{error}\n{trouble}")),
    }
}

/// Turns a reference's buffers into expectations, with a tolerance for each argument's name.
pub fn expect(
    signature: &Signature,
    buffers: &[Vec<u8>],
    tolerance: fn(&str) -> Tolerance,
) -> Vec<Expected> {
    let arguments = signature.params.iter().zip(buffers).enumerate();
    let expected = arguments.filter_map(|(argument, (param, bytes))| match &param.kind {
        ParamKind::Global { pointee, .. } => Some(Expected {
            argument,
            element: pointee.clone(),
            bytes: bytes.clone(),
            tolerance: tolerance(param.name.as_deref().unwrap_or_default()),
        }),
        _ => None,
    });
    expected.collect()
}

fn check(program: &Simulated, launch: &Launch, expected: &[Expected]) -> Result<()> {
    let buffers = program.run(launch)?.buffers;
    (expected.iter()).try_for_each(|expected| expected.check(&buffers))
}
