//! Scans every part, and each source as few times as clang can prove to be enough.
//!
//! The first try is one scan for all of a source's targets, with each name by which it could tell
//! them apart poisoned. If that passes, the source never met one. If not, it is preprocessed for
//! each target, and the targets for which that gives the same text share a scan. HIP and CUDA
//! go [another way](parse).

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use amdgpu_object::CodeObjectVersion;

use super::dependencies::{assembler_inputs, preprocessed};
use super::file::{File, Found};
use super::hip;
use super::parse;
use super::part::Part;
use super::remedies::Remedy;
use super::scan::Scan;
use crate::cache::{Product, digest};
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::includes::{Includes, depfile_flags, read_depfile};
use crate::clang::probes::PROBES;
use crate::clang::session::Session;
use crate::clang::settings::Settings;
use crate::config::Language;
use crate::error::ErrorKind;
use crate::sys::files::utf8;
use crate::sys::jobs::alike;

/// The built-ins that the front end may turn into a constant that depends on the target.
const TARGET_TESTS: [&str; 3] = [
    "__builtin_amdgcn_processor_is",
    "__builtin_amdgcn_is_invocable",
    "__builtin_amdgcn_wavefrontsize",
];

pub(super) fn survey(session: &Session, parts: &[&Part<'_>]) -> Vec<JobResult<Found>> {
    let (once, others): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.is_parsed_once());
    let mut once = parse::scan_each(session, &once).into_iter();
    let mut others = share_scans(session, &others).into_iter();
    let next = |part: &&Part<'_>| match part.is_parsed_once() {
        true => once.next(),
        false => others.next(),
    };
    parts.iter().filter_map(next).collect()
}

