//! Scans each part until it has the [arguments that its source needs](super::remedies).

use std::collections::BTreeMap;
use std::sync::Arc;

use super::dependencies::read_before_failing;
use super::file::{File, Found};
use super::hip;
use super::part::Part;
use super::remedies::{Remedy, errors_in_source, seems_to_be_1_2};
use super::scan::Scan;
use super::survey;
use crate::cache::Inputs;
use crate::clang::diagnostics::{Failure, Failures, JobResult};
use crate::clang::session::Session;
use crate::config::Language;
use crate::error::Result;

/// A part, and what its latest scan gave.
struct Attempt<'a> {
    part: Part<'a>,
    result: JobResult<Found>,
    /// The files that its other scans read. They decided which arguments it has.
    abandoned: Vec<Arc<Inputs>>,
}

impl Attempt<'_> {
    /// Notes the files of an attempt that this one is preferred to.
    fn supersede(&mut self, session: &Session, other: Self) {
        self.abandoned.extend(other.abandoned);
        self.abandoned.push(match other.result {
            Ok(found) => found.inputs,
            Err(_) => read_before_failing(session, &other.part),
        });
    }

    fn scan(&self) -> Option<&Arc<Scan>> {
        self.result.as_ref().ok()?.scan.as_ref().ok()
    }

    fn remedy(&self) -> Option<Remedy> {
        match &self.result {
            Ok(found) => found.scan.as_ref().err().copied(),
            Err(failure) => self.part.remedy_for(failure),
        }
    }

    /// Whether a pointer with no address space is generic, and so has another size than in 1.2.
    fn has_generic_pointers(&self) -> bool {
        self.part.flags.language != Language::Ir && !self.part.settings.is_opencl_1
    }

    /// Whether the two are in one code object, and one uses what the other defines.
    fn is_linked_to(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.scan(), other.scan()) else {
            return false;
        };
        let calls = |caller: &Scan, callee: &Scan| caller.declared().any(|f| callee.defines(f));
        self.part.order == other.part.order && (calls(own, others) || calls(others, own))
    }
}

pub(super) fn scan_all<'a>(session: &Session, parts: Vec<Part<'a>>) -> Result<Vec<File<'a>>> {
    let scanned = scan_each(session, parts.into_iter().enumerate().collect());
    let mut attempts: Vec<_> = scanned.into_iter().map(|(_, attempt)| attempt).collect();
    apply_remedies(session, &mut attempts);
    define_inlines(session, &mut attempts);

    let mut failures = Failures::default();
    let mut files = Vec::new();
    for Attempt {
        part,
        mut result,
        abandoned,
    } in attempts
    {
        match (&mut result, part.flags.language) {
            (Err(failure), Language::Ir) => failure.add_line(&version_note(session, &part)),
            (Err(failure), _) => hip::explain(session, &part, failure),
            (Ok(_), _) => {}
        }
        let input = part.input;
        let target = part.flags.target;
        let file = result.and_then(|found| survey::finish(session, part, found));
        let file = file.map(|file| File { abandoned, ..file });
        files.extend(failures.check(|| input.name(), target, file));
    }
    failures.finish()?;
    Ok(files)
}

/// What to say of IR that clang cannot read. Its own message shows only where it stopped.
fn version_note(session: &Session, part: &Part<'_>) -> String {
    let own = session.toolchain.version();
    match part.input.llvm_version() {
        Some(made) if made > own => format!(
            "note: this IR was made by LLVM {made}, which clang {own} cannot read; set \
             AMDGPU_CLANG to clang {made} or later, or make the IR with LLVM {own}"
        ),
        Some(_) => String::new(),
        None => format!(
            "note: clang {own} cannot read the IR of a later LLVM; if this is such, set \
             AMDGPU_CLANG to that LLVM's clang"
        ),
    }
}

/// Scans parts, each of which comes with its index among the attempts.
fn scan_each<'a>(session: &Session, parts: Vec<(usize, Part<'a>)>) -> Vec<(usize, Attempt<'a>)> {
    let results = survey::survey(session, &Vec::from_iter(parts.iter().map(|(_, part)| part)));
    let attempt = |((index, part), result)| {
        (
            index,
            Attempt {
                part,
                result,
                abandoned: Vec::new(),
            },
        )
    };
    parts.into_iter().zip(results).map(attempt).collect()
}

