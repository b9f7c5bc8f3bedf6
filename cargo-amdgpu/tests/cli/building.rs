use std::process::Command;

use amdgpu_object::Bundle;
use test_support::rocm::{Machine, Runtime};
use test_support::{Consumer, succeeds};

use crate::{Folder, json};

#[test]
fn options_reach_the_compiler() {
    let folder = Folder::new();
    folder.write(
        "k.cl",
        "#include <resources.cl>\nkernel void NAME(global TYPE *x) { *x = FLAG; }",
    );
    let args = "build k.cl -I . -D NAME=named -DTYPE=ushort -t Fiji,gfx1100 --wave-size 64 --code-object-version 5 --compress --json -- -DFLAG=1";
    let report: serde_json::Value =
        serde_json::from_slice(&folder.command(args).output().unwrap().stdout).unwrap();
    assert!(folder.read("k.hipfb").starts_with(Bundle::MAGICS[1]));
    assert_eq!(report, json(&mut folder.command("inspect k.hipfb")));

    let report = json(&mut folder.command("inspect k.hipfb -t gfx1100 -k named"));
    let object = &report["bundles"][0]["objects"][0];
    assert_eq!(
        object["kernels"][0]["rust_signature"],
        "named(x: &mut [u16])"
    );
    assert_eq!(
        [
            &object["code_object_version"],
            &object["kernels"][0]["wave_size"]
        ],
        [5, 64]
    );
}

#[test]
fn a_failed_build_leaves_the_output_alone() {
    let folder = Folder::new();
    folder.write("bad.cl", "kernel void k() {\n oops;\n}");
    folder.write("bad.hipfb", "earlier");
    folder.refuse("build bad.cl -t gfx900", "bad.cl:2:2: error");
    folder.refuse("build bad.hipfb", "is one of the sources");
    assert_eq!(folder.text("bad.hipfb"), "earlier");
    folder.refuse(
        "build tables.cl -t gfx900,gfx906 -o two.co",
        "a bare code object is for one target",
    );
    folder.refuse("build tables.cl -t gfx1O30", "Did you mean `gfx1030`?");
}

#[test]
fn a_new_crate_passes_its_test_and_can_be_tuned() {
    let folder = Folder::new();
    folder.run("new my-demo");
    folder.refuse("new my-demo", "already exists");
    // With the profile of the other consumers, it shares their compiled dependencies.
    let manifest = folder.text("my-demo/Cargo.toml");
    let (tables, profile) = manifest
        .split_once("[profile.dev.package.amdgpu-sim]")
        .unwrap();
    assert!(profile.contains("opt-level = 3"));
    let consumer =
        Consumer::with_dependencies("my-demo", &tables[tables.find("[dependencies]").unwrap()..]);
    for name in ["build.rs", "src/main.rs", "kernels/saxpy.cl"] {
        consumer.file(name, folder.read(&format!("my-demo/{name}")));
    }
    let cargo = |args| succeeds(consumer.cargo(args).env("AMDGPU_TARGETS", "gfx90c gfx1100"));
    assert!(cargo("test").contains("1 passed"));
    assert!(cargo("run").contains("[12.0, 24.0, 36.0]"));

    let program = Consumer::target_dir().join("debug/my-demo");
    assert!(
        succeeds(folder.command("inspect").arg(&program))
            .contains("saxpy(a: f32, x: &[f32], y: &mut [f32])")
    );

    succeeds(folder.command("disasm -t gfx1100 -o tuned.s").arg(&program));
    folder.write(
        "tuned.s",
        folder
            .text("tuned.s")
            .replace("global_store", "// global_store"),
    );
    folder.run("build tuned.s");
    let mut tuned = Command::new(program);
    tuned.env(
        "AMDGPU_SUBSTITUTE",
        format!("kernels={}", folder.path("tuned.hipfb").display()),
    );
    assert!(
        succeeds(Machine::new(Runtime::Sim, "gfx1100").apply(&mut tuned))
            .contains("[10.0, 20.0, 30.0]")
    );
}
