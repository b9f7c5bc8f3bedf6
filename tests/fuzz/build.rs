//! Modules of amdgpu-build are compiled in here, and its cache keys need this from its own script.

fn main() {
    println!("cargo:rustc-env=SOURCE_FINGERPRINT=fuzz");
}
