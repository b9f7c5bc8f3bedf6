//! Times the simulator, Oclgrind and PoCL on the same launches, each on all cores.

use std::path::Path;
use std::time::Duration;

use amdgpu_launch::Arg;
use amdgpu_object::TargetId;
use amdgpu_object::signature::{Scalar, Type};
use anyhow::{Context, Result, ensure};
use clap::Parser;
use conformance::compare::expect;
use conformance::launch::{Argument, Finished, Launch, Runner, Time};
use conformance::opencl::OpenCl;
use conformance::program::{Simulated, Source};
use conformance::values::{Number, Tolerance, fill};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/bench.cl");

/// Times the simulator, Oclgrind and PoCL side by side
#[derive(Parser)]
struct Command {
    /// Only kernels whose names contain this
    #[arg(default_value = "")]
    filter: String,
    /// The GPUs that the simulator plays
    #[arg(long, value_delimiter = ',', default_value = "gfx90c,gfx942,gfx1100")]
    targets: Vec<TargetId>,
    /// Count CPU time instead of wall time, for a machine that has other work
    #[arg(long)]
    cpu_time: bool,
}

type Clock = fn(Time) -> Duration;

fn main() -> Result<()> {
    let Command {
        filter,
        targets,
        cpu_time,
    } = Command::parse();
    let clock: Clock = if cpu_time {
        |time| time.cpu
    } else {
        |time| time.wall
    };
    let source = Source::new(Path::new(KERNELS))?;
    let simulators = targets.iter().map(|target| source.build_one(*target, &[]));
    let simulators = simulators.collect::<Result<Vec<_>>>()?;
    // First, before the other implementations raise the peak of memory use.
    for (target, simulator) in targets.iter().zip(&simulators) {
        overheads(target, simulator, clock)?;
    }

    let (oclgrind, pocl) = (OpenCl::oclgrind()?, OpenCl::pocl()?);
    let (oclgrind, pocl) = (oclgrind.build(&source)?, pocl.build(&source)?);
    println!(
        "\nkernel          target    Oclgrind ms   PoCL ms    sim ms  unchecked  Oclgrind/sim  \
         unchecked/PoCL"
    );
    let mut ratios = vec![Vec::new(); targets.len()];
    for launch in launches().iter().filter(|l| l.kernel.contains(&filter)) {
        let kernel = &launch.kernel;
        let (slow, reference) = (
            fastest(&oclgrind, launch, 2, clock)?,
            fastest(&pocl, launch, 10, clock)?,
        );
        for ((target, simulator), ratios) in targets.iter().zip(&simulators).zip(&mut ratios) {
            // Only some GPUs have matrix instructions.
            if !simulator.module.kernel_names().any(|name| name == kernel) {
                continue;
            }
            let signature = &simulator.signature(kernel)?;
            let ours = fastest(simulator, launch, 10, clock)?;
            let unchecked = fastest(&simulator.with_checks(&[])?, launch, 10, clock)?;
            for expected in expect(signature, &reference.buffers, |_| Tolerance::Relative(1e-4)) {
                (expected.check(&ours.buffers)).with_context(|| format!("{kernel} on {target}"))?;
                (expected.check(&slow.buffers)).with_context(|| format!("{kernel} on Oclgrind"))?;
            }
            let [slow, fast, ours, unchecked] = [&slow, &reference, &ours, &unchecked]
                .map(|run| clock(run.time).as_secs_f64() * 1e3);
            let (ahead, behind, target) = (slow / ours, unchecked / fast, target.to_string());
            println!(
                "{kernel:15} {target:8} {slow:12.0} {fast:9.2} {ours:9.2} {unchecked:10.2} \
                 {ahead:13.0} {behind:15.1}"
            );
            ratios.push([ahead, behind]);
        }
    }
    for (target, ratios) in targets.iter().zip(ratios) {
        if ratios.is_empty() {
            println!("{target} has no kernel whose name contains `{filter}`");
            continue;
        }
        let [ahead, behind] = [0, 1].map(|column| {
            let logarithms = ratios.iter().map(|row| row[column].ln());
            (logarithms.sum::<f64>() / ratios.len() as f64).exp()
        });
        let least = ratios
            .iter()
            .map(|row| row[0])
            .fold(f64::INFINITY, f64::min);
        println!(
            "{target}: geometric mean {ahead:.0}x faster than Oclgrind (least {least:.0}x), \
             {behind:.1}x slower than PoCL with no checks"
        );
    }
    Ok(())
}

