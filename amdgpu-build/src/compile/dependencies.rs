//! The files that a part depends on, where a scan's own list is not enough.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::part::Part;
use crate::cache::{Inputs, Product, Trace};
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::includes::{Includes, depfile_flags, read_depfile};
use crate::clang::session::Session;
use crate::ir::inline_assembly::Named;
use crate::sys::files::{self, utf8};

/// What `then` makes of the preprocessor's output for `args`, and the files that decide it.
pub(super) fn preprocessed(
    session: &Session,
    part: &Part<'_>,
    args: &[String],
    then: impl FnOnce(Product) -> Product,
) -> JobResult<(Product, Inputs)> {
    let mut key = part.key(session, "preprocess", args);
    for folder in &part.settings.system_folders {
        key = key.with(session.memo.listing(folder).unwrap_or_default());
    }
    let key = session.memo.with_files(key, [&part.path])?;
    session.memo.traced(&key, || {
        let depfile = session.scratch_file("d", b"")?;
        let more = [&depfile_flags(utf8(&depfile)?)[..], &[&part.path]].concat();
        let product = then(session.clang(args, &more)?);
        let read = read_depfile(&depfile)?;
        if read.is_empty() {
            let why =
                "clang did not list the files that it read; remove any flag that redirects that";
            return Err(Failure::compile(format!("error: {why}")));
        }
        let includes = Includes::new(&part.path, read, &part.settings);
        let trace = includes.with_probes(&part.macros(), &session.current_dir);
        Ok((product, trace))
    })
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
