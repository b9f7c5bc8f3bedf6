//! What a build tells its caller.

use std::fmt;
use std::path::{Path, PathBuf};

use amdgpu_object::{KernelResources, TargetId};

/// A bundle that has been built. `Display` gives a table of its kernels' resources.
#[derive(Clone, Debug)]
pub struct Output {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    /// `None` for a stand-in.
    pub(crate) hash: Option<u128>,
    pub(crate) targets: Vec<TargetId>,
    pub(crate) kernels: Vec<KernelResources>,
    pub(crate) warnings: Vec<String>,
}

impl Output {
    pub(crate) fn empty(name: &str, path: PathBuf) -> Self {
        Self {
            name: name.to_owned(),
            path,
            hash: None,
            targets: Vec::new(),
            kernels: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// The bundle's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The `.hipfb` file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether nothing was built, because this is docs.rs and the build failed there.
    pub fn is_stand_in(&self) -> bool {
        self.hash.is_none()
    }

    /// The targets that the bundle has.
    pub fn targets(&self) -> &[TargetId] {
        &self.targets
    }

    /// What each kernel uses on each target.
    pub fn kernels(&self) -> &[KernelResources] {
        &self.kernels
    }

    /// The compiler's warnings, each once, whether or not the result came from the cache.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self
            .kernels
            .iter()
            .map(|kernel| kernel.name.chars().count())
            .fold("kernel".len(), usize::max);
        let targets = self
            .targets
            .iter()
            .map(|target| target.to_string().len())
            .fold("target".len(), usize::max);
        write!(
            f,
            "{:names$}  {:targets$}  wave  VGPRs  AGPRs  SGPRs     LDS  scratch  spills",
            "kernel", "target"
        )?;
        self.kernels.iter().try_for_each(|k| {
            write!(
                f,
                "\n{:names$}  {:targets$}  {:4}  {:5}  {:5}  {:5}",
                k.name, k.target, k.wave_size, k.vgprs, k.agprs, k.sgprs
            )?;
            write!(
                f,
                "  {:6}  {:7}  {:6}",
                k.lds_bytes,
                k.scratch_bytes,
                k.spills()
            )
        })
    }
}
