//! The script of a package that was prebuilt with format 1. It sets every option that a record holds.

use amdgpu_build::{Build, CodeObjectVersion, Denormals, Language, OpenClVersion, Source, WaveSize};

fn main() {
    let mut common = Build::new();
    common.targets(["gfx90c", "gfx1100"]).include("include").prebuilt_dir("prebuilt");
    let mut add = Source::file("kernels/add.cl");
    add.targets(["gfx9", "gfx1100"]).except(["gfx10"]).opencl_version(OpenClVersion::V1_2);
    common
        .clone()
        .define("BY", "2")
        .define("UNUSED", None)
        .symbol("COUNT", -1)
        .flag("-DTEXT=\"é\"")
        .opt_level(2)
        .debug(false)
        .fast_math(false)
        .denormals(Denormals::Flush)
        .code_object_version(CodeObjectVersion::V5)
        .max_workgroup_size(64)
        .ir_passes("sroa")
        .for_targets(["gfx11"], |options| options.wave_size(WaveSize::Wave64))
        .source(add)
        .source(Source::string("empty.cl", "kernel void empty() {}"))
        .compile("add");
    common
        .source(Source::file("kernels/scale.txt").language(Language::Hip).instances(["scale<int>"]))
        .compile("scale");
}
