//! One run of the front end, which gives a HIP part's scan, its dependencies and its module.
//!
//! HIP's headers tell the targets apart, so those share no scan. They are also slow to parse, so
//! the module that the scan read is the one that is compiled.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::dependencies::{listed_run, searching_key};
use super::file::{File, Found, Parsed};
use super::hip;
use super::part::Part;
use super::precompiled::{self, Start};
use super::remedies::Remedy;
use super::scan::Scan;
use crate::cache::{Inputs, Key, Product, digest};
use crate::clang::batch::Form;
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::flags::strings;
use crate::clang::includes::Includes;
use crate::clang::session::Session;
use crate::ir::{self, Module, scanned};
use crate::sys::files;

/// What the cache holds: the scan or what to try instead, and the hash of the module.
type Entry = (Result<Scan, Remedy>, Vec<u8>);

pub(super) fn scan_each(session: &Session, parts: &[&Part<'_>]) -> Vec<JobResult<Found>> {
    let recalled = session.pool.map(parts, |part| {
        let key = key(session, part)?;
        let hit = session.memo.recall(&key);
        let hit = hit.map(|(entry, inputs)| found(part, entry.value()?, inputs));
        JobResult::Ok((key, hit))
    });
    let mut results = Vec::new();
    let mut missing = Vec::new();
    for (part, recalled) in parts.iter().zip(recalled) {
        match recalled {
            Ok((key, None)) => {
                missing.push((results.len(), *part, key));
                results.push(None);
            }
            Ok((_, hit)) => results.push(hit),
            Err(failure) => results.push(Some(Err(failure))),
        }
    }
    let parts: Vec<_> = missing.iter().map(|(_, part, _)| *part).collect();
    let starts = precompiled::prepare(session, &parts);
    let jobs: Vec<_> = missing.iter().zip(&starts).collect();
    let scanned = session
        .pool
        .map(&jobs, |((_, part, _), start)| scan(session, part, start));
    let made = missing.iter().zip(&scanned);
    let made = made.filter_map(|((_, _, key), result)| Some((key, result.as_ref().ok()?)));
    let made: Vec<_> = made.collect();
    let inputs: Vec<_> = made.iter().map(|(_, (_, found))| &*found.inputs).collect();
    if session.memo.are_steady(&inputs) {
        session.pool.map(&made, |(key, (entry, found))| {
            session.memo.remember_steady(key, entry, &found.inputs);
        });
    }
    for ((index, ..), result) in missing.iter().zip(scanned) {
        results[*index] = Some(result.map(|(_, found)| found));
    }
    results.into_iter().flatten().collect()
}

/// The module of a file's scan.
pub(super) fn module(session: &Session, file: &File<'_>) -> JobResult<Product> {
    if let Some(module) = file
        .parsed
        .as_ref()
        .and_then(|parsed| parsed.module.as_ref())
    {
        return Ok(Product {
            bytes: files::read(&**module)?,
            warnings: file.scan.warnings.clone(),
        });
    }
    let made = run_again(session, file, Scan::arguments(&file.part), Form::Ir)?;
    let text = ir::text(made.bytes);
    Ok(Product {
        bytes: for_compiling(&text, &Module::parse(&text)),
        warnings: made.warnings,
    })
}

/// Runs clang on a file that has been scanned.
pub(super) fn run_again(
    session: &Session,
    file: &File<'_>,
    args: Vec<String>,
    form: Form,
) -> JobResult<Product> {
    let part = &file.part;
    match &file.parsed {
        Some(parsed) => run(session, part, &parsed.start, args, form).0,
        None => {
            let starts = precompiled::prepare(session, &[part]);
            run(session, part, &starts[0], args, form).0
        }
    }
}

fn key(session: &Session, part: &Part<'_>) -> JobResult<Key> {
    let key = Scan::key(session, part)?
        .with(part.flags.target.to_string())
        .with(format!("{:?}", part.remedies));
    let key = searching_key(session, part, key);
    Ok(session.memo.with_files(key, [&part.path])?)
}

fn found(part: &Part<'_>, (scan, text): Entry, inputs: Inputs) -> JobResult<Found> {
    hip::check_one_release(part, &inputs)?;
    Ok(Found {
        scan: scan.map(Arc::new),
        inputs: inputs.into(),
        text,
        parsed: None,
    })
}

/// A part's scan, after the form in which the cache holds it.
fn scan(session: &Session, part: &Part<'_>, start: &Start) -> JobResult<(Product, Found)> {
    let (made, read) = run(session, part, start, Scan::arguments(part), Form::Ir);
    let read = match read {
        Ok(read) => read,
        Err(failure) => return Err(made.err().unwrap_or(failure)),
    };
    let count = read.len();
    let includes = Includes::new(&session.probes, &part.path, read, &part.settings);
    let trace = includes.with_probes(session, &part.macros());
    let inputs = session.memo.record(&trace);
    let mut module = None;
    let entry: Entry = match made {
        Ok(Product { bytes, warnings }) => {
            start.has_read(session, count);
            let text = ir::text(bytes);
            let parsed = Module::parse(&text);
            let scan = Scan::read(session, part, &text, &parsed, warnings)?;
            let hash = hash_without_processor(part, &text, &parsed);
            let bytes = for_compiling(&text, &parsed);
            module = session.keep_in_scratch(&bytes);
            (Ok(scan), hash)
        }
        Err(failure) => {
            hip::check_one_release(part, &inputs)?;
            (Err(part.remedy_for(&failure).ok_or(failure)?), Vec::new())
        }
    };
    let stored = Product::of(&entry);
    let found = Found {
        parsed: Some(Arc::new(Parsed {
            start: start.clone(),
            module,
        })),
        ..found(part, entry, inputs)?
    };
    Ok((stored, found))
}

/// A hash that is the same for the processors that the front end treats alike.
fn hash_without_processor(part: &Part<'_>, text: &str, module: &Module<'_>) -> Vec<u8> {
    let own = format!("\"target-cpu\"=\"{}\"", part.flags.target.processor());
    let edited = scanned::without_attribute(text, module, &own);
    digest(edited.as_deref().unwrap_or(text).as_bytes()).to_vec()
}

fn for_compiling(text: &str, module: &Module<'_>) -> Vec<u8> {
    let edited = scanned::for_compiling(text, module);
    edited.unwrap_or_else(|| text.to_owned()).into_bytes()
}

/// Runs clang on the source, and gives the files that it read too.
fn run(
    session: &Session,
    part: &Part<'_>,
    start: &Start,
    mut args: Vec<String>,
    form: Form,
) -> (JobResult<Product>, JobResult<BTreeSet<String>>) {
    args.extend(strings(form.flags()));
    if let Some(quick) = start.arguments(session, &args) {
        let (made, read) = listed_run(session, &quick, &part.path);
        // Errors, and messages about the headers, are to read as they do with no precompiled one.
        let counts = match &made {
            Ok(made) => !precompiled::is_named_in(&made.warnings),
            Err(failure) => has_own_remedy(part, failure),
        };
        if counts && let Ok(read) = read {
            return (made, Ok(start.with_own_files(session, read)));
        }
    }
    listed_run(session, &args, &part.path)
}

/// Whether a remedy is for this very error. HipRTC's is tried after any.
fn has_own_remedy(part: &Part<'_>, failure: &Failure) -> bool {
    let remedy = part.remedy_for(failure);
    remedy.is_some_and(|remedy| remedy != Remedy::HipRtc)
}
