//! Runs saxpy and installs the command line, first from the archives that `cargo package` makes
//! and then from a git URL. Both hold only what is committed.

use std::fs;
use std::path::Path;
use std::process::Command;

use test_support::{Consumer, checkout, succeeds};

const CRATES: [&str; 6] = [
    "amdgpu-object",
    "amdgpu-sim",
    "amdgpu-kernel-macro",
    "amdgpu-launch",
    "amdgpu-build",
    "cargo-amdgpu",
];
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `source` says where the crates come from, as in a manifest; `install`, as on a command line.
fn try_out(name: &str, source: &str, config: &str, install: &[&str]) {
    let tables = format!(
        "[dependencies]\namdgpu-launch = {{ {source}, features = [\"sim\"] }}\n\
         [build-dependencies]\namdgpu-build = {{ {source} }}"
    );
    let consumer = Consumer::with_dependencies(name, &tables);
    for file in ["build.rs", "kernels/saxpy.cl", "src/main.rs"] {
        consumer.file(
            file,
            fs::read(checkout().join("examples/saxpy").join(file)).expect("the example"),
        );
    }
    consumer.file(".cargo/config.toml", config);
    let output = succeeds(&mut Command::new(consumer.build()));
    assert!(output.contains("verified"), "{output}");
    println!("{name}: saxpy ran");

    succeeds(
        consumer
            .cargo("install --debug --config .cargo/config.toml --root installed")
            .args(install),
    );
    let program = consumer.path().join("installed/bin/cargo-amdgpu");
    let output = succeeds(
        Command::new(program)
            .args(["amdgpu", "inspect"])
            .arg(consumer.build()),
    );
    assert!(
        output.contains("saxpy(a: f32, x: &[f32], y: &mut [f32])"),
        "{output}"
    );
    println!("{name}: cargo amdgpu installed and ran");
}

fn from_archives(clone: &Path) {
    let mut package = Command::new(env!("CARGO"));
    package
        .current_dir(clone)
        .args(["package", "--no-verify", "--target-dir", "target"]);
    succeeds(package.args(CRATES.map(|name| format!("--package={name}"))));

    let unpacked = tempfile::tempdir().expect("a temporary folder");
    let folder = |name| unpacked.path().join(format!("{name}-{VERSION}"));
    let mut config = "[patch.crates-io]\n".to_owned();
    for name in CRATES {
        let archive = clone.join(format!("target/package/{name}-{VERSION}.crate"));
        succeeds(
            Command::new("tar")
                .arg("-xf")
                .arg(archive)
                .current_dir(&unpacked),
        );
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            assert!(
                folder(name).join(file).is_file(),
                "{name} is packaged without {file}"
            );
        }
        config += &format!("{name} = {{ path = {:?} }}\n", folder(name));
    }
    let command_line = folder("cargo-amdgpu").display().to_string();
    try_out(
        "from-archives",
        &format!("version = {VERSION:?}"),
        &config,
        &["--path", &command_line],
    );
}

fn main() {
    let clone = tempfile::tempdir().expect("a temporary folder");
    succeeds(
        Command::new("git")
            .arg("clone")
            .arg(checkout())
            .arg(clone.path()),
    );
    from_archives(clone.path());
    let url = format!("file://{}", clone.path().display());
    try_out(
        "from-git",
        &format!("git = {url:?}"),
        "",
        &["--git", &url, "cargo-amdgpu"],
    );
}
