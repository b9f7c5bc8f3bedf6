//! `bench-build [CASE | DIR | -FLAG]...` measures `amdgpu-build` beside plain clang.
//!
//! The cases are `files`, `saxpy`, `large`, `many` and `crates`; by default, all. Folders replace
//! the corpus of `files`, and flags are added to it. Our side is compiled without optimisation, as
//! in a user's build script.

mod crates;
mod sides;

use std::fs;
use std::path::{Path, PathBuf};

use amdgpu_build::Toolchain;
use build_tests::{
    DARKTABLE, PIGLIT, Recorder, SIX_TARGETS, generated_kernels, in_parallel, opencl_files,
    plain_object,
};
use sides::{Sides, Time, Work};

const CASES: [&str; 5] = ["files", "saxpy", "large", "many", "crates"];
const HASHCAT: &str = "/usr/share/hashcat/OpenCL";
/// What hashcat passes for MD5 on an AMD GPU, and the header that plain clang then needs.
const HASHCAT_FLAGS: &str = "-I/usr/share/hashcat/OpenCL -DKERNEL_STATIC -DINCLUDE_PATH=. -DXM2S(x)=#x -DM2S(x)=XM2S(x) \
    -DVENDOR_ID=1 -DDEVICE_TYPE=4 -DLOCAL_MEM_TYPE=1 -DVECT_SIZE=1 -DDGST_R0=0 -DDGST_R1=3 -DDGST_R2=2 -DDGST_R3=1 \
    -DDGST_ELEM=4 -DKERN_TYPE=0 -DATTACK_EXEC=11 -DATTACK_KERN=3 -DATTACK_MODE=3 -w -includeopencl-c.h";

fn row(case: &str, baseline: Time, ours: Time, note: &str) {
    let (wall, cpu) = (baseline.wall / ours.wall, baseline.cpu / ours.cpu);
    println!(
        "{case:44} {:8.3} s {:8.3} s {wall:7.2}x {cpu:7.2}x  {note}",
        baseline.wall, ours.wall
    );
}

/// darktable's files of ordinary size, and piglit's largest to make up the number.
fn default_corpus() -> Vec<PathBuf> {
    let size = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
    let is_ordinary = |file: &PathBuf| size(file) < 12_000;
    let mut piglit: Vec<_> = opencl_files(PIGLIT)
        .into_iter()
        .filter(is_ordinary)
        .collect();
    piglit.sort_by_key(|file| std::cmp::Reverse(size(file)));
    opencl_files(DARKTABLE)
        .into_iter()
        .filter(is_ordinary)
        .chain(piglit)
        .take(48)
        .collect()
}

fn files(sides: &Sides, dirs: &[String], flags: &[String]) {
    let corpus = if dirs.is_empty() {
        default_corpus()
    } else {
        dirs.iter().flat_map(opencl_files).collect()
    };
    let builds = |file: &PathBuf| {
        let flags = [flags, &sides.allowances(SIX_TARGETS[0])].concat();
        plain_object(&sides.toolchain, file, SIX_TARGETS[0], &flags).map(|_| file.clone())
    };
    let work = Work {
        files: in_parallel(&corpus, builds).into_iter().flatten().collect(),
        flags: flags.to_vec(),
    };
    let baseline = sides.baseline(&work);
    row(
        &format!("{} files, empty cache", work.files.len()),
        baseline,
        sides.cold(&work).time,
        "goal 2x",
    );
    let warm = (0..3)
        .map(|_| sides.ours(&work, None))
        .min_by(|a, b| a.time.wall.total_cmp(&b.time.wall))
        .expect("three runs");
    row(
        "  warm, with no output folder",
        baseline,
        warm.time,
        &format!(
            "goal 50x; {} process started",
            if warm.started_processes { "a" } else { "no" }
        ),
    );
}

