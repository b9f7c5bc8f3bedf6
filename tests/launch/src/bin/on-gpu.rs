//! Runs the launch suite on every GPU of this machine, through HIP and through HSA.

use amdgpu_launch::{Backend, Result};
use launch_tests::suite;

fn main() -> Result<()> {
    let chosen = std::env::var("AMDGPU_BACKEND")
        .ok()
        .map(|name| name.parse())
        .transpose()?;
    for backend in chosen.map_or(vec![Backend::Hip, Backend::Hsa], |backend| vec![backend]) {
        for device in backend.devices()? {
            let gpu = backend.open(device.index)?;
            suite::run(&suite::ALL.concat(), &gpu);
            suite::soak::run(&gpu, 1_000_000)?;
            suite::reporting::failures(&gpu)?;
            println!("all checks passed on {gpu}, with {}", device.runtime);
        }
    }
    Ok(())
}
