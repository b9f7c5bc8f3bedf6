//! One hash of the names of all files in and under a folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::key::{Key, hex};
use super::snapshot::Snapshot;

/// Listing more entries than this takes longer than asking the preprocessor again.
const MAX_ENTRIES: usize = 100_000;

/// The hash, without the `skipped` folders, Git's, and those that are marked as caches, as Cargo's
/// `target` is. `None` if the folder is too large, or gained a file during this build.
pub(super) fn listing(root: &Path, skipped: &[PathBuf], snapshot: &Snapshot) -> Option<String> {
    let mut seen: HashSet<PathBuf> = skipped.iter().flat_map(fs::canonicalize).collect();
    // A folder that was asked for is listed, even if the build writes to it.
    if let Ok(real) = fs::canonicalize(root.join(".")) {
        seen.remove(&real);
    }
    let mut names = Vec::new();
    let mut entries_left = MAX_ENTRIES;
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let Ok(real) = fs::canonicalize(root.join(".").join(&folder)) else {
            continue;
        };
        if !seen.insert(real.clone()) {
            continue;
        }
        let is_recent = fs::metadata(&real).is_ok_and(|folder| snapshot.is_recent(&folder));
        let mut entries: Vec<_> = fs::read_dir(&real)
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        entries_left = entries_left.checked_sub(entries.len())?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let kind = entry.file_type().ok()?;
            let name = folder.join(entry.file_name());
            if kind.is_dir() || kind.is_symlink() && entry.path().is_dir() {
                if entry.file_name() != ".git" && !entry.path().join("CACHEDIR.TAG").exists() {
                    folders.push(name);
                }
            } else if is_recent && snapshot.is_recent(&entry.metadata().ok()?) {
                return None;
            } else if kind.is_file() || entry.path().is_file() {
                names.extend_from_slice(name.as_os_str().as_encoded_bytes());
                names.push(0);
            }
        }
    }
    Some(hex(Key::new("listing").with(names).finish()))
}
