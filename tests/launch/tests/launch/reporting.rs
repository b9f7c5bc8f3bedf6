//! What HIP's `assert` and `printf` cost, and what they do at their limits.

use std::ffi::CString;

use amdgpu_launch::ErrorKind::{Assertion, Fault};
use amdgpu_launch::{Arg, Device, bundle};
use amdgpu_object::internal::reporting::{ASSERT_VARIABLE, PRINTF_VARIABLE};
use launch_tests::kernels::*;
use launch_tests::refused;
use launch_tests::suite::reporting::{characters, listen};
use test_support::rocm::{self, Runtime};

use crate::{HSA, OLD_HSA, REAL, fake_driver, machines, on_each};

#[test]
fn assertions_beside_printf_launch_while_the_device_stands_still() {
    on_each(machines(REAL, "gfx90c"), |gpu| {
        let mut data = gpu.zeros::<u32>(64)?;
        // SAFETY: there is an element for each work-item.
        let launch = |data: &mut _| unsafe { add_below(gpu.grid(64), 101, data) };
        launch(&mut data)?;
        let mut others = gpu.zeros::<u32>(256)?;
        // SAFETY: as above.
        unsafe { rotate_checked(gpu.grid(256).workgroup(256), &mut others)? };
        gpu.synchronize()?;

        fake_driver().set_paused(true);
        for _ in 0..100 {
            launch(&mut data)?;
        }
        // The compiler does not follow this one's call, to a function that other files may have too.
        // SAFETY: there is an element for each work-item.
        unsafe { rotate_checked(gpu.grid(256).workgroup(256), &mut others)? };
        assert!(!gpu.record()?.is_done()?);
        fake_driver().set_paused(false);
        assert_eq!(data.to_vec()?, [101; 64]);

        // Nor does one that is going to fail wait.
        fake_driver().set_paused(true);
        launch(&mut data)?;
        fake_driver().set_paused(false);
        refused(data.to_vec(), Assertion, &["`data[i] < limit`"]);
        Ok(())
    });
}

#[test]
fn a_failed_device_gives_all_its_memory_back() {
    let machines = machines([HSA, OLD_HSA], "gfx90c");
    let machines = machines.map(|machine| machine.env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1"));
    rocm::on_each(machines, |_| {
        let fail = || {
            let gpu = Device::open().unwrap();
            let mut data = gpu.zeros::<u32>(64).unwrap();
            // SAFETY: there is an element for each work-item.
            unsafe { add_below(gpu.grid(64), 0, &mut data).unwrap() };
            refused(data.to_vec(), Assertion, &[]);
        };
        fail();
        let before = fake_driver().counters();
        fail();
        let after = fake_driver().counters();
        assert_eq!(after.allocations, before.allocations);
        assert_eq!(after.queues, before.queues);
    });
}

#[test]
fn a_failure_outlives_its_module() {
    on_each(machines([HSA], "gfx90c"), |gpu| {
        let module = gpu.load(bundle!("reporting").bytes())?;
        let args = &mut [Arg::value(&0u32)];
        // SAFETY: it touches no memory.
        unsafe { module.kernel("abort_at")?.launch(gpu.grid(1), args)? };
        drop(module);
        refused(gpu.synchronize(), Assertion, &["`abort`"]);
        Ok(())
    });
}

#[test]
fn under_another_launcher_nothing_is_printed_and_a_failure_traps() {
    // Under other names the variables stay null, as they do for a launcher that knows neither.
    let mut bytes = bundle!("reporting").bytes().to_vec();
    for at in 0..bytes.len() {
        let names = [ASSERT_VARIABLE, PRINTF_VARIABLE].map(str::as_bytes);
        if names.iter().any(|name| bytes[at..].starts_with(name)) {
            bytes[at] = b'x';
        }
    }
    on_each(machines([Runtime::Sim], "gfx90c"), |gpu| {
        let printed = listen(gpu);
        let kernel = gpu.load(&bytes)?.kernel("complain")?;
        // SAFETY: it only prints.
        let launch = |value: i32| unsafe { kernel.launch(gpu.grid(1), &mut [Arg::value(&value)]) };
        launch(1)?;
        refused(launch(0), Fault, &["trap 2"]);
        assert_eq!(printed(), "");
        Ok(())
    });
}

#[test]
fn a_full_buffer_loses_only_whole_messages() {
    on_each(machines([Runtime::Sim], "gfx90c"), |gpu| {
        let printed = listen(gpu);
        let line = "x".repeat(100_000);
        let text = characters(&CString::new(&*line).unwrap());
        let mut results = [0; 64];
        // SAFETY: there is a result for each work-item.
        unsafe { repeat(gpu.grid(64), &text, &mut results)? };
        // 4 MiB hold 41 such lines.
        assert!(printed() == format!("{line}\n").repeat(41));
        results.sort();
        assert_eq!(results[..], [&[-1; 23][..], &[1; 41]].concat());
        // SAFETY: as above.
        unsafe { repeat(gpu.grid(1), &characters(c"short"), &mut results)? };
        assert_eq!(printed(), "short\n");
        Ok(())
    });
}
