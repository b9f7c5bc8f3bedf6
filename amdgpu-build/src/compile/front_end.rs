//! The first two stages of the route: a file's front end with our patches, and the user's steps.

use super::file::File;
use super::parse;
use crate::cache::{Key, Product};
use crate::clang::batch::{self, Form, Run};
use crate::clang::diagnostics::JobResult;
use crate::clang::flags::NO_PASSES;
use crate::clang::session::Session;
use crate::config::{Ir, IrStep};
use crate::ir;
use crate::sys::files::{self, utf8};
use crate::sys::process;

/// The IR of each file, after its steps.
pub(super) fn modules(session: &Session, files: &[&File<'_>]) -> Vec<JobResult<Product>> {
    let keys: Vec<_> = files.iter().map(|file| key(session, file)).collect();
    let lookup = |key: &Option<Key>| session.memo.lookup(key.as_ref()?);
    let cached: Vec<_> = keys.iter().map(lookup).collect();
    let mut runs = Vec::new();
    for (file, hit) in files.iter().zip(&cached) {
        if hit.is_none() && !is_from_scan(file) {
            runs.push(run(file, form(file)));
        }
    }
    let mut made = batch::run_all(session, &runs).into_iter();

    let mut modules = Vec::new();
    for ((file, key), hit) in files.iter().zip(keys).zip(cached) {
        let product = hit.map(Ok).unwrap_or_else(|| {
            let product = match is_from_scan(file) {
                true => parse::module(session, file)?,
                false => made.next().expect("each miss has a run")?,
            };
            // A scan's module is large, and a lone file's is not needed while its object is cached.
            if let Some(key) = &key
                && (file.part.has_company || !is_from_scan(file))
            {
                session.memo.store(key, file.inputs(), &product);
            }
            Ok(product)
        });
        modules.push(product.and_then(|product| edit(session, file, product)));
    }
    modules
}

fn has_steps(file: &File<'_>) -> bool {
    !file.part.flags.values.ir_steps.is_empty()
}

fn is_from_scan(file: &File<'_>) -> bool {
    file.part.is_parsed_once() && !has_steps(file)
}

fn form(file: &File<'_>) -> Form {
    if has_steps(file) {
        Form::PlainIr
    } else {
        Form::Ir
    }
}

fn key(session: &Session, file: &File<'_>) -> Option<Key> {
    Some(file.key(session, "front end")?.with([form(file) as u8]))
}

/// The run that makes a file's IR.
pub(super) fn run(file: &File<'_>, form: Form) -> Run {
    let part = &file.part;
    Run::on_file(part.arguments(&NO_PASSES), form, &part.path)
        .alone_if(part.runs_alone())
        .expecting(&file.scan.warnings)
}

/// Applies our patches, and then the user's steps.
fn edit(session: &Session, file: &File<'_>, product: Product) -> JobResult<Product> {
    let part = &file.part;
    let mut warnings = product.warnings;
    let text = ir::text(product.bytes);
    let mut ir = Ir {
        text: part.patched(session, &text)?.unwrap_or(text),
        target: part.flags.target,
        source: &part.input.source.path,
    };
    for (index, step) in part.flags.values.ir_steps.iter().enumerate() {
        match step {
            IrStep::Closure(edit) => edit(&mut ir),
            IrStep::Passes(passes) => {
                let product = run_opt(session, file, passes, &ir.text)?;
                warnings += &product.warnings;
                ir.text = ir::text(product.bytes);
            }
        }
        part.keep.save(&format!("step{}.ll", index + 1), &ir.text)?;
    }
    let bytes = ir.text.into_bytes();
    Ok(Product { bytes, warnings })
}

fn run_opt(session: &Session, file: &File<'_>, passes: &str, text: &str) -> JobResult<Product> {
    let opt = session.toolchain.tool("opt")?;
    let flags = &file.part.flags;
    let key = Key::new("opt")
        .with(files::stamp(&opt))
        .with(session.toolchain.identity)
        .with(flags.target.to_string())
        .with(passes)
        .with(text);
    let key = session.memo.with_files(key, &flags.values.pass_plugins)?;
    session
        .memo
        .cached(&key, [&*file.part.settings.inputs], || {
            let input = session.scratch_file("ll", text.as_bytes())?;
            let mut command = process::command(&opt);
            for plugin in &flags.values.pass_plugins {
                command
                    .arg("-load-pass-plugin")
                    .arg(session.current_dir.join(plugin));
            }
            command.arg(format!("-mcpu={}", flags.target.processor()));
            command
                .arg(format!(
                    "-passes={}",
                    pipeline(passes, session.toolchain.version())
                ))
                .arg("-S")
                .arg(&*input);
            let name = format!("<IR of {}>", file.part.name());
            let mut product = batch::rename(session.produce(command), utf8(&input)?, &name)?;
            // The first line names the scratch file.
            let end = product.bytes.iter().position(|byte| *byte == b'\n');
            product.bytes.drain(..end.unwrap_or(0));
            Ok(product)
        })
}

/// `passes` as this LLVM's `opt` must be given them. From 18 it aborts if one round of
/// `instcombine` leaves work for another, which is a check for LLVM's own tests.
fn pipeline(passes: &str, version: u32) -> String {
    let mut pipeline = String::new();
    for piece in passes.split_inclusive([',', '(', ')']) {
        match piece.strip_prefix("instcombine") {
            Some(rest) if version >= 18 && !rest.starts_with('<') => {
                pipeline.extend(["instcombine<no-verify-fixpoint>", rest]);
            }
            _ => pipeline += piece,
        }
    }
    pipeline
}
