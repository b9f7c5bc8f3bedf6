//! Compares launches through `amdgpu-launch` with raw calls into the same runtime, over a driver
//! that completes packets without running them.

mod raw;
mod steps;
mod timing;
mod token;

use std::process::Command;
use std::time::{Duration, Instant};

use amdgpu_launch::{Device, Result, bundle};
use launch_tests::kernels::saxpy;
use test_support::rocm::{Machine, Rocm, Runtime};
use test_support::succeeds;

use crate::timing::median;

const TARGET: &str = "gfx90c";
const ITEMS: u32 = 1024;
const PROCESSES: usize = 21;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["warm", hip, rows] => steps::run(hip, &object()?, rows)?,
        ["first", way, library] => println!("{}", first_launch(way, library)?.as_secs_f64()),
        [rows] => compare(Rocm::V6_3, rows),
        _ => Rocm::tested()
            .into_iter()
            .rev()
            .for_each(|rocm| compare(rocm, "")),
    }
    Ok(())
}

/// Prints the rows whose name has `rows` in it.
fn compare(rocm: Rocm, rows: &str) {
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
    print!("{}", child(Runtime::Hip(rocm), &["warm", hip, rows]));
    if !"first".contains(rows) {
        return;
    }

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

fn object() -> Result<Vec<u8>> {
    bundle!("kernels").code_object(TARGET)
}

/// Closing is left out on both sides. The raw side is handed its object ready.
fn first_launch(way: &str, library: &str) -> Result<Duration> {
    let object = object()?;
    let start = Instant::now();
    match way {
        "hip" => {
            let hip = raw::Hip::open(library, &object);
            hip.launch(hip.stream, hip.args);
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
