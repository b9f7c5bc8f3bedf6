//! The files that a text asks the preprocessor about. Clang lists only those that exist.
//!
//! This only adds to what the folders' listings find: the names outside those folders.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::sys::files;

/// The preprocessor's ways to ask whether a file exists.
pub(crate) const PROBES: [&str; 3] = ["__has_include_next", "__has_include", "__has_embed"];

/// What a text probes for.
#[derive(Default)]
pub(super) struct Probed {
    pub names: BTreeSet<PathBuf>,
    /// Whether a macro may supply a name.
    pub is_computed: bool,
    /// Whether it may have `#embed` or `__has_embed`, which search in places of their own.
    pub may_embed: bool,
}

/// Reads each file once in a build, since sources and targets share most of their headers.
#[derive(Default)]
pub(crate) struct Probes(Mutex<HashMap<String, Arc<Probed>>>);

impl Probes {
    pub(super) fn in_file(&self, path: &str) -> Arc<Probed> {
        let known = || self.0.lock().expect("a look-up does not panic");
        if let Some(probed) = known().get(path) {
            return probed.clone();
        }
        let probed = Arc::new(Probed::of(&text_of(path)));
        known().insert(path.to_owned(), probed.clone());
        probed
    }
}

pub(super) fn text_of(path: &str) -> String {
    String::from_utf8_lossy(&files::read(path).unwrap_or_default()).into_owned()
}

fn joined(text: &str) -> String {
    text.replace("\\\n", "").replace("\\\r\n", "")
}

impl Probed {
    pub fn of(text: &str) -> Self {
        let text = joined(text);
        let mut probed = Self::default();
        for (at, word) in text.match_indices("embed") {
            let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let before = text[..at].trim_end_matches('_').trim_end_matches("__has");
            probed.may_embed |=
                !before.ends_with(in_word) && !text[at + word.len()..].starts_with(in_word);
        }
        for (at, _) in text.match_indices("__has") {
            let (before, from) = text.split_at(at);
            let Some(rest) = PROBES.iter().find_map(|probe| from.strip_prefix(probe)) else {
                // A macro may paste the rest of a probe's name to its start.
                let mut words = from.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                let word = words.next().unwrap_or_default();
                probed.is_computed |= PROBES.iter().any(|probe| probe.starts_with(word));
                continue;
            };
            let operand = rest.trim_start().strip_prefix('(').map(str::trim_start);
            match operand.and_then(|operand| operand.strip_prefix(['"', '<'])) {
                Some(name) => {
                    let name = name.split(['"', '>', '\n']).next();
                    probed.names.extend(name.map(PathBuf::from));
                    // In a macro's body, its parameters are replaced between `<` and `>` too.
                    let line = before.rsplit('\n').next().unwrap_or_default();
                    let is_angled = operand.is_some_and(|operand| operand.starts_with('<'));
                    probed.is_computed |= is_angled && is_function_macro(line);
                }
                None => {
                    // These test for the probe, or stand in for it where a compiler has none.
                    let before = before.trim_end_matches([' ', '\t', '(']);
                    let words = ["defined", "ifdef", "ifndef", "define", "//", "/*"];
                    probed.is_computed |= !words.iter().any(|word| before.ends_with(word));
                }
            }
        }
        probed
    }

    pub fn add(&mut self, other: &Self) {
        self.names.extend(other.names.iter().cloned());
        self.is_computed |= other.is_computed;
        self.may_embed |= other.may_embed;
    }
}

/// Whether a line starts to define a macro with parameters.
fn is_function_macro(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
    let rest = directive.and_then(|directive| directive.strip_prefix("define"));
    let name = rest.and_then(|rest| rest.split_whitespace().next());
    name.is_some_and(|name| name.contains('('))
}

/// Adds the names in a text's macros and conditions that lead out of a searched folder. `None` if
/// there is a piece of such a name, from which macros could make any.
pub(super) fn add_leaving_names(text: &str, names: &mut BTreeSet<PathBuf>) -> Option<()> {
    let leaves = |name: &str| {
        let rooted = name.strip_prefix('/').unwrap_or_default();
        name.split(['/', '\\']).any(|step| step == "..")
            || rooted.starts_with(char::is_alphanumeric)
            || cfg!(windows) && Path::new(name).is_absolute()
    };
    let mut is_complete = true;
    for line in joined(text).lines().map(str::trim_start) {
        let directive = line.strip_prefix('#').unwrap_or_default().trim_start();
        if directive.starts_with("include") {
            continue;
        }
        for (index, part) in directive.split('"').enumerate() {
            if index % 2 == 1 {
                let is_name = leaves(part) && Path::new(part).extension().is_some();
                names.extend(is_name.then(|| part.into()));
            } else {
                let code = part.split(" //").next().unwrap_or_default();
                is_complete &= !code
                    .split([' ', '\t', '(', ')', '<', '>', ',', '='])
                    .any(leaves);
            }
        }
    }
    is_complete.then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probed_names_are_listed_unless_computed() {
        let text = "#if defined(__has_include) && __has_embed( \"a\") || __has_include_next(<b/c>)";
        let probed = Probed::of(text);
        assert!(!probed.is_computed);
        assert_eq!(Vec::from_iter(&probed.names), ["a", "b/c"].map(Path::new));
        for text in [
            "#if __has_include(NAME)",
            "#define HAS __has_include",
            "#define HAS(name) __has_include(<../name>)",
        ] {
            assert!(Probed::of(text).is_computed, "{text}");
        }
    }

    #[test]
    fn a_name_that_leaves_is_listed_unless_it_is_in_pieces() {
        let mut names = BTreeSet::new();
        let text = "#define A \"../a.h\"\n#if HAS(\"/b/c.h\") // or /d\n#define F(...) 4 / 2";
        assert_eq!(add_leaving_names(text, &mut names), Some(()));
        assert_eq!(Vec::from_iter(&names), ["/b/c.h", "../a.h"].map(Path::new));
        for text in [
            "#define UP ..",
            "#define DIR \\\n/opt",
            "#if HAS(a/../../b.h)",
        ] {
            assert_eq!(add_leaving_names(text, &mut names), None, "{text}");
        }
    }
}
