//! One hash of the names of all files in and under a folder.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::key::{Key, hex};
use super::snapshot::{Snapshot, Stamp, stamp};

/// Listing more entries than this takes longer than asking the preprocessor again.
const MAX_ENTRIES: usize = 100_000;
/// Listing fewer entries than this takes no longer than looking in the cache.
const FEW_ENTRIES: usize = 100;
/// A folder may change again within this time, and keep its stamp.
const COARSEST_CLOCK: Duration = Duration::from_secs(3);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Listing {
    pub hash: String,
    /// Each folder, and what each link leads to. No name comes or goes unless one of these changes.
    stamps: Vec<(String, Option<Stamp>)>,
    entries: usize,
    /// Whether the stamps do not tell all, as when the build itself writes under the folder.
    is_unsettled: bool,
}

impl Listing {
    /// Lists `root`, a canonical path, without the `skipped` folders, Git's, and what is in those
    /// marked as caches, as Cargo's `target` is. `None` if the folder is too large, or gained a file
    /// during this build.
    pub fn take(root: &Path, skipped: &[PathBuf], snapshot: &Snapshot) -> Option<Self> {
        let mut skipped: HashSet<PathBuf> = skipped.iter().flat_map(fs::canonicalize).collect();
        // A folder that was asked for is listed, even if the build writes to it.
        skipped.remove(root);
        // Each real folder, with the name that it was listed under.
        let mut seen = HashMap::new();
        let mut listing = Self::default();
        let mut names = Vec::new();
        let mut unlisted = Vec::new();
        let mut folders = vec![(PathBuf::new(), root.to_owned())];
        while let Some((folder, real)) = folders.pop() {
            if skipped.contains(&real) {
                listing.is_unsettled = true;
                continue;
            }
            // A second way to a folder gives each of its files another name.
            if let Some(first) = seen.get(&real) {
                unlisted.push((folder, PathBuf::clone(first)));
                continue;
            }
            seen.insert(real.clone(), folder.clone());
            listing.note(&real);
            let is_recent = fs::metadata(&real).is_ok_and(|folder| snapshot.is_recent(&folder));
            let entries = fs::read_dir(&real).into_iter().flatten().flatten();
            let mut entries: Vec<_> = entries.map(|entry| (entry.file_name(), entry)).collect();
            listing.entries += entries.len();
            if listing.entries > MAX_ENTRIES {
                return None;
            }
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            names.extend_from_slice(folder.as_os_str().as_encoded_bytes());
            let start = names.len();
            for (name, entry) in entries {
                let kind = entry.file_type().ok()?;
                if kind.is_symlink() {
                    listing.note(&entry.path());
                }
                if kind.is_dir() || kind.is_symlink() && entry.path().is_dir() {
                    let path = entry.path();
                    if name == ".git" {
                        continue;
                    } else if path.join("CACHEDIR.TAG").exists() {
                        listing.note(&path);
                        unlisted.push((folder.join(name), PathBuf::new()));
                    } else if kind.is_dir() {
                        folders.push((folder.join(name), path));
                    } else {
                        folders.push((folder.join(name), fs::canonicalize(path).ok()?));
                    }
                } else if is_recent && snapshot.is_recent(&entry.metadata().ok()?) {
                    return None;
                } else if kind.is_file() || entry.path().is_file() {
                    names.push(0);
                    names.extend_from_slice(name.as_encoded_bytes());
                }
            }
            // A folder with no files counts for nothing.
            match names.len() == start {
                true => names.truncate(start - folder.as_os_str().len()),
                false => names.extend([0, 0]),
            }
        }
        let key = Key::new("listing")
            .with(names)
            .with(format!("{unlisted:?}"));
        listing.hash = hex(key.finish());
        Some(listing)
    }

    fn note(&mut self, path: &Path) {
        let stamp = stamp(path);
        let is_old = |(_, time): Stamp| {
            let age = time.and_then(|time| time.elapsed().ok());
            age.is_some_and(|age| age > COARSEST_CLOCK)
        };
        match path.to_str() {
            Some(path) if stamp.is_none_or(is_old) => self.stamps.push((path.to_owned(), stamp)),
            _ => self.is_unsettled = true,
        }
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.entries > FEW_ENTRIES && !self.is_unsettled
    }

    pub fn still_holds(&self) -> bool {
        self.stamps.iter().all(|(path, then)| stamp(path) == *then)
    }
}
