//! A source, as a file on disk.

use std::path::{Path, PathBuf};

use amdgpu_object::TargetId;

use super::prebuilt::Prebuilt;
use crate::cache::{digest, hex};
use crate::config::{Language, Source};
use crate::error::{Result, bail};
use crate::sys::files;
use crate::toolchain::bitcode;

/// The folder, in the output folder, to which sources given as text are written.
pub(crate) const STRING_SOURCES: &str = "amdgpu-sources";

pub(crate) struct Input<'a> {
    pub source: &'a Source,
    pub path: PathBuf,
    /// The file that asks for the instances of templates. It is compiled after the source.
    pub instances: Option<PathBuf>,
    pub language: Language,
    pub size: usize,
    pub prebuilt: Option<Prebuilt>,
}

impl<'a> Input<'a> {
    pub fn load(source: &'a Source, out_dir: &Path) -> Result<Self> {
        let language = match source.language {
            Some(language) => language,
            None => Language::of(&source.path)?,
        };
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
            path = save(out_dir, &path, unmarked.unwrap_or(&bytes))?;
        }
        let mut instances = None;
        if !source.instances.is_empty() {
            let text = instantiation(source, language)?;
            instances = Some(save(out_dir, &path, text.as_bytes())?);
        }
        let prebuilt = match language {
            Language::Prebuilt => Some(Prebuilt::parse(&path, &bytes)?),
            _ => None,
        };
        Ok(Self {
            source,
            path,
            instances,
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

/// Writes `bytes` under the file name of `path`, and gives their place.
fn save(out_dir: &Path, path: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let folder = out_dir.join(STRING_SOURCES).join(&hex(digest(bytes))[..16]);
    let path = folder.join(path.file_name().unwrap_or_default());
    if !files::read(&path).is_ok_and(|known| known == bytes) {
        files::write(&path, bytes)?;
    }
    Ok(path)
}

/// Host code that takes the address of each instance, which makes clang build it.
fn instantiation(source: &Source, language: Language) -> Result<String> {
    if !language.is_hip() {
        bail!(
            Config,
            "{} is given `instances`, but only HIP and CUDA have kernel templates; remove the call",
            source.path.display()
        );
    }
    let mut text = "__host__ inline void __amdgpu_instances() {\n".to_owned();
    for name in &source.instances {
        if name.contains(['\n', '\r', ';']) {
            bail!(
                Config,
                "{name:?} is not one instance's name, as \"scale<float, 4>\" is"
            );
        }
        text += &format!("{{ auto instance = &{name}; (void)instance; }}\n");
    }
    Ok(text + "}\n")
}
