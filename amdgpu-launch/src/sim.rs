//! Simulated devices, for tests that need no GPU.
//!
//! ```no_run
//! use amdgpu_launch::sim;
//!
//! // In a #[test]: once for each target that the program's kernels were built for.
//! sim::each_target(|gpu| {
//!     let x = gpu.upload(&[1.0f32; 1000])?;
//!     assert_eq!(x.to_vec()?, [1.0; 1000]);
//!     Ok(())
//! });
//! ```

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use amdgpu_object::{Feature, Processor, TargetId};

use crate::backend::{self, Driver};
use crate::device::discovery::most_useful;
use crate::error::{error, list};
use crate::module::declared::program_targets;
use crate::{Backend, Device, Properties, Result, env};

const DEFAULT_MEMORY: u64 = 16 << 30;
/// What is played when nothing else chooses.
const DEFAULT_TARGET: &str = "gfx1100";

/// The settings of a simulated device.
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulator {
    target: String,
    memory: u64,
    max_steps: Option<u64>,
}

impl Simulator {
    /// A GPU with this target ID, such as `gfx1100` or `gfx90a:xnack+`. A feature that is left out
    /// is as on a typical machine, and a generic target means one of its members.
    pub fn new(target: impl fmt::Display) -> Self {
        Self {
            target: target.to_string(),
            memory: DEFAULT_MEMORY,
            max_steps: None,
        }
    }

    /// Gives it this much memory in place of 16 GiB. Only what is used takes the host's.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = bytes;
        self
    }

    /// Sets how many instructions one work-group may run before it is reported as an endless loop.
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.max_steps = Some(steps);
        self
    }

    /// Opens a new device, apart from all others, whatever GPUs the machine has.
    pub fn open(&self) -> Result<Device> {
        Device::new(self.driver()?, self.properties(0)?)
    }

    fn played(&self) -> Result<TargetId> {
        self.target
            .parse()
            .map(device_for)
            .map_err(|cause| error!(Config, "{cause}"))
    }

    pub(crate) fn driver(&self) -> Result<Box<dyn Driver>> {
        let mut gpu = amdgpu_sim::Gpu::new(&self.played()?.to_string())?;
        if let Some(steps) = self.max_steps {
            gpu = gpu.max_steps(steps);
        }
        Ok(backend::sim::open(gpu, self.memory))
    }

    fn properties(&self, index: usize) -> Result<Properties> {
        let target = self.played()?;
        Ok(Properties {
            backend: Backend::Sim,
            runtime: "amdgpu-sim".to_owned(),
            index,
            name: "Simulator".to_owned(),
            target: target.to_string(),
            memory: self.memory,
            // The same on every host, so that results which depend on it are too.
            compute_units: 16,
            wave_size: target.processor().default_wave_size(),
            max_workgroup: 1024,
            lds: 64 << 10,
        })
    }
}

/// A device that runs code for `target`. Unlike code, a device has every feature on or off.
fn device_for(target: TargetId) -> TargetId {
    let members = Processor::all().filter(|member| member.generic() == Some(target.processor()));
    let device = TargetId::from(members.last().unwrap_or(target.processor()));
    Feature::ALL.into_iter().fold(device, |device, feature| {
        device.with_feature(
            feature,
            target
                .feature(feature)
                .or(Some(feature == Feature::Sramecc)),
        )
    })
}

/// For each object in the program's bundles, a device that would pick it.
fn devices_for_program() -> Vec<TargetId> {
    let mut devices = Vec::new();
    for targets in program_targets() {
        for &target in &targets {
            let members =
                Processor::all().filter(|member| member.generic() == Some(target.processor()));
            let with_features = |member: Processor| {
                let set = |id: TargetId, feature| id.with_feature(feature, target.feature(feature));
                device_for(Feature::ALL.into_iter().fold(member.into(), set))
            };
            let picks_it =
                |device: &TargetId| device.best_match(targets.iter().copied()) == Some(target);
            let device = members
                .map(with_features)
                .find(picks_it)
                .unwrap_or_else(|| device_for(target));
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
    }
    devices
}

/// The GPUs that `AMDGPU_SIM_TARGET` lists, if it does.
fn chosen_devices() -> Result<Option<Vec<TargetId>>> {
    let text = env::text("AMDGPU_SIM_TARGET").unwrap_or_default();
    let parse = |word: &str| {
        word.parse()
            .map(device_for)
            .map_err(|cause| error!(Config, "AMDGPU_SIM_TARGET: {cause}"))
    };
    let devices = TargetId::split_list(&text)
        .map(parse)
        .collect::<Result<Vec<_>>>()?;
    Ok(Some(devices).filter(|devices| !devices.is_empty()))
}

pub(crate) fn devices() -> Result<Vec<Properties>> {
    let simulators = match chosen_devices()? {
        Some(targets) => targets.into_iter().map(Simulator::new).collect(),
        None => {
            let mut candidates = devices_for_program();
            candidates.sort_by_key(|device| device.processor().name() != DEFAULT_TARGET);
            let best = most_useful(candidates.into_iter(), |&device| Some(device));
            vec![best.map_or_else(|| Simulator::new(DEFAULT_TARGET), Simulator::new)]
        }
    };
    simulators
        .iter()
        .enumerate()
        .map(|(index, simulator)| simulator.properties(index))
        .collect()
}

/// Runs `test` on a new simulated device for each target of the bundles that the program declares
/// kernels from. `AMDGPU_SIM_TARGET` replaces that list.
///
/// # Panics
/// After all have run, if `test` panicked or gave an error on any, or if there are no targets.
#[track_caller]
pub fn each_target(test: impl FnMut(&Device) -> Result<()>) {
    match chosen_devices() {
        Ok(chosen) => each_of(
            chosen
                .unwrap_or_else(devices_for_program)
                .into_iter()
                .map(Simulator::new),
            test,
        ),
        Err(cause) => panic!("{cause}"),
    }
}

/// As [`each_target`], on devices of your choice, such as those for one bundle's
/// [`targets`](crate::EmbeddedBundle::targets), or with other settings.
#[track_caller]
pub fn each_of(
    simulators: impl IntoIterator<Item = Simulator>,
    mut test: impl FnMut(&Device) -> Result<()>,
) {
    let (mut passed, mut failures) = (Vec::new(), String::new());
    for simulator in simulators {
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&simulator.open()?)));
        let Simulator { target, .. } = simulator;
        match outcome {
            Ok(Ok(())) => passed.push(target),
            Ok(Err(cause)) => failures += &format!("\n{target}: {cause}"),
            Err(panic) => {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                failures += &format!("\n{target}: {}", text.unwrap_or("panicked"));
            }
        }
    }
    match (&failures[..], &passed[..]) {
        ("", _) => {}
        (_, []) => panic!("the test failed on every target:{failures}"),
        _ => panic!(
            "the test passed on {}, and failed on:{failures}",
            list(passed)
        ),
    }
    assert!(
        !passed.is_empty(),
        "there is no target to test; declare a kernel with `kernel!`, or set AMDGPU_SIM_TARGET"
    );
}
