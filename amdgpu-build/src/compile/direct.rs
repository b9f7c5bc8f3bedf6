//! The common case: an OpenCL file that goes from source to object in one step.
//!
//! Most of a small job is starting clang and reading the device libraries. So one process compiles
//! many files, against a library that has been cut down to the functions that they call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use amdgpu_object::TRIPLE;
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, elf};

use super::Scanned;
use crate::cache::Key;
use crate::diagnostics::JobResult;
use crate::files::{Inputs, utf8};
use crate::flags::{UNOPTIMISED, link_libraries, link_modules, strings};
use crate::ir::Linkage;
use crate::session::{Product, Session};
use crate::temporary::Temporary;
use crate::{Result, process};

/// Costs are in bytes of unoptimised IR, of which clang compiles roughly a million a second.
const COST_OF_A_FILE: usize = 15_000;
const COST_OF_A_PROCESS: usize = 40_000;
/// Clang frees little between files, so a batch's memory grows with these.
const MAX_BATCH_COST: usize = 2_000_000;
const MAX_BATCH_FILES: usize = 48;

pub(super) struct Job<'a> {
    pub file: &'a Scanned<'a>,
    pub key: Key,
    args: Vec<String>,
    controls: Vec<PathBuf>,
}

impl<'a> Job<'a> {
    pub fn new(session: &Session, file: &'a Scanned<'a>) -> Result<Self> {
        let flags = &file.part.flags;
        let libraries = session.toolchain.device_libraries()?;
        let args = [flags.machine(), flags.front_end(session)].concat();
        let controls = libraries.controls(flags.target.processor(), flags.controls)?;
        let key = file.scan.inputs.extend(
            session
                .key("object", flags, &args)?
                .with(session.portable(&file.part.path)),
        );
        let key = session.with_files(key, libraries.functions(false)?.iter().chain(&controls))?;
        Ok(Self {
            file,
            key,
            args,
            controls,
        })
    }

    fn cost(&self) -> usize {
        COST_OF_A_FILE + self.file.scan.size
    }

    /// The arguments that compile this file alone, but for the kind of output.
    pub fn arguments(&self, functions: &[PathBuf]) -> Vec<String> {
        [
            self.args.clone(),
            link_libraries(functions),
            link_libraries(&self.controls),
            vec![self.file.part.path.clone()],
        ]
        .concat()
    }
}

