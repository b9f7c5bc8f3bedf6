use amdgpu_launch::{Device, Result, kernel};

kernel!(saxpy(a: f32, x: &[f32], y: &mut [f32]));

/// Computes `a * x + y`.
fn scale_and_add(gpu: &Device, a: f32, x: &[f32], y: &[f32]) -> Result<Vec<f32>> {
    assert_eq!(x.len(), y.len());
    let grid = gpu.grid(x.len());
    let (x, mut y) = (gpu.upload(x)?, gpu.upload(y)?);
    // SAFETY: work-item i touches x[i] and y[i] only, and both are as long as the grid.
    unsafe { saxpy(grid, a, &x, &mut y)? };
    y.to_vec()
}

fn main() -> Result<()> {
    let gpu = Device::open()?;
    let sum = scale_and_add(&gpu, 2.0, &[1.0, 2.0, 3.0], &[10.0, 20.0, 30.0])?;
    println!("{gpu}: {sum:?}");
    Ok(())
}

#[test]
fn saxpy_scales_and_adds() -> Result<()> {
    let sum = scale_and_add(&Device::open()?, 2.0, &[3.0; 1000], &[1.0; 1000])?;
    assert_eq!(sum, [7.0; 1000]);
    Ok(())
}
