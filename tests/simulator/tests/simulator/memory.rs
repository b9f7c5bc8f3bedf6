//! The checks on arguments, races, unwritten memory and pinned memory, through their reports' values.

use amdgpu_launch::sim::{Check, Fault, FaultKind};
use amdgpu_launch::{Arg, Device, Module, Result};

use crate::checks::{line, modules_with, run};

/// The simulator's report, which must be of this kind, kernel and line.
#[track_caller]
fn fault<T: std::fmt::Debug>(outcome: Result<T>, kind: FaultKind, kernel: &str) -> Fault {
    let error = outcome.expect_err(kernel);
    let fault = error.fault().unwrap_or_else(|| panic!("{error}"));
    assert_eq!(
        (fault.kind(), fault.kernel()),
        (kind, Some(kernel)),
        "{error}"
    );
    let place = error.to_string().lines().nth(1).unwrap().to_owned();
    assert!(place.contains(&line(kernel)), "{error}");
    fault.clone()
}

#[track_caller]
fn assert_place(fault: &Fault, item: u32, argument: Option<(&str, i64)>) {
    let found = (fault.work_item(), fault.argument().zip(fault.offset()));
    assert_eq!(found, (Some([item, 0, 0]), argument), "{fault}");
}

/// Runs one group on the halves of a buffer of zeros.
fn on_halves(gpu: &Device, module: &Module, kernel: &str, shift: i32) -> Result<Vec<i32>> {
    let mut buffer = gpu.zeros::<i32>(512)?;
    let (low, high) = buffer.split_at_mut(256);
    let args = &mut [
        Arg::slice_mut(low),
        Arg::slice_mut(high),
        Arg::value(&shift),
    ];
    // SAFETY: the simulator stops any access outside the arguments.
    unsafe {
        module
            .kernel(kernel)?
            .launch(gpu.grid(256).workgroup(256), args)?
    };
    buffer.to_vec()
}

#[test]
fn access_that_lands_in_another_argument() {
    let bugs = [
        ("writes_next_half", 1, 255, ("low", 1024)),
        ("writes_next_half", 256, 0, ("low", 1024)),
        ("reads_previous_half", 3, 0, ("high", -12)),
        ("strides_into_next_half", 1, 0, ("low", 1024)),
        ("uniform_next_half", 2, 0, ("low", 1028)),
    ];
    for (gpu, module) in modules_with(Check::DEFAULT) {
        for (kernel, shift, item, argument) in bugs {
            let outcome = on_halves(&gpu, &module, kernel, shift);
            let fault = fault(outcome, FaultKind::OutOfBounds, kernel);
            assert_place(&fault, item, Some(argument));
            assert!(fault.to_string().contains("; that is offset"), "{fault}");
            on_halves(&gpu, &module, kernel, 0).unwrap();
        }
    }
    for (gpu, module) in modules_with(&[]) {
        assert_eq!(
            on_halves(&gpu, &module, "writes_next_half", 256).unwrap()[256],
            2
        );
    }
}

#[test]
fn pointers_may_be_chosen_swapped_and_subtracted() {
    for (gpu, module) in modules_with(Check::ALL) {
        for (kernel, expected) in [
            ("picks_a_half", [1, 5, 0, 1]),
            ("swaps_halves", [0, 2, 1, 1]),
            ("adds_the_distance", [0, 0, 1, 1]),
        ] {
            let y = on_halves(&gpu, &module, kernel, 1).unwrap();
            assert_eq!([y[0], y[1], y[256], y[257]], expected, "{kernel}");
        }
    }
}

