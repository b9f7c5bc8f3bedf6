//! Builds the kernels that the tests launch.

use amdgpu_build::{Build, Source};

fn main() {
    let legacy = ["plain", "macros", "offsets"].map(|name| format!("kernels/legacy_{name}.s"));
    let mut build = Build::new();
    for path in legacy {
        build.source(Source::file(path).except(["gfx11"]));
    }
    build
        .targets(["gfx803", "gfx900", "gfx90c", "gfx1100"])
        .source(Source::file("kernels/modern.s").symbol("BIAS", 9))
        .file("kernels/bare.s")
        .compile("kernels");
}
