//! The cache on disk.
//!
//! An entry is one file, named by its key and renamed into place, that starts with a checksum.
//! One that a tool is to read is named by its checksum instead. Every failure here counts as a
//! miss, so a damaged or read-only cache only costs time.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::key::{Digest, hex};
use crate::error::{Result, error};
use crate::sys::{env, files};

const DEFAULT_LIMIT: u64 = 1 << 30;
/// The ledger grows by a byte for each block stored, so its length tells the cache's size with no
/// lock and no directory walk.
const LEDGER: &str = "ledger-v1";
const ENTRIES: &str = "entries-v1";
const BLOCK: u64 = 4096;
/// A hit renews an entry's time only when that is older than this.
const RENEWAL: Duration = Duration::from_secs(600);

/// Where the caller wants the cache.
#[derive(Clone, Debug, Default)]
pub(crate) enum Location {
    #[default]
    FromEnvironment,
    Dir(PathBuf),
    Off,
}

#[derive(Clone)]
pub(crate) struct Store {
    dir: Option<PathBuf>,
    limit: u64,
}

impl Store {
    pub fn open(location: &Location) -> Result<Self> {
        let limit =
            env::text("AMDGPU_CACHE_SIZE").map_or(Ok(DEFAULT_LIMIT), |size| parse_size(&size))?;
        let dir = match location {
            Location::Dir(dir) => Some(dir.clone()),
            Location::Off => None,
            Location::FromEnvironment => match env::path("AMDGPU_CACHE_DIR") {
                Some(dir) if dir.as_os_str().eq_ignore_ascii_case("off") => None,
                dir => dir.or_else(env::default_cache_dir),
            },
        };
        let dir = if limit > 0 { dir } else { None };
        Ok(Self { dir, limit })
    }

    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// How many bytes the cache may hold.
    pub fn capacity(&self) -> u64 {
        self.dir().map_or(0, |_| self.limit)
    }

    fn path(&self, key: &Digest) -> Option<PathBuf> {
        let name = hex(*key);
        Some(self.dir()?.join(ENTRIES).join(&name[..1]).join(&name))
    }

    pub fn get(&self, key: &Digest) -> Option<Vec<u8>> {
        let path = self.path(key)?;
        let entry = fs::read(&path).ok()?;
        let (sum, value) = entry.split_first_chunk::<32>()?;
        if blake3::keyed_hash(key, value) != *sum {
            return None;
        }
        renew(&path)?;
        Some(value.to_vec())
    }

    /// The path and the size of the entry whose contents have this hash.
    pub fn file(&self, hash: &Digest) -> Option<(PathBuf, usize)> {
        let path = self.path(hash)?;
        let mut hasher = blake3::Hasher::new();
        // Reading in pieces spares the page faults of a large buffer.
        let mut file = File::open(&path).ok()?;
        let mut piece = vec![0; 1 << 18];
        while let len @ 1.. = file.read(&mut piece).ok()? {
            hasher.update(&piece[..len]);
        }
        if hasher.finalize() != *hash {
            return None;
        }
        renew(&path)?;
        Some((path, hasher.count() as usize))
    }

    /// Stores `bytes` as they are, under their `hash`.
    pub fn put_file(&self, hash: &Digest, bytes: &[u8]) -> Option<PathBuf> {
        let path = self.path(hash)?;
        store(self.dir()?, &path, bytes).ok()?;
        Some(path)
    }

    pub fn put(&self, key: &Digest, value: &[u8]) {
        if let (Some(dir), Some(path)) = (&self.dir, self.path(key)) {
            let entry = [blake3::keyed_hash(key, value).as_bytes(), value].concat();
            drop(store(dir, &path, &entry));
        }
    }

    /// Removes the least recently used entries if the cache has outgrown its limit.
    pub fn trim(&self) {
        if let Some(dir) = &self.dir
            && fs::metadata(dir.join(LEDGER)).is_ok_and(|ledger| ledger.len() * BLOCK > self.limit)
        {
            drop(evict(dir, self.limit / 5 * 4 / BLOCK));
        }
    }
}

fn renew(path: &Path) -> Option<()> {
    let age = fs::metadata(path).ok()?.modified().ok()?.elapsed();
    if age.is_ok_and(|age| age > RENEWAL) {
        let file = File::options().write(true).open(path);
        drop(file.and_then(|file| file.set_modified(SystemTime::now())));
    }
    Some(())
}

fn store(dir: &Path, path: &Path, entry: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(dir))?;
    // Booked first, so that what a killed build leaves behind is counted too.
    let blocks = vec![0; entry.len().div_ceil(BLOCK as usize)];
    File::options()
        .create(true)
        .append(true)
        .open(dir.join(LEDGER))?
        .write_all(&blocks)?;
    files::write_atomically(path, entry)
}

fn evict(dir: &Path, blocks_to_keep: u64) -> io::Result<()> {
    let ledger = File::options().write(true).open(dir.join(LEDGER))?;
    let booked = ledger.metadata()?.len();
    let shards = fs::read_dir(dir.join(ENTRIES))?.flatten();
    let files = shards
        .filter_map(|shard| fs::read_dir(shard.path()).ok())
        .flatten()
        .flatten();
    let mut entries: Vec<_> = files
        .filter_map(|file| {
            let facts = file.metadata().ok()?;
            Some((
                facts.modified().ok()?,
                facts.len().div_ceil(BLOCK),
                file.path(),
            ))
        })
        .collect();
    entries.sort();
    let mut blocks: u64 = entries.iter().map(|(_, blocks, _)| blocks).sum();
    for (_, size, path) in entries {
        if blocks > blocks_to_keep && (fs::remove_file(&path).is_ok() || !path.exists()) {
            blocks -= size;
        }
    }
    let booked_meanwhile = ledger.metadata()?.len().saturating_sub(booked);
    ledger.set_len(blocks + booked_meanwhile)
}

fn parse_size(text: &str) -> Result<u64> {
    let lower = text.to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = lower[number.len()..]
        .trim_end_matches('b')
        .trim_end_matches('i');
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == unit);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(power as i32)) as u64)
        }
        _ => Err(error!(
            Config,
            "AMDGPU_CACHE_SIZE is `{text}`; give a size such as 500M or 2G, or 0 for no cache"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::digest;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (text, bytes) in [
            ("0", 0),
            ("4096", 4096),
            ("500M", 500 << 20),
            ("1.5 GiB", 3 << 29),
            ("2kb", 2048),
        ] {
            assert_eq!(parse_size(text).unwrap(), bytes, "{text}");
        }
        for text in ["much", "-1G", "1,5G", "3X"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn trimming_drops_the_oldest_entries_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("notes.txt"), [0; 100_000]).unwrap();
        let cache = Store {
            dir: Some(dir.path().into()),
            limit: 10 * BLOCK,
        };
        for n in 0..20u8 {
            cache.put(&digest(&[n]), &[n; 100]);
            let file = File::options()
                .write(true)
                .open(cache.path(&digest(&[n])).unwrap())
                .unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(n.into()))
                .unwrap();
        }
        assert!(cache.get(&digest(&[0])).is_some());
        cache.trim();
        let kept: Vec<_> = (0..20)
            .filter(|n| cache.get(&digest(&[*n])).is_some())
            .collect();
        assert_eq!(kept, [0, 13, 14, 15, 16, 17, 18, 19]);
        assert!(dir.path().join("notes.txt").exists());
    }
}
