use std::path::PathBuf;
use std::{env, fs};

use amdgpu_build::{Build, OpenClVersion, Source, Toolchain};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut base = Build::new();
    base.targets(["gfx90c", "gfx1100"]);
    let prints = Toolchain::find()?.version() > 15;
    println!("cargo:rustc-env=PRINTS={prints}");
    let version = |name, version| {
        let mut source = Source::file("kernels/versions.cl");
        source.define("NAME", name).opencl_version(version).clone()
    };
    let ir = |name| include_str!("kernels/negate.ll").replace("NAME", name);

    fs::write(out.join("bitcode.ll"), ir("negate_bitcode"))?;
    let mut clang = Toolchain::find()?.command();
    clang.args("-target amdgcn-amd-amdhsa -nogpulib -c -emit-llvm bitcode.ll".split(' '));
    assert!(clang.current_dir(&out).status()?.success());

    base.clone()
        .source(version("version_1_2", OpenClVersion::V1_2))
        .source(version("version_2_0", OpenClVersion::V2_0))
        .source(version("version_3_0", OpenClVersion::V3_0))
        .files([
            "kernels/table.cl",
            "kernels/traps.cl",
            "kernels/templates.clcpp",
            "kernels/scale.hip",
        ])
        .source(Source::string("negate.ll", ir("negate_text")))
        .file(out.join("bitcode.bc"))
        .source(
            Source::file("kernels/combine.cl")
                .ir_passes("sroa")
                .map_ir(|ir| {
                    assert!(!ir.text.contains("alloca"));
                    ir.text = ir.text.replace(" mul nsw ", " add nsw ");
                }),
        )
        .define("MARK", "1100")
        .for_targets(["gfx9"], |options| options.define("MARK", "900"))
        .source(
            Source::file("kernels/mark_gfx9.S")
                .targets(["gfx9"])
                .symbol("OFFSET", 12),
        )
        .source(Source::file("kernels/mark.cl").except(["gfx9"]))
        .compile("languages");
    let mut linked = base.clone();
    if !prints {
        linked.define("printf(...)", "");
    }
    linked
        .files([
            "kernels/caller.cl",
            "kernels/callee.cl",
            "kernels/farewell.cl",
        ])
        .compile("linked");
    base.clone()
        .files(["kernels/constructor.clcpp", "kernels/second.clcpp"])
        .compile("constructors");

    let text = "kernel void prebuilt(global int *in, global int *out) { *out = *in + 1; }";
    let elsewhere = base
        .clone()
        .source(Source::string("prebuilt.cl", text))
        .cargo_metadata(false)
        .compile("elsewhere");
    base.file(elsewhere.path()).compile("prebuilt");
    Ok(())
}
