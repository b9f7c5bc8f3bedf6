//! The general case: each file becomes IR, which the user's steps may change, and the files are
//! then linked with each other and the device libraries, optimised and compiled as one module.

use std::path::PathBuf;

use super::{Intermediates, Scanned};
use crate::cache::Key;
use crate::diagnostics::{Failure, JobResult};
use crate::error::{bail, error};
use crate::files::{self, Inputs, utf8};
use crate::flags::{UNOPTIMISED, link_libraries, link_modules, strings};
use crate::ir::{self, Writes, lossy};
use crate::options::IrStep;
use crate::session::{Product, Session};
use crate::source::Language;
use crate::temporary::Temporary;
use crate::toolchain::Controls;
use crate::{Ir, process};

/// Whether a file cannot go from source to object in one step.
pub(super) fn is_needed(file: &Scanned<'_>) -> bool {
    let flags = &file.part.flags;
    !flags.language.is_opencl()
        || !flags.values.ir_steps.is_empty()
        || file.scan.uses_printf()
        || !file.fixes.is_empty()
}

/// The object, and what its kernels write if the files' own scans cannot tell.
pub(super) fn compile(
    session: &Session,
    files: &[&Scanned<'_>],
    keep: &Intermediates,
) -> JobResult<(Product, Option<Writes>)> {
    let flags = &files[0].part.flags;
    let controls = common_controls(files)?;
    let mut warnings = String::new();
    let modules = files
        .iter()
        .map(|file| module(session, file, keep, &mut warnings))
        .collect::<JobResult<Vec<_>>>()?;

    let args = flags.back_end(controls);
    let key = modules
        .iter()
        .fold(session.key("module", flags, &args)?, Key::with);
    let with_modules = |modules: &[Vec<u8>]| -> JobResult<(Vec<String>, Vec<Temporary>)> {
        let files = modules
            .iter()
            .map(|module| session.scratch_file("bc", module))
            .collect::<Result<Vec<_>, _>>()?;
        let paths: Vec<PathBuf> = files.iter().map(|file| file.to_path_buf()).collect();
        Ok(([args.clone(), link_modules(&paths)].concat(), files))
    };
    let (mut args, mut _files) = with_modules(&modules)?;
    let none = Inputs::default();

    let writes = (files.len() > 1 || !flags.values.ir_steps.is_empty()).then(|| {
        let entry = session.cached(&key.clone().with("writes"), &none, || {
            let bytes = rmp_serde::to_vec(&ir::writes_of(session, &args)?)
                .expect("plain data encodes into memory");
            Ok(Product {
                bytes,
                ..Product::default()
            })
        })?;
        rmp_serde::from_slice(&entry.bytes)
            .map_err(|cause| Failure::from(error!(Io, "cannot read back a scan: {cause}")))
    });
    let writes = writes.transpose()?;

    // The optimiser turns `printf` into calls to the libraries, so it must run before they are
    // linked, and they have a stub of that name, which would stop it.
    if let Some(file) = files.iter().find(|file| file.scan.uses_printf()) {
        if session.toolchain.version() == 15 {
            bail!(
                Toolchain,
                "{} calls printf, which {} would silently leave out; choose a later clang with AMDGPU_CLANG, or remove the calls",
                file.part.name(),
                session.toolchain
            );
        }
        let level = args
            .iter()
            .rfind(|flag| flag.starts_with("-O"))
            .filter(|level| *level != "-O0")
            .map_or("-O1", String::as_str);
        let lowered = session.cached(&key.clone().with("printf"), &none, || {
            session.clang(&args, &["-c", "-emit-llvm", level])
        })?;
        (args, _files) = with_modules(&[lowered.bytes])?;
    }

    let is_hip = |file: &&Scanned<'_>| file.part.flags.language == Language::Hip;
    let libraries = session.toolchain.device_libraries()?;
    let libraries = [
        libraries.functions(files.iter().any(is_hip))?,
        libraries.controls(flags.target.processor(), controls)?,
    ]
    .concat();
    args.extend(link_libraries(&libraries));
    let mut object = session.cached(&session.with_files(key, &libraries)?, &none, || {
        session.clang(&args, &["-c"])
    })?;
    keep.final_stages(session, &files[0].part, &args, &object)?;
    object.warnings.insert_str(0, &warnings);
    Ok((object, writes))
}

/// Library settings that are right for every one of the files.
fn common_controls(files: &[&Scanned<'_>]) -> JobResult<Controls> {
    let first = &files[0].part;
    files.iter().try_fold(first.flags.controls, |a, file| {
        let b = file.part.flags.controls;
        if (a.wave64, a.version) != (b.wave64, b.version) {
            let describe = |controls: Controls| format!("waves of {} and code object {}", if controls.wave64 { 64 } else { 32 }, controls.version);
            return Err(Failure::link(format!(
                "error: {} is built with {}, and {} with {}. They share symbols, so give both the same `wave_size` and `code_object_version`",
                first.name(),
                describe(a),
                file.part.name(),
                describe(b)
            )));
        }
        Ok(Controls {
            flush_denormals: a.flush_denormals && b.flush_denormals,
            unsafe_math: a.unsafe_math && b.unsafe_math,
            finite_only: a.finite_only && b.finite_only,
            exact_sqrt: a.exact_sqrt || b.exact_sqrt,
            ..a
        })
    })
}

/// One file's unoptimised bitcode, after the user's steps.
fn module(
    session: &Session,
    file: &Scanned<'_>,
    keep: &Intermediates,
    warnings: &mut String,
) -> JobResult<Vec<u8>> {
    let (part, flags) = (&file.part, &file.part.flags);
    let mut take = |product: Product| {
        *warnings += &product.warnings;
        product.bytes
    };
    let as_text = !flags.values.ir_steps.is_empty() || !file.fixes.is_empty();
    let form: &[&str] = if as_text {
        &["-S", "-fno-discard-value-names"]
    } else {
        &["-c"]
    };
    let args = [
        part.arguments(session),
        strings(
            form.iter()
                .copied()
                .chain(["-emit-llvm"])
                .chain(UNOPTIMISED),
        ),
    ]
    .concat();
    let key = file
        .scan
        .inputs
        .extend(session.key("front end", flags, &args)?);
    let bytes = take(session.cached(&key, &file.scan.inputs, || session.clang(&args, &[]))?);
    keep.front_end(session, part)?;
    if !as_text {
        return Ok(bytes);
    }

    let mut ir = Ir {
        text: file.fixes.apply(lossy(bytes)),
        target: flags.target,
        source: &part.input.source.path,
    };
    for (index, step) in flags.values.ir_steps.iter().enumerate() {
        match step {
            IrStep::Closure(edit) => edit(&mut ir),
            IrStep::Passes(passes) => {
                ir.text = lossy(take(run_opt(session, file, passes, &ir.text)?))
            }
        }
        keep.save(part, &format!("step{}.ll", index + 1), ir.text.as_bytes())?;
    }
    let mut args = strings([
        "-target",
        amdgpu_object::TRIPLE,
        "-nogpulib",
        "-Wno-override-module",
        "-c",
        "-emit-llvm",
    ]);
    args.extend(strings(UNOPTIMISED.into_iter().chain(
        (session.toolchain.version() >= 17).then_some("-fverify-intermediate-code"),
    )));
    let key = Key::new("parse")
        .with(session.toolchain.identity)
        .with(&ir.text);
    Ok(take(session.cached(&key, &Inputs::default(), || {
        on_text(session, file, &ir.text, |path| {
            session.clang(&args, &[path])
        })
    })?))
}

fn run_opt(session: &Session, file: &Scanned<'_>, passes: &str, text: &str) -> JobResult<Product> {
    let opt = session.toolchain.tool("opt")?;
    let flags = &file.part.flags;
    let key = Key::new("opt")
        .with(files::stamp(&opt))
        .with(session.toolchain.identity)
        .with(flags.target.to_string())
        .with(passes)
        .with(text);
    session.cached(
        &session.with_files(key, &flags.values.pass_plugins)?,
        &Inputs::default(),
        || {
            let mut command = process::command(&opt);
            for plugin in &flags.values.pass_plugins {
                command
                    .arg("-load-pass-plugin")
                    .arg(std::path::absolute(plugin).unwrap_or_default());
            }
            command.args([
                "-S".to_owned(),
                format!("-mcpu={}", flags.target.processor()),
                format!("-passes={passes}"),
            ]);
            on_text(session, file, text, |path| {
                command.arg(path);
                session.produce(command)
            })
        },
    )
}

/// Runs a tool on IR, with the scratch file's name kept out of what it makes and says.
fn on_text(
    session: &Session,
    file: &Scanned<'_>,
    text: &str,
    tool: impl FnOnce(&str) -> JobResult<Product>,
) -> JobResult<Product> {
    let path = session.scratch_file("ll", text.as_bytes())?;
    let (path, shown) = (utf8(&path)?, format!("<IR of {}>", file.part.name()));
    match tool(path) {
        Ok(Product {
            mut bytes,
            warnings,
        }) => {
            if bytes.starts_with(b"; ModuleID") {
                bytes.drain(..bytes.iter().position(|byte| *byte == b'\n').unwrap_or(0));
            }
            Ok(Product {
                bytes,
                warnings: warnings.replace(path, &shown),
            })
        }
        Err(Failure::Rejected { text, .. }) => Err(Failure::compile(text.replace(path, &shown))),
        Err(other) => Err(other),
    }
}