/// The best of several runs. The first one also pays for decoding, or for compiling.
fn fastest(runner: &impl Runner, launch: &Launch, runs: usize, clock: Clock) -> Result<Finished> {
    (1..runs).try_fold(runner.run(launch)?, |best, _| {
        Ok(std::cmp::min_by_key(best, runner.run(launch)?, |run| {
            clock(run.time)
        }))
    })
}

fn launches() -> Vec<Launch> {
    const LONG: u64 = 1 << 20;
    const SIDE: u64 = 160;
    const ROWS: u64 = 512;
    const COLUMNS: u64 = 4096;
    let random = |scalar, count: u64| {
        let mut rng = fastrand::Rng::with_seed(count);
        let random = |_| match scalar {
            Scalar::U32 => Number::Integer(rng.u32(..).into()),
            _ => Number::Float(rng.f64()),
        };
        Argument::Buffer(fill(&Type::Scalar(scalar), count as usize, random))
    };
    let floats = |count| random(Scalar::F32, count);
    let zeros = |count: u64| Argument::Buffer(vec![0; 4 * count as usize]);
    let launch = |kernel: &str, grid: &[u64], arguments: &[Argument]| Launch {
        kernel: kernel.into(),
        grid: grid.into(),
        workgroup: Some(if grid.len() == 1 {
            vec![256]
        } else {
            vec![16, 16]
        }),
        offset: None,
        arguments: arguments.into(),
    };
    let factor = Argument::Value(2f32.to_le_bytes().into());
    let side = Argument::Value((SIDE as u32).to_le_bytes().into());
    let halves = random(Scalar::F16, SIDE * SIDE);
    let half_matrices = [side.clone(), halves.clone(), halves, zeros(SIDE * SIDE)];
    let quantised = [
        Argument::Value((COLUMNS as u32).to_le_bytes().into()),
        random(Scalar::U32, ROWS * COLUMNS / 8),
        floats(ROWS * COLUMNS / 32),
        floats(COLUMNS),
        zeros(ROWS),
    ];
    let in_groups_of_64 = |launch| Launch {
        workgroup: Some(vec![64, 1]),
        ..launch
    };
    let matrices = [
        side,
        floats(SIDE * SIDE),
        floats(SIDE * SIDE),
        zeros(SIDE * SIDE),
    ];
    let (half, quarter) = (LONG / 2, LONG / 4);
    vec![
        launch("streaming", &[LONG], &[factor, floats(LONG), floats(LONG)]),
        launch("naive_product", &[SIDE, SIDE], &matrices),
        launch("tiled_product", &[SIDE, SIDE], &matrices),
        in_groups_of_64(launch(
            "matrix_product",
            &[2 * SIDE, SIDE / 16],
            &half_matrices,
        )),
        in_groups_of_64(launch("quantised", &[64, ROWS], &quantised)),
        launch(
            "reduction",
            &[quarter],
            &[floats(quarter), zeros(1024), Argument::Local(1024)],
        ),
        launch("divergent_loop", &[LONG / 32], &[zeros(LONG / 32)]),
        launch("transcendental", &[half], &[floats(half), zeros(half)]),
        launch("atomics", &[half], &[floats(half), zeros(256)]),
    ]
}

/// Prints the cost of a tiny launch, and the memory that a huge grid adds.
fn overheads(target: &TargetId, simulator: &Simulated, clock: Clock) -> Result<()> {
    const BATCHES: u32 = 20;
    const BATCH: u32 = 500;
    let (device, kernel) = (&simulator.device, simulator.module.kernel("last_writes")?);
    let mut count = device.zeros::<u32>(1)?;
    let mut launch = |size: usize| {
        // SAFETY: the kernel touches one word of `count`.
        unsafe { kernel.launch(device.grid(size), &mut [Arg::slice_mut(&mut count)]) }?;
        device.synchronize()
    };
    let mut tiny = Duration::MAX;
    for _ in 0..BATCHES {
        let time = Time::of(|| Ok((0..BATCH).try_for_each(|_| launch(64))?))?;
        tiny = tiny.min(clock(time) / BATCH);
    }
    launch(1 << 16)?;
    let before = peak_kilobytes()?;
    launch(1 << 26)?;
    let growth = peak_kilobytes()? - before;
    ensure!(
        count.to_vec()? == [BATCHES * BATCH + 2],
        "a launch was lost"
    );
    println!(
        "{target}: a launch of 64 work-items and its wait take {tiny:.1?}; \
         going from 2^16 to 2^26 work-items adds {growth} kB of memory"
    );
    Ok(())
}

fn peak_kilobytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    Ok(line
        .context("no VmHWM")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}
