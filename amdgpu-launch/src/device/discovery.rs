//! Choosing a back end and a device.

use super::presence;
use crate::backend::properties::{Backend, Properties};
use crate::backend::raw::RawDevice;
use crate::backend::{hip, hsa};
use crate::env;
use crate::error::{Error, ErrorKind, Result, bail, error, list};
use crate::module::declared::most_useful;

const VISIBILITY: [&str; 3] = [
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];
const NO_SIMULATOR: &str = "turn on the `sim` feature of amdgpu-launch in Cargo.toml";

impl Backend {
    /// The back end's visible devices, or why it has none.
    pub fn devices(self) -> Result<Vec<Properties>> {
        let devices = match self {
            Self::Hip => hip::devices(),
            Self::Hsa => hsa::devices(),
            #[cfg(feature = "sim")]
            Self::Sim => return super::simulator::devices(),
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
                ErrorKind::NoDevice,
                cause.code(),
                cause.to_string(),
            )),
        }
    }
}

/// The devices of the back end that the environment names, or of the first that has any.
pub(crate) fn default_devices() -> Result<Vec<Properties>> {
    if let Some(name) = env::text("AMDGPU_BACKEND") {
        let devices = name.parse().and_then(Backend::devices);
        let hidden = env::mention(&VISIBILITY);
        return devices.map_err(|cause| {
            cause.reword(|cause| format!("AMDGPU_BACKEND={name}: {cause}{hidden}"))
        });
    }
    let has_simulator = cfg!(feature = "sim");
    let mut tried = String::new();
    let mut code = None;
    if !has_simulator || presence::may_have_gpu() {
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
    let advice = match (presence::unusable_gpu(), has_simulator) {
        (None, true) => {
            presence::announce_simulator();
            return Backend::Sim.devices();
        }
        (None, false) => format!(
            "To run with no GPU, {NO_SIMULATOR}: {}.",
            presence::why_none()
        ),
        (Some(cure), true) => format!("{cure} To run without the GPU, set AMDGPU_BACKEND=sim."),
        (Some(cure), false) => {
            format!("{cure} To run without the GPU, {NO_SIMULATOR} and set AMDGPU_BACKEND=sim.")
        }
    };
    let message = format!(
        "no AMD GPU could be opened. Tried:{tried}\n{advice}{}",
        env::mention(&VISIBILITY)
    );
    Err(Error::new(ErrorKind::NoDevice, code, message))
}

/// The first device that can run the most of the program's bundles.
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

/// Has a device's back end open it.
pub(super) fn open_raw(properties: &Properties) -> Result<Box<dyn RawDevice>> {
    match properties.backend {
        Backend::Hip => hip::open(properties.index),
        Backend::Hsa => hsa::open(properties.index, properties.target_id()?.processor()),
        #[cfg(feature = "sim")]
        Backend::Sim => super::simulator::Simulator::new(&properties.target).open_raw(),
        #[cfg(not(feature = "sim"))]
        Backend::Sim => bail!(NoDevice, "{NO_SIMULATOR}"),
    }
}
