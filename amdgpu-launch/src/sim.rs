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

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use amdgpu_sim::{Approximations, Check, Error as Fault, ErrorKind as FaultKind};

use crate::device::open::OpenDevice;
pub use crate::device::simulator::Simulator;
use crate::device::simulator::{chosen_devices, devices_for_program};
use crate::error::{Result, list};
use crate::handles::device::Device;

impl Simulator {
    /// Opens a new device, apart from all others, whatever GPUs the machine has.
    pub fn open(&self) -> Result<Device> {
        OpenDevice::new(self.open_raw()?, self.properties(0)?).map(Device::new)
    }
}

/// Runs `test` on a new simulated device for each target of the bundles that the program declares
/// kernels from. `AMDGPU_SIM_TARGET` replaces that list.
///
/// # Panics
/// After all have run, if `test` panicked or gave an error on any, or if there are no targets.
#[track_caller]
pub fn each_target(test: impl FnMut(&Device) -> Result<()>) {
    let devices = match chosen_devices() {
        Ok(Some(chosen)) => chosen,
        Ok(None) => devices_for_program(),
        Err(cause) => panic!("{cause}"),
    };
    each_of(devices.into_iter().map(Simulator::new), test);
}

/// As [`each_target`], on devices of your choice, such as those for one bundle's
/// [`targets`](crate::EmbeddedBundle::targets), or with other settings.
#[track_caller]
pub fn each_of(
    simulators: impl IntoIterator<Item = Simulator>,
    mut test: impl FnMut(&Device) -> Result<()>,
) {
    let mut passed = Vec::new();
    let mut failures = String::new();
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
