//! Assembly, modern or legacy, to a relocatable object that every runtime can load.
//!
//! The source is [staged](stage) and assembled once. If that object lacks nothing, it is the
//! result. Otherwise its [kernels] say what descriptors and [metadata] to generate, and the
//! source is assembled again with those in front. Metadata alone is added with no second run.

mod arguments;
mod diagnostics;
mod help;
mod job;
mod kernels;
mod legacy;
mod metadata;
mod migrate;
mod rewrite;
mod stage;
mod syntax;

use std::collections::BTreeSet;
use std::ffi::OsString;

use amdgpu_object::MetadataValue;
use amdgpu_object::internal::{metadata_directive, with_first_note};

use crate::cache::{Product, Trace};
use crate::clang::diagnostics::{Failure, JobResult};
use crate::error::{ErrorKind, Result};
use crate::sys::files;
use crate::sys::process::Finished;
pub(crate) use job::Job;
use kernels::Probe;
pub use migrate::{migrate, stated_target};
use rewrite::When;
use stage::{Pass, Stage};

/// How often the assembler may stop to ask for includes whose names macros compute.
const MAX_INCLUDE_ROUNDS: usize = 16;

/// Runs clang for the job's target with these further arguments.
pub(crate) type Clang<'a> = dyn FnMut(&[OsString]) -> Result<Finished> + 'a;

/// Gives the job's object, which has the version that the source states, if it states one. The
/// trace has the files that `.include` and `.incbin` name.
///
/// A failure's text is on the user's own lines, and the same for all targets that fail alike.
pub(crate) fn assemble(job: &Job, clang: &mut Clang) -> JobResult<(Product, Trace)> {
    let mut assembler = Assembler {
        job,
        clang,
        warnings: String::new(),
    };
    let (bytes, trace) = assembler.run()?;
    let warnings = assembler.warnings;
    Ok((Product { bytes, warnings }, trace))
}

struct Assembler<'a, 'c> {
    job: &'a Job<'a>,
    clang: &'a mut Clang<'c>,
    warnings: String,
}

impl Assembler<'_, '_> {
    fn run(&mut self) -> JobResult<(Vec<u8>, Trace)> {
        let job = self.job;
        let (stage, symbols, first) = self.first_pass()?;
        let probe = Probe::read(&first, job, &stage).map_err(|why| self.refusal(why))?;
        let completed = metadata::complete(&probe, job).map_err(|why| self.refusal(why))?;
        for warning in probe.warnings() {
            self.warnings += &format!("{}: warning: {warning}\n", job.source.display());
        }

        let finished = match &completed {
            _ if probe.needs_second_pass() || job.debug => None,
            Some(document) => with_first_note(&probe.object, document),
            None => Some(first.clone()),
        };
        let mut object = match finished {
            Some(object) => object,
            None => self.second_pass(&stage, &symbols, &probe, completed)?,
        };
        kernels::apply_field_symbols(&mut object).map_err(|why| self.refusal(why))?;
        Ok((object, stage.trace))
    }

    /// Gives the object with what the first lacked. `completed` replaces the source's metadata.
    fn second_pass(
        &mut self,
        stage: &Stage,
        symbols: &str,
        probe: &Probe,
        completed: Option<MetadataValue>,
    ) -> JobResult<Vec<u8>> {
        let own_metadata = completed.is_none().then_some(When::OwnMetadata);
        let metadata = match completed {
            Some(document) => metadata_directive(&document).map_err(|why| self.refusal(why))?,
            None => String::new(),
        };
        let mut run = |keep_headers: bool| {
            let prelude = [symbols, &probe.declarations(keep_headers), &metadata].concat();
            let with = [own_metadata, keep_headers.then_some(When::HeadersKept)];
            let with: Vec<_> = with.into_iter().flatten().collect();
            let pass = Pass {
                prelude: &prelude,
                with: &with,
                line_markers: self.job.debug,
            };
            JobResult::Ok(self.pass(stage, pass)?.0)
        };
        let object = run(false)?;
        match probe.depends_on_header_space(&object) {
            true => run(true),
            false => Ok(object),
        }
    }

    /// Gives the staged source, the prelude's symbols and the first object.
    fn first_pass(&mut self) -> JobResult<(Stage, String, Vec<u8>)> {
        let job = self.job;
        let preprocessed = job.preprocessed.is_some();
        let text = match job.preprocessed {
            Some(text) => text.to_vec(),
            None => stage::read(job.source)
                .map_err(|cause| self.refusal(format!("cannot read it: {cause}")))?,
        };

        let symbols = self.symbols()?;
        let mut computed = Vec::new();
        for _ in 0..MAX_INCLUDE_ROUNDS {
            let stage = Stage::new(job, text.clone(), preprocessed, &computed);
            let with = &[When::Probing, When::OwnMetadata];
            match self.pass(
                &stage,
                Pass {
                    prelude: &symbols,
                    with,
                    line_markers: false,
                },
            ) {
                Ok((object, warnings)) => {
                    self.warnings += &warnings;
                    return Ok((stage, symbols, object));
                }
                Err(failure) => {
                    let known = computed.len();
                    if let Failure::Rejected { text, .. } = &failure {
                        computed.extend(stage::wanted_includes(text).map(String::from));
                    }
                    if computed.len() == known {
                        return Err(failure);
                    }
                }
            }
        }
        Err(self.refusal(format!(
            "includes with computed names nest over {MAX_INCLUDE_ROUNDS} deep; name them directly"
        )))
    }

    /// The part of the prelude that every pass has.
    fn symbols(&self) -> JobResult<String> {
        // Code at the start of `.text` is then aligned even if the source does not ask.
        let mut text = format!(".text\n.p2align 8\n.set {}, 0\n", rewrite::HEADER_COUNTER);
        for (name, value) in self.job.symbols {
            if !syntax::is_symbol(name) {
                return Err(self.refusal(format!(
                    "`{}` cannot be an assembler symbol; use letters, digits, `_`, `.` and `$`",
                    name.escape_debug()
                )));
            }
            text += &format!(".set {name}, {value}\n");
        }
        Ok(text)
    }

    /// Gives the object and the warnings.
    fn pass(&mut self, stage: &Stage, pass: Pass) -> JobResult<(Vec<u8>, String)> {
        let scratch = self.job.scratch;
        let (input, output) = (scratch.join(Stage::file_name(0)), scratch.join("pass.o"));
        stage
            .write(scratch, pass)
            .map_err(|cause| self.refusal(cause))?;
        let mut args: Vec<OsString> = ["-c", "-x", "assembler", "-Qunused-arguments"]
            .map(Into::into)
            .into();
        args.extend([
            "-I".into(),
            scratch.into(),
            "-o".into(),
            output.clone().into(),
            input.into(),
        ]);
        if stage.wave_sizes == BTreeSet::from([64]) {
            // No directive tells the assembler that `vcc` and other masks are 64 bits wide.
            args.push("-mwavefrontsize64".into());
        }
        let finished = (self.clang)(&args)?;
        let messages = diagnostics::translate(&finished.text(), stage, self.job.clang_version);
        if !finished.status.success() {
            return Err(rejection(messages));
        }
        Ok((files::read(output)?, messages))
    }

    fn refusal(&self, why: impl std::fmt::Display) -> Failure {
        Failure::compile(format!("{}: error: {why}\n", self.job.source.display()))
    }
}

fn rejection(text: String) -> Failure {
    Failure::Rejected {
        kind: ErrorKind::Compile,
        wrong_target: diagnostics::blame_target(&text),
        text,
    }
}
