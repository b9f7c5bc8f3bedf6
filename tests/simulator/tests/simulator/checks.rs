//! Each check catches a planted bug at the right place, and lets correct code pass.

use std::sync::LazyLock;

use amdgpu_build::{Build, WaveSize};
use amdgpu_launch::sim::{Check, Simulator};
use amdgpu_launch::{Arg, Device, Local, Module};
use amdgpu_sim::ErrorKind;

use crate::TARGETS;
use crate::assembly::Kernels;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels");
const FILES: [&str; 2] = ["checks.cl", "memory.cl"];

fn modules() -> impl Iterator<Item = (Device, Module)> {
    modules_with(Check::DEFAULT)
}

/// Every target with its usual waves, and RDNA with wide ones too.
pub fn modules_with(checks: &[Check]) -> impl Iterator<Item = (Device, Module)> {
    static BUNDLES: LazyLock<[(&[&str], Vec<u8>); 2]> = LazyLock::new(|| {
        let files = FILES.map(|name| format!("{FOLDER}/{name}"));
        let build = |targets: &[&str]| {
            Build::new()
                .targets(targets)
                .files(&files)
                .debug(true)
                .clone()
        };
        let (all, rdna) = (&TARGETS[..], &TARGETS[3..]);
        [
            (all, crate::bundle(&mut build(all))),
            (rdna, crate::bundle(build(rdna).wave_size(WaveSize::Wave64))),
        ]
    });
    BUNDLES.iter().flat_map(|(targets, bundle)| {
        targets.iter().map(|target| {
            let simulator = Simulator::new(target).max_steps(1_000_000);
            let gpu = simulator.checks(checks).threads(2).open().unwrap();
            let module = gpu.load(bundle).unwrap();
            (gpu, module)
        })
    })
}

/// Runs `kernel` with `x` counting from 0 to 255.
pub fn run(
    gpu: &Device,
    module: &Module,
    kernel: &str,
    items: usize,
) -> amdgpu_launch::Result<Vec<i32>> {
    let (x, mut y) = (gpu.upload(&Vec::from_iter(0..256))?, gpu.zeros::<i32>(512)?);
    let grid = gpu.grid(items).workgroup(256);
    // SAFETY: the simulator stops any access outside the arguments.
    unsafe {
        module
            .kernel(kernel)?
            .launch(grid, &mut [Arg::slice(&x), Arg::slice_mut(&mut y)])?
    };
    y.to_vec()
}

/// How a report names the line that ends with `mark`.
pub fn line(mark: &str) -> String {
    let place = |name| {
        let source = std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap();
        let mut lines = source.lines();
        let index = lines.position(|line| line.ends_with(&format!("// {mark}")))?;
        Some(format!("{name}:{} ", index + 1))
    };
    FILES.into_iter().find_map(place).unwrap()
}

fn assert_reports(kernel: &str, items: usize, parts: &[&str]) {
    for (gpu, module) in modules() {
        let report = run(&gpu, &module, kernel, items)
            .expect_err(kernel)
            .to_string();
        for part in parts
            .iter()
            .chain(&[&*format!("kernel `{kernel}`"), &line(kernel)])
        {
            assert!(report.contains(part), "no `{part}` in: {report}");
        }
    }
}

#[test]
fn access_outside_a_buffer() {
    assert_reports(
        "overrun",
        300,
        &[
            "reads 4 bytes at offset 1024 of `x`, which has 1024",
            "work-item (256, 0, 0)",
        ],
    );
    assert_reports(
        "underrun",
        256,
        &["at offset -4 of `x`", "work-item (0, 0, 0)"],
    );
    assert_reports(
        "uniform_overrun",
        512,
        &["s_load", "at offset 1024 of `x`", "work-group (1, 0, 0)"],
    );
    assert_reports("wild_store", 256, &["writes 4 bytes at 0x0"]);
}

#[test]
fn access_outside_a_sub_range_leaves_the_rest_alone() {
    for (gpu, module) in modules() {
        let (x, mut y) = (gpu.upload(&[7; 256]).unwrap(), [0; 256]);
        let kernel = module.kernel("overrun").unwrap();
        // SAFETY: the simulator stops any access outside the arguments.
        let launched = unsafe {
            kernel.launch(
                gpu.grid(256),
                &mut [Arg::slice(&x), Arg::slice_mut(&mut y[..100])],
            )
        };
        let report = launched
            .and_then(|()| gpu.synchronize())
            .unwrap_err()
            .to_string();
        assert!(
            report.contains("writes 4 bytes at offset 400 of `y`"),
            "{report}"
        );
        assert!(report.contains("work-item (100, 0, 0)"), "{report}");
        assert_eq!(y[100..], [0; 156]);
    }
}

