//! What only a driver under the test's control can show.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use amdgpu_launch::ErrorKind::{Fault, OutOfMemory};
use amdgpu_launch::{Arg, Device, Result, bundle};
use launch_tests::kernels::*;
use launch_tests::refused;
use launch_tests::suite::order::mixed;
use test_support::rocm;

use crate::{ALL, HSA, OLD_HSA, REAL, fake_driver, machines, on_each};

#[test]
fn a_full_queue_blocks_and_then_wraps_around() {
    const LAUNCHES: u32 = 40_000;
    on_each(machines(REAL, "gfx90c"), |gpu| {
        let (mut state, queued) = (gpu.zeros::<u32>(1)?, AtomicU32::new(0));
        mix_in(gpu.grid(1), 0, &mut state)?;
        gpu.synchronize()?;
        fake_driver().set_paused(true);
        thread::scope(|scope| {
            scope.spawn(|| {
                for value in 0..LAUNCHES {
                    mix_in(gpu.grid(1), value, &mut state).unwrap();
                    queued.store(value + 1, SeqCst);
                }
            });
            let mut seen = 0;
            while seen < 1000 || seen != queued.load(SeqCst) {
                seen = queued.load(SeqCst);
                thread::sleep(Duration::from_millis(100));
            }
            fake_driver().set_paused(false);
            assert!(seen < LAUNCHES, "the queue never filled");
        });
        assert_eq!(state.to_vec()?, [mixed(0..LAUNCHES)]);
        Ok(())
    });
}

#[test]
fn large_arguments_wrap_around_before_the_queue_does() {
    on_each(machines([HSA, OLD_HSA], "gfx90c"), |gpu| {
        let mut out = gpu.zeros::<u8>(5000)?;
        for (i, out) in out.chunks_mut(1).enumerate() {
            let wide = Wide {
                tag: 0,
                values: [0.0; 23],
                tail: 0,
            };
            // SAFETY: the one work-item copies the first argument byte to the one element.
            unsafe { echo(gpu.grid(1), i as i8, 0.0, wide, 0, out)? };
        }
        assert!(out.to_vec()?.into_iter().eq((0..5000).map(|i| i as u8)));
        Ok(())
    });
}

#[test]
fn calls_return_while_the_device_stands_still() {
    on_each(machines(REAL, "gfx90c"), |gpu| {
        let (first, second) = (gpu.stream()?, gpu.stream()?);
        let (mut data, mut pinned, dropped) = (
            gpu.zeros::<u32>(4)?,
            gpu.pinned::<u32>(4)?,
            gpu.upload(&[5u32; 4])?,
        );
        for stream in [&first, &second] {
            add(stream.grid(4), 1, &mut data)?;
        }
        gpu.synchronize()?;
        let before = fake_driver().counters();

        fake_driver().set_paused(true);
        accumulate(first.grid(4), &dropped, &mut data)?;
        drop(dropped);
        add(second.grid(4), 10, &mut data)?;
        let event = second.record()?;
        assert!(!event.is_done()?);
        assert!(fake_driver().counters().allocations >= before.allocations);
        fake_driver().set_paused(false);

        first.copy(&mut pinned, &data)?;
        assert_eq!(pinned.as_slice()?, [17; 4]);
        assert!(event.is_done()?);
        Ok(())
    });
}

#[test]
fn hsa_launches_have_no_signal_and_few_fences() {
    on_each(machines([HSA, OLD_HSA], "gfx90c"), |gpu| {
        let other = gpu.stream()?;
        let (shared, mut sums) = (gpu.upload(&[1u32])?, gpu.zeros::<u32>(2)?);
        nothing(gpu.grid(1))?;
        gpu.synchronize()?;
        let before = fake_driver().counters();
        // Neither a shared read nor disjoint writes make one stream wait for the other.
        let (mut left, mut right) = sums.split_at_mut(1);
        for _ in 0..5000 {
            accumulate(gpu.grid(1), &shared, &mut left)?;
            accumulate(other.grid(1), &shared, &mut right)?;
        }
        gpu.synchronize()?;
        let after = fake_driver().counters();
        assert_eq!(after.dispatches - before.dispatches, 10_000);
        assert_eq!(after.dispatches_with_signal, before.dispatches_with_signal);
        assert!(after.barriers - before.barriers < 20);
        assert!(
            (2..20).contains(
                &(after.dispatches_with_system_fence - before.dispatches_with_system_fence)
            )
        );
        assert_eq!(sums.to_vec()?, [5000; 2]);
        Ok(())
    });
}

