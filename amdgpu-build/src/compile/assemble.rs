//! Assembly, through the cache.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::dependencies::preprocessed;
use super::part::Part;
use crate::assembly::{self, Job};
use crate::cache::{Inputs, Product};
use crate::clang::diagnostics::JobResult;
use crate::clang::flags::strings;
use crate::clang::session::Session;
use crate::sys::process;

/// The object, and the files that the preprocessor and the assembler read.
pub(super) fn assemble(session: &Session, part: &Part<'_>) -> JobResult<(Product, [Inputs; 2])> {
    let memo = &session.memo;
    let folders = &part.settings.user_folders;
    let symbols = &part.flags.values.symbols;
    let args = part.flags.assembler();
    let mut key = part
        .key(session, "assembly", &args)
        .with(memo.portable(&format!("{folders:?} {symbols:?}")));

    let mut text = None;
    let mut headers = Inputs::default();
    if part.path.ends_with(".S") {
        let mut args = [args.clone(), part.flags.defines()].concat();
        args.extend(strings(&[
            "-E",
            "-Qunused-arguments",
            "-xassembler-with-cpp",
        ]));
        args.splice(..0, part.flags.include_flags());
        let product;
        (product, headers) = preprocessed(session, part, &args, |product| product)?;
        key = key.with(&product.bytes);
        text = Some(product);
    }

    let (mut product, inputs) = memo.traced(&memo.with_files(key, [&part.path])?, || {
        let scratch = session.scratch_folder()?;
        let job = Job {
            source: Path::new(&part.path),
            target: part.flags.target,
            code_object_version: part.controls.version,
            clang_version: session.toolchain.version(),
            wave64: part.controls.wave64,
            debug: part.settings.debug,
            include_dirs: &Vec::from_iter(folders.iter().map(PathBuf::from)),
            preprocessed: text.as_ref().map(|text| &text.bytes[..]),
            symbols,
            scratch: &scratch,
        };
        let (mut product, mut trace) = assembly::assemble(&job, &mut |more: &[OsString]| {
            let mut command = session.toolchain.command();
            command.args(&args).args(more);
            process::run(command)
        })?;
        product.warnings = session.warnings(&product.warnings);
        trace.read.insert(part.path.clone());
        JobResult::Ok((product, trace))
    })?;
    product
        .warnings
        .insert_str(0, &text.unwrap_or_default().warnings);
    part.keep.save("o", &product.bytes)?;
    Ok((product, [headers, inputs]))
}