#[test]
fn global_races() {
    for (gpu, module) in modules_with(&[Check::GlobalRaces]) {
        let wave = module
            .kernel("waves_share_globally")
            .unwrap()
            .info()
            .wave_size;
        for (kernel, items, item, offset, other) in [
            (
                "groups_write_one_word",
                512,
                256,
                12,
                "work-group (0, 0, 0) wrote",
            ),
            (
                "sums_without_atomics",
                512,
                256,
                0,
                "work-group (0, 0, 0) wrote",
            ),
            (
                "writes_before_the_lock",
                512,
                256,
                4,
                "work-group (0, 0, 0) wrote",
            ),
            (
                "resets_the_sum_late",
                512,
                256,
                0,
                "(0, 0, 0) atomically updated",
            ),
            ("waves_share_globally", 256, wave, 0, "wave 0 wrote"),
        ] {
            let outcome = run(&gpu, &module, kernel, items);
            let fault = fault(outcome, FaultKind::GlobalRace, kernel);
            assert_place(&fault, item, Some(("y", offset)));
            assert!(fault.to_string().contains(other), "{fault}");
        }
    }
}

#[test]
fn lds_races_beside_flags_and_counters() {
    for (checks, kernel) in [
        (Check::DEFAULT, "broadcasts_too_soon"),
        (Check::DEFAULT, "reads_a_list_too_soon"),
        (Check::ALL, "overwrites_a_broadcast"),
    ] {
        for (gpu, module) in modules_with(checks) {
            let fault = fault(run(&gpu, &module, kernel, 256), FaultKind::LdsRace, kernel);
            let earlier = line(&format!("{kernel}, earlier"));
            assert!(fault.to_string().contains(&earlier), "{fault}");
        }
    }
}

#[test]
fn plain_updates_are_not_taken_for_flags() {
    for (gpu, module) in modules_with(Check::DEFAULT) {
        for kernel in [
            "reduces_without_barriers",
            "counts_without_atomics",
            "reuses_the_maximum",
        ] {
            fault(run(&gpu, &module, kernel, 256), FaultKind::LdsRace, kernel);
        }
    }
}

#[test]
fn locks_flags_and_atomics_are_no_races() {
    let kernels: [(_, _, &[i32]); _] = [
        ("flag_from_first_wave", 256, &[0, 1, 2, 3]),
        ("flag_from_last_wave", 256, &[0, 1, 2, 3]),
        ("flag_with_sleep", 256, &[0, 1, 2, 3]),
        ("lds_lock", 512, &[4; 512]),
        ("lds_lock_with_store", 512, &[4; 512]),
        ("global_lock", 1024, &[0, 16]),
        ("relaxed_global_variable", 1024, &[4]),
        ("last_group_sums", 1024, &[4 * (1 + 65 + 129 + 193), 0]),
        ("chained_groups", 1024, &[40]),
        ("chained_by_wide_words", 512, &[1, 10, 0, 0, 2, 20]),
        ("barrier_orders_global_memory", 512, &[255, 254]),
        ("groups_write_neighbouring_bytes", 1024, &[0x0101_0101, 7]),
        ("all_write_one_value", 512, &[7]),
        ("compare_and_swap_loop", 256, &[32640]),
        ("waits_for_last_wave", 256, &[9; 256]),
        ("generic_pointers", 256, &[4211, 4212, 4214]),
        ("tests_before_an_atomic", 256, &[240, 241]),
        ("narrow_atomic_beside_a_store", 256, &[1, 2, 3]),
        ("writes_the_fourth_byte", 256, &[128, 129]),
    ];
    for (gpu, module) in modules_with(Check::ALL) {
        for (kernel, items, expected) in kernels {
            let y = run(&gpu, &module, kernel, items).unwrap();
            assert_eq!(
                y[..expected.len()],
                *expected,
                "{kernel} on {}",
                module.target()
            );
        }
    }
    for (gpu, module) in modules_with(Check::DEFAULT) {
        let y = run(&gpu, &module, "relaxed_lds_variable", 256).unwrap();
        assert_eq!(y[..256], [100; 256]);
        let y = run(&gpu, &module, "first_wave_shares_a_word", 256).unwrap();
        assert_eq!(y[31..33], [3, 5]);
    }
}

