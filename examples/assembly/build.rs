use amdgpu_build::{Build, Source};

fn main() {
    Build::new()
        .targets([
            "gfx803", "gfx90c", "gfx942", "gfx1030", "gfx1100", "gfx1201",
        ])
        .source(Source::file("kernels/scale_gfx9.s").targets(["gfx90c"]))
        .source(Source::file("kernels/scale_gfx11.s").targets(["gfx11"]))
        .source(Source::file("kernels/scale.cl").except(["gfx90c", "gfx11"]))
        .compile("kernels");
}
