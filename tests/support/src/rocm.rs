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
mod rerun;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fmt};

use amdgpu_object::TargetId;

pub use driver::{Counters, Driver, driver, variable};
pub use rerun::on_each;

/// A release of ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rocm {
    /// Debian's 5.2.3, which knows no gfx11.
    V5_2,
    /// conda-forge's 6.3.3.
    V6_3,
}

impl Rocm {
    /// Both releases.
    pub const ALL: [Self; 2] = [Self::V5_2, Self::V6_3];

    /// The folder with this release's libraries, or a message on how to install them.
    pub fn libraries(self) -> Result<PathBuf, String> {
        let (folder, hip) = match self {
            Self::V5_2 => (
                PathBuf::from(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH)),
                "libamdhip64.so.5",
            ),
            Self::V6_3 => {
                let data = env::var_os("XDG_DATA_HOME")
                    .filter(|folder| !folder.is_empty())
                    .map(PathBuf::from)
                    .or_else(|| Some(env::home_dir()?.join(".local/share")))
                    .ok_or("neither XDG_DATA_HOME nor HOME is set")?;
                (data.join("amdgpu-build/rocm-6.3/lib"), "libamdhip64.so.6")
            }
        };
        let hip = folder.join(hip);
        if hip.exists() {
            Ok(folder)
        } else {
            let hip = hip.display();
            Err(format!(
                "ROCm {self} is missing: there is no {hip}; `./dev test` installs it"
            ))
        }
    }

    /// Whether this release can drive `target` over the fake driver, and if not, why.
    fn check(self, target: &str) -> Result<(), String> {
        let id = target.parse::<TargetId>();
        let processor = id.map_err(|error| error.to_string())?.processor();
        let version = processor.version();
        if processor.is_generic() || version[0] < 9 {
            Err(format!(
                "the fake driver cannot play {target}: name a real processor, gfx900 or later"
            ))
        } else if self == Self::V5_2 && !matches!(version, [9, 0, _] | [10, _, 0..=5]) {
            Err(format!("ROCm {self} is older than {target}: use 6.3"))
        } else {
            Ok(())
        }
    }

    /// Makes `command` and its children load this release, and see one GPU for each of the
    /// comma-separated `targets`. The choice between HIP and HSA is left to the program.
    pub fn apply(self, targets: &str, command: &mut Command) -> Result<(), String> {
        TargetId::split_list(targets).try_for_each(|target| self.check(target))?;
        let library = driver_library()?;
        let mut preload = library.clone().into_os_string();
        if preload.to_string_lossy().contains([' ', ':']) {
            // LD_PRELOAD splits at spaces, and the search path does not.
            let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
            let folders = env::split_paths(&inherited).filter(|path| path.is_absolute());
            let search = env::join_paths(folders.chain([library.with_file_name("")]))
                .map_err(|error| format!("cannot preload {}: {error}", library.display()))?;
            command.env("LD_LIBRARY_PATH", search);
            preload = DRIVER_LIBRARY.into();
        }
        command
            .env("LD_PRELOAD", preload)
            .env(variable::TARGETS, targets)
            .env(variable::LIBRARIES, self.libraries()?)
            .env(variable::FILES, library.with_file_name("fake-driver-files"))
            // On gfx942, ROCr 6.3 would use a second scratch area that only real firmware manages.
            .env("HSA_ENABLE_SCRATCH_ALT", "0")
            // The fake GPUs have neither copy engines nor texture units.
            .env("HSA_ENABLE_SDMA", "0")
            .env("HSA_DISABLE_IMAGE", "1");
        Ok(())
    }
}

impl fmt::Display for Rocm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V5_2 => "5.2",
            Self::V6_3 => "6.3",
        })
    }
}

const DRIVER_LIBRARY: &str = "libfake_driver.so";

/// Tests run from Cargo's `deps` folder, binaries from the one above it.
fn driver_library() -> Result<PathBuf, String> {
    let program =
        env::current_exe().map_err(|error| format!("cannot find this program: {error}"))?;
    [format!("deps/{DRIVER_LIBRARY}"), DRIVER_LIBRARY.to_owned()]
        .into_iter()
        .map(|name| program.with_file_name(name))
        .find(|library| library.exists())
        .ok_or_else(|| {
            let program = program.display();
            format!("no {DRIVER_LIBRARY} beside {program}: add `fake-driver` to its dependencies")
        })
}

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

    /// Every runtime as gfx90c, and as gfx1100 if it knows that processor.
    pub fn all() -> Vec<Self> {
        let real = Rocm::ALL.map(|rocm| [Runtime::Hip(rocm), Runtime::Hsa(rocm)]);
        let mut machines = Vec::new();
        for runtime in [Runtime::Sim].into_iter().chain(real.concat()) {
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

    /// Makes `command` and its children run on this machine.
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
