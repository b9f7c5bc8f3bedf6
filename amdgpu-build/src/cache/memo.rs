//! Jobs' results, remembered by all that decides them.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::inputs::{Inputs, Trace, is_absent, is_one_file, missing_folder};
use super::key::{Digest, Key};
use super::listing::Listing;
use super::snapshot::Snapshot;
use super::store::Store;
use crate::error::{Result, error};
use crate::sys::files;

/// Stands for the output folder in entries, so that profiles and projects share them.
const OUT_DIR: &str = "$OUT_DIR";

/// What a tool made, and what it said.
#[derive(Clone, Debug, Default)]
pub(crate) struct Product {
    pub bytes: Vec<u8>,
    pub warnings: String,
}

impl From<Vec<u8>> for Product {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            warnings: String::new(),
        }
    }
}

impl Product {
    pub fn of(value: &impl Serialize) -> Self {
        let bytes = rmp_serde::to_vec(value).expect("plain data encodes into memory");
        bytes.into()
    }

    /// Undoes [`of`](Self::of).
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        rmp_serde::from_slice(&self.bytes)
            .map_err(|cause| error!(Io, "cannot read back a job's result: {cause}"))
    }

    fn encode(&self) -> Vec<u8> {
        let len = (self.warnings.len() as u64).to_le_bytes();
        [&len, self.warnings.as_bytes(), &self.bytes].concat()
    }

    fn decode(entry: &[u8]) -> Option<Self> {
        let (len, rest) = entry.split_first_chunk()?;
        let (warnings, bytes) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
        Some(Self {
            bytes: bytes.to_vec(),
            warnings: String::from_utf8(warnings.to_vec()).ok()?,
        })
    }
}

/// The cache, as one build uses it.
pub(crate) struct Memo {
    store: Store,
    out_dir: String,
    /// The folders that the build itself writes to.
    own_folders: Vec<PathBuf>,
    snapshot: Snapshot,
    listings: Mutex<HashMap<String, Option<String>>>,
    /// The size of the large files that this build has used.
    file_bytes: AtomicUsize,
}

impl Memo {
    pub fn new(store: Store, out_dir: &str, scratch: &Path) -> Self {
        let mut own_folders = vec![out_dir.into(), scratch.into()];
        own_folders.extend(store.dir().map(Path::to_owned));
        Self {
            store,
            out_dir: out_dir.to_owned(),
            own_folders,
            snapshot: Snapshot::new(),
            listings: Mutex::default(),
            file_bytes: AtomicUsize::new(0),
        }
    }

    /// `text` as entries hold it, with nothing that depends on the output folder.
    pub fn portable(&self, text: &str) -> String {
        text.replace(&self.out_dir, OUT_DIR)
    }

    /// Undoes [`portable`](Self::portable) for a tool's output.
    pub fn restored(&self, text: &str) -> String {
        text.replace(OUT_DIR, &self.out_dir)
    }

    /// Undoes [`portable`](Self::portable) for a path.
    pub fn local(&self, path: &str) -> String {
        match path.strip_prefix(OUT_DIR) {
            Some(rest) => format!("{}{rest}", self.out_dir),
            None => path.to_owned(),
        }
    }