fn saxpy(sides: &Sides) {
    let file = sides.scratch.path().join("saxpy.cl");
    let work = Work {
        files: vec![file.clone()],
        flags: Vec::new(),
    };
    let write = |n: usize| {
        let text = format!(
            "kernel void saxpy(float a, global float *x, global float *y) {{ size_t i = get_global_id(0); y[i] += a * x[i] + {n}; }}"
        );
        fs::write(&file, text).expect("a new file");
    };
    let rounds: Vec<_> = (0..7)
        .map(|round| {
            write(2 * round);
            let (baseline, cold) = (sides.baseline(&work), sides.cold(&work).time);
            write(2 * round + 1);
            [baseline, cold, sides.ours(&work, None).time]
        })
        .collect();
    let median = |side: usize| Time::median(rounds.iter().map(|round| round[side]));
    row("saxpy, empty cache", median(0), median(1), "goal 1.5x");
    row("  after an edit", median(0), median(2), "goal 2x");
}

fn large(sides: &Sides) {
    let hashcat = Work {
        files: ["m00000_a3-optimized.cl", "m00100_a3-optimized.cl"]
            .map(|name| Path::new(HASHCAT).join(name))
            .into(),
        flags: HASHCAT_FLAGS
            .split_whitespace()
            .map(str::to_owned)
            .collect(),
    };
    let darktable = Work {
        files: ["basic.cl", "extended.cl"]
            .map(|name| Path::new(DARKTABLE).join(name))
            .into(),
        flags: Vec::new(),
    };
    for (name, work) in [("hashcat", hashcat), ("darktable", darktable)] {
        row(
            &format!("2 large files of {name}, empty cache"),
            sides.baseline(&work),
            sides.cold(&work).time,
            "goal 1x",
        );
    }
}

fn many(sides: &Sides) {
    let work = |count| Work {
        files: generated_kernels(sides.scratch.path(), count),
        flags: Vec::new(),
    };
    for count in [100, 400] {
        let run = sides.cold(&work(count));
        let each = run.time.wall * 1000.0 / count as f64;
        println!(
            "{count} generated files, empty cache: {:.2} s, {each:.1} ms a file, {} at most in the build script",
            run.time.wall, run.peak_memory
        );
    }
    let (recorder, forty) = (Recorder::new(sides.toolchain.clang()), work(40));
    sides.ours(&forty, Some(&recorder));
    let cold = recorder.take();
    fs::write(
        &forty.files[17],
        "kernel void edited(global int *x) { *x = 1; }",
    )
    .expect("an edit");
    sides.ours(&forty, Some(&recorder));
    let edited = recorder.take();
    println!(
        "40 generated files: {} runs of clang, at most {} at once",
        cold.arguments.len(),
        cold.most_at_once
    );
    println!(
        "  after an edit to k17.cl: {} runs, on {:?}",
        edited.arguments.len(),
        edited.sources()
    );
}

fn main() -> amdgpu_build::Result<()> {
    let (flags, rest): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|arg| arg.starts_with('-'));
    let (cases, dirs): (Vec<_>, Vec<_>) = rest
        .into_iter()
        .partition(|arg| CASES.contains(&arg.as_str()));
    let wanted = |case: &str| cases.is_empty() || cases.iter().any(|wanted| wanted == case);
    let sides = Sides::new(Toolchain::find()?);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!(
        "{}, {cores} cores, targets {}",
        sides.toolchain,
        SIX_TARGETS.join(" ")
    );
    println!(
        "{:44} {:>10} {:>10} {:>8} {:>8}",
        "", "clang", "ours", "wall", "CPU"
    );
    if wanted("files") {
        files(&sides, &dirs, &flags);
    }
    for (case, run) in [
        ("saxpy", saxpy as fn(&Sides)),
        ("large", large),
        ("many", many),
        ("crates", |_| crates::compare()),
    ] {
        if wanted(case) {
            run(&sides);
        }
    }
    Ok(())
}
