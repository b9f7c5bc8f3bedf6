//! A user's crate with a kernel in every language, run on every runtime.

use std::fs;
use std::path::Path;
use std::process::Command;

use amdgpu_build::Toolchain;
use build_tests::in_parallel;
use test_support::rocm::{Machine, Rocm, Runtime};
use test_support::{Consumer, succeeds};

use crate::project::{
    assert_mentions, clang_15, clang_19, clang_22, default_toolchain, has_old_clangs,
};

#[test]
fn every_language_gives_right_results() {
    let consumer = Consumer::new("languages");
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("languages");
    let kernels = fs::read_dir(sources.join("kernels")).unwrap();
    let kernels = kernels.map(|file| format!("kernels/{}", file.unwrap().file_name().display()));
    for name in kernels.chain(["build.rs".into(), "src/main.rs".into()]) {
        consumer.file(&name, fs::read(sources.join(&name)).unwrap());
    }
    let check = |toolchain: Toolchain, targets: &str, machines: &[Machine]| {
        let mut cargo = consumer.cargo("build");
        cargo.env("AMDGPU_CLANG", toolchain.clang()).env(
            "AMDGPU_DEVICE_LIBS",
            toolchain.device_libraries().unwrap().dir(),
        );
        let log = succeeds(cargo.env("AMDGPU_TARGETS", targets));
        assert!(!log.contains("warning"), "{toolchain}: {log}");
        in_parallel(machines, |machine| {
            let mut program = Command::new(Consumer::target_dir().join("debug/languages"));
            assert_mentions(succeeds(machine.apply(&mut program)), &["all right"]);
        });
    };
    check(default_toolchain(), "gfx90c gfx1100", &Machine::all());
    let on = |rocm, target| {
        [Runtime::Sim, Runtime::Hsa(rocm)].map(|runtime| Machine::new(runtime, target))
    };
    check(clang_22(), "gfx1100", &on(Rocm::V6_3, "gfx1100"));
    if has_old_clangs() {
        check(clang_19(), "gfx1100", &on(Rocm::V6_3, "gfx1100"));
        check(clang_15(), "gfx90c", &on(Rocm::V5_2, "gfx90c"));
    }
}