/// Runs one group on a buffer of which only the first 100 words have been written, with zeros.
fn on_fresh(gpu: &Device, module: &Module, kernel: &str) -> Result<Vec<i32>> {
    let (mut fresh, mut y) = (gpu.alloc::<i32>(256)?, gpu.zeros::<i32>(256)?);
    gpu.fill(fresh.slice_mut(..100), 0)?;
    let args = &mut [Arg::slice_mut(&mut fresh).untyped(), Arg::slice_mut(&mut y)];
    // SAFETY: the simulator stops any access outside the arguments.
    unsafe {
        module
            .kernel(kernel)?
            .launch(gpu.grid(256).workgroup(256), args)?
    };
    y.to_vec()
}

#[test]
fn use_of_unwritten_memory() {
    for (gpu, module) in modules_with(Check::ALL) {
        for (kernel, argument) in [
            ("copies_unwritten", Some(("fresh", 400))),
            ("accumulates_into_unwritten", Some(("fresh", 400))),
            ("counts_in_unwritten", Some(("fresh", 400))),
            ("indexes_by_unwritten", Some(("fresh", 400))),
            ("passes_unwritten_through_lds", Some(("fresh", 400))),
            ("reads_unwritten_lds", None),
            ("reads_unwritten_private", None),
        ] {
            let fault = fault(
                on_fresh(&gpu, &module, kernel),
                FaultKind::Unwritten,
                kernel,
            );
            assert_place(&fault, 100, argument);
        }
        let error = on_fresh(&gpu, &module, "loops_over_unwritten").unwrap_err();
        assert_eq!(error.fault().unwrap().kind(), FaultKind::Unwritten);
        assert_place(error.fault().unwrap(), 0, Some(("fresh", 400)));
        assert_eq!(
            on_fresh(&gpu, &module, "discards_unwritten").unwrap(),
            [1; 256]
        );
        assert_eq!(
            on_fresh(&gpu, &module, "copies_padding").unwrap()[..3],
            [0; 3]
        );
        let sums = on_fresh(&gpu, &module, "writes_a_byte_like_junk").unwrap();
        assert_eq!(sums, [2 * 0xad; 256]);
    }
}

#[test]
fn unwritten_memory_is_followed_through_copies_and_large_buffers() {
    let (gpu, module) = modules_with(&[Check::Unwritten]).next().unwrap();
    let large = gpu.alloc::<i32>(1 << 20).unwrap();
    let (mut fresh, mut y) = (gpu.zeros::<i32>(256).unwrap(), [0; 256]);
    gpu.copy(fresh.slice_mut(7..8), large.slice(1_000_000..1_000_001))
        .unwrap();
    let kernel = module.kernel("copies_unwritten").unwrap();
    let args = &mut [Arg::slice_mut(&mut fresh), Arg::slice_mut(&mut y)];
    // SAFETY: both arguments have an element for each work-item.
    let outcome = unsafe { kernel.launch(gpu.grid(256), args) };
    let fault = fault(outcome, FaultKind::Unwritten, "copies_unwritten");
    assert_place(&fault, 7, Some(("fresh", 28)));
}

#[test]
fn atomics_that_pcie_cannot_carry() {
    for (gpu, module) in modules_with(Check::ALL) {
        let (mut pinned, mut buffer) = (
            gpu.pinned::<i32>(66).unwrap(),
            gpu.zeros::<i32>(66).unwrap(),
        );
        let launch = |kernel, arg| {
            // SAFETY: the kernels touch the first 66 elements only.
            unsafe { module.kernel(kernel)?.launch(gpu.grid(64), &mut [arg]) }
        };
        launch("pinned_maximum", Arg::slice_mut(&mut buffer)).unwrap();
        let mut other = gpu.pinned::<i32>(66).unwrap();
        launch("carried_atomics", Arg::slice_mut(&mut other)).unwrap();
        let outcome = launch("pinned_maximum", Arg::slice_mut(&mut pinned));
        let fault = fault(outcome, FaultKind::PinnedAtomic, "pinned_maximum");
        assert_place(&fault, 0, Some(("y", 8)));
    }
}
