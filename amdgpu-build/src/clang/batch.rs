//! Many runs of clang in few processes.
//!
//! Starting clang is most of a small job. Its driver starts a process for each input, but the
//! compiler proper takes any number, and writes each one's messages and then its output.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use object::read::elf::FileHeader;
use object::{LittleEndian as LE, elf};

use super::diagnostics::{Failure, JobResult};
use super::flags::strings;
use super::session::Session;
use crate::cache::Product;
use crate::error::Result;
use crate::sys::files::utf8;
use crate::sys::process;
use crate::sys::temporary::Temporary;
use crate::toolchain::bitcode;

/// The first line of IR in text form starts with this.
const MODULE_START: &[u8] = b"; ModuleID = '";
/// A batch that prints more than this is done again one file at a time.
const MAX_BATCH_OUTPUT: usize = 256 << 20;

/// What a run makes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    /// IR as text, with the order of each value's uses, on which the generated code depends.
    Ir,
    /// IR as text, for people and their passes.
    PlainIr,
    Bitcode,
    Assembly,
    Object,
}

impl Form {
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Ir => &["-S", "-emit-llvm", "-Xclang", "-emit-llvm-uselists"],
            Self::PlainIr => &["-S", "-emit-llvm", "-fno-discard-value-names"],
            Self::Bitcode => &["-c", "-emit-llvm"],
            Self::Assembly => &["-S"],
            Self::Object => &["-c"],
        }
    }
}

/// One run of clang on one file.
pub(crate) struct Run {
    args: Vec<String>,
    form: Form,
    input: String,
    /// The scratch file that `input` names, and what messages should call it.
    scratch: Option<(Temporary, String)>,
    may_share: bool,
    patience: Option<Duration>,
    /// What the front end says of the source in a process of its own.
    warnings: Option<String>,
}

impl Run {
    pub fn on_file(args: Vec<String>, form: Form, path: &str) -> Self {
        Self {
            args,
            form,
            input: path.to_owned(),
            scratch: None,
            warnings: None,
            patience: None,
            may_share: matches!(form, Form::Ir | Form::Bitcode | Form::Object),
        }
    }

    /// A run on the IR that was made of the sources called `name`.
    pub fn on_ir(
        session: &Session,
        args: Vec<String>,
        form: Form,
        text: &str,
        name: &str,
    ) -> Result<Self> {
        let file = session.scratch_file("ll", text.as_bytes())?;
        let mut run = Self::on_file(args, form, utf8(&file)?);
        run.scratch = Some((file, format!("<IR of {name}>")));
        Ok(run)
    }

    /// Gives the run a process of its own, if `alone`.
    pub fn alone_if(mut self, alone: bool) -> Self {
        self.may_share &= !alone;
        self
    }

    /// Makes the run fail if it takes longer than `patience`.
    pub fn within(mut self, patience: Duration) -> Self {
        self.patience = Some(patience);
        self
    }

    /// Has the run done again alone if it says more or less than `warnings` in a batch. Clang 22
    /// obeys `#pragma clang diagnostic` only in a process's first file.
    pub fn expecting(mut self, warnings: &str) -> Self {
        self.warnings = Some(warnings.to_owned());
        self
    }

    fn is_as_expected(&self, product: &Product) -> bool {
        let Some(expected) = &self.warnings else {
            return true;
        };
        match split_printed(&product.warnings) {
            Some((said, _)) => said == *expected,
            None => product.warnings == *expected,
        }
    }

    pub fn run(&self, session: &Session) -> JobResult<Product> {
        let mut command = session.toolchain.command();
        command
            .args(&self.args)
            .args(self.form.flags())
            .arg(&self.input);
        self.rename(session.produce_within(command, self.patience))
    }

    fn rename(&self, result: JobResult<Product>) -> JobResult<Product> {
        match &self.scratch {
            Some((_, name)) => rename(result, &self.input, name),
            None => result,
        }
    }
}

/// Puts `name` in the place of a scratch file's `path` in what a tool said.
pub(crate) fn rename(result: JobResult<Product>, path: &str, name: &str) -> JobResult<Product> {
    match result {
        Ok(Product { bytes, warnings }) => Ok(Product {
            bytes,
            warnings: warnings.replace(path, name),
        }),
        Err(Failure::Rejected { text, .. }) => Err(Failure::compile(text.replace(path, name))),
        Err(other) => Err(other),
    }
}

/// The arguments that link `files` as device libraries: only what is called, and privately.
pub(crate) fn link_libraries(files: &[PathBuf]) -> Vec<String> {
    link_with("-mlink-builtin-bitcode", files)
}

/// The arguments that link `files` as they are.
pub(crate) fn link_modules(files: &[PathBuf]) -> Vec<String> {
    link_with("-mlink-bitcode-file", files)
}

fn link_with(option: &str, files: &[PathBuf]) -> Vec<String> {
    let mut args = Vec::new();
    for file in files {
        args.extend(strings(&[
            "-Xclang",
            option,
            "-Xclang",
            &file.to_string_lossy(),
        ]));
    }
    args
}

