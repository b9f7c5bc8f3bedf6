//! The example, on AMD's OpenCL runtime over the fake driver.

use std::process::Command;

use test_support::rocm::Rocm;

#[test]
fn is_right_on_amds_opencl_runtime() {
    for rocm in Rocm::tested_with_opencl() {
        let mut example = Command::new(env!("CARGO_BIN_EXE_opencl-host"));
        rocm.apply("gfx1100", &mut example).unwrap();
        let text = test_support::succeeds(&mut example);
        assert!(text.contains("device: gfx1100"), "{text}");
        assert!(text.contains("elements verified"), "{text}");
    }
}
