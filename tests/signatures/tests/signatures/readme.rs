//! The README's program, as a new user would copy it.

use std::process::Command;

use test_support::rocm::Machine;
use test_support::{Consumer, checkout, fails, succeeds};

/// The README's code block that starts with `start`.
fn snippet(start: &str) -> String {
    let readme = std::fs::read_to_string(checkout().join("README.md")).unwrap();
    let blocks = readme
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.split_once('\n')?.1));
    blocks
        .into_iter()
        .find(|block| block.starts_with(start))
        .expect("the README has this block")
        .to_owned()
}

fn consumer(name: &str, edit: impl Fn(String) -> String) -> Consumer {
    // Optimising the simulator would be one more build of it, which no other consumer shares.
    let tables = snippet("# Cargo.toml")
        .split("[profile")
        .next()
        .unwrap_or_default()
        .replace(
            "amdgpu-launch = { version = \"0.1\"",
            "amdgpu-launch = { path = \"$CHECKOUT/amdgpu-launch\"",
        )
        .replace(
            "amdgpu-build = \"0.1\"",
            "amdgpu-build = { path = \"$CHECKOUT/amdgpu-build\" }",
        );
    let consumer = Consumer::with_dependencies(name, &edit(tables));
    for file in ["build.rs", "kernels/saxpy.cl", "src/main.rs"] {
        consumer.file(file, snippet(&format!("// {file}")));
    }
    consumer
}

/// Runs each size in the middle of a larger buffer, whose other elements must not change.
const SIZES: &str = "
use amdgpu_launch::{Device, kernel};
kernel!(saxpy(a: f32, x: &[f32], y: &mut [f32]));
fn main() -> amdgpu_launch::Result<()> {
    let gpu = Device::open()?;
    for n in [0, 1, 1000, 1_000_003] {
        let x = gpu.upload(&(0..n + 2048).map(|i| i as f32).collect::<Vec<_>>())?;
        let mut y = gpu.upload(&vec![1.0f32; n + 2048])?;
        let middle = 1024..1024 + n;
        unsafe { saxpy(gpu.grid(n), 2.0, x.slice(middle.clone()), y.slice_mut(middle.clone()))? };
        for (i, y) in y.to_vec()?.into_iter().enumerate() {
            assert_eq!(y, if middle.contains(&i) { 2.0 * i as f32 + 1.0 } else { 1.0 }, \"{i} of {n}\");
        }
    }
    Ok(())
}";

#[test]
fn one_build_is_right_on_every_runtime() {
    let consumer = consumer("readme", |tables| tables);
    let program = consumer.file("src/bin/readme-sizes.rs", SIZES).build();
    for machine in Machine::all() {
        succeeds(machine.apply(&mut Command::new(&program)));
        succeeds(machine.apply(&mut Command::new(program.with_file_name("readme-sizes"))));
    }
    let message = fails(
        Command::new(&program)
            .env("AMDGPU_BACKEND", "sim")
            .env("AMDGPU_SIM_TARGET", "gfx908"),
    );
    assert!(
        ["gfx908", "gfx90c", "gfx1100", "build.rs"]
            .iter()
            .all(|part| message.contains(part)),
        "{message}"
    );
}

#[test]
fn without_the_simulator_or_a_gpu_the_error_lists_what_was_tried() {
    let consumer = consumer("readme-no-sim", |tables| {
        tables.replace(", features = [\"sim\"]", "")
    });
    let message = fails(Command::new(consumer.build()).env_remove("AMDGPU_BACKEND"));
    assert!(
        ["hip: ", "hsa: ", "`sim` feature"]
            .iter()
            .all(|part| message.contains(part)),
        "{message}"
    );
    assert!(!message.contains("panicked"), "{message}");
}
