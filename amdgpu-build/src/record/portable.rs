//! Paths and texts in a form that is the same wherever the package is, and however it was checked out.

use std::path::{Path, PathBuf};

use crate::cache::{digest, hex};
use crate::sys::env;

const OUT_DIR: &str = "$OUT_DIR";
const PACKAGE: &str = "$PACKAGE";

/// The flags that a path may be joined to.
const JOINED: [&str; 7] = [
    "-I",
    "-L",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
];

pub(crate) struct Portable {
    /// The folders that move with a build, each with the word that stands for it. Inner ones are first.
    folders: Vec<(&'static str, String)>,
    /// The folder of every build script's output. The names in it differ between builds.
    scripts: Option<PathBuf>,
}

impl Portable {
    pub fn new(out_dir: &Path) -> Self {
        let own = env::path("OUT_DIR");
        let mut above = own.iter().flat_map(|own| own.ancestors());
        let scripts = above
            .find(|folder| folder.ends_with("build"))
            .map(Path::to_owned);
        let out_dir = own
            .filter(|own| out_dir.starts_with(own))
            .unwrap_or_else(|| out_dir.to_owned());
        let folders = [
            (OUT_DIR, Some(out_dir.clone())),
            (OUT_DIR, out_dir.canonicalize().ok()),
            (PACKAGE, env::path("CARGO_MANIFEST_DIR")),
            (PACKAGE, std::env::current_dir().ok()),
        ];
        let named = |(word, folder): (_, Option<PathBuf>)| Some((word, slashed(folder?.to_str()?)));
        Self {
            folders: folders.into_iter().filter_map(named).collect(),
            scripts,
        }
    }

    /// `text` with a word for each of the folders that starts a path in it.
    pub fn text(&self, text: &str) -> String {
        let in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let mut text = slashed(&text.replace("\r\n", "\n"));
        for (word, folder) in &self.folders {
            let mut replaced = String::new();
            let mut copied = 0;
            for (at, _) in text.match_indices(folder) {
                let (before, after) = (&text[..at], &text[at + folder.len()..]);
                let starts =
                    !before.ends_with(in_name) || JOINED.iter().any(|flag| before.ends_with(flag));
                if starts && !after.starts_with(in_name) {
                    replaced.extend([&text[copied..at], word]);
                    copied = at + folder.len();
                }
            }
            text = replaced + &text[copied..];
        }
        text
    }

    /// A path as a record holds it, unless it is an absolute one that does not move with the build.
    pub fn path(&self, path: &str) -> Option<String> {
        let name = self.text(path);
        let is_output = self
            .scripts
            .iter()
            .any(|all| Path::new(path).starts_with(all));
        let is_fixed = Path::new(&name).has_root() || is_output && !name.starts_with(OUT_DIR);
        (!is_fixed).then_some(name)
    }

    /// Undoes [`path`](Self::path).
    pub fn local(&self, path: &str) -> String {
        for (word, folder) in &self.folders {
            if let Some(rest) = path.strip_prefix(word) {
                return format!("{folder}{rest}");
            }
        }
        path.to_owned()
    }

    /// The hash of the file that a record calls `path`. Line endings count only if it has a zero
    /// byte, which is how git tells the files that it leaves alone.
    pub fn hash(&self, path: &str, bytes: &[u8]) -> String {
        if bytes.contains(&0) {
            return hex(digest(bytes));
        }
        if let Ok(text) = str::from_utf8(bytes)
            && path.starts_with(OUT_DIR)
        {
            return self.hash_generated(text);
        }
        let mut plain = Vec::with_capacity(bytes.len());
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            match line.strip_suffix(b"\r\n") {
                Some(line) => plain.extend(line.iter().chain(b"\n")),
                None => plain.extend(line),
            }
        }
        hex(digest(&plain))
    }

    /// The hash of a text that the build script made, which may name the package's files in full.
    pub fn hash_generated(&self, text: &str) -> String {
        hex(digest(self.text(text).as_bytes()))
    }
}

/// Windows takes either separator, and writes its own.
fn slashed(text: &str) -> String {
    match cfg!(windows) && !text.contains('\n') {
        true => text.replace('\\', "/"),
        false => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_replaced_only_where_it_starts_a_path() {
        let portable = Portable {
            folders: vec![(OUT_DIR, "/src/out".into()), (PACKAGE, "/src".into())],
            scripts: None,
        };
        for (text, expected) in [
            ("-I/src/include", "-I$PACKAGE/include"),
            (
                "#include \"/src/out/a.h\"\r\n",
                "#include \"$OUT_DIR/a.h\"\n",
            ),
            ("-Wa,-I/src/a", "-Wa,-I$PACKAGE/a"),
            ("-imacros/src/a.h", "-imacros$PACKAGE/a.h"),
            ("-Ikernels/src/a", "-Ikernels/src/a"),
            ("/src2/a /src/outer", "/src2/a $PACKAGE/outer"),
        ] {
            assert_eq!(portable.text(text), expected);
        }
    }

    #[test]
    fn another_scripts_output_is_not_the_packages() {
        let portable = Portable {
            folders: vec![
                (OUT_DIR, "/p/target/build/p-1/out".into()),
                (PACKAGE, "/p".into()),
            ],
            scripts: Some("/p/target/build".into()),
        };
        assert_eq!(portable.path("/p/target/build/dep-2/out/a.h"), None);
        let own = portable.path("/p/target/build/p-1/out/a.h");
        assert_eq!(own.as_deref(), Some("$OUT_DIR/a.h"));
    }
}