#[test]
fn access_outside_lds_or_private_memory() {
    assert_reports(
        "lds_overrun",
        256,
        &["at offset 1024 of the LDS", "work-item (200, 0, 0)"],
    );
    assert_reports(
        "private_overrun",
        256,
        &["of its private memory", "work-item (70, 0, 0)"],
    );
}

#[test]
fn overrun_of_a_local_argument_names_it() {
    for (gpu, module) in modules() {
        let kernel = module.kernel("local_argument_overrun").unwrap();
        let args = &mut [Arg::local(Local::<i32>::new(50))];
        // SAFETY: the kernel touches LDS only.
        let error = unsafe { kernel.launch(gpu.grid(64), args) }
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("offset 200 of `words`, which has 200 bytes"),
            "{error}"
        );
    }
}

#[test]
fn lds_races() {
    for (kernel, text) in [
        ("read_races", "which wave 0 wrote"),
        ("write_races", "with no barrier between"),
        (
            "atomic_races",
            "atomically updates LDS offset 0, which wave 0 wrote",
        ),
    ] {
        assert_reports(kernel, 256, &[text, &line(&format!("{kernel}, earlier"))]);
    }
}

#[test]
fn barrier_that_a_wave_skips() {
    assert_reports(
        "skips_barrier",
        256,
        &["s_barrier", "waits for wave 0", "work-item (128, 0, 0)"],
    );
}

#[test]
fn endless_loop() {
    assert_reports(
        "endless",
        256,
        &[
            "after 1000000 instructions",
            "AMDGPU_SIM_MAX_STEPS",
            "work-item (70, 0, 0)",
        ],
    );
}

#[test]
fn trap() {
    assert_reports(
        "traps",
        256,
        &["s_trap raises trap 2", "work-item (70, 0, 0)"],
    );
}

#[test]
fn correct_kernels_pass() {
    type Expected = fn(i32) -> i32;
    let kernels: [(_, Expected); _] = [
        ("all_write_one_value", |_| 7),
        ("returns_early", |i| (i < 128).into()),
        ("neighbouring_bytes", |i| i),
        ("compare_and_swap_loop", |_| (0..256).sum()),
        ("waits_for_last_wave", |_| 9),
        ("nested_calls", |i| {
            i % 8 * (i % 8) + (i + 1) % 8 * ((i + 1) % 8)
        }),
        ("generic_pointers", |i| 4210 + (1 << (i % 3))),
    ];
    for (gpu, module) in modules() {
        for (kernel, expected) in kernels {
            let y = run(&gpu, &module, kernel, 256).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(
                y[..256],
                Vec::from_iter((0..256).map(expected)),
                "{kernel} on {}",
                module.target()
            );
        }
    }
}

#[test]
fn atomics_happen_in_the_order_of_work_groups() {
    const ITEMS: i32 = 32 * 400;
    let mut total = 0i32;
    let expected = Vec::from_iter((0..ITEMS).map(|item| {
        let work =
            (0..item / 32 * 37 % 256).fold(item, |work, i| work.wrapping_mul(work).wrapping_add(i));
        let next = total.wrapping_add(work | 1);
        std::mem::replace(&mut total, next)
    }));
    for (gpu, module) in modules() {
        let (mut counter, mut y) = ([0], vec![0; ITEMS as usize]);
        let grid = gpu.grid(ITEMS as usize).workgroup(32);
        // SAFETY: work-item i touches the counter and y[i] only.
        unsafe {
            module.kernel("tickets").unwrap().launch(
                grid,
                &mut [Arg::slice_mut(&mut counter), Arg::slice_mut(&mut y)],
            )
        }
        .unwrap();
        assert!(y == expected, "on {}", module.target());
    }
}

