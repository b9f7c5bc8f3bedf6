//! File helpers, and the record of which files decide a result.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::cache::{Digest, Key, digest};
use crate::error::error;
use crate::temporary::Temporary;
use crate::{Error, Result};

/// Writes a file whole or not at all.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    fs::rename(&*Temporary::file(dir, "part", bytes)?, path)
}

pub(crate) fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    fs::read(&path).map_err(Error::io("read", &path))
}

/// Writes a file, and makes its folder if need be.
pub(crate) fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let path = path.as_ref();
    let dir = path.parent().map_or(Ok(()), fs::create_dir_all);
    dir.and_then(|()| write_atomically(path, bytes.as_ref()))
        .map_err(Error::io("write", path))
}

/// Paths go into cache entries and `cargo:` lines, which are text.
pub(crate) fn utf8(path: &Path) -> Result<&str> {
    path.to_str()
        .ok_or_else(|| error!(Config, "the path {path:?} is not valid Unicode; rename it"))
}

/// A file's name, size and time, which stand for the contents of a large tool.
pub(crate) fn stamp(path: &Path) -> String {
    let facts = fs::metadata(path)
        .ok()
        .map(|file| (file.len(), file.modified().ok()));
    format!(
        "{:?} {facts:?}",
        fs::canonicalize(path).as_deref().unwrap_or(path)
    )
}

/// The files that a job read, and those whose appearance would change what it reads.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inputs {
    pub read: BTreeMap<String, String>,
    pub absent: BTreeSet<String>,
}

impl Inputs {
    /// Adds the names and contents of the files read to a key.
    pub fn extend(&self, key: Key) -> Key {
        self.read
            .iter()
            .fold(key.with("inputs"), |key, (path, digest)| {
                key.with(path).with(digest)
            })
    }
}

/// Hashes each file once in a build.
pub(crate) struct Digests {
    started: SystemTime,
    known: Mutex<HashMap<String, Option<Digest>>>,
}

impl Digests {
    pub fn new() -> Self {
        Self {
            started: SystemTime::now(),
            known: Mutex::default(),
        }
    }

    /// `None` if the file cannot be read.
    pub fn of(&self, path: &str) -> Option<Digest> {
        let known = || self.known.lock().expect("hashing does not panic");
        if let Some(digest) = known().get(path) {
            return *digest;
        }
        let digest = fs::read(path).ok().map(|bytes| digest(&bytes));
        *known().entry(path.to_owned()).or_insert(digest)
    }

    pub fn hex(&self, path: &str) -> Option<String> {
        Some(
            blake3::Hash::from_bytes(self.of(path)?)
                .to_hex()
                .as_str()
                .to_owned(),
        )
    }

    /// Whether the file was saved while this build ran. A result that read it may then belong to
    /// other contents than were hashed.
    pub fn changed_meanwhile(&self, path: &str) -> bool {
        let modified = fs::metadata(path).and_then(|file| file.modified());
        modified.map_or(true, |time| {
            (self.started..=SystemTime::now()).contains(&time)
        })
    }
}
