//! What a build tells its caller.

use std::fmt;
use std::path::{Path, PathBuf};

use amdgpu_object::{KernelMetadata, TargetId};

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

/// What one kernel uses on one target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelResources {
    /// The kernel's name, as its source writes it.
    pub name: String,
    /// The target.
    pub target: TargetId,
    /// Lanes in a wave.
    pub wave_size: u32,
    /// Vector registers.
    pub vgprs: u32,
    /// Accumulation registers.
    pub agprs: u32,
    /// Scalar registers.
    pub sgprs: u32,
    /// Bytes of statically allocated LDS.
    pub lds_bytes: u32,
    /// Bytes of scratch for each work-item.
    pub scratch_bytes: u32,
    /// Whether the stack can outgrow that.
    pub dynamic_stack: bool,
    /// Vector registers spilled.
    pub vgpr_spills: u32,
    /// Scalar registers spilled.
    pub sgpr_spills: u32,
}

impl KernelResources {
    pub(crate) fn new(name: &str, target: TargetId, kernel: &KernelMetadata) -> Self {
        Self {
            name: name.to_owned(),
            target,
            wave_size: kernel.wavefront_size,
            vgprs: kernel.vgpr_count,
            agprs: kernel.agpr_count,
            sgprs: kernel.sgpr_count,
            lds_bytes: kernel.group_segment_fixed_size,
            scratch_bytes: kernel.private_segment_fixed_size,
            dynamic_stack: kernel.uses_dynamic_stack,
            vgpr_spills: kernel.vgpr_spill_count,
            sgpr_spills: kernel.sgpr_spill_count,
        }
    }

    /// Registers of both kinds spilled.
    pub fn spills(&self) -> u32 {
        self.vgpr_spills.saturating_add(self.sgpr_spills)
    }
}

/// How far a build has got, counting each source once for each of its targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Compiled, or found in the cache.
    pub done: usize,
    /// All that there are to compile.
    pub total: usize,
}
