//! Compiles the kernels for a wave of 64 and a wave of 32.

fn main() {
    let files = ["warps", "groups", "integers", "floats", "vectors"];
    amdgpu_build::Build::new()
        .targets(["gfx942", "gfx1100"])
        .files(files.map(|name| format!("kernels/{name}.cu")))
        .compile_each();
}
