//! The two sides, and how they are timed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use amdgpu_build::Toolchain;
use build_tests::{Recorder, files_with_extension, in_parallel, plain_program};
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
    /// The files of each bundle.
    pub programs: Vec<Vec<PathBuf>>,
    pub targets: &'static [&'static str],
    pub flags: Vec<String>,
    /// The flags that plain clang needs beyond those.
    pub plain_flags: Vec<String>,
}

impl Work {
    /// A bundle of each file.
    pub fn new(files: impl IntoIterator<Item = PathBuf>, targets: &'static [&'static str]) -> Self {
        Self {
            programs: files.into_iter().map(|file| vec![file]).collect(),
            targets,
            flags: Vec::new(),
            plain_flags: Vec::new(),
        }
    }
}

pub struct Run {
    pub time: Time,
    pub peak_kilobytes: f64,
    pub started_processes: bool,
}

pub struct Sides {
    pub toolchain: Toolchain,
    pub scratch: TempDir,
    /// The folders and the flags on the command line.
    pub folders: Vec<PathBuf>,
    pub flags: Vec<String>,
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
            folders: Vec::new(),
            flags: Vec::new(),
            script,
        }
    }

    /// The flags with which plain clang gets through files that only our corrections let it build.
    fn allowances(&self, target: &str) -> Vec<String> {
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

    fn plain(&self, work: &Work, files: &[PathBuf], target: &str) -> Option<Vec<u8>> {
        let flags = [&work.plain_flags[..], &work.flags, &self.allowances(target)].concat();
        plain_program(&self.toolchain, files, target, &flags)
    }

    /// The files with this extension in the folders on the command line, or else the `default` ones.
    pub fn chosen(
        &self,
        extension: &str,
        targets: &'static [&'static str],
        default: impl FnOnce() -> Vec<PathBuf>,
    ) -> Work {
        let named = self.folders.iter();
        let named = named.flat_map(|folder| files_with_extension(folder, extension));
        let mut work = match self.folders.is_empty() {
            true => Work::new(default(), targets),
            false => Work::new(named, targets),
        };
        work.flags.clone_from(&self.flags);
        work
    }

    /// Leaves out the programs that plain clang does not build for the first target.
    pub fn keep_what_builds(&self, work: &mut Work) {
        let builds = |files: &Vec<PathBuf>| {
            let object = self.plain(work, files, work.targets[0]);
            object.map(|_| files.clone())
        };
        let kept = in_parallel(&work.programs, builds);
        work.programs = kept.into_iter().flatten().collect();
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
        let numbers = Vec::from_iter(0..work.programs.len());
        let mut jobs = Vec::new();
        for number in &numbers {
            jobs.extend(work.targets.iter().map(|target| (*number, *target)));
        }
        let bundle = |number: &usize| {
            let mut ids = "--targets=host-x86_64-unknown-linux-gnu".to_owned();
            let mut command = Command::new(&bundler);
            command.args(["--type=o", "--input=/dev/null"]);
            for target in work.targets {
                ids += &format!(",hipv4-amdgcn-amd-amdhsa--{target}");
                command.arg(format!("--input={}", object(*number, target).display()));
            }
            succeeds(
                command
                    .args([&ids, "--output"])
                    .arg(object(*number, "hipfb")),
            )
        };
        let compile = |&(number, target): &(usize, &str)| {
            let files = &work.programs[number];
            let Some(bytes) = self.plain(work, files, target) else {
                panic!("plain clang does not build {files:?} for {target}");
            };
            fs::write(object(number, target), bytes).expect("a new file");
        };
        Time::of(|| (in_parallel(&jobs, compile), in_parallel(&numbers, bundle))).0
    }

    /// The output folder of our side's last run.
    pub fn out_dir(&self) -> PathBuf {
        self.scratch.path().join("out")
    }

    /// Writes a source, in a folder that is not the cache's parent.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        test_support::write_file(self.scratch.path().join("sources").join(name), text)
    }

    pub fn cold(&self, work: &Work) -> Run {
        drop(fs::remove_dir_all(self.scratch.path().join("cache")));
        self.ours(work, None)
    }

    /// A build script's run in a new output folder, signatures and bundles included.
    pub fn ours(&self, work: &Work, recorder: Option<&Recorder>) -> Run {
        drop(fs::remove_dir_all(self.out_dir()));
        self.again(work, recorder)
    }

    /// A run in the last one's output folder, as after an edit.
    pub fn again(&self, work: &Work, recorder: Option<&Recorder>) -> Run {
        let mut command = Command::new(&self.script);
        command
            .args(work.targets)
            .args(&work.flags)
            .args(work.programs.iter().flat_map(std::env::join_paths))
            .env_remove("AMDGPU_TARGETS");
        command
            .env("OUT_DIR", self.out_dir())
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
            peak_kilobytes: fact("VmHWM:")
                .trim_end_matches(" kB")
                .parse()
                .expect("a size"),
            started_processes: fact("children's page faults:") != "0",
        }
    }
}
