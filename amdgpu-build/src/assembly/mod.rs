//! Assembly, modern or legacy, to a relocatable object that every runtime can load.
//!
//! The source is [staged](stage) and assembled once. If that object lacks nothing, it is the
//! result. Otherwise its [kernels] say what descriptors and [metadata] to generate, and the
//! source is assembled again with those in front.

mod diagnostics;
mod kernels;
mod legacy;
mod metadata;
mod migrate;
mod rewrite;
mod stage;
mod syntax;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::{fs, io};

use amdgpu_object::{CodeObjectVersion, TargetId};

use kernels::Probe;
pub use migrate::{migrate, stated_target};
use rewrite::When;
use stage::{Pass, Stage};

/// How often the assembler may stop to ask for includes whose names macros compute.
const MAX_INCLUDE_ROUNDS: usize = 16;

/// One `.s` or `.S` file to assemble for one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job<'a> {
    pub source: &'a Path,
    pub target: TargetId,
    pub code_object_version: CodeObjectVersion,
    pub wave64: bool,
    pub debug: bool,
    pub include_dirs: &'a [PathBuf],
    /// For the preprocessor, so for `.S` files only.
    pub defines: &'a [(String, Option<String>)],
    pub symbols: &'a [(String, i64)],
    /// An empty folder for this job alone.
    pub scratch: &'a Path,
    pub output: &'a Path,
}

/// Runs clang for the job's target with these further arguments.
pub(crate) type Clang<'a> = dyn FnMut(&[OsString]) -> io::Result<Output> + 'a;

/// The files that decide a job's result.
#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub read: BTreeSet<PathBuf>,
    /// Files that would have been read, had they existed.
    pub absent: BTreeSet<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Assembled {
    pub inputs: Inputs,
    pub warnings: String,
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// On the user's own lines, and the same for all targets that fail alike.
    pub diagnostics: String,
    /// Whether the source seems to be for another GPU.
    pub wrong_target: bool,
}

impl Failure {
    fn from_clang(diagnostics: String) -> Self {
        Self {
            wrong_target: diagnostics::blame_target(&diagnostics),
            diagnostics,
        }
    }
}

/// Writes the job's object. It has the version that the source states, if it states one.
pub(crate) fn assemble(job: &Job, clang: &mut Clang) -> Result<Assembled, Failure> {
    let mut assembler = Assembler {
        job,
        clang,
        warnings: String::new(),
    };
    let (stage, inputs) = assembler.run()?;
    let Inputs {
        mut read,
        mut absent,
    } = stage.inputs;
    read.extend(inputs.read);
    absent.extend(inputs.absent);
    Ok(Assembled {
        inputs: Inputs { read, absent },
        warnings: assembler.warnings,
    })
}

struct Assembler<'a, 'c> {
    job: &'a Job<'a>,
    clang: &'a mut Clang<'c>,
    warnings: String,
}

impl Assembler<'_, '_> {
    fn run(&mut self) -> Result<(Stage, Inputs), Failure> {
        let job = self.job;
        let (stage, symbols, first) = self.first_pass()?;
        let probe = Probe::read(&first, job, &stage).map_err(|why| self.refusal(why))?;
        let completed = metadata::complete(&probe, job).map_err(|why| self.refusal(why))?;
        for warning in probe.warnings() {
            self.warnings += &format!("{}: warning: {warning}\n", job.source.display());
        }

        let mut object = first.clone();
        if probe.needs_second_pass() || completed.is_some() || job.debug {
            let own_metadata = completed.is_none().then_some(When::OwnMetadata);
            let metadata = completed.unwrap_or_default();
            let mut second_pass = |keep_headers: bool| {
                let prelude = [&*symbols, &probe.declarations(keep_headers), &metadata].concat();
                let with = [own_metadata, keep_headers.then_some(When::HeadersKept)];
                let with: Vec<_> = with.into_iter().flatten().collect();
                self.pass(
                    &stage,
                    Pass {
                        prelude: &prelude,
                        with: &with,
                        line_markers: job.debug,
                    },
                )
            };
            object = second_pass(false)?.0;
            if probe.depends_on_header_space(&object) {
                object = second_pass(true)?.0;
            }
        }
        kernels::apply_field_symbols(&mut object).map_err(|why| self.refusal(why))?;
        fs::write(job.output, object).map_err(|cause| self.refusal(cause))?;
        let inputs = source_inputs(job, &stage);
        Ok((stage, inputs))
    }