fn apply_remedies(session: &Session, attempts: &mut [Attempt<'_>]) {
    // The parts that are now OpenCL 1.2, each as it was before.
    let mut earlier = BTreeMap::new();
    // The parts that did compile as they were, each with the one whose version it must follow.
    let mut leaders = BTreeMap::new();
    // The parts that now have hipRTC's headers, each as it was before.
    let mut without_headers = BTreeMap::new();
    loop {
        let mut again = Vec::new();
        for (index, attempt) in attempts.iter().enumerate() {
            let mut remedy = attempt.remedy();
            if attempt.has_generic_pointers()
                && !earlier.contains_key(&index)
                && let Some(&leader) = earlier
                    .keys()
                    .find(|at| attempt.is_linked_to(&attempts[**at]))
            {
                leaders.insert(index, leader);
                remedy = attempt
                    .part
                    .remedies
                    .contains(&Remedy::OpenCl12)
                    .then_some(Remedy::OpenCl12);
            }
            let Some(remedy) = remedy else { continue };
            let mut part = attempt.part.clone();
            match remedy {
                Remedy::OpenCl12 => earlier.insert(index, part.clone()),
                Remedy::HipRtc => without_headers.insert(index, part.clone()),
                _ => None,
            };
            part.apply(remedy);
            again.push((index, part));
        }
        if again.is_empty() {
            break;
        }
        for (index, attempt) in scan_each(session, again) {
            let before = std::mem::replace(&mut attempts[index], attempt);
            attempts[index].supersede(session, before);
        }
    }

    for (index, leader) in leaders {
        if earlier.remove(&index).is_none() || attempts[index].result.is_err() {
            let failure = mixed_versions(&attempts[leader].part, &attempts[index].part);
            attempts[index].result = Err(failure);
        }
    }
    earlier.append(&mut without_headers);
    earlier.retain(|index, _| attempts[*index].result.is_err());
    choose_errors(session, attempts, earlier);
}

/// Gives each part that is right in neither dialect the errors of the one that it seems to be
/// written in. `earlier` has them as they were before 1.2, or before hipRTC's headers.
fn choose_errors<'a>(
    session: &Session,
    attempts: &mut [Attempt<'a>],
    mut earlier: BTreeMap<usize, Part<'a>>,
) {
    earlier.values_mut().for_each(|part| part.remedies.clear());
    for (index, newer) in scan_each(session, Vec::from_iter(earlier)) {
        let is_hip = newer.part.flags.language.is_hip();
        match (&mut attempts[index].result, &newer.result) {
            (Err(with), Err(without)) if is_hip => {
                if errors_in_source(with) >= errors_in_source(without) {
                    attempts[index] = newer;
                }
            }
            (Err(older), Err(newer)) if seems_to_be_1_2(older, newer) => older.add_line(
                "note: these errors are for OpenCL C 1.2, and 2.0 gives more; `opencl_version` \
                 chooses one",
            ),
            _ => attempts[index] = newer,
        }
    }
}

fn mixed_versions(older: &Part<'_>, newer: &Part<'_>) -> Failure {
    Failure::compile(format!(
        "error: {} compiles only as OpenCL C 1.2, and shares symbols with {}, which cannot be \
         1.2. If every pointer that they share names its address space, set `opencl_version` for \
         the first",
        older.name(),
        newer.name()
    ))
}

/// Has clang define the `inline` functions of each source that calls one which it left out.
fn define_inlines(session: &Session, attempts: &mut [Attempt<'_>]) {
    let mut again = Vec::new();
    for (index, attempt) in attempts.iter().enumerate() {
        if let Some(scan) = attempt.scan().filter(|scan| scan.may_lack_inlines) {
            let mut part = attempt.part.clone();
            part.define_inlines(scan.defined().map(String::from).collect());
            again.push((index, part));
        }
    }
    for (index, mut attempt) in scan_each(session, again) {
        if let (Some(before), Some(after)) = (attempts[index].scan(), attempt.scan())
            && before.declared().any(|name| !after.declares(name))
            && before.defined().all(|name| after.defines(name))
        {
            std::mem::swap(&mut attempts[index], &mut attempt);
        }
        attempts[index].supersede(session, attempt);
    }
}
