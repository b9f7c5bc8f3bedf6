//! Assembly, through the cache.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;

use crate::assembly::{self, Job};
use crate::diagnostics::{Failure, JobResult};
use crate::files::{self, Inputs};
use crate::plan::Part;
use crate::session::{Product, Session, Trace};
use crate::{ErrorKind, process};

pub(super) fn assemble(session: &Session, part: &Part<'_>) -> JobResult<(Product, Inputs)> {
    let (flags, values) = (&part.flags, &part.flags.values);
    let args = flags.assembler();
    let include_dirs: Vec<PathBuf> = flags.search_dirs().map(PathBuf::from).collect();
    let paths = session.portable(&format!("{:?}", (&part.path, &include_dirs)));
    let key = session
        .key("assembly", flags, &args)?
        .with(paths)
        .with(format!("{:?}", (&values.defines, &values.symbols)));
    let key = session.with_files(key, [&part.path])?;
    session.traced(key, || {
        let scratch = session.scratch_folder()?;
        let job = Job {
            source: Path::new(&part.path),
            target: flags.target,
            code_object_version: flags.controls.version,
            wave64: flags.controls.wave64,
            debug: flags.debug(),
            include_dirs: &include_dirs,
            defines: &values.defines,
            symbols: &values.symbols,
            scratch: &scratch,
            output: &scratch.join("object.o"),
        };
        let mut clang = |more: &[OsString]| {
            let mut command = session.toolchain.command();
            command.args(&args).args(more);
            let finished = process::run(command).map_err(io::Error::other)?;
            Ok(Output {
                status: finished.status,
                stdout: Vec::new(),
                stderr: finished.output,
            })
        };
        let assembled =
            assembly::assemble(&job, &mut clang).map_err(|failure| Failure::Rejected {
                kind: ErrorKind::Compile,
                text: failure.diagnostics,
                wrong_target: failure.wrong_target,
            })?;
        let product = Product {
            bytes: files::read(job.output)?,
            warnings: session.warnings(&assembled.warnings),
        };
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let read = assembled
            .inputs
            .read
            .iter()
            .map(text)
            .chain(flags.named_files().map(str::to_owned));
        Ok((
            product,
            Trace {
                read: read.collect(),
                absent: assembled.inputs.absent.iter().map(text).collect(),
                complete: true,
            },
        ))
    })
}
