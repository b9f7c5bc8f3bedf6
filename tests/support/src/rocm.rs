//! Runs a command, or the current test again, on the simulator or on real ROCm over the fake driver.
//!
//! A crate that uses this lists `fake-driver` among its dependencies, so that Cargo builds the
//! library that is preloaded. It never names that crate in its code.
//!
//! ```no_run
//! use test_support::rocm::{self, Machine};
//!
//! // Inside a #[test]: the closure runs once for each machine, each time in a new process.
//! rocm::on_each(Machine::all(), |machine| println!("this process sees {machine}"));
//! ```

mod driver;
mod loader;
mod release;
mod rerun;

use std::ffi::OsString;
use std::fmt;
use std::process::Command;
use std::time::Duration;

pub use driver::{Counters, Driver, driver, variable};
pub use release::Rocm;
pub use rerun::on_each;

/// What runs a program's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// The simulator back end, with no ROCm.
    Sim,
    /// Real HIP over the fake driver.
    Hip(Rocm),
    /// Real ROCr over the fake driver.
    Hsa(Rocm),
}

impl Runtime {
    /// The value of `AMDGPU_BACKEND`.
    pub fn backend(self) -> &'static str {
        match self {
            Self::Sim => "sim",
            Self::Hip(_) => "hip",
            Self::Hsa(_) => "hsa",
        }
    }

    /// The release of ROCm, unless this is the simulator.
    pub fn rocm(self) -> Option<Rocm> {
        match self {
            Self::Sim => None,
            Self::Hip(rocm) | Self::Hsa(rocm) => Some(rocm),
        }
    }
}

/// A runtime and its GPUs.
#[derive(Clone, Debug)]
pub struct Machine {
    /// What runs the kernels.
    pub runtime: Runtime,
    /// One target ID for each GPU, separated by commas.
    pub targets: String,
    variables: Vec<(OsString, OsString)>,
}

impl Machine {
    /// A machine with one GPU for each of the comma-separated `targets`.
    pub fn new(runtime: Runtime, targets: &str) -> Self {
        Self {
            runtime,
            targets: targets.to_owned(),
            variables: Vec::new(),
        }
    }

    /// The simulator, and both runtimes of each [tested](Rocm::tested) release: as gfx90c, and as
    /// gfx1100 if it knows that processor.
    pub fn all() -> Vec<Self> {
        let mut runtimes = vec![Runtime::Sim];
        for rocm in Rocm::tested() {
            runtimes.extend([Runtime::Hip(rocm), Runtime::Hsa(rocm)]);
        }
        let mut machines = Vec::new();
        for runtime in runtimes {
            machines.push(Self::new(runtime, "gfx90c"));
            if runtime
                .rocm()
                .is_none_or(|rocm| rocm.check("gfx1100").is_ok())
            {
                machines.push(Self::new(runtime, "gfx1100"));
            }
        }
        machines
    }

    /// Sets an environment variable for the processes on this machine.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Starts the driver with [`Driver::set_delay`].
    pub fn delay(self, delay: Duration) -> Self {
        self.env(variable::DELAY_US, delay.as_micros().to_string())
    }

    /// Starts the driver with [`Driver::set_skip_kernels`].
    pub fn skip_kernels(self) -> Self {
        self.env(variable::SKIP_KERNELS, "1")
    }

    /// Gives each fake GPU this much memory instead of 16 GiB.
    pub fn vram(self, bytes: u64) -> Self {
        self.env(variable::VRAM_BYTES, bytes.to_string())
    }

    /// Makes `command` run on this machine, as [`Rocm::apply`] does.
    ///
    /// # Panics
    /// If the runtime or the fake driver is missing: such a test fails, and is never skipped.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if let Some(rocm) = self.runtime.rocm() {
            rocm.apply(&self.targets, command)
                .unwrap_or_else(|message| panic!("{message}"));
        } else {
            command.env("AMDGPU_SIM_TARGET", &self.targets);
        }
        command
            .env("AMDGPU_BACKEND", self.runtime.backend())
            .envs(self.variables.iter().cloned())
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.runtime.backend())?;
        if let Some(rocm) = self.runtime.rocm() {
            write!(f, " {rocm}")?;
        }
        write!(f, " as {}", self.targets)?;
        self.variables
            .iter()
            .try_for_each(|(name, value)| write!(f, " {}={}", name.display(), value.display()))
    }
}