    /// Gives the staged source, the prelude's symbols and the first object.
    fn first_pass(&mut self) -> Result<(Stage, String, Vec<u8>), Failure> {
        let job = self.job;
        let preprocessed = job
            .source
            .extension()
            .is_some_and(|extension| extension == "S");
        let path = if preprocessed {
            self.preprocess()?
        } else {
            job.source.to_owned()
        };
        let text =
            stage::read(&path).map_err(|cause| self.refusal(format!("cannot read it: {cause}")))?;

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
                    computed.extend(stage::wanted_includes(&failure.diagnostics).map(String::from));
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
    fn symbols(&self) -> Result<String, Failure> {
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

    fn preprocess(&mut self) -> Result<PathBuf, Failure> {
        let output = self.job.scratch.join("preprocessed.s");
        let mut args: Vec<OsString> = ["-E", "-Qunused-arguments", "-x", "assembler-with-cpp"]
            .map(Into::into)
            .into();
        for folder in self.job.include_dirs {
            args.extend(["-I".into(), folder.into()]);
        }
        args.extend(self.job.defines.iter().map(|(name, value)| match value {
            Some(value) => format!("-D{name}={value}").into(),
            None => format!("-D{name}").into(),
        }));
        args.extend([
            "-o".into(),
            output.clone().into(),
            "--".into(),
            self.job.source.into(),
        ]);
        let warnings = self.clang(&args, str::to_owned)?;
        self.warnings += &warnings;
        Ok(output)
    }

    /// Gives the object and the warnings.
    fn pass(&mut self, stage: &Stage, pass: Pass) -> Result<(Vec<u8>, String), Failure> {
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
        let warnings = self.clang(&args, |messages| diagnostics::translate(messages, stage))?;
        Ok((
            fs::read(output).map_err(|cause| self.refusal(cause))?,
            warnings,
        ))
    }

    fn clang(
        &mut self,
        args: &[OsString],
        translate: impl Fn(&str) -> String,
    ) -> Result<String, Failure> {
        let output = (self.clang)(args).map_err(|cause| self.refusal(cause))?;
        let messages = translate(&String::from_utf8_lossy(&output.stderr));
        if output.status.success() {
            Ok(messages)
        } else {
            Err(Failure::from_clang(messages))
        }
    }

    fn refusal(&self, why: impl std::fmt::Display) -> Failure {
        let diagnostics = format!("{}: error: {why}\n", self.job.source.display());
        Failure {
            diagnostics,
            wrong_target: false,
        }
    }
}

/// The source and the headers that the preprocessor read, and the headers that would shadow those.
fn source_inputs(job: &Job, stage: &Stage) -> Inputs {
    let read: BTreeSet<_> = stage
        .paths
        .iter()
        .filter(|path| path.is_file())
        .cloned()
        .collect();
    let mut folders: BTreeSet<&Path> = read.iter().filter_map(|path| path.parent()).collect();
    folders.extend(job.include_dirs.iter().map(PathBuf::as_path));
    let headers = read.iter().filter(|path| *path != job.source);
    let absent = headers
        .flat_map(|header| {
            job.include_dirs
                .iter()
                .filter_map(|folder| header.strip_prefix(folder).ok())
        })
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .filter(|path| !path.exists())
        .collect();
    Inputs { read, absent }
}