fn share_scans(session: &Session, parts: &[&Part<'_>]) -> Vec<JobResult<Found>> {
    let mut groups = alike(0..parts.len(), |index| parts[index].identity());
    groups.sort_by_key(|group| Reverse(parts[group[0]].input.size));
    let mut poisons = HashMap::new();
    let mut tries = Vec::new();
    for group in &groups {
        let settings: Vec<_> = group.iter().map(|index| &*parts[*index].settings).collect();
        let places: Vec<_> = settings.iter().copied().map(std::ptr::from_ref).collect();
        let poison = poisons
            .entry(places)
            .or_insert_with(|| Arc::new(poison(&settings)));
        tries.push((parts[group[0]], poison.clone()));
    }
    let shared = session
        .pool
        .map(&tries, |(part, poison)| scan_for_all(session, part, poison));

    let mut results = vec![None; parts.len()];
    let mut rest = Vec::new();
    for (group, shared) in groups.iter().zip(shared) {
        match shared.transpose() {
            Some(result) => group
                .iter()
                .for_each(|index| results[*index] = Some(result.clone())),
            None => rest.extend(group),
        }
    }
    let rest_parts: Vec<_> = rest.iter().map(|index: &usize| parts[*index]).collect();
    for (index, result) in rest.into_iter().zip(scan_by_text(session, &rest_parts)) {
        results[index] = Some(result);
    }
    results.into_iter().flatten().collect()
}

/// The names by which a source could tell these targets apart, or ask for a file that clang would
/// not list.
fn poison(settings: &[&Settings]) -> BTreeSet<String> {
    let mut names: BTreeSet<_> = PROBES.into_iter().collect();
    if let [first, others @ ..] = settings
        && !others.is_empty()
    {
        names.extend(TARGET_TESTS);
        names.insert("__has_builtin");
        let first: HashSet<_> = first.macros.lines().collect();
        for other in others {
            let other: HashSet<_> = other.macros.lines().collect();
            let differing = first.symmetric_difference(&other);
            names.extend(differing.filter_map(|line| line.split([' ', '(']).nth(1)));
        }
    }
    names.into_iter().map(String::from).collect()
}

/// One scan that holds for all of a source's targets, unless it meets a name of the `poison`.
fn scan_for_all(
    session: &Session,
    part: &Part<'_>,
    poison: &BTreeSet<String>,
) -> JobResult<Option<Found>> {
    let is_ir = part.flags.language == Language::Ir;
    // Poison does not reach into the macros that were defined before it.
    let defines = part.macros();
    if !is_ir && poison.iter().any(|name| defines.contains(name)) {
        return Ok(None);
    }
    let mut pragma = "#pragma clang system_header\n#pragma GCC poison".to_owned();
    pragma.extend(poison.iter().flat_map(|name| [" ", name]));
    let key = Scan::key(session, part)?
        .with(part.flags.target.to_string())
        .with(&pragma);
    let key = session.memo.with_files(key, [&part.path])?;
    // The other way is right for every source, so this entry needs no list of files.
    let refusal = key.clone().with("refused");
    if session.memo.lookup(&refusal).is_some() {
        return Ok(None);
    }
    let traced = session.memo.traced(&key, || {
        let header = session.scratch_file("h", (pragma + "\n").as_bytes())?;
        let depfile = session.scratch_file("d", b"")?;
        let first = ["-imacros", utf8(&header)?, "-Wfatal-errors"];
        let first = [&first[..], &depfile_flags(utf8(&depfile)?)].concat();
        let product = Scan::run(session, part, &first)?;
        let mut read = read_depfile(&depfile)?;
        read.retain(|path| Path::new(path).file_name() != header.file_name());
        let includes = Includes::new(&session.probes, &part.path, read, &part.settings);
        Ok((product, includes.without_probes(&session.current_dir)))
    });
    match traced {
        Ok((_, inputs)) if inputs.is_open && !is_ir => Ok(None),
        Ok((product, inputs)) => Ok(Some(Found {
            scan: product.value::<Result<Scan, _>>()?.map(Arc::new),
            inputs: inputs.into(),
            text: Vec::new(),
            parsed: None,
        })),
        Err(Failure::Rejected { text, .. }) if !is_ir => {
            // An ordinary error will be mended, and its source must then get another try.
            if ["poisoned identifier", "'amd_", "'dot_", "address space"]
                .iter()
                .any(|sign| text.contains(sign))
            {
                session.memo.store(&refusal, None, &Product::default());
            }
            Ok(None)
        }
        Err(failure) => Err(failure),
    }
}

/// Scans each part, but only one of those that have the same preprocessed text.
fn scan_by_text(session: &Session, parts: &[&Part<'_>]) -> Vec<JobResult<Found>> {
    let mut results = session.pool.map(parts, |part| preprocess(session, part));
    let scan = |results: &[JobResult<Found>], index: usize| {
        let found = results[index].as_ref().map_err(Failure::clone)?;
        scan_text(session, parts[index], found)
    };
    let usable = (0..parts.len()).filter(|index| results[*index].is_ok());
    let groups = alike(usable, |index| {
        let text = results[index].as_ref().ok().map(|found| &found.text);
        (parts[index].identity(), text)
    });
    let firsts = session.pool.map(&groups, |group| scan(&results, group[0]));

    // An error may be the first target's alone, so the others are tried, to say which fail.
    let mut scans = Vec::new();
    let mut others = Vec::new();
    for (group, first) in groups.iter().zip(firsts) {
        let (served, rest) = group.split_at(if first.is_ok() { group.len() } else { 1 });
        scans.extend(served.iter().map(|index| (*index, first.clone())));
        others.extend_from_slice(rest);
    }
    let own = session
        .pool
        .map(&others, |index| (*index, scan(&results, *index)));
    for (index, scan) in scans.into_iter().chain(own) {
        match (scan, &mut results[index]) {
            (Ok(scan), Ok(found)) => found.scan = scan,
            (Err(failure), result) => *result = Err(failure),
            (Ok(_), Err(_)) => {}
        }
    }
    results
}

/// The hash of the part's preprocessed text, and the files that decide it.
fn preprocess(session: &Session, part: &Part<'_>) -> JobResult<Found> {
    let args = part.arguments(&["-E", "-P", "-w"]);
    let (product, inputs) = preprocessed(session, part, &args, |mut product| {
        let hash = digest(&product.bytes);
        let text = crate::ir::text(std::mem::replace(&mut product.bytes, hash.to_vec()));
        if TARGET_TESTS.iter().any(|name| text.contains(name)) {
            product.bytes.extend(part.flags.target.to_string().bytes());
        }
        product
    })?;
    hip::check_one_release(part, &inputs)?;
    Ok(Found {
        scan: Ok(Arc::default()),
        inputs: inputs.into(),
        text: product.bytes,
        parsed: None,
    })
}

fn scan_text(
    session: &Session,
    part: &Part<'_>,
    found: &Found,
) -> JobResult<Result<Arc<Scan>, Remedy>> {
    let key = Scan::key(session, part)?
        .with(&found.text)
        .with(format!("{:?}", part.remedies));
    let key = found.inputs.extend(key);
    let product = session.memo.cached(&key, [&*found.inputs], || {
        Scan::run(session, part, &[]).or_else(|failure| match part.remedy_for(&failure) {
            Some(remedy) => Ok(Product::of(&Err::<Scan, _>(remedy))),
            None => Err(failure),
        })
    })?;
    Ok(product.value::<Result<Scan, _>>()?.map(Arc::new))
}

/// Applies what the scan found to the way that a part is compiled.
pub(super) fn finish<'a>(
    session: &Session,
    mut part: Part<'a>,
    found: Found,
) -> JobResult<File<'a>> {
    let scan = found.scan.expect("each remedy has been applied");
    // A function's own processor overrides the command line's, with no warning.
    let processor = part.flags.target.processor().name();
    if let Some(other) = scan.processors.iter().find(|name| *name != processor) {
        let advice = "made with no -mcpu, it would suit every target";
        return Err(Failure::Rejected {
            kind: ErrorKind::Compile,
            text: format!(
                "{}: error: this IR was made for {other}; {advice}",
                part.name()
            ),
            wrong_target: true,
        });
    }
    // The places of the hidden arguments may already be compiled in.
    if let Some(version) = scan
        .code_object_version
        .and_then(CodeObjectVersion::from_number)
    {
        part.adopt_version(version);
    }
    let assembler = assembler_inputs(session, &part, &scan.assembly);
    Ok(File {
        part,
        scan,
        sources: [found.inputs, assembler],
        abandoned: Vec::new(),
        text: found.text,
        parsed: found.parsed,
    })
}
