//! The settings of a simulated device, and which GPUs the simulator plays.

use std::fmt;

use amdgpu_object::{Feature, Processor, TargetId};
use amdgpu_sim::{Approximations, Check};

use crate::backend::properties::{Backend, Properties};
use crate::backend::raw::RawDevice;
use crate::env;
use crate::error::{Result, error};
use crate::module::declared::{most_useful, program_targets};

const DEFAULT_MEMORY: u64 = 16 << 30;
/// The GPU that is played when nothing else chooses.
const DEFAULT_TARGET: &str = "gfx1100";

/// The settings of a simulated device.
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulator {
    pub(crate) target: String,
    memory: u64,
    max_steps: Option<u64>,
    approximations: Option<Approximations>,
    checks: Option<Vec<Check>>,
    threads: Option<usize>,
}

impl Simulator {
    /// A GPU with this target ID, such as `gfx1100` or `gfx90a:xnack+`. A feature that is left out
    /// is as on a typical machine, and a generic target means one of its members.
    pub fn new(target: impl fmt::Display) -> Self {
        Self {
            target: target.to_string(),
            memory: DEFAULT_MEMORY,
            max_steps: None,
            approximations: None,
            checks: None,
            threads: None,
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

    /// Runs approximate instructions, such as reciprocals, at an edge of their documented error.
    pub fn approximations(mut self, approximations: Approximations) -> Self {
        self.approximations = Some(approximations);
        self
    }

    /// Turns these checks on and all others off, whatever `AMDGPU_SIM_CHECKS` says. [`Check::ALL`]
    /// and [`Check::DEFAULT`] are such lists.
    pub fn checks(mut self, checks: &[Check]) -> Self {
        self.checks = Some(checks.to_vec());
        self
    }

    /// Sets how many threads one launch may use, whatever `AMDGPU_SIM_THREADS` says.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    fn played(&self) -> Result<TargetId> {
        self.target
            .parse()
            .map(device_for)
            .map_err(|cause| error!(Config, "{cause}"))
    }

    pub(crate) fn open_raw(&self) -> Result<Box<dyn RawDevice>> {
        let mut gpu = amdgpu_sim::Gpu::new(&self.played()?.to_string())?;
        if let Some(steps) = self.max_steps {
            gpu = gpu.max_steps(steps);
        }
        if let Some(approximations) = self.approximations {
            gpu = gpu.approximations(approximations);
        }
        if let Some(checks) = &self.checks {
            gpu = gpu.checks(checks);
        }
        if let Some(threads) = self.threads {
            gpu = gpu.threads(threads);
        }
        Ok(crate::backend::sim::open(gpu, self.memory))
    }

    pub(crate) fn properties(&self, index: usize) -> Result<Properties> {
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
            lds: target.processor().max_lds_bytes(),
        })
    }
}

/// A device that runs code for `target`. Unlike code, a device has every feature on or off.
fn device_for(target: TargetId) -> TargetId {
    let members = Processor::all().filter(|member| member.generic() == Some(target.processor()));
    // The last member that AMD's manuals describe.
    let members = members.filter(|member| member.name() != "gfx1154");
    let mut device = TargetId::from(members.last().unwrap_or(target.processor()));
    for feature in Feature::ALL {
        let typical = feature == Feature::Sramecc;
        device = device.with_feature(feature, Some(target.feature(feature).unwrap_or(typical)));
    }
    device
}

/// For each object in the program's bundles, a device that would pick it.
pub(crate) fn devices_for_program() -> Vec<TargetId> {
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
pub(crate) fn chosen_devices() -> Result<Option<Vec<TargetId>>> {
    let text = env::text("AMDGPU_SIM_TARGET").unwrap_or_default();
    let parse = |word: &str| {
        word.parse()
            .map(device_for)
            .map_err(|cause| error!(Config, "AMDGPU_SIM_TARGET: {cause}"))
    };
    let devices = TargetId::split_list(&text)
        .map(parse)
        .collect::<Result<Vec<_>>>()?;
    Ok((!devices.is_empty()).then_some(devices))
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
