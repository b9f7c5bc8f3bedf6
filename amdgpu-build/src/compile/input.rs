//! A source, as a file on disk.

use std::path::{Path, PathBuf};

use amdgpu_object::TargetId;

use super::prebuilt::Prebuilt;
use crate::cache::{digest, hex};
use crate::config::{Language, Source};
use crate::error::Result;
use crate::sys::files;
use crate::toolchain::bitcode;

/// The folder, in the output folder, to which sources given as text are written.
pub(crate) const STRING_SOURCES: &str = "amdgpu-sources";

pub(crate) struct Input<'a> {
    pub source: &'a Source,
    pub path: PathBuf,
    pub language: Language,
    pub size: usize,
    pub prebuilt: Option<Prebuilt>,
}

impl<'a> Input<'a> {
    pub fn load(source: &'a Source, out_dir: &Path) -> Result<Self> {
        let language = Language::of(&source.path)?;
        let bytes = match &source.text {
            Some(text) => text.clone().into_bytes(),
            None => files::read(&source.path)?,
        };
        let mut path = source.path.clone();
        // Clang skips a byte order mark, except in IR.
        let unmarked = match language {
            Language::Ir => bytes.strip_prefix("\u{feff}".as_bytes()),
            _ => None,
        };
        if source.text.is_some() || unmarked.is_some() {
            let bytes = unmarked.unwrap_or(&bytes);
            let folder = out_dir.join(STRING_SOURCES).join(&hex(digest(bytes))[..16]);
            path = folder.join(path.file_name().unwrap_or_default());
            if !files::read(&path).is_ok_and(|known| known == bytes) {
                files::write(&path, bytes)?;
            }
        }
        let prebuilt = match language {
            Language::Prebuilt => Some(Prebuilt::parse(&path, &bytes)?),
            _ => None,
        };
        Ok(Self {
            source,
            path,
            language,
            size: bytes.len(),
            prebuilt,
        })
    }

    /// The source, as the user named it.
    pub fn name(&self) -> String {
        self.source.path.display().to_string()
    }

    /// The major version of the LLVM that made a file of IR, if the file says.
    pub fn llvm_version(&self) -> Option<u32> {
        bitcode::producer(&self.path).or_else(|| {
            let text = String::from_utf8(files::read(&self.path).ok()?).ok()?;
            let (_, version) = text.rsplit_once("clang version ")?;
            version.split('.').next()?.parse().ok()
        })
    }

    pub fn is_for(&self, target: &TargetId) -> Result<bool> {
        let has_object = |prebuilt: &Prebuilt| prebuilt.object_for(target).is_some();
        Ok(self.source.is_for(target)? && self.prebuilt.as_ref().is_none_or(has_object))
    }
}
