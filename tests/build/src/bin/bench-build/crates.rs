//! A clean build of our crates, beside one of the packages that they are built on.

use test_support::{Consumer, succeeds};

use crate::sides::Time;

const OURS: &str = r#"
    [dependencies]
    amdgpu-launch = { path = "$CHECKOUT/amdgpu-launch" }
    [build-dependencies]
    amdgpu-build = { path = "$CHECKOUT/amdgpu-build" }"#;

const PACKAGES: &str = r#"
    [dependencies]
    cc = "1"
    proc-macro2 = "1"
    syn = "3"
    quote = "1"
    object = "0.41"
    hip-runtime-sys = "0.1"
    serde = { version = "1", features = ["derive"] }
    include_bytes_aligned = "0.2""#;

/// The libraries that a project of this kind would usually add.
const PLUMBING: &str = r#"
    rmp-serde = "1"
    gimli = "0.34"
    libloading = "0.9"
    jobserver = "0.1"
    bytemuck = "1"
    half = "2"
    blake3 = "1"
    tempfile = "3"
    thiserror = "2""#;

fn clean_build(name: &str, tables: &str) -> Time {
    let consumer = Consumer::with_dependencies(name, tables);
    consumer
        .file("build.rs", "fn main() {}")
        .file("src/lib.rs", "");
    succeeds(&mut consumer.cargo("fetch"));
    let mut build = consumer.cargo("build");
    // Cargo's own default, which `Consumer` turns off.
    build
        .env("CARGO_PROFILE_DEV_DEBUG", "true")
        .env("CARGO_TARGET_DIR", consumer.path().join("target"))
        .env("HIP_PATH", "/usr");
    Time::of(|| succeeds(&mut build)).0
}

pub fn compare() {
    let ours = clean_build("ours", OURS);
    println!(
        "clean build of our crates without `sim`: {:.1} s; goal 1.5x at most",
        ours.wall
    );
    for (name, tables) in [
        ("the eight base packages", PACKAGES.to_owned()),
        (
            "those and nine for plumbing",
            PACKAGES.to_owned() + PLUMBING,
        ),
    ] {
        let other = clean_build("packages", &tables);
        let (wall, cpu) = (ours.wall / other.wall, ours.cpu / other.cpu);
        println!(
            "  {name}: {:.1} s; ours takes {wall:.2}x as long, and {cpu:.2}x the CPU time",
            other.wall
        );
    }
}
