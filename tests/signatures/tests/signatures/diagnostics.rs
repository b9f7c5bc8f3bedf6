use std::fs;
use std::path::Path;

use test_support::{Consumer, fails};

#[test]
fn each_mistake_is_reported_at_its_token_with_the_fix() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("diagnostics");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let consumer = Consumer::new("mistakes");
    for name in [
        "kernels.cl",
        "other.cl",
        "overloads.hip",
        "bare.s",
        "mixed.cl",
    ] {
        consumer.file(name, read(name));
    }
    consumer.file("exact.hip", read("../kernels/exact.hip"));
    consumer.file(
        "mixed.s",
        read("bare.s")
            .replace("bare", "mixed")
            .replace("size 16", "size 24"),
    );
    consumer.build_script(
        r#"Build::new().targets(["gfx90c", "gfx1100"]).files(["kernels.cl", "other.cl", "bare.s"]).compile_each();
           Build::new().targets(["gfx90c"]).files(["overloads.hip", "exact.hip"]).compile_each();
           Build::new().targets(["gfx90c", "gfx1100"])
               .source(amdgpu_build::Source::file("mixed.s").targets(["gfx9"]))
               .source(amdgpu_build::Source::file("mixed.cl").targets(["gfx11"])).compile("mixed");"#,
    );
    consumer.assert_diagnostics(&read("signatures.rs"));
}

#[test]
fn each_instance_that_does_not_match_is_a_compile_error() {
    let consumer = Consumer::new("instances");
    consumer.file("generic.hip", include_str!("../../kernels/generic.hip"));
    consumer.build_script(r#"Build::new().targets(["gfx90c"]).file("generic.hip").compile("k");"#);
    consumer.assert_diagnostics(include_str!("../../diagnostics/generics.rs"));

    // With no trait, a caller's choice is known only once its own generics are.
    consumer.file(
        "src/main.rs",
        "amdgpu_launch::kernel!(add_up<T in [f32, amdgpu_launch::Half], const N: u32 in [2, 4]>);
        fn call<T: amdgpu_launch::DeviceData, const N: u32>(values: &[T]) {
            let gpu = amdgpu_launch::Device::open().unwrap();
            _ = unsafe { add_up::<T, N>(gpu.grid(1), values, &mut [0.0]) };
        }
        fn main() { call::<f64, 2>(&[]); call::<f32, 3>(&[]) }",
    );
    let errors = fails(&mut consumer.cargo("build"));
    for words in [
        "kernel `add_up` is declared only where `T` is one of `f32` and `amdgpu_launch::Half`",
        "kernel `add_up` is declared only where `N` is one of `2` and `4`",
    ] {
        assert!(errors.contains(words), "{errors}");
    }
}

#[test]
fn a_missing_or_mismatched_build_script_is_explained() {
    let consumer = Consumer::new("no-bundle");
    let source = |expected| {
        format!(
            "amdgpu_launch::kernel!(k());\n//~ amdgpu_launch::kernel!(k()) | {expected}\nfn main() {{ _ = k; }}"
        )
    };
    consumer.assert_diagnostics(&source("compiled no kernels | amdgpu_build::Build::new()"));

    let line = amdgpu_object::internal::Handoff {
        name: "k".into(),
        file: None,
    }
    .cargo_line()
    .unwrap();
    let line = line.replace(env!("CARGO_PKG_VERSION"), "9.9.9");
    consumer.file("build.rs", format!("fn main() {{ println!({line:?}); }}"));
    consumer.assert_diagnostics(&source("comes from amdgpu-build 9.9.9 | the same version"));
}
