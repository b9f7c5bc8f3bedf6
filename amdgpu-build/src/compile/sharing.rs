//! Which units can take the object of one that is for a [sibling](crate::clang::siblings).

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use super::route::Compiled;
use super::units::Unit;
use crate::cache::{Key, Product, digest};
use crate::clang::diagnostics::JobResult;
use crate::clang::session::Session;
use crate::clang::siblings::{self, Sibling, Siblings};
use crate::ir::{self, Module, isa_version, use_lists};
use crate::sys::files::{self, utf8};
use crate::sys::jobs::alike;

/// Asking LLVM about its processors costs as much as compiling this many bytes of IR.
const COST_OF_ASKING: usize = 700_000;

/// A unit that takes the object of another, its leader. Both are known by index.
pub(super) struct Follower {
    pub index: usize,
    pub leader: usize,
    labels: [Sibling; 2],
}

impl Follower {
    /// The follower's result, unless the leader's messages are about its own processor.
    pub fn result(&self, leader: &Unit<'_>, compiled: &Compiled) -> Option<Compiled> {
        let [from, to] = &self.labels;
        let warnings = compiled.object.warnings.clone();
        if warnings.contains(leader.lead().flags.target.processor().name()) {
            return None;
        }
        let bytes = from.relabel(&compiled.object.bytes, to)?;
        Some(Compiled {
            object: Product { bytes, warnings },
            writes: compiled.writes.clone(),
            named_by_steps: Vec::new(),
        })
    }
}

/// The followers among `units`, each of which comes with its cost. `cut` gives a library with all
/// the functions that they call.
pub(super) fn followers(
    session: &Session,
    units: &[(&Unit<'_>, usize)],
    cut: impl FnOnce() -> Option<PathBuf>,
) -> JobResult<Vec<Follower>> {
    let processor = |index: usize| units[index].0.lead().flags.target.processor();
    let eligible = (0..units.len()).filter(|index| may_share(units[*index].0));
    let mut groups = alike(eligible, |index| {
        all_but_the_stepping(session, units[index].0)
    });
    groups.retain(|group| group.len() > 1);
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let later = groups.iter().flat_map(|group| &group[1..]);
    // About half of the processors of one generation have a sibling before them.
    let saved = later.map(|index| units[*index].1 / 2).sum::<usize>();
    let processors: BTreeSet<_> = (0..units.len()).map(processor).collect();
    let siblings = Siblings::among(session, &processors, saved > COST_OF_ASKING)?;
    if processors.iter().all(|each| siblings.get(*each).is_none()) {
        return Ok(Vec::new());
    }
    let readers = cut().map(|cut| readers(session, &cut)).transpose()?;
    let Some(readers) = readers.flatten() else {
        return Ok(Vec::new());
    };

    let mut known = HashMap::new();
    let mut are_alike = |a: &Sibling, b: &Sibling| {
        let versions = [a.isa_version, b.isa_version];
        let is_alike = |body: &String| isa_version::is_alike(body, versions);
        let in_library = || readers.iter().all(is_alike);
        a.family == b.family && *known.entry(versions).or_insert_with(in_library)
    };
    let mut followers = Vec::new();
    for group in groups {
        let mut leaders: Vec<(usize, &Sibling)> = Vec::new();
        for index in group {
            let Some(own) = siblings.get(processor(index)) else {
                continue;
            };
            match leaders.iter().find(|(_, other)| are_alike(other, own)) {
                Some(&(leader, other)) => followers.push(Follower {
                    index,
                    leader,
                    labels: [other.clone(), own.clone()],
                }),
                None => leaders.push((index, own)),
            }
        }
    }
    Ok(followers)
}

/// Whether only the front end, the libraries and LLVM's features can see the unit's processor.
fn may_share(unit: &Unit<'_>) -> bool {
    let mut scans = unit.files.iter().map(|file| &file.scan);
    !unit.has_steps()
        && !unit.runs_alone()
        && !unit.lead().keep.are_wanted()
        && unit.printer().is_none()
        && !scans.any(|scan| scan.assembly.has_dots || scan.declares(isa_version::VARIABLE))
}

/// What units have in common if the front end gives them the same code for like processors.
fn all_but_the_stepping(session: &Session, unit: &Unit<'_>) -> impl Hash + Eq {
    let target = unit.lead().flags.target;
    let name = target.processor().name();
    let mut key = Key::new("sibling").with(target.to_string().replace(name, ""));
    let mut codes = Vec::new();
    for file in &unit.files {
        let part = &file.part;
        key = key.with(part.key(session, "sibling", &part.args).finish());
        // A wrapper or a flag may have options for one processor alone.
        key = key.with(part.settings.text.replace(name, ""));
        codes.push(file.code());
    }
    let [major, minor, _] = target.processor().version();
    (major, minor, key.finish(), unit.controls, codes)
}

/// The functions of the cut-down library that [ask for the processor](isa_version::readers).
fn readers(session: &Session, cut: &Path) -> JobResult<Option<Vec<String>>> {
    let key = Key::new("readers")
        .with(session.toolchain.identity)
        .with(digest(&files::read(cut)?));
    let readers = session.memo.cached(&key, None, || {
        let printed = siblings::printing(utf8(cut)?).run(session)?;
        let text = use_lists::remove(&ir::text(printed.bytes));
        JobResult::Ok(Product::of(&isa_version::readers(&Module::parse(&text))))
    })?;
    Ok(readers.value()?)
}
