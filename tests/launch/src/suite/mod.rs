//! The one suite. It assumes nothing of the device, so it also runs on a real GPU.

/// Lists a module's checks under their own names.
macro_rules! checks {
    ($($name:ident),* $(,)?) => {
        /// This module's checks.
        pub const CHECKS: &[super::Check] = &[$((stringify!($name), $name)),*];
    };
}

pub mod arguments;
pub mod futures;
pub mod graphs;
pub mod grids;
pub mod memory;
pub mod modules;
pub mod order;
pub mod reporting;
pub mod soak;

use amdgpu_launch::{Device, Result};

/// A name, and a function that panics or gives an error unless the device behaves.
pub type Check = (&'static str, fn(&Device) -> Result<()>);

/// All checks but the [`soak`] and the [`reporting::failures`].
pub const ALL: [&[Check]; 8] = [
    grids::CHECKS,
    arguments::CHECKS,
    memory::CHECKS,
    order::CHECKS,
    graphs::CHECKS,
    futures::CHECKS,
    modules::CHECKS,
    reporting::CHECKS,
];

/// Runs checks in turn, naming each first.
pub fn run(checks: &[Check], gpu: &Device) {
    for (name, check) in checks {
        let start = std::time::Instant::now();
        eprint!("{name} on {gpu} ... ");
        check(gpu).unwrap_or_else(|error| panic!("{error}"));
        eprintln!("ok, {:.0?}", start.elapsed());
    }
}
