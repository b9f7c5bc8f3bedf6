//! What the preprocessor read, and where a new file would change that.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::settings::Settings;
use crate::cache::Trace;
use crate::error::Result;
use crate::sys::files;

/// The preprocessor's ways to ask whether a file exists. Clang lists only the files that do.
pub(crate) const PROBES: [&str; 3] = ["__has_include_next", "__has_include", "__has_embed"];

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
    let mut path = String::new();
    let (_, list) = text.split_once(&format!("{TARGET}:")).unwrap_or(("", text));
    let mut chars = list.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => path.extend(chars.next()),
            ('\\', Some('\n' | '\r')) | (' ' | '\n' | '\r', _) => {
                paths.insert(std::mem::take(&mut path));
            }
            _ => path.push(c),
        }
    }
    paths.insert(path);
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
    names: BTreeSet<PathBuf>,
}

impl<'a> Includes<'a> {
    pub fn new(source: &str, mut read: BTreeSet<String>, settings: &'a Settings) -> Self {
        let mut folders: BTreeSet<_> = settings.user_folders.iter().map(plain).collect();
        let mut searched: BTreeSet<_> = settings.system_folders.iter().map(plain).collect();
        read.insert(source.to_owned());
        for path in &read {
            let list = match path == source || is_own(path, settings) {
                true => &mut folders,
                false => &mut searched,
            };
            list.extend(plain(path).parent().map(Path::to_owned));
        }
        searched.extend(folders.iter().cloned());

        let mut names = BTreeSet::new();
        for header in read.iter().filter(|path| *path != source).map(plain) {
            for folder in header.ancestors().filter(|path| searched.contains(*path)) {
                names.extend(header.strip_prefix(folder).map(Path::to_owned));
            }
        }
        Self {
            read,
            settings,
            folders,
            names,
        }
    }

    /// The trace of a run that is known to have used none of the [`PROBES`].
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
    pub fn with_probes(self, defines: &str, current_dir: &Path) -> Trace {
        let mut trace = self.trace();
        let mut probed = BTreeSet::new();
        trace.is_open = probed_names(defines, &mut probed).is_none();
        let mut texts = Vec::new();
        for path in self.read.iter().filter(|path| is_own(path, self.settings)) {
            let bytes = files::read(path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            trace.is_open |= probed_names(&text, &mut probed).is_none();
            texts.push(text);
        }
        // Cargo watches the searched folders, and a macro may hand a probe a name outside them.
        if trace.is_open {
            probed.extend(texts.iter().flat_map(|text| leaving_names(text)));
        }
        self.add_folders(&mut trace, &probed, current_dir);
        trace
    }

    /// Every name by which a file was included or, as far as the text shows, probed for.
    pub fn all_names(mut self) -> BTreeSet<PathBuf> {
        for path in &self.read {
            let bytes = files::read(path).unwrap_or_default();
            probed_names(&String::from_utf8_lossy(&bytes), &mut self.names);
        }
        self.names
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
            // A forced header is looked for in the current folder first.
            places: self.settings.forced_headers.iter().cloned().collect(),
            ..Trace::default()
        }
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

/// Whether a file is the user's, and not in a folder that clang searches of its own accord.
fn is_own(path: &str, settings: &Settings) -> bool {
    let is_in = |folder: &String| Path::new(path).starts_with(folder);
    settings.user_folders.iter().any(is_in) || !settings.system_folders.iter().any(is_in)
}

/// Adds the names that `text` probes for. `None` if a macro may supply one.
///
/// This only adds to what the folders' listings find: the names outside those folders.
fn probed_names(text: &str, names: &mut BTreeSet<PathBuf>) -> Option<()> {
    let text = text.replace("\\\n", "").replace("\\\r\n", "");
    let mut is_complete = true;
    for (at, _) in text.match_indices("__has") {
        let (before, from) = text.split_at(at);
        let Some(rest) = PROBES.iter().find_map(|probe| from.strip_prefix(probe)) else {
            // A macro may paste the rest of a probe's name to its start.
            let mut words = from.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let word = words.next().unwrap_or_default();
            is_complete &= !PROBES.iter().any(|probe| probe.starts_with(word));
            continue;
        };
        let operand = rest.trim_start().strip_prefix('(').map(str::trim_start);
        match operand.and_then(|operand| operand.strip_prefix(['"', '<'])) {
            Some(name) => {
                names.extend(name.split(['"', '>', '\n']).next().map(PathBuf::from));
                // In a macro's body, its parameters are replaced between `<` and `>` too.
                let line = before.rsplit('\n').next().unwrap_or_default();
                let is_angled = operand.is_some_and(|operand| operand.starts_with('<'));
                is_complete &= !(is_angled && is_function_macro(line));
            }
            None => {
                // These test for the probe, or stand in for it where a compiler has none.
                let before = before.trim_end_matches([' ', '\t', '(']);
                let words = ["defined", "ifdef", "ifndef", "define", "//", "/*"];
                is_complete &= words.iter().any(|word| before.ends_with(word));
            }
        }
    }
    is_complete.then_some(())
}

/// Whether a line starts to define a macro with parameters.
fn is_function_macro(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
    let rest = directive.and_then(|directive| directive.strip_prefix("define"));
    let name = rest.and_then(|rest| rest.split_whitespace().next());
    name.is_some_and(|name| name.contains('('))
}

/// The names with `../` that the directives in `text` spell out.
fn leaving_names(text: &str) -> impl Iterator<Item = PathBuf> {
    let directives = text
        .lines()
        .filter(|line| line.trim_start().starts_with('#'));
    let names = directives.flat_map(|line| line.split(['"', '<', '>']).skip(1));
    names.filter(|name| name.contains("../")).map(PathBuf::from)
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

    #[test]
    fn probed_names_are_listed_unless_computed() {
        let mut names = BTreeSet::new();
        let text = "#if defined(__has_include) && __has_embed( \"a\") || __has_include_next(<b/c>)";
        assert_eq!(probed_names(text, &mut names), Some(()));
        assert_eq!(Vec::from_iter(&names), ["a", "b/c"].map(Path::new));
        for text in [
            "#if __has_include(NAME)",
            "#define HAS __has_include",
            "#define HAS(name) __has_include(<../name>)",
        ] {
            assert_eq!(probed_names(text, &mut names), None, "{text}");
        }
    }
}
