//! A tiled matrix product, timed with events.

use amdgpu_launch::{Device, Result, kernel};

kernel!(matmul(n: u32, a: &[f32], b: &[f32], c: &mut [f32]));

const N: usize = 128;

fn run(gpu: &Device) -> Result<()> {
    // Small whole numbers, so that every sum is exact.
    let matrix = |period| (0..N * N).map(|i| (i % period) as f32).collect::<Vec<_>>();
    let (host_a, host_b) = (matrix(7), matrix(11));
    let (a, b) = (gpu.upload(&host_a)?, gpu.upload(&host_b)?);
    let mut c = gpu.alloc(N * N)?;

    // The first launch also loads the code, so the second is the one to time.
    let mut timed_launch = || {
        let start = gpu.record()?;
        // SAFETY: all three matrices are N × N, and N is a multiple of the tile size.
        unsafe { matmul(gpu.grid([N, N]), N as u32, &a, &b, &mut c)? };
        gpu.record()?.elapsed_since(&start)
    };
    timed_launch()?;
    let time = timed_launch()?;

    for (i, found) in c.to_vec()?.into_iter().enumerate() {
        let (row, column) = (i / N, i % N);
        let products = (0..N).map(|k| host_a[row * N + k] * host_b[k * N + column]);
        assert_eq!(found, products.sum::<f32>(), "row {row}, column {column}");
    }
    println!("{gpu}: a {N} × {N} product took {time:.1?}, verified");
    Ok(())
}

fn main() -> Result<()> {
    run(&Device::open()?)
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(run);
}
