//! One kernel, in assembly for some GPUs and in OpenCL for the rest. See build.rs.

use amdgpu_launch::{Device, Result, kernel};

kernel!(scale(data: &mut [f32], factor: f32));

fn run(gpu: &Device) -> Result<()> {
    let mut data: Vec<f32> = (0..1000).map(|i| i as f32).collect();
    // SAFETY: in groups of 64, work-item i touches data[i] only.
    unsafe { scale(gpu.grid(data.len()).workgroup(64), &mut data, 1.5)? };

    assert!(
        data.iter()
            .enumerate()
            .all(|(i, &value)| value == 1.5 * i as f32)
    );
    println!("{gpu}: {} values scaled, verified", data.len());
    Ok(())
}

fn main() -> Result<()> {
    run(&Device::open()?)
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(run);
}
