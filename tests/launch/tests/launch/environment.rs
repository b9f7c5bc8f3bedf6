//! Substituting a bundle, and tracing.

use std::path::Path;
use std::process::Command;

use amdgpu_launch::ErrorKind::{Config, InvalidObject, NotFound};
use amdgpu_launch::{Device, Result, allow_substitution, bundle};
use launch_tests::kernels::*;
use launch_tests::refused;
use test_support::rocm::{Machine, Runtime};
use test_support::succeeds;

use crate::{HIP, HSA, machines, on_each};

fn substituting(runtime: Runtime, value: &str) -> [Machine; 1] {
    [Machine::new(runtime, "gfx90c")
        .env("AMDGPU_SUBSTITUTE", value.replace("$OUT", env!("OUT_DIR")))]
}

/// 16 from the original, and 4 from the substitute.
fn saxpy_result(gpu: &Device) -> Result<f32> {
    let mut y = [10.0];
    // SAFETY: one work-item touches one element of each.
    unsafe { saxpy(gpu.grid(1), 2.0, &[3.0], &mut y)? };
    Ok(y[0])
}

#[test]
fn a_file_stands_in_for_a_bundle() {
    let bare = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tunéd, bare.hsaco");
    std::fs::write(
        &bare,
        bundle!("tuned").code_object("gfx90c:xnack-").unwrap(),
    )
    .unwrap();
    let bundled = [Runtime::Sim, HIP, HSA]
        .map(|runtime| substituting(runtime, "other=nowhere:kernels=$OUT/tuned.hipfb"));
    let bare = substituting(Runtime::Sim, &format!("kernels={}", bare.display()));
    on_each(bundled.concat().into_iter().chain(bare), |gpu| {
        allow_substitution(true);
        assert_eq!(saxpy_result(gpu)?, 4.0);
        refused(nothing(gpu.grid(1)), NotFound, &["tun", "`nothing`"]);
        Ok(())
    });
}

#[test]
fn a_substitute_must_fit() {
    for (value, kind, words) in [
        (
            "kernels=$OUT/retyped.hipfb",
            InvalidObject,
            ["saxpy(float a", "saxpy(int a"],
        ),
        (
            "kernels=$OUT/overwriting.hipfb",
            InvalidObject,
            ["writes through", "float* x"],
        ),
        (
            "kernels=$OUT/absent.hipfb",
            InvalidObject,
            ["AMDGPU_SUBSTITUTE", "absent.hipfb"],
        ),
        (
            "$OUT/tuned.hipfb",
            Config,
            ["AMDGPU_SUBSTITUTE", "name=path"],
        ),
    ] {
        on_each(substituting(Runtime::Sim, value), |gpu| {
            allow_substitution(true);
            refused(saxpy_result(gpu), kind, &words);
            Ok(())
        });
    }
}

#[test]
fn substitution_is_on_by_default_only_with_debug_assertions() {
    let machine = || substituting(Runtime::Sim, "kernels=$OUT/tuned.hipfb");
    on_each(machine(), |gpu| {
        assert_eq!(
            saxpy_result(gpu)?,
            if cfg!(debug_assertions) { 4.0 } else { 16.0 }
        );
        Ok(())
    });
    on_each(machine(), |gpu| {
        allow_substitution(false);
        assert_eq!(saxpy_result(gpu)?, 16.0);
        Ok(())
    });
}

#[test]
fn tracing_shows_each_load_and_launch_and_printf_goes_to_standard_output() {
    if std::env::var_os("AMDGPU_TRACE").is_some() {
        let gpu = Device::open().unwrap();
        saxpy_result(&gpu).and_then(|_| saxpy_result(&gpu)).unwrap();
        return roll_call(gpu.grid(1)).unwrap();
    }
    for machine in machines([Runtime::Sim, HIP, HSA], "gfx90c") {
        let mut this_test = Command::new(std::env::current_exe().unwrap());
        this_test.args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
        ]);
        let output = succeeds(machine.apply(&mut this_test).env("AMDGPU_TRACE", "1"));
        let count = |text: &str| {
            output
                .matches(&format!("amdgpu[{}:0]: {text}", machine.runtime.backend()))
                .count()
        };
        // The program has more bundles, which it does not use, and so never loads.
        assert_eq!(
            [
                count("load "),
                count("load bundle `kernels` object gfx90c v4")
            ],
            [2, 1],
            "{output}"
        );
        assert_eq!(
            count("launch saxpy grid 1x1x1 workgroup 1x1x1"),
            2,
            "{output}"
        );
        assert!(
            output.contains("[0x40000000, &[4 bytes at 0x") && output.contains("item 0\n"),
            "{output}"
        );
    }
}