#[test]
fn faults_in_assembly() {
    use ErrorKind::{Invalid, MissingWait, OutOfBounds, ReadOnly};
    let faults = [
        (
            "flat_store_dword v[28:29], v0",
            ReadOnly,
            "at offset 0 of `input`, which is read-only",
        ),
        (
            "flat_load_dword v2, v[28:29] | v_not_b32 v1, v2",
            MissingWait,
            "v_not_b32 uses v2",
        ),
        (
            "flat_load_dword v2, v[28:29] | v_mov_b32 v2, 0",
            MissingWait,
            "v_mov_b32 uses v2",
        ),
        (
            "ds_read_b32 v2, v27 | v_not_b32 v1, v2",
            MissingWait,
            "v_not_b32 uses v2",
        ),
        (
            "s_load_dword s4, s[22:23], 0 | s_not_b32 s5, s4",
            MissingWait,
            "s_not_b32 uses s4",
        ),
        // Only the second time around.
        (
            "1: v_not_b32 v1, v2 | flat_load_dword v2, v[28:29] | s_branch 1b",
            MissingWait,
            "v_not_b32 uses v2",
        ),
        (
            "v_mov_b32 v40, 0",
            Invalid,
            "uses v40, but the kernel descriptor allocates 40",
        ),
        (
            "flat_load_dword v2, v[4:5]",
            OutOfBounds,
            "reads 4 bytes at 0x7fbadbad7fbadbad",
        ),
        (
            "s_setpc_b64 s[10:11]",
            OutOfBounds,
            "s_setpc_b64 jumps to 0x7fbadbad7fbadbad",
        ),
        (
            ".long 0xffffffff",
            Invalid,
            "0xffffffff is no compute instruction",
        ),
    ];
    for target in TARGETS {
        let kernels = Kernels::new(target, &faults.map(|(body, ..)| body));
        for (index, (body, kind, text)) in faults.into_iter().enumerate() {
            let error = kernels.run(index).expect_err(body);
            assert!(
                error.kind() == kind && error.to_string().contains(text),
                "{body}: {error}"
            );
            assert!(
                error.to_string().contains(&format!("at kernel{index}+0x")),
                "{error}"
            );
        }
    }
}

#[test]
fn counted_waits_cover_the_older_loads_only() {
    let loads = "global_load_dword v1, v[28:29], off | global_load_dword v2, v[28:29], off";
    let scalar = "s_load_dword s4, s[22:23], 0 | s_load_dword s5, s[22:23], 4";
    for (target, one_left, one_scalar_left, advice) in [
        (
            "gfx90c",
            "s_waitcnt vmcnt(1)",
            "s_waitcnt lgkmcnt(1)",
            "`s_waitcnt vmcnt(0)`",
        ),
        (
            "gfx1100",
            "s_waitcnt vmcnt(1)",
            "s_waitcnt lgkmcnt(1)",
            "`s_waitcnt vmcnt(0)`",
        ),
        (
            "gfx1201",
            "s_wait_loadcnt 1",
            "s_wait_kmcnt 1",
            "`s_wait_loadcnt 0`",
        ),
    ] {
        let bodies = [
            &format!("{loads} | {one_left}"),
            &format!("{loads} | {one_left} | v_mov_b32 v1, v2"),
            &*format!("{scalar} | {one_scalar_left} | v_mov_b32 v1, s4"),
        ];
        let kernels = Kernels::new(target, &bodies);
        kernels.run(0).unwrap();
        assert!(kernels.run(1).unwrap_err().to_string().contains(advice));
        assert_eq!(kernels.run(2).unwrap_err().kind(), ErrorKind::MissingWait);
    }
}

/// LLVM's `SIInsertWaitcnts` has the rule, in `determineVGPR16Dependency`.
#[test]
fn a_store_waits_only_for_its_own_half_of_a_register() {
    let load = "ds_load_u16_d16_hi v2, v27";
    let bodies = [
        &*format!("{load} | ds_store_b16 v27, v2"),
        &format!("{load} | ds_store_b16_d16_hi v27, v2"),
        &format!("{load} | ds_store_b32 v27, v2"),
        &format!("ds_load_u16_d16 v2, v27 | {load} | ds_store_b16 v27, v2"),
    ];
    let kernels = Kernels::new("gfx1100", &bodies);
    kernels.run(0).unwrap();
    for faulty in 1..bodies.len() {
        assert_eq!(
            kernels.run(faulty).unwrap_err().kind(),
            ErrorKind::MissingWait
        );
    }
}

#[test]
fn barrier_awaited_without_a_signal() {
    let error = Kernels::new(
        "gfx1201",
        &[".amdhsa_wavefront_size32 1 | s_barrier_wait -1"],
    )
    .run(0)
    .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("s_barrier_wait can never complete"),
        "{error}"
    );
}

#[test]
fn missing_instructions_are_named() {
    for (target, body) in [
        ("gfx950", "ds_read_b96_tr_b6 v[0:2], v0"),
        ("gfx90c", "image_load v1, v0, s[4:11] dmask:1"),
    ] {
        let error = Kernels::new(target, &[body]).run(0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(
            error.to_string().contains(body.split(' ').next().unwrap()),
            "{error}"
        );
    }
}
