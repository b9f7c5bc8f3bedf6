//! A user's crate, in a temporary folder outside the checkout.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::TempDir;

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this crate is two folders deep")
}

/// Writes a file and the folders above it, and gives its path back.
pub fn write_file(path: PathBuf, contents: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(path.parent().expect("a file has a folder")).expect("a new folder");
    fs::write(&path, contents).expect("a new file");
    path
}

fn text_of(command: &mut Command, wanted: bool) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert!(
        status.success() == wanted,
        "{command:?} ended with {status}:\n{text}"
    );
    text
}

/// Runs a command that must succeed, and gives its standard output, then its standard error.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    text_of(command, true)
}

/// Runs a command that must fail, and gives its standard output, then its standard error.
#[track_caller]
pub fn fails(command: &mut Command) -> String {
    text_of(command, false)
}

/// A crate that depends on ours by path.
///
/// All consumers share one target folder, so the dependencies compile once, and Cargo runs one
/// at a time. Each needs a name of its own.
#[derive(Debug)]
pub struct Consumer {
    name: String,
    folder: TempDir,
}

impl Consumer {
    /// A crate with the dependencies of the README, the simulator among them, and no sources.
    pub fn new(name: &str) -> Self {
        Self::with_dependencies(
            name,
            r#"
            [dependencies]
            amdgpu-launch = { path = "$CHECKOUT/amdgpu-launch", features = ["sim"] }
            [build-dependencies]
            amdgpu-build = { path = "$CHECKOUT/amdgpu-build" }
            "#,
        )
    }

    /// A crate with these tables in its manifest, in which `$CHECKOUT` stands for the checkout.
    pub fn with_dependencies(name: &str, tables: &str) -> Self {
        // A space and an accent, so that every test shows such paths to work.
        let folder = TempDir::with_prefix("consumér crate ").expect("a temporary folder");
        let consumer = Self {
            name: name.to_owned(),
            folder,
        };
        let tables = tables.replace("$CHECKOUT", &checkout().display().to_string());
        let manifest = format!(
            "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{tables}\n\
             [workspace]\n[profile.dev]\ndebug = false\n"
        );
        let lock = fs::read(checkout().join("Cargo.lock")).expect("the checkout's lock file");
        consumer
            .file("Cargo.toml", manifest)
            .file("Cargo.lock", lock);
        consumer
    }

    /// The crate's folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file of the crate.
    pub fn file(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        write_file(self.path().join(path), contents);
        self
    }

    /// Writes a `build.rs` whose `main` has this body, with `Build` imported.
    pub fn build_script(&self, body: &str) -> &Self {
        self.file(
            "build.rs",
            format!("use amdgpu_build::Build;\nfn main() {{\n{body}\n}}\n"),
        )
    }

    /// The target folder that consumers share.
    pub fn target_dir() -> PathBuf {
        let target = env::var_os("CARGO_TARGET_DIR")
            .map_or_else(|| checkout().join("target"), PathBuf::from);
        checkout().join(target).join("consumers")
    }

    /// `cargo` with these arguments, split at spaces, to run in the crate.
    pub fn cargo(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO"));
        // Cargo gives a test the variables that its own build script set.
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().starts_with("AMDGPU_BUNDLE_") || name == "OUT_DIR" {
                command.env_remove(name);
            }
        }
        command
            .args(args.split(' '))
            .current_dir(self.path())
            .env("CARGO_TARGET_DIR", Self::target_dir())
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TERM_COLOR", "never");
        command
    }

    /// Builds the crate, and gives the path of its program.
    #[track_caller]
    pub fn build(&self) -> PathBuf {
        succeeds(&mut self.cargo("build"));
        Self::target_dir().join("debug").join(&self.name)
    }
}

impl Drop for Consumer {
    /// Cargo keys what it builds by the crate's path, which is new on each run.
    fn drop(&mut self) {
        _ = self.cargo("clean --offline -p").arg(&self.name).output();
    }
}