#[test]
fn gfx12_acquires_at_system_scope_on_every_launch_as_under_current_hip() {
    on_each(machines([HSA], "gfx1201"), |gpu| {
        let saxpy = gpu
            .load(include_bytes!(concat!(env!("OUT_DIR"), "/generic.hipfb")))?
            .kernel("saxpy")?;
        let (x, mut y) = (gpu.upload(&[1.0f32])?, gpu.zeros::<f32>(1)?);
        gpu.synchronize()?;
        let before = fake_driver().counters().dispatches_with_system_fence;
        for _ in 0..100 {
            // SAFETY: one work-item touches one element of each.
            unsafe {
                saxpy.launch(
                    gpu.grid(1),
                    &mut [Arg::value(&2.0f32), Arg::slice(&x), Arg::slice_mut(&mut y)],
                )?
            };
        }
        gpu.synchronize()?;
        assert_eq!(
            fake_driver().counters().dispatches_with_system_fence - before,
            100
        );
        assert_eq!(y.to_vec()?, [-200.0]);
        Ok(())
    });
}

/// Uses some of everything that a device can allocate.
fn use_everything() -> Result<()> {
    let gpu = Device::open()?;
    let stream = gpu.stream()?;
    let (mut data, mut pinned) = (stream.upload(&[1u32; 100])?, stream.pinned::<u32>(100)?);
    let module = gpu.load(bundle!("kernels").bytes())?;
    // SAFETY: work-item i touches element i.
    unsafe {
        module.kernel("add")?.launch(
            gpu.grid(100),
            &mut [Arg::value(&1u32), Arg::slice_mut(&mut data)],
        )?
    };
    accumulate(stream.grid(100), &[3; 100], &mut data)?;
    stream.copy(&mut pinned, &data)?;
    stream.record()?.synchronize()?;
    assert_eq!(pinned.as_slice()?, [5; 100]);
    Ok(())
}

