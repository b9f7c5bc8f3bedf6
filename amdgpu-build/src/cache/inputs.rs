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
        key
    }
}

/// The entry of [`Inputs::absent`] for a place with no file. A missing folder stands for all that
/// could be in it, which keeps the list short.
pub(super) fn absence(place: &str) -> String {
    let folders = Path::new(place).ancestors().skip(1);
    let missing = folders.take_while(|folder| !folder.as_os_str().is_empty() && !folder.is_dir());
    match missing.last() {
        Some(folder) => format!("{}/", folder.display()),
        None => place.to_owned(),
    }
}

/// Whether an entry of [`Inputs::absent`] still holds.
pub(super) fn is_absent(path: &str) -> bool {
    match path.strip_suffix('/') {
        Some(folder) => !Path::new(folder).is_dir(),
        None => !Path::new(path).is_file(),
    }
}
