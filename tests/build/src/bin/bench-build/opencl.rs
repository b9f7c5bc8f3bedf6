//! The cases in OpenCL C.

use std::fs;
use std::path::{Path, PathBuf};

use amdgpu_build::DEFAULT_TARGETS;
use build_tests::{DARKTABLE, PIGLIT, Recorder, SIX_TARGETS, generated_kernels, opencl_files};

use crate::rows::{cold_and_warm, row};
use crate::sides::{Sides, Time, Work};

const HASHCAT: &str = "/usr/share/hashcat/OpenCL";
/// What hashcat passes for MD5 on an AMD GPU, and the header that plain clang then needs.
const HASHCAT_FLAGS: &str = "-I/usr/share/hashcat/OpenCL -DKERNEL_STATIC -DINCLUDE_PATH=. -DXM2S(x)=#x -DM2S(x)=XM2S(x) \
    -DVENDOR_ID=1 -DDEVICE_TYPE=4 -DLOCAL_MEM_TYPE=1 -DVECT_SIZE=1 -DDGST_R0=0 -DDGST_R1=3 -DDGST_R2=2 -DDGST_R3=1 \
    -DDGST_ELEM=4 -DKERN_TYPE=0 -DATTACK_EXEC=11 -DATTACK_KERN=3 -DATTACK_MODE=3 -w -includeopencl-c.h";

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |file| file.len())
}

/// darktable's files of under 12 kB, and piglit's largest such to make up the number.
fn small_files() -> Vec<PathBuf> {
    let [mut darktable, mut piglit] = [DARKTABLE, PIGLIT].map(opencl_files);
    piglit.sort_by_key(|file| std::cmp::Reverse(size(file)));
    darktable.extend(piglit);
    darktable.retain(|file| size(file) < 12_000);
    darktable.truncate(48);
    darktable
}

pub fn files(sides: &Sides) {
    let mut work = sides.chosen("cl", &SIX_TARGETS, small_files);
    sides.keep_what_builds(&mut work);
    cold_and_warm(sides, "OpenCL files", &work, "2x");
}

/// Every eighth file of darktable's and every fortieth of piglit's, by name.
pub fn ordinary(sides: &Sides) {
    let sample = || {
        let each = |(folder, step)| {
            opencl_files(folder)
                .into_iter()
                .skip(step - 1)
                .step_by(step)
        };
        [(DARKTABLE, 8), (PIGLIT, 40)]
            .into_iter()
            .flat_map(each)
            .collect()
    };
    let mut work = sides.chosen("cl", DEFAULT_TARGETS, sample);
    sides.keep_what_builds(&mut work);
    cold_and_warm(sides, "OpenCL files", &work, "5x");
}

pub fn huge(sides: &Sides) {
    let largest = opencl_files(DARKTABLE)
        .into_iter()
        .max_by_key(|file| size(file));
    cold_and_warm(
        sides,
        "file, darktable's largest",
        &Work::new(largest, DEFAULT_TARGETS),
        "1.6x",
    );
}

pub fn saxpy(sides: &Sides) {
    let write = |n: usize| {
        let text = format!(
            "kernel void saxpy(float a, global float *x, global float *y) {{ size_t i = get_global_id(0); y[i] += a * x[i] + {n}; }}"
        );
        sides.write("saxpy.cl", &text)
    };
    let rounds: Vec<_> = (0..7)
        .map(|round| {
            let work = Work::new([write(2 * round)], &SIX_TARGETS);
            let (baseline, cold) = (sides.baseline(&work), sides.cold(&work).time);
            write(2 * round + 1);
            [baseline, cold, sides.again(&work, None).time]
        })
        .collect();
    let median = |side: usize| Time::median(rounds.iter().map(|round| round[side]));
    row(
        "saxpy, 6 targets, empty cache",
        median(0),
        median(1),
        "goal 1.5x",
    );
    row("  after an edit", median(0), median(2), "goal 2x");
}

pub fn large(sides: &Sides) {
    let two = |folder: &str, names: [&str; 2]| {
        Work::new(names.map(|name| Path::new(folder).join(name)), &SIX_TARGETS)
    };
    let mut hashcat = two(
        HASHCAT,
        ["m00000_a3-optimized.cl", "m00100_a3-optimized.cl"],
    );
    hashcat.flags = HASHCAT_FLAGS.split_whitespace().map(String::from).collect();
    let darktable = two(DARKTABLE, ["basic.cl", "extended.cl"]);
    for (name, work) in [("hashcat", hashcat), ("darktable", darktable)] {
        cold_and_warm(sides, &format!("large files of {name}"), &work, "1x");
    }
}

pub fn many(sides: &Sides) {
    let work = |count| Work::new(generated_kernels(sides.scratch.path(), count), &SIX_TARGETS);
    for count in [100, 400] {
        let run = sides.cold(&work(count));
        let each = run.time.wall * 1000.0 / count as f64;
        println!(
            "{count} generated files, empty cache: {:.2} s, {each:.1} ms a file, {:.0} MB at most in the build script",
            run.time.wall,
            run.peak_kilobytes / 1024.0
        );
    }
    let (recorder, forty) = (Recorder::new(sides.toolchain.clang()), work(40));
    sides.ours(&forty, Some(&recorder));
    let cold = recorder.take();
    fs::write(
        &forty.programs[17][0],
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
