//! The files that decide a prebuilt bundle: those that were read, and those that would be if they
//! existed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::portable::Portable;
use crate::cache::{Inputs, digest, hex, is_absent};
use crate::clang::includes::Includes;
use crate::clang::probes::Probes;
use crate::clang::session::Session;
use crate::clang::settings::Settings;
use crate::compile::{Object, STRING_SOURCES};
use crate::error::{Result, bail, error};
use crate::sys::files;

/// What the compilers read for one bundle, by this machine's paths.
#[derive(Default)]
pub(crate) struct Reads {
    inputs: Inputs,
    /// One of each way to search for headers.
    searches: BTreeMap<[Vec<String>; 2], Arc<Settings>>,
    /// The folders of the toolchain's headers, and of the files that we write for it.
    foreign: BTreeSet<String>,
}

/// A record's files, by their [portable](Portable) paths.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Files {
    /// Each file's hash.
    pub(super) read: BTreeMap<String, String>,
    /// Paths that must hold no file or, if they end with `/`, no folder.
    pub(super) absent: BTreeSet<String>,
    /// Folders that must gain no file of one of the `names`, which headers were asked for by.
    pub(super) searched: BTreeSet<String>,
    pub(super) names: BTreeSet<String>,
    /// The files of those names that were there and were not read.
    pub(super) unread: BTreeSet<String>,
}

impl Reads {
    pub fn add(&mut self, session: &Session, object: &Object) {
        let local = |path: &String| session.memo.local(path);
        for inputs in object.sources.iter().chain(&object.named_by_flags) {
            let read = inputs.read.iter();
            let read = read.map(|(path, hash)| (local(path), hash.clone()));
            self.inputs.read.extend(read);
            self.inputs.absent.extend(inputs.absent.iter().map(local));
            let folders = inputs.folders.keys().map(|path| (local(path), None));
            self.inputs.folders.extend(folders);
            self.inputs.is_open |= inputs.is_open;
        }
        let ours = Path::new(&session.out_dir).join(STRING_SOURCES);
        self.foreign.insert(ours.to_string_lossy().into_owned());
        let hip_flags = session.toolchain.hip_header_flags();
        for settings in &object.settings {
            let [user, system] = [&settings.user_folders, &settings.system_folders];
            let is_hips = |folder: &&String| {
                Path::new(folder).has_root() && hip_flags.iter().any(|flag| flag.ends_with(*folder))
            };
            // A flag such as `--sysroot` can make a folder of the package one of the system's.
            let is_inside = |path: &Path| path.starts_with(&session.current_dir);
            let is_systems = |folder: &&String| {
                !is_inside(folder.as_ref()) || is_inside(session.toolchain.clang())
            };
            let foreign = system
                .iter()
                .filter(is_systems)
                .chain(user.iter().filter(is_hips));
            self.foreign.extend(foreign.cloned());
            let search = [user.clone(), system.clone()];
            self.searches.insert(search, settings.clone());
        }
    }

    fn is_foreign(&self, path: &str) -> bool {
        let is_in = |folder: &String| Path::new(path).starts_with(folder);
        self.foreign.iter().any(is_in)
    }
}

