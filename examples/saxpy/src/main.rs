//! y = a·x + y, checked against the same sum on the host.

use amdgpu_launch::{Device, bundle, kernel};

kernel!(saxpy(a: f32, x: &[f32], y: &mut [f32]));

const LEN: usize = 1_000_003;

fn main() -> amdgpu_launch::Result<()> {
    let gpu = Device::open()?;
    println!("device: {gpu}");
    println!("object: {}", gpu.module(bundle!("kernels"))?.target());

    let host_x: Vec<f32> = (0..LEN).map(|i| i as f32).collect();
    let x = gpu.upload(&host_x)?;
    let mut y = gpu.upload(&vec![1.0f32; LEN])?;
    // SAFETY: work-item i touches x[i] and y[i] only.
    unsafe { saxpy(gpu.grid(LEN), 2.0, &x, &mut y)? };

    let expected: Vec<f32> = host_x.iter().map(|x| 2.0 * x + 1.0).collect();
    assert!(
        y.to_vec()? == expected,
        "the result differs from the host's"
    );
    println!("result: all {LEN} elements verified");
    Ok(())
}

#[test]
fn is_right() -> amdgpu_launch::Result<()> {
    main()
}
