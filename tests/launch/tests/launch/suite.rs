//! The one suite, on each back end.

use std::time::Duration;

use launch_tests::suite::{self, Check};
use test_support::rocm::{Machine, Rocm, Runtime};

use crate::{machines, on_each};

fn runtimes_of(rocm: Rocm) -> [Machine; 2] {
    machines([Runtime::Hip(rocm), Runtime::Hsa(rocm)], "gfx90c")
}

fn passes(machines: impl IntoIterator<Item = Machine>, checks: &[Check]) {
    on_each(machines, |gpu| {
        suite::run(checks, gpu);
        Ok(())
    });
}

#[test]
fn grids() {
    passes(Machine::all(), suite::grids::CHECKS);
}

#[test]
fn arguments() {
    passes(Machine::all(), suite::arguments::CHECKS);
}

#[test]
fn memory() {
    passes(Machine::all(), suite::memory::CHECKS);
}

#[test]
fn order() {
    passes(Machine::all(), suite::order::CHECKS);
}

#[test]
fn graphs() {
    passes(Machine::all(), suite::graphs::CHECKS);
}

#[test]
fn futures() {
    passes(Machine::all(), suite::futures::CHECKS);
}

#[test]
fn modules() {
    passes(Machine::all(), suite::modules::CHECKS);
}

#[test]
fn reporting() {
    on_each(Machine::all(), |gpu| {
        suite::run(suite::reporting::CHECKS, gpu);
        suite::reporting::failures(gpu)
    });
}

#[test]
fn order_holds_when_the_driver_is_slow() {
    let real = Rocm::tested().into_iter().flat_map(runtimes_of);
    let slow = real.map(|machine| machine.delay(Duration::from_millis(2)));
    passes(
        slow,
        &[
            suite::order::CHECKS,
            suite::graphs::CHECKS,
            suite::futures::CHECKS,
            suite::modules::CHECKS,
            suite::arguments::CHECKS,
        ]
        .concat(),
    );
}

#[test]
fn a_million_launches_from_four_threads() {
    let soak = |gpu: &_| suite::soak::run(gpu, 1_000_000);
    on_each(machines([Runtime::Sim], "gfx90c"), soak);
    for rocm in Rocm::tested() {
        let launches = if rocm == Rocm::V5_2 {
            100_000
        } else {
            1_000_000
        };
        on_each(runtimes_of(rocm), |gpu| suite::soak::run(gpu, launches));
    }
}

/// `./dev runtimes` runs the rest there. One process runs these, since HIP is slow to start.
#[test]
fn the_core_passes_on_rocm_5_7() {
    let core = [
        suite::grids::CHECKS,
        suite::arguments::CHECKS,
        suite::graphs::CHECKS,
        suite::modules::CHECKS,
        suite::reporting::CHECKS,
    ];
    on_each(runtimes_of(Rocm::V5_7), |gpu| {
        // The system's 5.2 has libraries of the same names.
        let folder = Rocm::V5_7.libraries().unwrap().canonicalize().unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        for line in maps.lines() {
            let is_runtime = line.contains("/libamdhip64") || line.contains("/libhsa-runtime64");
            assert!(
                !is_runtime || line.contains(&*folder.to_string_lossy()),
                "{line}"
            );
        }
        suite::run(&core.concat(), gpu);
        Ok(())
    });
}
