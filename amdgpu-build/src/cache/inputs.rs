//! The files that decide a job's result, by their contents or by their absence.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::key::Key;

/// The files that a job turned out to depend on.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    pub read: BTreeSet<String>,
    /// Paths at which a file would be read if there were one.
    pub places: BTreeSet<String>,
    /// Folders in or under which any new file may matter.
    pub folders: BTreeSet<String>,
    /// Whether the job may depend on a file that is in none of these, as one that computes names does.
    pub is_open: bool,
}

/// A [`Trace`] with what was found at each of its paths, as the cache stores it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// Each file's hash.
    pub read: BTreeMap<String, String>,
    /// Each of those with the first that has its contents, and whether the two are one file, which
    /// is what `#pragma once` goes by.
    pub twins: Vec<(String, String, bool)>,
    /// Paths that hold no file or, if they end with `/`, no folder.
    pub absent: BTreeSet<String>,
    /// Each folder's listing, if it could be taken.
    pub folders: BTreeMap<String, Option<String>>,
    pub is_open: bool,
}

impl Inputs {
    /// Adds the names and contents of the files read to a key.
    pub fn extend(&self, mut key: Key) -> Key {
        key = key.with(self.read.len().to_le_bytes());
        for (path, hash) in &self.read {
            key = key.with(path).with(hash);
        }
        key.with(Vec::from_iter(
            self.twins.iter().map(|twin| u8::from(twin.2)),
        ))
    }
}

/// The entry of [`Inputs::absent`] for the outermost of `folder` and those above it that is
/// missing, if it is. That stands for all that could be in it, which keeps the list short.
pub(super) fn missing_folder(folder: &Path) -> Option<String> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
    let outermost = folder.ancestors().take_while(is_missing).last()?;
    Some(format!("{}/", outermost.display()))
}

/// Whether two paths lead to one file.
#[cfg(unix)]
pub(super) fn is_one_file(a: &str, b: &str) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path| {
        std::fs::metadata(path)
            .ok()
            .map(|file| (file.dev(), file.ino()))
    };
    identity(a) == identity(b)
}

#[cfg(not(unix))]
pub(super) fn is_one_file(a: &str, b: &str) -> bool {
    std::fs::canonicalize(a).ok() == std::fs::canonicalize(b).ok()
}

/// Whether an entry of [`Inputs::absent`] still holds.
pub(crate) fn is_absent(path: &str) -> bool {
    match path.strip_suffix('/') {
        Some(folder) => !Path::new(folder).is_dir(),
        None => !Path::new(path).is_file(),
    }
}
