//! The files that a part depends on, where a scan's own list is not enough.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::part::Part;
use crate::cache::{Inputs, Key, Product, Trace};
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::includes::{Includes, depfile_flags, read_depfile};
use crate::clang::session::Session;
use crate::error::Result;
use crate::ir::inline_assembly::Named;
use crate::sys::files::{self, utf8};

/// What `then` makes of the preprocessor's output for `args`, and the files that decide it.
pub(super) fn preprocessed(
    session: &Session,
    part: &Part<'_>,
    args: &[String],
    then: impl FnOnce(Product) -> Product,
) -> JobResult<(Product, Inputs)> {
    let key = searching_key(session, part, part.key(session, "preprocess", args));
    let key = session.memo.with_files(key, [&part.path])?;
    session.memo.traced(&key, || {
        let (made, read) = listed_run(session, args, &part.path);
        let product = then(made?);
        let includes = Includes::new(&session.probes, &part.path, read?, &part.settings);
        let trace = includes.with_probes(session, &part.macros());
        Ok((product, trace))
    })
}

/// The files that the preprocessor reads for a part that has errors.
pub(super) fn read_before_failing(session: &Session, part: &Part<'_>) -> Arc<Inputs> {
    let args = part.arguments(&["-E", "-w"]);
    let (_, read) = listed_run(session, &args, &part.path);
    let is_listed = read.is_ok();
    let includes = Includes::new(
        &session.probes,
        &part.path,
        read.unwrap_or_default(),
        &part.settings,
    );
    let mut trace = includes.with_probes(session, &part.macros());
    trace.is_open |= !is_listed;
    session.memo.record(&trace).into()
}

/// Makes `key` that of a run which may ask whether the system has a header.
pub(super) fn searching_key(session: &Session, part: &Part<'_>, mut key: Key) -> Key {
    for folder in &part.settings.system_folders {
        key = key.with(session.memo.listing(folder).unwrap_or_default());
    }
    key
}

/// Runs clang on `input`, and gives the files that it read too. It lists them after most errors.
pub(super) fn listed_run(
    session: &Session,
    args: &[String],
    input: &str,
) -> (JobResult<Product>, JobResult<BTreeSet<String>>) {
    let run = || -> Result<_> {
        let depfile = session.scratch_file("d", b"")?;
        let more = [&depfile_flags(utf8(&depfile)?)[..], &[input]].concat();
        Ok((session.clang(args, &more), read_depfile(&depfile)))
    };
    match run() {
        Ok((made, Ok(read))) if !read.is_empty() => (made, Ok(read)),
        Ok((made, _)) => {
            let why =
                "clang did not list the files that it read; remove any flag that redirects that";
            (made, Err(Failure::compile(format!("error: {why}"))))
        }
        Err(error) => (Err(error.clone().into()), Err(error.into())),
    }
}

/// The files that inline assembly may read. LLVM looks in the current folder and in those of the
/// flags, and each file that it could find counts.
pub(super) fn assembler_inputs(session: &Session, part: &Part<'_>, named: &Named) -> Arc<Inputs> {
    let mut folders = vec![String::new()];
    folders.extend_from_slice(&part.settings.user_folders);
    let mut trace = Trace::default();
    let mut followed = HashSet::new();
    let mut pending = vec![named.clone()];
    while let Some(named) = pending.pop() {
        trace.is_open |= named.is_open;
        for name in named.included.union(&named.embedded) {
            // A wrapper can give the assembler a folder that no report of clang's has.
            let holds = |folder: &String| Path::new(folder).join(name).is_file();
            trace.is_open |= !folders.iter().any(holds);
            for folder in &folders {
                let path = Path::new(folder).join(name);
                let text = path.to_string_lossy().into_owned();
                if !path.is_file() {
                    trace.places.insert(text);
                    continue;
                }
                if named.included.contains(name) && followed.insert(text.clone()) {
                    let mut inner = Named::default();
                    inner.add(&String::from_utf8_lossy(
                        &files::read(path).unwrap_or_default(),
                    ));
                    pending.push(inner);
                }
                trace.read.insert(text);
            }
        }
    }
    if trace.is_open {
        trace.folders.extend(folders);
    }
    session.memo.record(&trace).into()
}
