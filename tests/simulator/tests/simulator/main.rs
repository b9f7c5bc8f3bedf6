//! The simulator on hand-written code. `tests/conformance` runs compiled code against other
//! implementations.

mod assembly;
mod checks;
mod instructions;
mod random;
mod tables;

use amdgpu_build::Build;

/// One GPU of each kind.
const TARGETS: [&str; 6] = [
    "gfx803", "gfx90c", "gfx942", "gfx1030", "gfx1100", "gfx1201",
];

fn bundle(build: &mut Build) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let output = build
        .out_dir(folder.path())
        .try_compile("tests")
        .unwrap_or_else(|error| panic!("{error}"));
    std::fs::read(output.path()).unwrap()
}
