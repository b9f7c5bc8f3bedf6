//! A build script that takes its sources from the command line, for the benchmark and for tests
//! that need their own environment: `build-kernels [TARGET | -FLAG | FILE]...` makes a bundle of
//! each file in `OUT_DIR`, named by its number. Files that are joined as in `PATH` share one.

use amdgpu_build::{Build, Source};

fn main() {
    let (flags, rest): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|arg| arg.starts_with(['-', '@']));
    let (files, targets): (Vec<_>, Vec<_>) = rest.into_iter().partition(|arg| arg.contains('.'));
    let mut build = Build::new();
    for (number, program) in files.iter().enumerate() {
        for file in std::env::split_paths(program) {
            build.source(Source::file(file).bundle_name(&number.to_string()));
        }
    }
    if !targets.is_empty() {
        build.targets(targets);
    }
    build.flags(flags).cargo_metadata(true).compile_each();

    // For the benchmark: the most memory held, and a count that is 0 only if no process was started.
    let [status, stat] = ["status", "stat"]
        .map(|name| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default());
    status
        .lines()
        .filter(|line| line.starts_with("VmHWM"))
        .for_each(|line| println!("{line}"));
    println!(
        "children's page faults: {}",
        stat.split(' ').nth(10).unwrap_or_default()
    );
}
