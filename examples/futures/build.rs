fn main() {
    amdgpu_build::Build::new()
        .targets([
            "gfx803", "gfx90c", "gfx942", "gfx1030", "gfx1100", "gfx1201",
        ])
        .file("kernels/collatz.cl")
        .compile("kernels");
}
