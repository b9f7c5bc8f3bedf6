//! Compares launches through `amdgpu-launch` with raw calls into the same runtime, over a driver
//! that completes packets without running them.

mod raw;

use std::process::Command;
use std::time::{Duration, Instant};

use amdgpu_launch::{Backend, Device, Result, bundle};
use launch_tests::kernels::saxpy;
use test_support::rocm::{Machine, Rocm, Runtime};
use test_support::succeeds;

const TARGET: &str = "gfx90c";
const ITEMS: u32 = 1024;
/// Few enough that no queue fills, so that nobody waits for the driver.
const BATCH: u32 = 2000;
const BATCHES: usize = 150;
const PROCESSES: usize = 21;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["warm", hip] => warm(hip)?,
        ["first", way, library] => println!("{}", first_launch(way, library)?.as_secs_f64()),
        _ => Rocm::ALL.into_iter().rev().for_each(compare),
    }
    Ok(())
}

fn compare(rocm: Rocm) {
    let child = |runtime, args: &[&str]| {
        let mut command = Command::new(std::env::current_exe().expect("this program has a path"));
        succeeds(
            Machine::new(runtime, TARGET)
                .skip_kernels()
                .apply(&mut command)
                .args(args),
        )
    };
    let hip = if rocm == Rocm::V5_2 {
        "libamdhip64.so.5"
    } else {
        "libamdhip64.so.6"
    };
    println!("\nROCm {rocm} as {TARGET}");
    print!("{}", child(Runtime::Hip(rocm), &["warm", hip]));

    println!(
        "  Open, load, launch and wait, in a new process (median of {PROCESSES}, taking turns)"
    );
    for (runtime, library) in [
        (Runtime::Hip(rocm), hip),
        (Runtime::Hsa(rocm), "libhsa-runtime64.so.1"),
    ] {
        let name = runtime.backend();
        let mut seconds = [Vec::new(), Vec::new()];
        for _ in 0..PROCESSES {
            for (way, seconds) in [name, "ours"].into_iter().zip(&mut seconds) {
                let output = child(runtime, &["first", way, library]);
                let first_line = output.lines().next().unwrap_or_default();
                seconds.push(first_line.parse().unwrap_or_else(|_| panic!("{output}")));
            }
        }
        let [raw, ours] = seconds.map(|seconds| 1e3 * median(seconds));
        println!(
            "    {name}: raw {raw:7.2} ms, ours {ours:7.2} ms, {:.3}x (goal 1.1x)",
            ours / raw
        );
    }
}

fn median(mut values: Vec<f64>) -> f64 {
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

/// Times the second of two batches. HIP frees a batch's commands while the next one starts, so each
/// side then pays for its own.
fn nanoseconds_each(
    mut launch: impl FnMut() -> Result<()>,
    synchronize: impl Fn() -> Result<()>,
) -> Result<f64> {
    let mut spent = Duration::ZERO;
    for _ in 0..2 {
        let start = thread_time();
        (0..BATCH).try_for_each(|_| launch())?;
        spent = thread_time() - start;
        synchronize()?;
    }
    Ok(spent.as_nanos() as f64 / f64::from(BATCH))
}

fn object() -> Result<Vec<u8>> {
    bundle!("kernels").code_object(TARGET)
}

fn warm(library: &str) -> Result<()> {
    let raw = raw::Hip::open(library, &object()?);
    let mut ours = Vec::new();
    for backend in [Backend::Hip, Backend::Hsa] {
        let gpu = backend.open(0)?;
        ours.push((
            gpu.alloc::<f32>(ITEMS as usize)?,
            gpu.alloc::<f32>(ITEMS as usize)?,
            gpu,
            Vec::new(),
        ));
    }
    let mut raw_times = Vec::new();
    for _ in 0..BATCHES {
        raw_times.push(nanoseconds_each(
            || {
                raw.launch();
                Ok(())
            },
            || {
                raw.synchronize();
                Ok(())
            },
        )?);
        for (x, y, gpu, times) in &mut ours {
            // SAFETY: work-item i touches element i.
            let launch = || unsafe { saxpy(gpu.grid(ITEMS), 2.0, &*x, &mut *y) };
            times.push(nanoseconds_each(launch, || gpu.synchronize())?);
        }
    }
    let raw = median(raw_times);
    println!(
        "  The calling thread's time for a warm launch (median of {BATCHES} batches of {BATCH}, taking turns)"
    );
    println!("    raw hipModuleLaunchKernel {raw:7.0} ns");
    for ((_, _, gpu, times), goal) in ours.into_iter().zip([1.1, 0.2]) {
        let (backend, time) = (gpu.properties().backend, median(times));
        println!(
            "    typed, on {backend}             {time:7.0} ns, {:.3}x (goal {goal}x)",
            time / raw
        );
    }
    Ok(())
}

/// Closing is left out on both sides. The raw side is handed its object ready.
fn first_launch(way: &str, library: &str) -> Result<Duration> {
    let object = object()?;
    let start = Instant::now();
    match way {
        "hip" => {
            let hip = raw::Hip::open(library, &object);
            hip.launch();
            hip.synchronize();
        }
        "hsa" => raw::hsa_launch_once(library, &object),
        _ => {
            let gpu = Device::open()?;
            let (x, mut y) = (gpu.alloc(ITEMS as usize)?, gpu.alloc(ITEMS as usize)?);
            // SAFETY: work-item i touches element i.
            unsafe { saxpy(gpu.grid(ITEMS), 2.0, &x, &mut y)? };
            gpu.synchronize()?;
            std::mem::forget((x, y, gpu));
        }
    }
    Ok(start.elapsed())
}
