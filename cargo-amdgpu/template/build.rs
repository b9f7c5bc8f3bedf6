fn main() {
    // With no `.targets([..])`, this builds for every common GPU. AMDGPU_TARGETS narrows that.
    amdgpu_build::Build::new()
        .file("kernels/saxpy.cl")
        .compile("kernels");
}
