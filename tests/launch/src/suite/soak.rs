//! Many launches from several threads, with buffers dropped in flight.

use std::thread;

use amdgpu_launch::{Device, Result};

use crate::kernels::accumulate;

const THREADS: u32 = 4;
/// Each input buffer serves this many launches, and is dropped right after the last is queued.
const LAUNCHES_PER_BUFFER: u32 = 250;
/// Less than 20 bytes for each of a million launches.
const ALLOWED_GROWTH: u64 = 16 << 20;

fn resident_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux's /proc");
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .expect("a resident size");
    1024 * line
        .trim_end_matches("kB")
        .trim()
        .parse::<u64>()
        .expect("a number")
}

/// Makes `launches` launches, a multiple of 5,000, and checks the results and the memory use.
pub fn run(gpu: &Device, launches: u32) -> Result<()> {
    let own = [gpu.stream()?, gpu.stream()?];
    let streams = [&own[0], &own[1], gpu, gpu];
    let mut sums = gpu.zeros::<u32>(THREADS as usize)?;
    let rounds = launches / THREADS / LAUNCHES_PER_BUFFER;
    let mut resident = Vec::new();
    // The first fifth warms up. No thread ever synchronises.
    for rounds in [0..rounds / 5, rounds / 5..rounds] {
        thread::scope(|scope| {
            for (mut sum, stream) in sums.chunks_mut(1).zip(streams) {
                let mut work = move |round| {
                    let input = stream.upload(&[round; 1024])?;
                    (0..LAUNCHES_PER_BUFFER)
                        .try_for_each(|_| accumulate(stream.grid(1), &input, &mut sum))
                };
                let mut rounds = rounds.clone();
                scope.spawn(move || rounds.try_for_each(&mut work).unwrap());
            }
        });
        resident.push(resident_bytes());
    }
    let expected = LAUNCHES_PER_BUFFER * (0..rounds).sum::<u32>();
    assert_eq!(sums.to_vec()?, [expected; THREADS as usize]);
    let growth = resident[1].saturating_sub(resident[0]);
    eprintln!(
        "{launches} launches on {gpu}: resident memory grew by {} KiB",
        growth >> 10
    );
    assert!(growth < ALLOWED_GROWTH);
    Ok(())
}