impl Files {
    /// The files of a bundle whose sources on disk are `sources`.
    pub fn new(reads: &Reads, sources: &[&str], portable: &Portable) -> Result<Self> {
        let inputs = &reads.inputs;
        if inputs.is_open {
            bail!(
                Config,
                "a source computes the name of a file that it looks for, in `__has_include` or \
                 `.include`; write the name out"
            );
        }
        let inside = |path: &str| {
            portable.path(path).ok_or_else(|| {
                error!(
                    Config,
                    "{path} is outside the package, where other people lack it; copy it in or \
                     into OUT_DIR, or name it by a relative path"
                )
            })
        };
        let mut record = Self::default();
        let read = inputs.read.keys().map(String::as_str);
        let read = read.filter(|path| !reads.is_foreign(path));
        let directives = Directives::in_files(inputs.read.keys());
        for path in read.chain(sources.iter().copied()) {
            let name = inside(path)?;
            let bytes = files::read(path)?;
            let compiled = inputs.read.get(path);
            if compiled.is_some_and(|hash| !hash.starts_with(&hex(digest(&bytes)))) {
                bail!(Io, "{path} changed during the build; try again");
            }
            let hash = match directives.may_embed(path, sources.contains(&path)) {
                true => exact_hash(&bytes),
                false => portable.hash(&name, &bytes),
            };
            record.read.insert(name, hash);
        }

        // A header that appeared in such a folder would go unseen.
        let searched = reads.searches.keys().flat_map(|[user, _]| user);
        for folder in searched.filter(|folder| !reads.is_foreign(folder)) {
            inside(folder)?;
        }

        let own = |path: &String| portable.path(path).filter(|_| !reads.is_foreign(path));
        record.absent = inputs.absent.iter().filter_map(own).collect();
        record.searched = inputs.folders.keys().filter_map(own).collect();
        if !record.searched.is_empty() {
            let probes = Probes::default();
            for settings in reads.searches.values() {
                let read = inputs.read.keys().cloned().collect();
                let names = Includes::new(&probes, "", read, settings).all_names();
                let names = names
                    .iter()
                    .filter_map(|name| portable.path(name.to_str()?));
                record.names.extend(names);
            }
        }
        let is_there = |place: &String| !is_absent(&portable.local(place));
        record.unread = record.places().filter(is_there).collect();
        Ok(record)
    }

    /// Each name in each searched folder, unless that was read.
    fn places(&self) -> impl Iterator<Item = String> {
        let places = self.searched.iter().flat_map(|folder| {
            let slash = if folder.is_empty() { "" } else { "/" };
            let folder = folder.trim_end_matches('/');
            self.names
                .iter()
                .map(move |name| format!("{folder}{slash}{name}"))
        });
        places.filter(|place| !self.read.contains_key(place))
    }

    /// The files that must stay the same, by this machine's paths.
    pub fn present(&self, portable: &Portable) -> impl Iterator<Item = String> {
        self.read.keys().map(|path| portable.local(path))
    }

    /// The paths that must stay empty, likewise.
    pub fn absent(&self, portable: &Portable) -> impl Iterator<Item = String> {
        let places = self.places().filter(|place| !self.unread.contains(place));
        let absent = self.absent.iter().cloned().chain(places);
        absent.map(|path| portable.local(&path))
    }

    /// What is no longer as it was recorded, if anything.
    pub fn first_difference(&self, portable: &Portable) -> Option<String> {
        for (name, hash) in &self.read {
            let path = portable.local(name);
            match files::read(&path) {
                Ok(bytes) if [portable.hash(name, &bytes), exact_hash(&bytes)].contains(hash) => {}
                Ok(_) => return Some(format!("{path} has changed")),
                Err(cause) => return Some(cause.to_string()),
            }
        }
        let new = self.absent(portable).find(|path| !is_absent(path))?;
        Some(format!("{new} is new, and a source may read from it"))
    }
}

/// The hash of a file that is data, whose line endings count.
fn exact_hash(bytes: &[u8]) -> String {
    format!("={}", hex(digest(bytes)))
}

/// The lines of a bundle's files that may name another file. Clang's list does not say how each was read.
#[derive(Default)]
struct Directives {
    including: String,
    embedding: String,
}

impl Directives {
    fn in_files<'a>(paths: impl Iterator<Item = &'a String>) -> Self {
        let mut all = Self::default();
        for path in paths {
            let bytes = files::read(path).unwrap_or_default();
            for line in String::from_utf8_lossy(&bytes).lines() {
                let mut marks = ["#", "%:", "??="].into_iter();
                let directive = marks.find_map(|mark| line.trim_start().strip_prefix(mark));
                let directive = directive.map(str::trim_start);
                if directive.is_some_and(|rest| rest.starts_with("embed"))
                    || line.to_ascii_lowercase().contains(".incbin")
                {
                    all.embedding += line;
                } else if line.contains("include") {
                    all.including += line;
                }
            }
        }
        all
    }

    /// A macro may give the name, so a file is text only if it is seen to be read as that.
    fn may_embed(&self, path: &str, is_source: bool) -> bool {
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let is_text = is_source || self.including.contains(name);
        !self.embedding.is_empty() && (!is_text || self.embedding.contains(name))
    }
}
