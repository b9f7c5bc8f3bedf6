//! What the preprocessor read, and where a new file would change that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::probes::{self, Probed, Probes};
use super::session::Session;
use super::settings::Settings;
use crate::cache::Trace;
use crate::error::Result;
use crate::sys::files;

/// Beyond so many places for a header, listing the folders is quicker than looking in each place.
const MAX_PLACES: usize = 4096;

/// The list's last target. A `-MD` of the user's puts another before it.
const TARGET: &str = "amdgpu-inputs";

/// The arguments that make clang list the files that it reads in `file`.
pub(crate) fn depfile_flags(file: &str) -> Vec<&str> {
    // These go past the driver, which in later clangs ignores `-MD` for HIP's device code.
    let flags = ["-dependency-file", file, "-MT", TARGET, "-sys-header-deps"];
    flags.map(|flag| ["-Xclang", flag]).concat()
}

/// The files that such a list names.
pub(crate) fn read_depfile(file: &Path) -> Result<BTreeSet<String>> {
    Ok(parse_depfile(&String::from_utf8_lossy(&files::read(file)?)))
}

fn parse_depfile(text: &str) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    let mut path = Vec::new();
    let (_, list) = text.split_once(&format!("{TARGET}:")).unwrap_or(("", text));
    let mut rest = list.as_bytes();
    loop {
        match rest {
            [b'\\', byte @ (b' ' | b'#'), after @ ..] | [b'$', byte @ b'$', after @ ..] => {
                path.push(*byte);
                rest = after;
            }
            [b'\\', b'\n' | b'\r', after @ ..] | [b' ' | b'\n' | b'\r', after @ ..] => {
                if !path.is_empty() {
                    paths.insert(String::from_utf8_lossy(&path).into_owned());
                    path.clear();
                }
                rest = after;
            }
            [byte, after @ ..] => {
                path.push(*byte);
                rest = after;
            }
            [] => break,
        }
    }
    paths.insert(String::from_utf8_lossy(&path).into_owned());
    paths.remove("");
    paths
}

/// The files that a run of the preprocessor read, and the folders in which it looked for them.
pub(crate) struct Includes<'a> {
    read: BTreeSet<String>,
    settings: &'a Settings,
    /// The folders of flags and of the user's own files. Clang's own come after those in a search,
    /// so nothing there can shadow them.
    folders: BTreeSet<PathBuf>,
    /// Each way in which an `#include` can have named a file that was read.
    names: Vec<PathBuf>,
    /// The files that are not in a folder which clang searches of its own accord.
    own: Vec<String>,
    /// What those files ask about.
    probed: Probed,
}

impl<'a> Includes<'a> {
    pub fn new(
        probes: &Probes,
        source: &str,
        mut read: BTreeSet<String>,
        settings: &'a Settings,
    ) -> Self {
        read.insert(source.to_owned());
        // Hundreds of headers are in a few folders, and paths are slow to compare.
        let mut by_folder: BTreeMap<_, Vec<&String>> = BTreeMap::new();
        for path in &read {
            if let Some(folder) = Path::new(path).parent() {
                by_folder.entry(folder.as_os_str()).or_default().push(path);
            }
        }
        let mut folders: BTreeSet<_> = settings.user_folders.iter().map(plain).collect();
        let mut searched: BTreeSet<_> = settings.system_folders.iter().map(plain).collect();
        let mut own = Vec::new();
        folders.extend(Path::new(source).parent().map(plain));
        for (folder, paths) in &by_folder {
            if is_own(Path::new(folder), settings) {
                folders.insert(plain(folder));
                own.extend(paths.iter().copied().cloned());
            } else {
                searched.insert(plain(folder));
            }
        }
        let mut probed = Probed::default();
        let mut read_too = Vec::new();
        own.iter()
            .for_each(|path| probed.add(&probes.in_file(path)));
        if probed.may_embed {
            add_embedding_places(&own, &mut folders, &mut read_too);
        }
        searched.extend(folders.iter().cloned());

        let mut names = Vec::new();
        for (folder, paths) in &by_folder {
            let folder = plain(folder);
            let starts = folder.ancestors().filter(|path| searched.contains(*path));
            for rest in starts.flat_map(|start| folder.strip_prefix(start)) {
                for header in paths {
                    names.extend(Path::new(header).file_name().map(|name| rest.join(name)));
                }
            }
        }
        read.extend(read_too);
        Self {
            read,
            settings,
            folders,
            names,
            own,
            probed,
        }
    }

    /// The trace of a run that is known to have used no [probe](probes).
    pub fn without_probes(self, current_dir: &Path) -> Trace {
        let mut trace = self.trace();
        if self.folders.len() * self.names.len() > MAX_PLACES {
            self.add_folders(&mut trace, &BTreeSet::new(), current_dir);
            return trace;
        }
        for folder in &self.folders {
            add_places(&mut trace, folder, &self.names);
        }
        trace
    }

