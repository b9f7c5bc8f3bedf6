//! A record as it is stored, beside its bundle.
//!
//! It is text, so that a review shows what changed. The first line has the format's number. Each
//! other line is a word and its fields, with tabs between them. A record that any release wrote must
//! open in every later one, and `cargo-amdgpu/tests/formats` guards that.

use std::path::{Path, PathBuf};

use super::files::Files;
use crate::cache::{digest, hex};
use crate::error::{Result, bail};

const MAGIC: &str = "amdgpu-prebuilt";
const FORMAT: &str = "1";

/// Where one bundle and its record are kept.
#[derive(Debug)]
pub(crate) struct Shelf {
    pub bundle: PathBuf,
    pub record: PathBuf,
}

impl Shelf {
    pub fn new(folder: &Path, name: &str) -> Self {
        Self {
            bundle: folder.join(format!("{name}.hipfb")),
            record: folder.join(format!("{name}.inputs")),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Record {
    /// The [`seal`] of the stored bundle and this record.
    pub bundle: String,
    /// What compiled it, for people to read.
    pub maker: String,
    pub options: Vec<String>,
    pub files: Files,
}

/// The hash of a record's other lines, and then its bundle. A merge of two records has lines of
/// both, and so must suit the bundle of neither.
pub(crate) fn seal(record: &str, bundle: &[u8]) -> String {
    let lines = record.lines().skip(1);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("bundle\t"));
    let text = String::from_iter(lines.flat_map(|line| [line, "\n"]));
    hex(digest(&[text.as_bytes(), bundle].concat()))
}

impl Record {
    pub fn text(&self) -> Result<String> {
        let files = &self.files;
        let mut lines = vec![
            vec![MAGIC, FORMAT],
            vec!["maker", &self.maker],
            vec!["bundle", &self.bundle],
        ];
        lines.extend(self.options.iter().map(|option| vec!["option", option]));
        lines.extend(
            files
                .read
                .iter()
                .map(|(path, hash)| vec!["file", hash, path]),
        );
        for (word, list) in [
            ("searched", &files.searched),
            ("unread", &files.unread),
            ("absent", &files.absent),
            ("names", &files.names),
        ] {
            // The package's own folder has an empty name, which an editor would trim away.
            let list = list
                .iter()
                .map(|path| if path.is_empty() { "." } else { path });
            lines.push([word].into_iter().chain(list).collect());
        }
        let mut fields = lines.iter().flatten();
        if let Some(field) = fields.find(|field| field.contains(['\t', '\n', '\r'])) {
            bail!(
                Config,
                "{field:?} has a tab or a line break in it; rename it"
            );
        }
        Ok(lines.iter().map(|line| line.join("\t") + "\n").collect())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = text.trim_start_matches('\u{feff}').lines();
        match lines.next().and_then(|line| line.split_once('\t')) {
            Some((MAGIC, FORMAT)) => {}
            Some((MAGIC, later)) => bail!(
                Config,
                "its record has format {later}, and this release reads {FORMAT}; update the amdgpu \
                 crates and cargo-amdgpu"
            ),
            _ => bail!(Config, "its record does not start with `{MAGIC}`"),
        }
        let mut record = Self::default();
        let files = &mut record.files;
        let mut is_whole = false;
        for line in lines.filter(|line| !line.is_empty()) {
            let owned = |list: &[&str]| Vec::from_iter(list.iter().map(|&field| field.to_owned()));
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["maker", maker] => record.maker = maker.into(),
                ["bundle", hash] => record.bundle = hash.into(),
                ["option", option] => record.options.push(option.into()),
                ["file", hash, path] => drop(files.read.insert(path.into(), hash.into())),
                ["searched", ref list @ ..] => {
                    let list = list.iter().map(|&path| if path == "." { "" } else { path });
                    files.searched.extend(list.map(String::from));
                }
                ["unread", ref list @ ..] => files.unread.extend(owned(list)),
                ["absent", ref list @ ..] => files.absent.extend(owned(list)),
                ["names", ref list @ ..] => {
                    files.names.extend(owned(list));
                    is_whole = true;
                }
                _ => {
                    let start: String = line.chars().take(60).collect();
                    bail!(Config, "its record is damaged at {start:?}")
                }
            }
        }
        if !is_whole {
            bail!(Config, "its record is cut short");
        }
        Ok(record)
    }
}
