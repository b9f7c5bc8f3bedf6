//! Timing several ways to do one thing, in turns.

use std::time::{Duration, Instant};

use amdgpu_launch::Result;

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The processor time that this thread has used, which leaves out the driver's threads.
fn thread_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// One way: each call times it once more, in nanoseconds.
pub type Way<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

/// The calling thread's time for each of `count` steps. The second of two batches is timed: HIP
/// frees a batch's commands while the next one starts, so each side then pays for its own.
pub fn queued<'a>(
    count: usize,
    mut step: impl FnMut(usize) -> Result<()> + 'a,
    synchronize: impl Fn() -> Result<()> + 'a,
) -> Way<'a> {
    Box::new(move || {
        let mut spent = Duration::ZERO;
        for _ in 0..2 {
            let start = thread_time();
            (0..count).try_for_each(&mut step)?;
            spent = thread_time() - start;
            synchronize()?;
        }
        Ok(spent.as_nanos() as f64 / count as f64)
    })
}

/// The time by the clock for each of `count` steps that wait.
pub fn blocking<'a>(count: usize, mut step: impl FnMut() -> Result<()> + 'a) -> Way<'a> {
    Box::new(move || {
        let start = Instant::now();
        (0..count).try_for_each(|_| step())?;
        Ok(start.elapsed().as_nanos() as f64 / count as f64)
    })
}

/// The median of each way.
pub fn medians<const N: usize>(turns: usize, ways: [Way<'_>; N]) -> Result<[f64; N]> {
    let mut ways = ways.map(|way| (way, Vec::new()));
    for _ in 0..turns {
        for (way, times) in &mut ways {
            times.push(way()?);
        }
    }
    Ok(ways.map(|(_, times)| median(times)))
}

/// Times raw HIP, and ours on HIP and on HSA.
pub fn row(name: &str, turns: usize, raw: Way<'_>, [hip, hsa]: [Way<'_>; 2]) -> Result<()> {
    print_row(name, medians(turns, [raw, hip, hsa])?);
    Ok(())
}

pub fn print_row(name: &str, times: [f64; 3]) {
    let [raw, hip, hsa] = times.map(|time| Duration::from_nanos(time as u64));
    let [_, hip_ratio, hsa_ratio] = times.map(|time| time / times[0]);
    println!("  {name:<44}{raw:>10.1?}{hip:>10.1?}{hip_ratio:>7.3}x{hsa:>10.1?}{hsa_ratio:>7.3}x");
}
