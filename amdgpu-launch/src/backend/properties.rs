//! The names of the back ends, and what each says about a device.

use std::fmt;
use std::str::FromStr;

use amdgpu_object::{Processor, TargetId};

use crate::env;
use crate::error::{Error, Result, error, list};

/// What runs the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// AMD's HIP runtime, 5.2 to 7.
    Hip,
    /// ROCr, the runtime under HIP, with packets written directly.
    Hsa,
    /// The simulator, if the `sim` feature is on.
    Sim,
}

/// What a back end says about a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// The back end.
    pub backend: Backend,
    /// The runtime's library, such as `libamdhip64.so.6`.
    pub runtime: String,
    /// Its position among that back end's visible devices.
    pub index: usize,
    /// The product name, which can be empty.
    pub name: String,
    /// The target ID as the runtime reports it, such as `gfx90a:sramecc+:xnack-`.
    pub target: String,
    /// Bytes of device memory.
    pub memory: u64,
    /// Compute units. From gfx10 on, HIP counts pairs of them.
    pub compute_units: u32,
    /// The default number of lanes in a wave. Each kernel has its own.
    pub wave_size: u32,
    /// The most work-items in a group. Each kernel may take fewer.
    pub max_workgroup: u32,
    /// The most bytes of LDS for a group.
    pub lds: u32,
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Hip, Self::Hsa, Self::Sim];
        let found = known
            .into_iter()
            .find(|backend| backend.to_string().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            error!(
                Config,
                "`{name}` is not a back end; they are {}",
                list(known)
            )
        })
    }
}

/// Shows the name that `AMDGPU_BACKEND` takes.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hip => "hip",
            Self::Hsa => "hsa",
            Self::Sim => "sim",
        })
    }
}

impl Properties {
    /// The SIMDs of all compute units together.
    pub(crate) fn simds(&self, processor: Processor) -> u32 {
        let each = match processor.version() {
            [..=9, _, _] | [12, 5, _] => 4,
            _ if self.backend == Backend::Hip => 4,
            _ => 2,
        };
        self.compute_units.saturating_mul(each)
    }

    /// The target ID, or an error if it names no GPU from gfx8 on.
    pub fn target_id(&self) -> Result<TargetId> {
        TargetId::parse_reported(&self.target).map_err(|cause| {
            error!(
                Unsupported,
                "cannot use {self}: {cause}{}",
                env::mention(&["HSA_OVERRIDE_GFX_VERSION"])
            )
        })
    }
}

impl fmt::Display for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.name.is_empty() {
            "AMD GPU"
        } else {
            &self.name
        };
        write!(
            f,
            "{name} ({}, {} device {})",
            self.target, self.backend, self.index
        )
    }
}
