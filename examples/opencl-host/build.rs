fn main() {
    amdgpu_build::Build::new()
        .file("kernels/saxpy.cl")
        .compile("kernels");
}
