use std::fs;
use std::path::Path;

use test_support::Consumer;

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