#[test]
fn closing_a_device_gives_everything_back() {
    let exact =
        machines(REAL, "gfx90c").map(|machine| machine.env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1"));
    rocm::on_each(exact, |_| {
        // The runtimes fill their own pools first.
        let after = |rounds| {
            (0..rounds).for_each(|_| use_everything().unwrap());
            let counters = fake_driver().counters();
            (
                counters.allocations,
                counters.allocated_bytes,
                counters.queues,
            )
        };
        assert_eq!(after(4), after(4));
    });
}

#[test]
fn a_failed_allocation_is_an_error_and_leaks_nothing() {
    let exact =
        machines(REAL, "gfx90c").map(|machine| machine.env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1"));
    on_each(exact, |gpu| {
        let work = || {
            let mut data = gpu.upload(&[1u32; 100])?;
            let mut pinned = gpu.pinned::<u32>(100)?;
            accumulate(gpu.grid(100), &[2; 100], &mut data)?;
            gpu.copy(&mut pinned, &data)?;
            assert_eq!(pinned.as_slice()?, [3; 100]);
            Ok(())
        };
        // The runtimes' own pools grow first.
        drop((0..100).map(|_| gpu.record()).collect::<Result<Vec<_>>>()?);
        work().and_then(|()| work())?;
        gpu.release_memory();
        let before = fake_driver().counters().allocations;
        let mut failures = 0;
        loop {
            fake_driver().fail_allocations_after(Some(failures));
            let outcome = work();
            fake_driver().fail_allocations_after(None);
            gpu.synchronize()?;
            gpu.release_memory();
            // HIP's own thread may still hold a finished command, and so the memory that it used.
            let start = Instant::now();
            while fake_driver().counters().allocations > before {
                assert!(start.elapsed() < Duration::from_secs(10), "a leak");
                thread::sleep(Duration::from_millis(1));
            }
            if outcome.is_ok() {
                break;
            }
            assert!(
                refused(outcome, OutOfMemory, &["cannot allocate"])
                    .code()
                    .is_some()
            );
            failures += 1;
        }
        assert!(failures >= 2);
        Ok(())
    });
}

#[test]
fn hsa_streams_and_staging_survive_failed_allocations() {
    on_each(machines([HSA, OLD_HSA], "gfx90c"), |gpu| {
        let mut data = gpu.zeros::<u8>(1 << 20)?;
        gpu.synchronize()?;
        let before = fake_driver().counters();
        fake_driver().fail_allocations_after(Some(0));
        refused(gpu.stream(), OutOfMemory, &[]);
        refused(gpu.copy(&mut data, &vec![1; 1 << 20]), OutOfMemory, &[]);
        refused(data.to_vec(), OutOfMemory, &[]);
        fake_driver().fail_allocations_after(None);
        assert_eq!(fake_driver().counters(), before);
        assert!(data.to_vec()? == vec![0; 1 << 20]);
        Ok(())
    });
}

#[test]
fn dropped_buffers_make_room_for_new_ones() {
    let small = machines(REAL, "gfx90c")
        .map(|machine| machine.vram(512 << 20).delay(Duration::from_millis(5)));
    on_each(small, |gpu| {
        let _ballast = gpu.alloc::<u8>(200 << 20)?;
        for _ in 0..5 {
            // Too small for the drop to free it, and too large for two to fit.
            add(gpu.grid(1), 1, &mut gpu.alloc::<u32>(50 << 20)?)?;
        }
        let _kept = gpu.alloc::<u8>(200 << 20)?;
        refused(
            gpu.alloc::<u8>(200 << 20),
            OutOfMemory,
            &["209715200 bytes"],
        );
        Ok(())
    });
}

#[test]
fn a_load_on_a_full_device_is_out_of_memory() {
    let small = machines(REAL, "gfx90c").map(|machine| machine.vram(512 << 20));
    on_each(small, |gpu| {
        let bytes = bundle!("kernels").bytes();
        add(gpu.grid(1), 1, &mut gpu.zeros::<u32>(1)?)?;
        let mut ballast = Vec::new();
        for size in [64 << 20, 2 << 20] {
            ballast.extend(std::iter::from_fn(|| gpu.alloc::<u32>(size / 4).ok()));
        }
        // The runtimes may have room for a few modules in blocks that they already hold.
        let modules: Result<Vec<_>> = (0..1000).map(|_| gpu.load(bytes)).collect();
        refused(modules, OutOfMemory, &["cannot load the bundle"]);

        // Memory that was dropped while in use is freed for a load, as it is for an allocation.
        fake_driver().set_delay(Duration::from_millis(50));
        add(gpu.grid(1), 1, &mut ballast.swap_remove(0))?;
        fake_driver().set_delay(Duration::ZERO);
        let modules: Result<Vec<_>> = (0..100).map(|_| gpu.load(bytes)).collect();
        modules.map(drop)
    });
}

/// Every call that could wait gives the fault, and all is dropped without a hang.
fn stops_everything(
    gpu: &Device,
    fail: impl FnOnce(&Device) -> Result<()>,
    words: &[&str],
) -> Result<()> {
    let (stream, mut pinned) = (gpu.stream()?, gpu.pinned::<u32>(1)?);
    let mut data = gpu.zeros::<u32>(1)?;
    nothing(gpu.grid(1))?;
    gpu.synchronize()?;
    fake_driver().set_paused(true);
    fail(gpu)?;
    add(gpu.grid(1), 1, &mut data)?;
    accumulate(stream.grid(1), &data, &mut pinned)?;
    let event = stream.record()?;
    fake_driver().set_paused(false);
    // This one is waiting for room in the queue when the fault arrives.
    let error = refused(
        (0..10_000).try_for_each(|_| nothing(gpu.grid(1))),
        Fault,
        words,
    );
    assert!(error.code().is_some());
    refused(event.synchronize(), Fault, words);
    refused(pinned.as_slice(), Fault, words);
    refused(data.to_vec(), Fault, words);
    refused(gpu.synchronize(), Fault, words);
    refused(gpu.upload(&[1u8]), Fault, words);
    refused(gpu.load(bundle!("tuned").bytes()), Fault, words);
    Ok(())
}

#[test]
fn a_memory_fault_is_an_error_on_hsa() {
    on_each(machines([HSA, OLD_HSA], "gfx90c"), |gpu| {
        let mut data = gpu.zeros::<u8>(1)?;
        let index = 0x1000u64.wrapping_sub(data.as_ptr().address());
        // SAFETY: it is not, but the fake driver faults where a GPU would.
        let wild = |gpu: &Device| unsafe { store_at(gpu.grid(1), index, 1, &mut data) };
        stops_everything(gpu, wild, &["0x1000", "AMDGPU_BACKEND=sim"])
    });
}

#[test]
fn a_queue_error_is_an_error_on_hsa() {
    on_each(machines([HSA, OLD_HSA], "gfx90c"), |gpu| {
        // SAFETY: it touches no memory.
        stops_everything(gpu, |gpu| unsafe { trap(gpu.grid(1)) }, &["queue stopped"])
    });
}

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_warm_launch_allocates_nothing() {
    on_each(machines(ALL, "gfx90c"), |gpu| {
        let by_name = gpu.module(bundle!("kernels"))?.kernel("accumulate")?;
        let (from, mut to) = (gpu.upload(&[1u32; 8])?, gpu.zeros::<u32>(8)?);
        let mut launch = || {
            accumulate(gpu.grid(8), &from, &mut to)?;
            // SAFETY: work-item i touches element i.
            unsafe {
                by_name.launch(
                    gpu.grid(8),
                    &mut [Arg::slice(&from), Arg::slice_mut(&mut to)],
                )
            }
        };
        launch()?;
        let before = ALLOCATIONS.get();
        // Enough to go round the HSA back end's ring.
        (0..3000).try_for_each(|_| launch())?;
        assert_eq!(ALLOCATIONS.get(), before);
        assert_eq!(to.to_vec()?, [6002; 8]);
        Ok(())
    });
}
