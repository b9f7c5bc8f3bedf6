//! A part that has been scanned, with what the scan leaves for the later stages.

use std::sync::Arc;

use super::part::Part;
use super::precompiled::Start;
use super::remedies::Remedy;
use super::scan::Scan;
use crate::cache::{Inputs, Key};
use crate::clang::session::Session;
use crate::sys::temporary::Temporary;

/// A part with its scan.
pub(super) struct File<'a> {
    pub part: Part<'a>,
    pub scan: Arc<Scan>,
    /// The files that the preprocessor and the inline assembly read.
    pub sources: [Arc<Inputs>; 2],
    /// The files that were read with arguments which did not suit the source.
    pub abandoned: Vec<Arc<Inputs>>,
    /// The hash of the preprocessed text or of the module, where the files read do not settle it.
    pub text: Vec<u8>,
    pub parsed: Option<Arc<Parsed>>,
}

impl File<'_> {
    /// The key of all that the front end is given. `None` if the assembler may read any file.
    pub fn key(&self, session: &Session, purpose: &str) -> Option<Key> {
        let [preprocessor, assembler] = &self.sources;
        let key = self.part.key(session, purpose, &self.part.arguments(&[]));
        let key = assembler.extend(preprocessor.extend(key)).with(&self.text);
        (!assembler.is_open).then_some(key)
    }

    /// What the files of one source have in common, if clang has shown that it sees the same code
    /// in both: the hash of that, or the one scan that held for all targets.
    pub fn code(&self) -> (&[u8], Option<*const Scan>) {
        let shared = self.text.is_empty().then_some(Arc::as_ptr(&self.scan));
        (&self.text, shared)
    }

    /// The files whose change during a job must keep its result out of the cache.
    pub fn inputs(&self) -> impl Iterator<Item = &Inputs> {
        let all = self.sources.iter().chain([&self.part.settings.inputs]);
        all.map(Arc::as_ref)
    }
}

#[derive(Clone)]
pub(super) struct Found {
    /// The scan, or what to try since the source has errors.
    pub scan: Result<Arc<Scan>, Remedy>,
    pub inputs: Arc<Inputs>,
    pub text: Vec<u8>,
    pub parsed: Option<Arc<Parsed>>,
}

/// What a scan that was just made leaves for the later stages.
pub(super) struct Parsed {
    pub start: Start,
    pub module: Option<Temporary>,
}