/// One module with the library functions that `jobs` call, and all that those need.
pub(super) fn cut_library(session: &Session, jobs: &[&Job<'_>]) -> JobResult<Temporary> {
    let symbols = jobs.iter().flat_map(|job| &job.file.scan.symbols);
    let called = symbols.filter(|(name, linkage)| {
        *linkage == Linkage::Declared
            && !name.starts_with("__oclc_")
            && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
    });
    let mut stub = String::new();
    for (index, name) in called
        .map(|(name, _)| name)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .enumerate()
    {
        stub += &format!(
            "void __f{index}(void) __asm__(\"{name}\"); void *__root{index} = __f{index};\n"
        );
    }
    let functions = session.toolchain.device_libraries()?.functions(false)?;
    let key = session.with_files(
        Key::new("library")
            .with(session.toolchain.identity)
            .with(&stub),
        &functions,
    )?;
    let library = session.cached(&key, &Inputs::default(), || {
        // The libraries' functions are `linkonce`, so linking takes only those referred to.
        let source = session.scratch_file("c", stub.as_bytes())?;
        let unversioned = ["-Xclang", "-mcode-object-version=none", "-fno-ident"];
        let args = [
            strings([
                "-target",
                TRIPLE,
                "-nogpulib",
                "-w",
                "-c",
                "-emit-llvm",
                utf8(&source)?,
            ]),
            link_modules(&functions),
        ]
        .concat();
        session.clang(&args, &[&UNOPTIMISED[..], &unversioned].concat())
    })?;
    Ok(session.scratch_file("bc", &library.bytes)?)
}

/// Splits jobs, by index, into batches, longest first. Batches shrink as the work runs out, so that
/// all workers finish together.
pub(super) fn batches(jobs: &[&Job<'_>], workers: usize) -> Vec<Vec<usize>> {
    let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, job) in jobs.iter().enumerate() {
        // Debug information names the process's main file, and a plug-in may keep state.
        let has_plugin = job
            .args
            .iter()
            .any(|arg| arg.starts_with("-f") && arg.contains("plugin="));
        let alone = (job.file.part.flags.debug() || has_plugin).then_some(index);
        alike
            .entry((&job.args, &job.controls, alone))
            .or_default()
            .push(index);
    }
    let cost = |batch: &Vec<usize>| batch.iter().map(|index| jobs[*index].cost()).sum::<usize>();
    let mut queues: std::collections::BinaryHeap<_> = alike
        .into_values()
        .map(|queue| (cost(&queue), queue))
        .collect();
    let mut remaining: usize = queues.iter().map(|(cost, _)| cost).sum();
    let mut batches = Vec::new();
    while let Some((queued, mut queue)) = queues.pop() {
        let share = (remaining / (2 * workers)).clamp(2 * COST_OF_A_PROCESS, MAX_BATCH_COST);
        queue.sort_by_key(|index| jobs[*index].cost());
        let mut batch = Vec::from_iter(queue.pop());
        while batch.len() < MAX_BATCH_FILES
            && queue
                .last()
                .is_some_and(|next| cost(&batch) + jobs[*next].cost() <= share)
        {
            batch.extend(queue.pop());
        }
        remaining -= cost(&batch);
        queues.extend((!queue.is_empty()).then(|| (queued - cost(&batch), queue)));
        batches.push(batch);
    }
    batches.sort_by_key(|batch| std::cmp::Reverse(cost(batch)));
    batches
}

/// Compiles files that take the same arguments.
pub(super) fn run(
    session: &Session,
    batch: &[&Job<'_>],
    functions: &[PathBuf],
) -> Vec<JobResult<Product>> {
    let mut results: Vec<_> = together(session, batch, functions)
        .into_iter()
        .map(Ok)
        .collect();
    // An error stops the process making objects, and may be the fault of an earlier file's pragmas.
    results.extend(
        batch[results.len()..]
            .iter()
            .map(|job| session.clang(&job.arguments(functions), &["-c"])),
    );
    for (job, product) in batch.iter().zip(&results) {
        product
            .iter()
            .for_each(|product: &Product| session.store(&job.key, &job.file.scan.inputs, product));
    }
    results
}

/// The objects of as many of the files as compile in one process, from the first on.
///
/// The driver starts a process for each of its inputs, but the compiler proper takes any number.
/// It writes each file's diagnostics, then its object, and the driver's own input comes last.
fn together(session: &Session, batch: &[&Job<'_>], functions: &[PathBuf]) -> Vec<Product> {
    let Some((last, others)) = batch.split_last().filter(|(_, others)| !others.is_empty()) else {
        return Vec::new();
    };
    let mut command = session.toolchain.command();
    command
        .args(last.arguments(functions))
        .args(["-c", "-o", "-"]);
    command.args(
        others
            .iter()
            .flat_map(|job| ["-Xclang", &job.file.part.path]),
    );
    let Ok(finished) = process::run(command) else {
        return Vec::new();
    };
    let mut rest = &finished.output[..];
    let mut products = Vec::new();
    while let Some((messages, object)) =
        next_object(&mut rest).filter(|_| products.len() < batch.len())
    {
        let messages = String::from_utf8_lossy(messages);
        if messages.contains("error: ") {
            break;
        }
        products.push(Product {
            bytes: object.to_vec(),
            warnings: session.warnings(&messages),
        });
    }
    // With no error to say where it stopped, a short count means that objects cannot be matched up.
    if finished.status.success() && products.len() < batch.len() {
        Vec::new()
    } else {
        products
    }
}

/// Takes the text before the next ELF file, and that file, which ends with its section headers.
fn next_object<'a>(stream: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (messages, rest) =
        stream.split_at(stream.windows(4).position(|start| start == elf::ELFMAG)?);
    let header = elf::FileHeader64::<LE>::parse(rest).ok()?;
    let len = header
        .e_shoff(LE)
        .checked_add(u64::from(header.e_shnum.get(LE)) * u64::from(header.e_shentsize(LE)))?;
    let (object, rest) = rest.split_at_checked(len.try_into().ok()?)?;
    *stream = rest;
    Some((messages, object))
}
