//! The one suite, on each back end.

use std::time::Duration;

use launch_tests::suite::{self, Check};
use test_support::rocm::{Machine, Runtime};

use crate::{HIP, HSA, OLD_HIP, OLD_HSA, REAL, machines, on_each};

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
    let slow = machines(REAL, "gfx90c").map(|machine| machine.delay(Duration::from_millis(2)));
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
    on_each(machines([Runtime::Sim, HIP, HSA], "gfx90c"), |gpu| {
        suite::soak::run(gpu, 1_000_000)
    });
    on_each(machines([OLD_HIP, OLD_HSA], "gfx90c"), |gpu| {
        suite::soak::run(gpu, 100_000)
    });
}
