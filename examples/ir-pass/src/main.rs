//! A kernel that build.rs changes as LLVM IR.

use amdgpu_launch::{Device, Result, kernel};

kernel!(brighten(pixels: &mut [u8], amount: u8));

fn run(gpu: &Device) -> Result<()> {
    let before = [0u8, 100, 200, 255];
    let mut after = before;
    // SAFETY: work-item i touches pixels[i] only.
    unsafe { brighten(gpu.grid(after.len()), &mut after, 100)? };

    assert_eq!(after, before.map(|pixel| pixel.saturating_add(100)));
    println!("{gpu}: {before:?} + 100 saturates to {after:?}, verified");
    Ok(())
}

fn main() -> Result<()> {
    run(&Device::open()?)
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(run);
}