    /// The trace of any run, whose macros on the command line were `defines`. Any new file in a
    /// searched folder may be one that a probe asked for, so those folders count whole.
    pub fn with_probes(mut self, session: &Session, defines: &str) -> Trace {
        let mut trace = self.trace();
        let mut probed = Probed::of(defines);
        probed.add(&self.probed);
        if probed.may_embed {
            self.folders.insert(PathBuf::new());
        }
        trace.is_open = probed.is_computed;
        // Cargo watches the searched folders, and a macro may hand a probe a name outside them.
        if probed.is_computed {
            let as_directives = format!("\n{defines}").replace("\n-D", "\n#define ");
            let texts = self.own.iter().map(|path| probes::text_of(path));
            for text in texts.chain([self.settings.macros.clone(), as_directives]) {
                if probes::add_leaving_names(&text, &mut probed.names).is_none() {
                    // Cargo cannot watch the package's root, so the script runs in every build.
                    trace.folders.insert(String::new());
                }
            }
        }
        self.add_folders(&mut trace, &probed.names, &session.current_dir);
        trace
    }

    /// Every name by which a file was included or, as far as the text shows, probed for.
    pub fn all_names(self) -> BTreeSet<PathBuf> {
        let mut names = BTreeSet::from_iter(self.names);
        for path in &self.read {
            names.extend(Probed::of(&probes::text_of(path)).names);
        }
        names
    }

    /// Makes each folder count whole, with a place for each of the `probed` names.
    fn add_folders(&self, trace: &mut Trace, probed: &BTreeSet<PathBuf>, current_dir: &Path) {
        // A folder's listing has no name that leaves it, and Cargo cannot watch the package whole.
        let leaves = |name: &&PathBuf| name.components().any(|part| part == Component::ParentDir);
        let leaving: Vec<_> = self.names.iter().filter(leaves).collect();
        for folder in &self.folders {
            trace.folders.insert(folder.to_string_lossy().into_owned());
            add_places(trace, folder, probed.iter().chain(leaving.iter().copied()));
            let real = std::fs::canonicalize(folder.join("."));
            if real.is_ok_and(|real| current_dir.starts_with(real)) {
                add_places(trace, folder, &self.names);
            } else {
                // A listing also leaves out what is in a cache's folder, or the build's own.
                let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
                let subfolders: BTreeSet<_> = entries.map(|entry| entry.file_name()).collect();
                let is_below = |name: &&PathBuf| {
                    let first = name.parent().and_then(|parent| parent.iter().next());
                    first.is_some_and(|first| subfolders.contains(first))
                };
                add_places(trace, folder, self.names.iter().filter(is_below));
            }
        }
    }

    fn trace(&self) -> Trace {
        Trace {
            read: self.read.clone(),
            folders: self.settings.frameworks.iter().cloned().collect(),
            // A forced header is looked for in the current folder first.
            places: self.settings.forced_headers.iter().cloned().collect(),
            ..Trace::default()
        }
    }
}

/// `#embed` looks beside the real path of the file that has it, and then in the current folder. Adds
/// those `folders`, and to `read` each of the `own` files by way of the path that was given, which in
/// another checkout leads to other data.
fn add_embedding_places(own: &[String], folders: &mut BTreeSet<PathBuf>, read: &mut Vec<String>) {
    folders.insert(PathBuf::new());
    let mut given_paths = BTreeSet::new();
    for path in own.iter().map(Path::new) {
        let Ok(mut real) = std::fs::canonicalize(path) else {
            continue;
        };
        real.pop();
        if path.is_symlink() {
            folders.insert(real);
        } else {
            given_paths.insert((real, plain(path.parent().unwrap_or(path))));
        }
    }
    for (real, given) in given_paths {
        let inside = own
            .iter()
            .flat_map(|path| Path::new(path).strip_prefix(&real));
        read.extend(inside.map(|rest| given.join(rest).to_string_lossy().into_owned()));
    }
}

fn add_places<'a>(trace: &mut Trace, folder: &Path, names: impl IntoIterator<Item = &'a PathBuf>) {
    for name in names {
        let place = folder.join(name);
        trace.places.insert(place.to_string_lossy().into_owned());
    }
}

/// A path with no `.` in it. The current folder is the empty path.
fn plain(path: impl AsRef<Path>) -> PathBuf {
    let parts = path.as_ref().components();
    parts.filter(|part| *part != Component::CurDir).collect()
}

/// Whether a folder is the user's, and not in one that clang searches of its own accord.
fn is_own(path: &Path, settings: &Settings) -> bool {
    let is_in = |folder: &String| path.starts_with(folder);
    settings.user_folders.iter().any(is_in) || !settings.system_folders.iter().any(is_in)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depfile_escapes_are_undone() {
        let text = "k.o amdgpu-inputs: my\\ kernels/é.cl \\\r\n  C:\\inc\\a\\#1.h $$b.h\n";
        assert_eq!(
            Vec::from_iter(parse_depfile(text)),
            ["$b.h", "C:\\inc\\a#1.h", "my kernels/é.cl"]
        );
    }
}
