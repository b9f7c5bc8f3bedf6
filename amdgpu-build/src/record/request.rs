//! How `cargo amdgpu prebuild` talks to build scripts.
//!
//! It names a new folder in a variable, which also makes Cargo run the scripts again. The folder
//! has its request, and each script leaves an answer there for each bundle. So a script never writes
//! among its sources, and needs no compressor.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::format::{Record, Shelf, seal};
use crate::cache::{Product, digest, hex};
use crate::error::{Error, Result, bail, error};
use crate::sys::{env, files};

pub(crate) const VARIABLE: &str = "AMDGPU_PREBUILD";
const REQUEST: &str = "request";

/// What is asked of a package's prebuilt bundles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    /// To be compiled again.
    Refresh,
    /// To be up to date.
    Check,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Bundle {
        folder: PathBuf,
        name: String,
        /// The new bundle and its record, unless the stored ones were checked. The script may go on
        /// to change or remove the bundle's file.
        made: Option<(Vec<u8>, String)>,
    },
    /// An error, which the script may choose to survive.
    Failure(String),
}

impl Answer {
    /// Leaves this for the command, in place of any answer with the same `subject`.
    fn leave(&self, subject: &str) -> Result<()> {
        let folder = env::path(VARIABLE).unwrap_or_default();
        let path = folder.join(hex(digest(subject.as_bytes())));
        files::write(path, Product::of(self).bytes)
    }
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    Product::from(files::read(path)?).value().map_err(|_| {
        error!(
            Config,
            "cargo-amdgpu does not suit this version of amdgpu-build; install the same version"
        )
    })
}

/// The task for the package that is being built. Its dependencies have none.
pub(crate) fn asked() -> Result<Option<Task>> {
    let (Some(folder), Some(package)) = (env::path(VARIABLE), env::path("CARGO_MANIFEST_DIR"))
    else {
        return Ok(None);
    };
    let (task, packages): (Task, Vec<PathBuf>) = read(&folder.join(REQUEST))?;
    Ok(packages.contains(&package).then_some(task))
}

/// Reports the bundle `name` of the prebuilt `folder` as checked, or as `made` anew.
pub(crate) fn answer(folder: &Path, name: &str, made: Option<(&Path, &Record)>) -> Result<()> {
    let folder = std::path::absolute(folder).map_err(Error::io("use the folder", folder))?;
    let made = match made {
        Some((bundle, record)) => Some((files::read(bundle)?, record.text()?)),
        None => None,
    };
    let record = made.as_ref().map(|(_, record)| record);
    let subject = format!("{folder:?} {name} {record:?}");
    let name = name.to_owned();
    Answer::Bundle { folder, name, made }.leave(&subject)
}

/// Reports that a build could not do its task.
pub(crate) fn answer_failure(cause: &Error) -> Result<()> {
    let message = cause.to_string();
    Answer::Failure(message.clone()).leave(&message)
}

/// The command's side.
#[derive(Debug)]
pub struct Request(PathBuf);

impl Request {
    /// Leaves a request for these packages in an empty folder.
    pub fn new(folder: &Path, task: Task, packages: &[PathBuf]) -> Result<Self> {
        files::write(folder.join(REQUEST), Product::of(&(task, packages)).bytes)?;
        Ok(Self(folder.to_owned()))
    }

    /// The variable that Cargo must be given, with its value.
    pub fn variable(&self) -> (&str, &Path) {
        (VARIABLE, &self.0)
    }

    /// Stores the bundles that the scripts made, as `compress` leaves them. It gives the path of
    /// each bundle that was stored or checked.
    pub fn finish(
        &self,
        compress: impl Fn(Vec<u8>) -> amdgpu_object::Result<Vec<u8>>,
    ) -> Result<Vec<PathBuf>> {
        let mut bundles = Vec::new();
        let mut writes = Vec::new();
        let entries = fs::read_dir(&self.0).map_err(Error::io("read", &self.0))?;
        for entry in entries
            .flatten()
            .filter(|entry| entry.file_name() != REQUEST)
        {
            let (shelf, made) = match read(&entry.path())? {
                Answer::Bundle { folder, name, made } => (Shelf::new(&folder, &name), made),
                Answer::Failure(cause) => bail!(Config, "a build script went on after: {cause}"),
            };
            let place = shelf.bundle.display();
            let cannot =
                |cause: &dyn std::fmt::Display| error!(Config, "cannot store {place}: {cause}");
            if bundles.contains(&shelf.bundle) {
                return Err(cannot(
                    &"it is built twice, from different inputs; give each its own `prebuilt_dir`",
                ));
            }
            bundles.push(shelf.bundle.clone());
            let Some((bundle, text)) = made else { continue };
            if shelf.bundle.exists() && !shelf.record.exists() {
                return Err(cannot(
                    &"a file with no record is there; move it, or choose another `prebuilt_dir`",
                ));
            }
            let bytes = compress(bundle).map_err(|cause| cannot(&cause))?;
            let mut record = Record::parse(&text).map_err(|cause| cannot(&cause))?;
            record.bundle = seal(&text, &bytes);
            // An interruption between these leaves a record that does not match its bundle.
            writes.push((shelf.record, record.text()?.into_bytes()));
            writes.push((shelf.bundle, bytes));
        }
        for (path, bytes) in writes {
            if !fs::read(&path).is_ok_and(|old| old == bytes) {
                files::write(path, bytes)?;
            }
        }
        bundles.sort();
        Ok(bundles)
    }
}
