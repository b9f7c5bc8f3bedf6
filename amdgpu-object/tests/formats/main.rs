//! The formats, against what LLVM's own tools write and read.

mod bundles;
mod code_objects;
mod occupancy;
mod signatures;
mod targets;
mod variables;

use std::process::{Command, Output};

const SOURCE: &str = "
constant int table[3] = {7, 8, 9};
constant int *constant middle = &table[1];
kernel void fill(global int *restrict y, float4 a, local short *tmp, constant char *n) {
    y[0] = a.x + tmp[1] + n[0];
}";

/// Runs a tool that must succeed, and gives its output.
fn run(command: &mut Command) -> Vec<u8> {
    let Output {
        status,
        stdout,
        stderr,
    } = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; run ./dev test"));
    assert!(
        status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&stderr)
    );
    stdout
}

/// Compiles and links `sources` with plain clang.
fn link(sources: &[&str], target: &str, version: u32) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    for (index, source) in sources.iter().enumerate() {
        let name = format!("{index}.cl");
        std::fs::write(folder.path().join(&name), source).unwrap();
        run(Command::new("clang-22")
            .current_dir(&folder)
            .args([
                "-target",
                "amdgcn-amd-amdhsa",
                "-nogpulib",
                "-O2",
                "-cl-kernel-arg-info",
                "-cl-std=CL2.0",
            ])
            .args([
                format!("-mcpu={target}"),
                format!("-mcode-object-version={version}"),
            ])
            .args(["-c", &name]));
    }
    let objects = (0..sources.len()).map(|index| format!("{index}.o"));
    run(Command::new("ld.lld-22")
        .current_dir(&folder)
        .args(["-shared", "-o", "out"])
        .args(objects));
    std::fs::read(folder.path().join("out")).unwrap()
}

fn object(target: &str) -> Vec<u8> {
    link(&[SOURCE], target, 4)
}

/// Prefixes of `bytes`, then copies with a few bytes changed.
fn damaged(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
    let changed = (0..1500).map(move |_| {
        let mut copy = bytes.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = places[random.usize(..places.len())] + random.usize(..8);
            copy[at % bytes.len()] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        copy
    });
    (0..bytes.len())
        .step_by(37)
        .map(|len| bytes[..len].to_vec())
        .chain(changed)
}
