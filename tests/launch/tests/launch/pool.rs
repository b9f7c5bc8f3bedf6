//! The pool's reuse, bounds and reports.

use amdgpu_launch::ErrorKind::Fault;
use amdgpu_launch::{Buffer, DevicePtr, Result};
use launch_tests::kernels::*;
use launch_tests::refused;
use test_support::rocm::Runtime;

use crate::{HIP, HSA, REAL, fake_driver, machines, on_each};

const MIB: usize = 1 << 20;

#[test]
fn a_dropped_block_serves_again_and_is_reported() {
    on_each(machines(REAL, "gfx90c"), |gpu| {
        drop(gpu.zeros::<u8>(1)?);
        gpu.release_memory();
        let start = gpu.memory();
        assert_eq!([start.used, start.held], [0, 0]);
        let mut first = gpu.alloc::<u32>(16 * MIB)?;
        gpu.fill(first.slice_mut(..100), 7)?;
        let full = gpu.memory();
        assert_eq!([full.used, full.held], [64 * MIB as u64, 0]);
        assert!(full.free <= start.free - 64 * MIB as u64);
        drop(first);
        assert_eq!([gpu.memory().used, gpu.memory().held], [0, full.used]);

        let before = fake_driver().counters().allocations;
        let second = gpu.alloc::<u32>(16 * MIB - 5000)?;
        assert_eq!(fake_driver().counters().allocations, before);
        assert_eq!(second.slice(..100).to_vec()?, [7; 100]);
        drop(second);
        drop(gpu.upload(&[9u8; 100])?);
        assert_eq!(gpu.zeros::<u8>(100)?.to_vec()?, [0; 100]);
        gpu.release_memory();
        assert_eq!(gpu.memory().held, 0);
        Ok(())
    });
}

#[test]
fn memory_stays_flat_over_a_million_steps_of_mixed_sizes() {
    on_each(
        machines([HIP, HSA], "gfx90c").map(|machine| machine.skip_kernels()),
        |gpu| {
            let mut random = fastrand::Rng::with_seed(1);
            let mut live: [Option<Buffer<u32>>; 8] = Default::default();
            let mut readings = Vec::new();
            for _ in 0..10 {
                for _ in 0..100_000 {
                    let len = (24.0 * random.f64()).exp2() as usize;
                    let buffer = live[random.usize(..8)].insert(gpu.alloc(len)?);
                    accumulate(gpu.grid(1), &[1; 6], buffer)?;
                }
                gpu.synchronize()?;
                let status = std::fs::read_to_string("/proc/self/statm").unwrap();
                let pages: u64 = status.split(' ').nth(1).unwrap().parse().unwrap();
                readings.push([fake_driver().counters().allocated_bytes, 4096 * pages]);
            }
            let [device, _] = readings[9];
            assert!(
                device <= readings[2][0] * 5 / 4 && device < 5 << 30,
                "{readings:?}"
            );
            // A leak shows in every round. HIP's queue of commands only reaches a new peak now and then.
            let growth = readings[2..]
                .windows(2)
                .map(|pair| pair[1][1].saturating_sub(pair[0][1]));
            assert!(growth.min() < Some(100_000), "{readings:?}");
            Ok(())
        },
    );
}

#[test]
fn as_much_fits_after_any_history_as_on_a_new_device() {
    let small = machines(REAL, "gfx90c").map(|machine| machine.vram(1 << 30));
    on_each(small, |gpu| {
        let count_fitting = |size| {
            let all: Vec<_> = std::iter::from_fn(|| gpu.alloc::<u8>(size).ok()).collect();
            all.len()
        };
        add(gpu.grid(1), 1, &mut gpu.zeros::<u32>(1)?)?;
        let sizes = [34 * MIB, 10 * MIB, 66 * MIB];
        let at_first = sizes.map(|size| {
            gpu.release_memory();
            count_fitting(size)
        });
        assert!(at_first[0] >= 28, "{at_first:?}");
        let mut random = fastrand::Rng::with_seed(2);
        for (size, expected) in sizes.into_iter().zip(at_first) {
            for _ in 0..200 {
                add(
                    gpu.grid(1),
                    1,
                    &mut gpu.alloc::<u32>(random.usize(1..20 * MIB))?,
                )?;
            }
            assert_eq!(count_fitting(size), expected);
        }
        Ok(())
    });
}

#[test]
fn the_simulator_still_sees_overruns_and_stale_addresses() {
    on_each(machines([Runtime::Sim], "gfx90c"), |gpu| -> Result<()> {
        drop(gpu.alloc::<u8>(4096)?);
        // SAFETY: it is not, here or below, but the simulator stops the kernel.
        let overrun = unsafe { store_at(gpu.grid(1), 100, 1, &mut gpu.alloc::<u8>(100)?) };
        refused(overrun, Fault, &["store_at"]);
        let target: DevicePtr<u32> = gpu.zeros::<u32>(1)?.as_ptr();
        let _successor = gpu.zeros::<u32>(1)?;
        // SAFETY: as above.
        let stale = unsafe { follow(gpu.grid(1), &Link { target }, &mut gpu.zeros::<u32>(1)?) };
        refused(stale, Fault, &["follow"]);
        Ok(())
    });
}
