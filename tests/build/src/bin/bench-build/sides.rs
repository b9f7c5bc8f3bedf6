//! The two sides, and how they are timed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use amdgpu_build::Toolchain;
use build_tests::{Recorder, SIX_TARGETS, in_parallel, plain_clang};
use tempfile::TempDir;
use test_support::{checkout, succeeds};

/// Seconds on the clock, and of the processes started.
#[derive(Clone, Copy)]
pub struct Time {
    pub wall: f64,
    pub cpu: f64,
}

/// The CPU time of this process's finished children. Linux counts it in hundredths of a second.
fn children_cpu() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("Linux's process statistics");
    let fields = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    fields
        .skip(13)
        .take(2)
        .filter_map(|ticks| ticks.parse::<f64>().ok())
        .sum::<f64>()
        / 100.0
}

impl Time {
    pub fn of<T>(work: impl FnOnce() -> T) -> (Self, T) {
        let (start, cpu) = (Instant::now(), children_cpu());
        let result = work();
        (
            Self {
                wall: start.elapsed().as_secs_f64(),
                cpu: children_cpu() - cpu,
            },
            result,
        )
    }

    pub fn median(times: impl Iterator<Item = Self>) -> Self {
        let (mut wall, mut cpu): (Vec<_>, Vec<_>) = times.map(|time| (time.wall, time.cpu)).unzip();
        wall.sort_by(f64::total_cmp);
        cpu.sort_by(f64::total_cmp);
        Self {
            wall: wall[wall.len() / 2],
            cpu: cpu[cpu.len() / 2],
        }
    }
}

pub struct Work {
    pub files: Vec<PathBuf>,
    pub flags: Vec<String>,
}

pub struct Run {
    pub time: Time,
    pub peak_memory: String,
    pub started_processes: bool,
}

pub struct Sides {
    pub toolchain: Toolchain,
    pub scratch: TempDir,
    script: PathBuf,
}

impl Sides {
    pub fn new(toolchain: Toolchain) -> Self {
        let mut cargo = Command::new(env!("CARGO"));
        succeeds(
            cargo
                .args(["build", "-p", "build-tests", "--bin", "build-kernels"])
                .current_dir(checkout()),
        );
        let own = std::env::current_exe().expect("this program's path");
        let script = own
            .ancestors()
            .nth(2)
            .expect("the target folder")
            .join("debug/build-kernels");
        Self {
            toolchain,
            scratch: tempfile::tempdir().expect("a temporary folder"),
            script,
        }
    }

    /// The flags with which plain clang gets through files that only our corrections let it build.
    pub fn allowances(&self, target: &str) -> Vec<String> {
        let mut flags = Vec::new();
        if self.toolchain.version() == 21 && target.starts_with("gfx11") {
            flags.extend(["-Xclang", "-target-feature", "-Xclang", "-real-true16"]);
        }
        // It spells some built-ins differently from the libraries, and so leaves them undefined.
        if self.toolchain.version() >= 21 {
            flags.push("-Wl,--noinhibit-exec");
        }
        flags.into_iter().map(String::from).collect()
    }

    /// One driver call for each source and target, on all cores, then one of the bundler for each
    /// source.
    pub fn baseline(&self, work: &Work) -> Time {
        let out = tempfile::tempdir().expect("a temporary folder");
        let bundler = self
            .toolchain
            .tool("clang-offload-bundler")
            .unwrap_or_else(|_| "clang-offload-bundler-19".into());
        let object = |number: usize, target: &str| out.path().join(format!("{number}.{target}"));
        let numbers = Vec::from_iter(0..work.files.len());
        let jobs: Vec<_> = numbers
            .iter()
            .flat_map(|number| SIX_TARGETS.map(|target| (*number, target)))
            .collect();
        let bundle = |number: &usize| {
            let ids = SIX_TARGETS
                .map(|target| format!(",hipv4-amdgcn-amd-amdhsa--{target}"))
                .concat();
            let mut command = Command::new(&bundler);
            command
                .args(["--type=o", "--input=/dev/null"])
                .arg(format!("--targets=host-x86_64-unknown-linux-gnu{ids}"));
            command.args(
                SIX_TARGETS.map(|target| format!("--input={}", object(*number, target).display())),
            );
            succeeds(command.arg("--output").arg(object(*number, "hipfb")))
        };
        let compile = |&(number, target): &(usize, &str)| {
            let (file, output) = (&work.files[number], object(number, target));
            let mut clang = plain_clang(&self.toolchain, file, target, &work.flags, &output);
            clang.args(self.allowances(target));
            succeeds(&mut clang)
        };
        Time::of(|| (in_parallel(&jobs, compile), in_parallel(&numbers, bundle))).0
    }

    pub fn cold(&self, work: &Work) -> Run {
        drop(fs::remove_dir_all(self.scratch.path().join("cache")));
        self.ours(work, None)
    }

    /// A build script's run in a new output folder, signatures and bundles included.
    pub fn ours(&self, work: &Work, recorder: Option<&Recorder>) -> Run {
        let out = tempfile::tempdir().expect("a temporary folder");
        let mut command = Command::new(&self.script);
        command
            .args(SIX_TARGETS)
            .args(&work.flags)
            .args(&work.files)
            .env_remove("AMDGPU_TARGETS");
        command
            .env("OUT_DIR", out.path())
            .env("AMDGPU_CACHE_DIR", self.scratch.path().join("cache"));
        command.envs(recorder.map(|recorder| ("AMDGPU_CLANG", recorder.clang())));
        let (time, output) = Time::of(|| succeeds(&mut command));
        let fact = |name| {
            output
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .expect("the script's own statistics")
                .trim()
        };
        Run {
            time,
            peak_memory: fact("VmHWM:").to_owned(),
            started_processes: fact("children's page faults:") != "0",
        }
    }
}
