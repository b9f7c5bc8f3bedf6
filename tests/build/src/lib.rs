//! What the tests and the benchmark of `amdgpu-build` share: plain clang as the reference.

mod compare;
mod plain;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{fs, thread};

use amdgpu_build::{Build, Source};
pub use compare::{Comparison, compare_with_clang};
pub use plain::{plain_clang, plain_object, plain_program};

/// One target of each kind that the project supports.
pub const SIX_TARGETS: [&str; 6] = [
    "gfx803", "gfx90c", "gfx942", "gfx1030", "gfx1100", "gfx1201",
];
/// The kernels of Debian's `darktable`.
pub const DARKTABLE: &str = "/usr/share/darktable/kernels";
/// The OpenCL program tests of Debian's `piglit`.
pub const PIGLIT: &str = "/usr/lib/x86_64-linux-gnu/piglit/tests/cl/program/execute";

/// The `.cl` files in and under `dir`, by name.
pub fn opencl_files(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    files_with_extension(dir.as_ref(), "cl")
}

/// The files in and under `dir` that have this extension, by name.
pub fn files_with_extension(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(dir).unwrap_or_else(|error| panic!("cannot list {}: {error}", dir.display()));
    let mut files = Vec::new();
    for path in entries.map(|entry| entry.expect("a folder's entry").path()) {
        if path.is_dir() {
            files.extend(files_with_extension(&path, extension));
        } else if path.extension() == Some(OsStr::new(extension)) {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Applies `job` to each item, on all cores.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || queue.lock().expect("taking a job does not panic").next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((item, result)) = next() {
                    *result = Some(job(item));
                }
            });
        }
    });
    results.into_iter().flatten().collect()
}

/// A bundle of its own for each file, whatever the files are called.
pub fn numbered(files: &[PathBuf]) -> Build {
    let mut build = Build::new();
    for (number, file) in files.iter().enumerate() {
        build.source(Source::file(file).bundle_name(&number.to_string()));
    }
    build
}

/// A stand-in for clang that runs the real one and records each call.
#[derive(Debug)]
pub struct Recorder {
    folder: tempfile::TempDir,
}

/// What a [`Recorder`] saw.
#[derive(Debug, Default)]
pub struct Calls {
    /// Each call's arguments.
    pub arguments: Vec<String>,
    /// The most calls that ran at once.
    pub most_at_once: usize,
}

impl Calls {
    /// The names of the `.cl` files that any call was given.
    pub fn sources(&self) -> BTreeSet<&str> {
        let words = self.arguments.iter().flat_map(|call| call.split(' '));
        words
            .filter(|word| word.ends_with(".cl"))
            .filter_map(|path| path.rsplit('/').next())
            .collect()
    }
}

impl Recorder {
    /// Records the calls of `clang`.
    pub fn new(clang: &Path) -> Self {
        let recorder = Self {
            folder: tempfile::tempdir().expect("a temporary folder"),
        };
        let (clang, log) = (clang.display(), recorder.folder.path().join("log"));
        let script = format!(
            "#!/bin/sh\necho \"+$*\" >>'{0}'\n'{clang}' \"$@\"\nstatus=$?\necho - >>'{0}'\nexit $status\n",
            log.display()
        );
        let text = recorder.folder.path().join("text");
        fs::write(&text, script).expect("a new file");
        // Another process writes the program: one that this process has open cannot be run.
        test_support::succeeds(Command::new("install").arg(text).arg(recorder.clang()));
        recorder
    }

    /// The program to use in place of clang.
    pub fn clang(&self) -> PathBuf {
        self.folder.path().join("clang")
    }

    /// The calls since the last time that this was asked.
    pub fn take(&self) -> Calls {
        let log = self.folder.path().join("log");
        let (mut calls, mut running) = (Calls::default(), 0);
        for line in fs::read_to_string(&log).unwrap_or_default().lines() {
            calls
                .arguments
                .extend(line.strip_prefix('+').map(str::to_owned));
            running = if line.starts_with('+') {
                running + 1
            } else {
                running - 1
            };
            calls.most_at_once = calls.most_at_once.max(running);
        }
        fs::write(log, "").expect("an empty log");
        calls
    }
}

/// Writes `count` small kernels that differ, `k0.cl` and on.
pub fn generated_kernels(dir: &Path, count: usize) -> Vec<PathBuf> {
    let write = |number: usize| {
        let path = dir.join(format!("k{number}.cl"));
        let function = ["sqrt", "exp", "fabs", "floor"][number % 4];
        let text = format!(
            "kernel void k{number}(global float *x) {{ size_t i = get_global_id(0); x[i] = {function}(x[i]) + {number}; }}\n"
        );
        fs::write(&path, text).expect("a new file");
        path
    };
    (0..count).map(write).collect()
}
