//! A program that ends while its other threads still use a device.

use std::sync::mpsc;
use std::thread;

use amdgpu_launch::{Device, Result, bundle};
use launch_tests::kernels::add;

use crate::{REAL, machines, on_each};

const RUNS: usize = 10;

fn launch(gpu: &Device) -> Result<()> {
    let mut data = gpu.zeros::<u32>(1)?;
    (0..200).try_for_each(|_| add(gpu.grid(1), 1, &mut data))
}

fn allocate_and_copy(gpu: &Device) -> Result<()> {
    let stream = gpu.stream()?;
    stream.upload(&[1u8; 100])?.to_vec()?;
    stream.record()?.synchronize()
}

fn load(gpu: &Device) -> Result<()> {
    gpu.load(bundle!("tuned").bytes())?
        .kernel("saxpy")
        .map(drop)
}

/// Each process must end with status 0, which `on_each` checks.
#[test]
fn main_returns_while_other_threads_work() {
    let runs = std::iter::repeat_n(machines(REAL, "gfx90c"), RUNS).flatten();
    on_each(runs, |gpu| {
        for work in [launch, allocate_and_copy, load] {
            let gpu = gpu.clone();
            let (started, has_started) = mpsc::channel();
            thread::spawn(move || {
                while work(&gpu).is_ok() {
                    let _ = started.send(());
                }
                std::process::abort();
            });
            has_started.recv().unwrap();
        }
        Ok(())
    });
}
