//! The files that `keep_intermediates` leaves for the user to read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use amdgpu_object::TargetId;

use super::input::Input;
use crate::error::Result;
use crate::sys::files;

/// Where one source's intermediates go, but for their extensions, if they are wanted.
#[derive(Clone)]
pub(super) struct Intermediates(Option<PathBuf>);

impl Intermediates {
    /// The place of each of a code object's sources, in the bundle's `folder`.
    pub fn of_each(folder: Option<&Path>, target: TargetId, inputs: &[&Input<'_>]) -> Vec<Self> {
        let Some(folder) = folder else {
            return vec![Self(None); inputs.len()];
        };
        // Windows has no colons in file names, and ignores their letter case.
        let folder = folder.join(target.to_string().replace(':', "_"));
        let mut counts = HashMap::new();
        let mut places = Vec::new();
        for input in inputs {
            let name = input.path.file_name().unwrap_or_default().to_string_lossy();
            let count = counts.entry(name.to_lowercase()).or_insert(0);
            *count += 1;
            places.push(Self(Some(match count {
                1 => folder.join(&*name),
                _ => folder.join(format!("{name}.{count}")),
            })));
        }
        places
    }

    pub fn are_wanted(&self) -> bool {
        self.0.is_some()
    }

    pub fn save(&self, extension: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let Some(mut path) = self.0.clone() else {
            return Ok(());
        };
        path.as_mut_os_string().push(format!(".{extension}"));
        files::write(path, bytes)
    }
}
