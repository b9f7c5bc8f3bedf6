//! What the simulator back end adds for users' tests.

use std::panic::{AssertUnwindSafe, catch_unwind};

use amdgpu_launch::ErrorKind::{Config, Fault, OutOfMemory};
use amdgpu_launch::sim::{self, Simulator};
use amdgpu_launch::{Arg, Result, bundle};
use launch_tests::kernels::*;
use launch_tests::refused;

#[test]
fn a_test_runs_on_each_target() {
    let mut seen = Vec::new();
    sim::each_target(|gpu| {
        let mut lanes = 0;
        wave_size(gpu.grid(1), &mut lanes)?;
        seen.push((gpu.module(bundle!("kernels"))?.target().to_string(), lanes));
        Ok(())
    });
    seen.sort();
    assert_eq!(
        seen,
        [
            ("gfx1030".into(), 32),
            ("gfx1100".into(), 32),
            ("gfx90c".into(), 64)
        ]
    );
}

#[test]
fn a_failure_names_its_targets_after_all_have_run() {
    let failing = || {
        sim::each_target(|gpu| match gpu.target().processor().name() {
            "gfx90c" => panic!("wrong sum"),
            "gfx1030" => nothing(gpu.grid(-1)),
            _ => Ok(()),
        });
    };
    let report = *catch_unwind(AssertUnwindSafe(failing))
        .unwrap_err()
        .downcast::<String>()
        .unwrap();
    for part in [
        "passed on gfx1100",
        "gfx90c:xnack-: wrong sum",
        "gfx1030: kernel `nothing`",
    ] {
        assert!(report.contains(part), "{report}");
    }
}

#[test]
fn a_kernel_is_held_to_the_range_that_it_was_passed() -> Result<()> {
    let gpu = Simulator::new("gfx1100").open()?;
    let (x, mut y) = (gpu.upload(&[1.0f32; 8])?, gpu.zeros::<f32>(8)?);
    // SAFETY: the simulator stops the work-item that goes too far.
    refused(
        unsafe { saxpy(gpu.grid(5), 1.0, &x, y.slice_mut(..4)) },
        Fault,
        &["saxpy", "`y`"],
    );
    assert_eq!(y.slice(4..).to_vec()?, [0.0; 4]);

    // A bare object does not say which pointers are written, so only the simulator can tell.
    let bare = gpu
        .load(&bundle!("kernels").code_object("gfx1100")?)?
        .kernel("add")?;
    let data = gpu.upload(&[1u32])?;
    // SAFETY: the simulator stops the write.
    refused(
        unsafe { bare.launch(gpu.grid(1), &mut [Arg::value(&1u32), Arg::slice(&data)]) },
        Fault,
        &["`data`"],
    );
    assert_eq!(data.to_vec()?, [1]);
    Ok(())
}

#[test]
fn a_pointer_to_a_dropped_buffer_is_caught() -> Result<()> {
    let gpu = Simulator::new("gfx90c").open()?;
    let link = Link {
        target: gpu.upload(&[1u32])?.as_ptr(),
    };
    // SAFETY: the simulator stops the read.
    refused(
        unsafe { follow(gpu.grid(1), &link, &mut 0) },
        Fault,
        &["follow"],
    );
    Ok(())
}

#[test]
fn limits_are_set_in_code() -> Result<()> {
    let simulator = Simulator::new("gfx90c").memory(1000);
    let (hasty, patient) = (
        simulator.clone().max_steps(10_000).open()?,
        simulator.max_steps(10_000_000).open()?,
    );
    refused(spin(hasty.grid(1), 100_000, &mut 0), Fault, &["spin"]);
    spin(patient.grid(1), 100_000, &mut 0)?;
    refused(
        patient.zeros::<u8>(1001),
        OutOfMemory,
        &["1001", "Simulator::memory"],
    );
    refused(Simulator::new("sm_80").open(), Config, &["sm_80"]);
    Ok(())
}

#[test]
fn new_memory_holds_junk() -> Result<()> {
    let gpu = Simulator::new("gfx90c").open()?;
    assert!(!gpu.alloc::<u32>(100)?.to_vec()?.contains(&0));
    Ok(())
}
