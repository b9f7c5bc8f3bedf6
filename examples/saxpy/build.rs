fn main() {
    // With no `.targets(...)`, this builds for a broad set of GPUs.
    amdgpu_build::Build::new()
        .file("kernels/saxpy.cl")
        .compile("kernels");
}