/// The result of each run. Those that differ only in their input share a process.
pub(crate) fn run_all(session: &Session, runs: &[Run]) -> Vec<JobResult<Product>> {
    let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate().filter(|(_, run)| run.may_share) {
        alike.entry((run.form, &run.args)).or_default().push(index);
    }
    let mut products = vec![None; runs.len()];
    for indexes in alike.into_values() {
        let batch: Vec<_> = indexes.iter().map(|index| &runs[*index]).collect();
        for (index, product) in indexes.into_iter().zip(together(session, &batch)) {
            products[index] = Some(product);
        }
    }
    // An error ends a batch, and may be the fault of an earlier file's pragmas.
    let finish = |(run, product): (&Run, Option<Product>)| match product {
        Some(product) if run.is_as_expected(&product) => run.rename(Ok(product)),
        _ => run.run(session),
    };
    runs.iter().zip(products).map(finish).collect()
}

/// The products of as many of the runs as succeed in one process, from the first on.
fn together(session: &Session, batch: &[&Run]) -> Vec<Product> {
    let [others @ .., _, last] = batch else {
        return Vec::new();
    };
    let mut command = session.toolchain.command();
    command.args(&last.args).args(last.form.flags());
    // The driver's own input comes last.
    for run in &batch[..=others.len()] {
        command.args(["-Xclang", &run.input]);
    }
    session.print_output(command.arg(&last.input));
    let Ok(finished) = process::run_with_limits(command, MAX_BATCH_OUTPUT, last.patience) else {
        return Vec::new();
    };
    let next = match last.form {
        Form::Object => next_object,
        Form::Bitcode => next_bitcode,
        _ => next_module,
    };
    let mut rest = &finished.output[..];
    let mut products = Vec::new();
    while let Some((messages, bytes)) = next(&mut rest) {
        let messages = String::from_utf8_lossy(messages);
        if messages.contains("error: ") {
            return products;
        }
        products.push(Product {
            bytes: bytes.to_vec(),
            warnings: session.warnings(&messages),
        });
    }
    // With no error to say where it stopped, only a full count shows that outputs match inputs.
    if !finished.status.success() || products.len() != batch.len() {
        products.clear();
    }
    products
}

/// Takes the text before the next ELF file, and that file, which ends with its section headers.
fn next_object<'a>(stream: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (messages, rest) = split_before(stream, &elf::ELFMAG)?;
    let header = elf::FileHeader64::<LE>::parse(rest).ok()?;
    let headers_len = u64::from(header.e_shnum.get(LE)) * u64::from(header.e_shentsize(LE));
    let len = header.e_shoff(LE).checked_add(headers_len)?;
    let (object, rest) = rest.split_at_checked(len.try_into().ok()?)?;
    *stream = rest;
    Some((messages, object))
}

/// Takes the text before the next file of bitcode, and that file.
fn next_bitcode<'a>(stream: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (messages, rest) = split_before(stream, bitcode::MAGIC)?;
    let (module, rest) = rest.split_at_checked(bitcode::len(rest)?)?;
    *stream = rest;
    Some((messages, module))
}

/// Splits `stream` before the first line that starts with `mark`.
fn split_before<'a>(stream: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut start = 0;
    while !stream[start..].starts_with(mark) {
        start += line_len(&stream[start..])?;
    }
    Some(stream.split_at(start))
}

/// Splits what a run said into its messages and the module that a pass printed among them.
pub(crate) fn split_printed(output: &str) -> Option<(String, &str)> {
    let mut rest = output.as_bytes();
    let (before, module) = next_module(&mut rest)?;
    let messages = &output[..output[..before.len()].rfind("*** IR Dump")?];
    // The optimiser prints its banner as a comment.
    let messages = messages.strip_suffix("; ").unwrap_or(messages);
    let (module, after) = output[before.len()..].split_at(module.len());
    Some(([messages, after].concat(), module))
}

/// Takes the text before the next module, and that module. Clang ends each with its metadata.
fn next_module<'a>(stream: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let start = split_before(stream, MODULE_START)?.0.len();
    let mut end = start;
    let mut has_metadata = false;
    while let Some(len) = line_len(&stream[end..]) {
        match stream[end..] {
            [b'!', b'0'..=b'9', ..] => has_metadata = true,
            _ if has_metadata => break,
            _ => {}
        }
        end += len;
    }
    let parts = (&stream[..start], &stream[start..end]);
    *stream = &stream[end..];
    has_metadata.then_some(parts)
}

/// The length of the first line, with its end, unless there is none.
fn line_len(mut bytes: &[u8]) -> Option<usize> {
    // This search is compiled into the standard library, and so is fast in a build script too.
    let len = std::io::BufRead::skip_until(&mut bytes, b'\n').ok()?;
    (len > 0).then_some(len)
}
