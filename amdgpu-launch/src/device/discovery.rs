//! Choosing a back end and a device.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, Weak};

use amdgpu_object::TargetId;

use crate::backend::{hip, hsa};
use crate::error::{bail, error, list};
use crate::handles::device::Shared;
use crate::lock::lock;
use crate::module::declared::program_targets;
use crate::{Device, Error, Result, env};

const VISIBILITY: [&str; 3] = [
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];
const NO_SIMULATOR: &str = "turn on the `sim` feature of amdgpu-launch in Cargo.toml";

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

impl Backend {
    /// The back end's visible devices, or why it has none.
    pub fn devices(self) -> Result<Vec<Properties>> {
        let devices = match self {
            Self::Hip => hip::devices(),
            Self::Hsa => hsa::devices(),
            #[cfg(feature = "sim")]
            Self::Sim => return crate::sim::devices(),
            #[cfg(not(feature = "sim"))]
            Self::Sim => bail!(
                NoDevice,
                "the simulator is not in this program; {NO_SIMULATOR}"
            ),
        };
        match devices {
            Ok(devices) if devices.is_empty() => bail!(NoDevice, "the runtime shows no GPU"),
            Ok(devices) => Ok(devices),
            Err(cause) => Err(Error::new(
                crate::ErrorKind::NoDevice,
                cause.code(),
                cause.to_string(),
            )),
        }
    }

    /// Opens the device at this position in [`Backend::devices`], whatever `AMDGPU_BACKEND` says.
    pub fn open(self, index: usize) -> Result<Device> {
        open(nth(&self.devices()?, index)?)
    }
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
    /// The target ID, or an error if this release does not know the processor.
    pub fn target_id(&self) -> Result<TargetId> {
        self.target.parse().map_err(|cause| {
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

/// Whether the kernel's compute driver has found an AMD GPU.
fn has_gpu_driver() -> bool {
    Path::new("/dev/kfd").exists()
}

/// Whether a runtime is worth loading, which is slow, when the simulator would do.
fn may_have_gpu() -> bool {
    // WSL reaches GPUs of any make through /dev/dxg.
    cfg!(windows) || has_gpu_driver() || Path::new("/dev/dxg").exists()
}

/// The devices of the back end that the environment names, or of the first that has any.
pub(crate) fn default_devices() -> Result<Vec<Properties>> {
    if let Some(name) = env::text("AMDGPU_BACKEND") {
        return name.parse().and_then(Backend::devices).map_err(|cause| {
            cause.reword(|cause| {
                format!(
                    "AMDGPU_BACKEND={name}: {cause}{}",
                    env::mention(&VISIBILITY)
                )
            })
        });
    }
    let has_simulator = cfg!(feature = "sim");
    let (mut tried, mut code) = (String::new(), None);
    if !has_simulator || may_have_gpu() {
        for backend in [Backend::Hip, Backend::Hsa] {
            match backend.devices() {
                Ok(devices) => return Ok(devices),
                Err(cause) => {
                    tried += &format!("\n  {backend}: {cause}");
                    code = code.or(cause.code());
                }
            }
        }
    }
    // On Windows, HIP's library comes with the GPU's driver, and only that library gives a code.
    let has_gpu = has_gpu_driver() || (cfg!(windows) && code.is_some());
    let advice = match (has_gpu, has_simulator) {
        (false, true) => return Backend::Sim.devices(),
        (false, false) => format!(
            "This machine has no AMD GPU with a compute driver. To run without one, {NO_SIMULATOR}."
        ),
        (true, _) => format!(
            "This machine has an AMD GPU. Install ROCm's HIP or HSA runtime, or set ROCM_PATH to it, \
             and check that this user may open /dev/kfd (the `render` group). To run without the \
             GPU, {}set AMDGPU_BACKEND=sim.",
            if has_simulator {
                String::new()
            } else {
                format!("{NO_SIMULATOR} and ")
            }
        ),
    };
    let message = format!(
        "no AMD GPU could be opened. Tried:{tried}\n{advice}{}",
        env::mention(&VISIBILITY)
    );
    Err(Error::new(crate::ErrorKind::NoDevice, code, message))
}

/// Of `candidates`, the first that can run the most of the program's bundles.
pub(crate) fn most_useful<T>(
    candidates: impl Iterator<Item = T>,
    target: impl Fn(&T) -> Option<TargetId>,
) -> Option<T> {
    let bundles = program_targets();
    candidates.min_by_key(|candidate| {
        let lacks = |device: TargetId| {
            bundles
                .iter()
                .filter(|targets| !targets.iter().any(|target| target.runs_on(&device)))
                .count()
        };
        target(candidate).map_or(usize::MAX, lacks)
    })
}

pub(crate) fn preferred(devices: &[Properties]) -> &Properties {
    most_useful(devices.iter(), |device| device.target_id().ok())
        .expect("a list of devices is never empty")
}

pub(crate) fn nth(devices: &[Properties], index: usize) -> Result<&Properties> {
    devices.get(index).ok_or_else(|| {
        error!(
            NoDevice,
            "there is no device {index}; there are {}{}",
            list(devices),
            env::mention(&VISIBILITY)
        )
    })
}

/// Opens a device, unless it is open already.
pub(crate) fn open(properties: &Properties) -> Result<Device> {
    static OPEN: Mutex<Vec<(Properties, Weak<Shared>)>> = Mutex::new(Vec::new());
    let mut open = lock(&OPEN);
    open.retain(|(_, shared)| shared.strong_count() > 0);
    if let Some(shared) = open
        .iter()
        .filter(|(known, _)| known == properties)
        .find_map(|(_, shared)| shared.upgrade())
    {
        return Ok(Device::of(shared));
    }
    let driver = match properties.backend {
        Backend::Hip => hip::open(properties.index)?,
        Backend::Hsa => hsa::open(
            properties.index,
            properties.target_id()?.processor().family(),
        )?,
        #[cfg(feature = "sim")]
        Backend::Sim => crate::sim::Simulator::new(&properties.target).driver()?,
        #[cfg(not(feature = "sim"))]
        Backend::Sim => bail!(NoDevice, "{NO_SIMULATOR}"),
    };
    let device = Device::new(driver, properties.clone())?;
    open.push((properties.clone(), Arc::downgrade(&device.shared)));
    Ok(device)
}
