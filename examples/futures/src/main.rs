//! Two requests that await their results on one thread, and one that is given up.

use amdgpu_launch::{Device, Result, Stream, kernel};
use futures_lite::future::{block_on, poll_once, try_zip};

kernel! {
    // SAFETY: work-item i touches element i only.
    #[unsafe(safe)]
    collatz(numbers: &[u32], steps: &mut [u32]) where grid.len() <= numbers.len(), grid.len() <= steps.len();
}

/// The number below `limit` that takes the most steps, and how many.
async fn slowest_below(stream: &Stream, limit: u32) -> Result<(usize, u32)> {
    let numbers: Vec<u32> = (0..limit).collect();
    let mut steps = stream.alloc(numbers.len())?;
    collatz(stream.grid(limit), &numbers, &mut steps)?;
    // Nothing has waited so far. Here the task yields until the values are on the host.
    let steps = stream.download(&steps).await?;
    let counted = steps.into_iter().enumerate();
    Ok(counted.max_by_key(|&(_, steps)| steps).unwrap_or_default())
}

async fn run(gpu: &Device) -> Result<()> {
    let streams = [gpu.stream()?, gpu.stream()?];
    // A future may be dropped at any point. Its work goes on, and its memory is reused after that.
    poll_once(slowest_below(gpu, 5000)).await;

    let small = slowest_below(&streams[0], 1000);
    let large = slowest_below(&streams[1], 10_000);
    let (small, large) = try_zip(small, large).await?;
    assert_eq!([small, large], [(871, 178), (6171, 261)]);
    println!("{gpu}: {} takes {} steps, verified", large.0, large.1);
    gpu.finished().await
}

fn main() -> Result<()> {
    block_on(run(&Device::open()?))
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(|gpu| block_on(run(gpu)));
}