    /// Adds the contents of files to a key.
    pub fn with_files(
        &self,
        mut key: Key,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<Key> {
        for path in paths {
            let path = files::utf8(path.as_ref())?;
            let Some(hash) = self.snapshot.hash(path) else {
                files::read(path)?;
                return Err(error!(Io, "{path} changed during the build; build again"));
            };
            key = key.with(hash);
        }
        Ok(key)
    }

    /// One hash of the names of all files under `folder`, if it can be taken.
    pub fn listing(&self, folder: &str) -> Option<String> {
        let mut listings = self.listings.lock().expect("listing does not panic");
        let take = || self.recall_or_list(Path::new(folder));
        listings.entry(folder.into()).or_insert_with(take).clone()
    }

    /// A large folder, such as the system's headers, is read again only if a part of it has changed.
    fn recall_or_list(&self, folder: &Path) -> Option<String> {
        let real = fs::canonicalize(folder.join(".")).unwrap_or_default();
        let key = Key::new("listing").with(real.as_os_str().as_encoded_bytes());
        let known = self.lookup(&key).and_then(|entry| entry.value().ok());
        if let Some(Listing { hash, .. }) = known.filter(Listing::still_holds) {
            return Some(hash);
        }
        let listing = Listing::take(&real, &self.own_folders, &self.snapshot)?;
        if listing.is_worth_keeping() {
            self.store(&key, None, &Product::of(&listing));
        }
        Some(listing.hash)
    }

    pub fn lookup(&self, key: &Key) -> Option<Product> {
        Product::decode(&self.store.get(&key.finish())?)
    }

    /// Stores what was made from `inputs`, unless they may have been different meanwhile.
    pub fn store<'a>(
        &self,
        key: &Key,
        inputs: impl IntoIterator<Item = &'a Inputs>,
        product: &Product,
    ) {
        if self.are_steady(&Vec::from_iter(inputs)) {
            self.store.put(&key.finish(), &product.encode());
        }
    }

