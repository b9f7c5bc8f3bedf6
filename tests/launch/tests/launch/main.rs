//! `amdgpu-launch` on the simulator, and on real HIP and ROCr over the fake driver.

mod borrowing;
mod choosing;
mod damaged;
mod driver;
mod environment;
mod exit;
mod graphs;
mod headers;
#[macro_use]
mod interop;
mod installations;
mod limits;
mod mishaps;
mod occupancy;
mod own_kernels;
mod pool;
mod printf;
mod profiler;
mod racing;
mod random_programs;
mod reporting;
mod simulator;
mod suite;
mod topology;
mod variables;
mod waiting;

use amdgpu_launch::Device;
use test_support::rocm::{self, Driver, Machine, Rocm, Runtime};

const HIP: Runtime = Runtime::Hip(Rocm::V6_3);
const HSA: Runtime = Runtime::Hsa(Rocm::V6_3);
const OLD_HIP: Runtime = Runtime::Hip(Rocm::V5_2);
const OLD_HSA: Runtime = Runtime::Hsa(Rocm::V5_2);
const REAL: [Runtime; 4] = [HIP, HSA, OLD_HIP, OLD_HSA];
const ALL: [Runtime; 5] = [Runtime::Sim, HIP, HSA, OLD_HIP, OLD_HSA];

fn machines<const N: usize>(runtimes: [Runtime; N], targets: &str) -> [Machine; N] {
    runtimes.map(|runtime| Machine::new(runtime, targets))
}

/// Runs `test` on the default device of each machine, each in a process of its own.
fn on_each(
    machines: impl IntoIterator<Item = Machine>,
    test: impl FnOnce(&Device) -> amdgpu_launch::Result<()>,
) {
    rocm::on_each(machines, |_| test(&Device::open().unwrap()).unwrap());
}

fn fake_driver() -> &'static Driver {
    rocm::driver().expect("this machine has the fake driver")
}
