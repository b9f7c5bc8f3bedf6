//! A sum, with local memory whose size the host chooses.

use amdgpu_launch::{Device, Local, Result, kernel};

kernel!(sum(n: u32 = values.len(), values: &[u32], partial: Local<u32>, total: &mut u32));

const GROUP: usize = 256;

fn run(gpu: &Device) -> Result<()> {
    let values: Vec<u32> = (0..100_000).map(|i| i % 1000).collect();
    let grid = gpu
        .grid(values.len().next_multiple_of(GROUP))
        .workgroup(GROUP);
    let mut total = 0;
    // SAFETY: the kernel reads only the first `n` values, and `partial` has one for each lane.
    unsafe { sum(grid, &values, Local::new(GROUP), &mut total)? };

    assert_eq!(total, values.iter().sum::<u32>());
    println!(
        "{gpu}: the sum of {} values is {total}, verified",
        values.len()
    );
    Ok(())
}

fn main() -> Result<()> {
    run(&Device::open()?)
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(run);
}