    /// The result of a job that `key` wholly decides.
    pub fn cached<'a, E>(
        &self,
        key: &Key,
        inputs: impl IntoIterator<Item = &'a Inputs>,
        job: impl FnOnce() -> Result<Product, E>,
    ) -> Result<Product, E> {
        if let Some(product) = self.lookup(key) {
            return Ok(product);
        }
        let product = job()?;
        self.store(key, inputs, &product);
        Ok(product)
    }

    /// The result of a job that also reads files which are known only once it has run.
    pub fn traced<E>(
        &self,
        key: &Key,
        job: impl FnOnce() -> Result<(Product, Trace), E>,
    ) -> Result<(Product, Inputs), E> {
        if let Some(hit) = self.recall(key) {
            return Ok(hit);
        }
        let (product, trace) = job()?;
        let inputs = self.remember(key, &product, &trace);
        Ok((product, inputs))
    }

    /// What was [remembered](Self::remember), if its files are still the same.
    pub fn recall(&self, key: &Key) -> Option<(Product, Inputs)> {
        let entry = self.lookup(&key.clone().with("inputs"))?;
        let inputs = entry.value().ok().filter(|all| self.still_hold(all))?;
        Some((self.lookup(&key.clone().with(&entry.bytes))?, inputs))
    }

    /// Stores a job's result with the files that it depends on, and gives what is in those.
    pub fn remember(&self, key: &Key, product: &Product, trace: &Trace) -> Inputs {
        let inputs = self.record(trace);
        if self.are_steady(&[&inputs]) {
            self.remember_steady(key, product, &inputs);
        }
        inputs
    }

    /// Does so for `inputs` that were found [steady](Self::are_steady) after the job.
    pub fn remember_steady(&self, key: &Key, product: &Product, inputs: &Inputs) {
        if !inputs.is_open {
            // Builds that share the cache may write these two entries in turns.
            let entry = Product::of(inputs);
            self.store(&key.clone().with(&entry.bytes), None, product);
            self.store(&key.clone().with("inputs"), None, &entry);
        }
    }

    /// The place in the cache of a large file with this hash, for a tool to read.
    pub fn file(&self, digest: &Digest) -> Option<PathBuf> {
        let (path, len) = self.store.file(digest)?;
        self.file_bytes.fetch_add(len, Ordering::Relaxed);
        Some(path)
    }

    /// Stores such a file, if there is [room](Self::has_room_for_files).
    pub fn store_file(&self, digest: &Digest, bytes: &[u8]) -> Option<PathBuf> {
        if !self.has_room_for_files() {
            return None;
        }
        self.file_bytes.fetch_add(bytes.len(), Ordering::Relaxed);
        self.store.put_file(digest, bytes)
    }

    /// Whether this build's large files fill less than a quarter of the cache. More would push out
    /// objects, which save more time for their size.
    pub fn has_room_for_files(&self) -> bool {
        (self.file_bytes.load(Ordering::Relaxed) as u64) < self.store.capacity() / 4
    }

    /// What is at each of a trace's paths.
    pub fn record(&self, trace: &Trace) -> Inputs {
        let mut inputs = Inputs {
            is_open: trace.is_open,
            ..Inputs::default()
        };
        let mut firsts = HashMap::new();
        for path in &trace.read {
            // Clang misspells a name that has a backslash or is not Unicode.
            let hash = self.snapshot.hash(path);
            inputs.is_open |= hash.is_none();
            let first = *firsts.entry(hash.clone()).or_insert(path);
            if first != path {
                let twins = (
                    self.portable(first),
                    self.portable(path),
                    is_one_file(first, path),
                );
                inputs.twins.push(twins);
            }
            inputs
                .read
                .insert(self.portable(path), hash.unwrap_or_default());
        }
        let mut folders = HashMap::new();
        for place in trace.places.difference(&trace.read) {
            let folder = Path::new(place).parent().unwrap_or(Path::new(""));
            let missing = folders.entry(folder.as_os_str());
            if let Some(missing) = missing.or_insert_with(|| missing_folder(folder)) {
                inputs.absent.insert(self.portable(missing));
            } else if !Path::new(place).is_file() || self.snapshot.has_changed(place) {
                // A file that the job passed over may only have come too late.
                inputs.absent.insert(self.portable(place));
            }
        }
        for folder in &trace.folders {
            let listing = self.listing(folder);
            inputs.folders.insert(self.portable(folder), listing);
        }
        inputs
    }

    fn still_hold(&self, inputs: &Inputs) -> bool {
        let is_same_file = |(path, hash): (&String, &String)| {
            self.snapshot.hash(&self.local(path)).as_ref() == Some(hash)
        };
        let is_same_folder = |(path, listing): (&String, &Option<String>)| {
            listing.is_some() && self.listing(&self.local(path)) == *listing
        };
        let is_same_pair = |(a, b, was_one): &(String, String, bool)| {
            is_one_file(&self.local(a), &self.local(b)) == *was_one
        };
        inputs.read.iter().all(is_same_file)
            && inputs.twins.iter().all(is_same_pair)
            && inputs
                .absent
                .iter()
                .all(|path| is_absent(&self.local(path)))
            && inputs.folders.iter().all(is_same_folder)
    }

    /// One of `inputs` that has changed or appeared since the build began.
    pub fn changed<'a>(&self, inputs: impl IntoIterator<Item = &'a Inputs>) -> Option<String> {
        // Sources and targets share most of their headers.
        let mut read = BTreeSet::new();
        let mut absent = BTreeSet::new();
        for inputs in inputs {
            read.extend(inputs.read.keys());
            absent.extend(&inputs.absent);
        }
        let mut absent = absent.into_iter().map(|path| self.local(path));
        self.snapshot
            .first_changed(read.into_iter().map(|path| self.local(path)))
            .or_else(|| absent.find(|path| !is_absent(path)))
    }

    /// Whether the jobs so far can have seen only what `inputs` say. Asking for many jobs at once
    /// looks at each file once.
    pub fn are_steady(&self, inputs: &[&Inputs]) -> bool {
        self.changed(inputs.iter().copied()).is_none() && self.folders_are_quiet(inputs)
    }

    /// Whether no file can have come and gone where one would matter. A folder that the build
    /// writes in cannot tell, and is passed over.
    fn folders_are_quiet(&self, inputs: &[&Inputs]) -> bool {
        let mut folders = BTreeSet::new();
        for inputs in inputs {
            let parents = inputs
                .absent
                .iter()
                .flat_map(|path| Path::new(path).parent());
            folders.extend(parents.map(Path::as_os_str));
            folders.extend(inputs.folders.keys().map(OsStr::new));
        }
        folders.into_iter().all(|folder| {
            let folder = Path::new(&self.local(&folder.to_string_lossy())).join(".");
            if !fs::metadata(&folder).is_ok_and(|folder| self.snapshot.is_recent(&folder)) {
                return true;
            }
            let folder = fs::canonicalize(&folder).unwrap_or(folder);
            let mut own_folders = self.own_folders.iter().flat_map(fs::canonicalize);
            own_folders.any(|own| own.starts_with(&folder))
        })
    }
}
