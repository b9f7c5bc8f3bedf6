//! How `cargo amdgpu prebuild` talks to build scripts.
//!
//! It names a new folder in a variable, which also makes Cargo run the scripts again. The folder
//! has its request, and each script leaves an answer there for each bundle. So a script never writes
//! among its sources, and needs no compressor.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::format::{Record, Shelf};
use crate::cache::{Product, digest, hex};
use crate::error::{Error, Result, error};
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
struct Answer {
    folder: PathBuf,
    name: String,
    /// The new bundle's file and its record, unless the stored ones were checked.
    made: Option<(PathBuf, String)>,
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
    let key = hex(digest(files::utf8(&folder.join(name))?.as_bytes()));
    let made = match made {
        Some((bundle, record)) => Some((bundle.to_owned(), record.text()?)),
        None => None,
    };
    let name = name.to_owned();
    let path = env::path(VARIABLE).unwrap_or_default().join(key);
    files::write(path, Product::of(&Answer { folder, name, made }).bytes)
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
            let Answer { folder, name, made } = read(&entry.path())?;
            let shelf = Shelf::new(&folder, &name);
            bundles.push(shelf.bundle.clone());
            let Some((bundle, text)) = made else { continue };
            let place = shelf.bundle.display();
            let cannot =
                |cause: &dyn std::fmt::Display| error!(Config, "cannot store {place}: {cause}");
            if shelf.bundle.exists() && !shelf.record.exists() {
                return Err(cannot(
                    &"a file with no record is there; move it, or choose another `prebuilt_dir`",
                ));
            }
            let bytes = compress(files::read(bundle)?).map_err(|cause| cannot(&cause))?;
            let mut record = Record::parse(&text).map_err(|cause| cannot(&cause))?;
            record.bundle = hex(digest(&bytes));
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
