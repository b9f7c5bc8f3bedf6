//! The contents of files as one build sees them, and whether they have changed under it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use super::key::{digest, hex};

/// A file's size, and the time of its last change.
pub(super) type Stamp = (u64, Option<SystemTime>);

/// A file as it was first read.
struct Seen {
    hash: Option<String>,
    stamp: Option<Stamp>,
}

/// Hashes each file once in a build.
pub(super) struct Snapshot {
    started: SystemTime,
    known: Mutex<BTreeMap<String, Seen>>,
}

/// The time at which a file was last written, renamed or given another time. Unlike the time of
/// modification, no program can set it.
#[cfg(unix)]
fn change_time(file: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let seconds = file.ctime().try_into().ok()?;
    let nanoseconds = file.ctime_nsec().try_into().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(std::time::Duration::new(seconds, nanoseconds))
}

#[cfg(not(unix))]
fn change_time(file: &Metadata) -> Option<SystemTime> {
    file.modified().ok()
}

pub(super) fn stamp(path: impl AsRef<Path>) -> Option<Stamp> {
    Some(stamp_of(&fs::metadata(path).ok()?))
}

fn stamp_of(file: &Metadata) -> Stamp {
    (file.len(), change_time(file))
}

impl Snapshot {
    pub fn new() -> Self {
        Self {
            started: SystemTime::now(),
            known: Mutex::default(),
        }
    }

    /// The file's hash when it was first asked for, or `None` if it could not be read. A link's real
    /// path follows it, since `#embed` looks beside that.
    pub fn hash(&self, path: &str) -> Option<String> {
        let known = || self.known.lock().expect("hashing does not panic");
        if let Some(seen) = known().get(path) {
            return seen.hash.clone();
        }
        let stamp = stamp(path);
        let mut hash = fs::read(path).ok().map(|bytes| hex(digest(&bytes)));
        if let Some(hash) = hash.as_mut().filter(|_| Path::new(path).is_symlink()) {
            *hash += &fs::canonicalize(path).unwrap_or_default().to_string_lossy();
        }
        let mut known = known();
        let seen = known.entry(path.into()).or_insert(Seen { hash, stamp });
        seen.hash.clone()
    }

    /// Whether a tool that read the file during this build may have seen other contents than
    /// were hashed.
    pub fn has_changed(&self, path: &str) -> bool {
        self.first_changed([path.to_owned()]).is_some()
    }

    /// The first of some files that [has changed](Self::has_changed).
    pub fn first_changed(&self, paths: impl IntoIterator<Item = String>) -> Option<String> {
        // Hundreds of headers are in a few folders, and the way to each is checked once.
        let mut checked = BTreeSet::new();
        paths.into_iter().find(|path| {
            let hashed = {
                let known = self.known.lock().expect("hashing does not panic");
                known.get(path).map(|seen| seen.stamp)
            };
            let file = fs::symlink_metadata(path).ok().filter(Metadata::is_file);
            let (now, way) = match (file, path.rsplit_once('/')) {
                (Some(file), Some((folder, _))) => (Some(stamp_of(&file)), folder),
                _ => (stamp(path), path.as_str()),
            };
            hashed.is_some_and(|hashed| hashed != now)
                || now.is_some_and(|(_, time)| self.is_in_build(time))
                || self.is_on_a_new_way(Path::new(way), &mut checked)
        })
    }

    /// Whether a link or a folder on the way to a file was put there during this build. The steps
    /// in `checked` were not.
    fn is_on_a_new_way(&self, path: &Path, checked: &mut BTreeSet<OsString>) -> bool {
        for step in path.ancestors() {
            if !checked.insert(step.into()) {
                break;
            }
            let facts = fs::symlink_metadata(step).ok();
            if facts.as_ref().is_some_and(|facts| self.was_moved(facts)) {
                return true;
            }
            // A link, and the start of a relative path, have a way of their own.
            let leads_on = facts.is_none_or(|facts| facts.is_symlink());
            if leads_on
                && let Ok(real) = fs::canonicalize(Path::new(".").join(step))
                && self.is_on_a_new_way(&real, checked)
            {
                return true;
            }
        }
        false
    }

    /// A new entry in a folder sets both of its times, and a move sets only the time of change.
    fn was_moved(&self, step: &Metadata) -> bool {
        self.is_recent(step) && (step.is_symlink() || change_time(step) != step.modified().ok())
    }

    /// Whether a file, or a folder's list of entries, changed during this build.
    pub fn is_recent(&self, file: &Metadata) -> bool {
        self.is_in_build(change_time(file))
    }

    fn is_in_build(&self, time: Option<SystemTime>) -> bool {
        time.is_some_and(|time| (self.started..=SystemTime::now()).contains(&time))
    }
}
