//! The command line, run as a user runs it.

mod building;
mod disasm;
mod inspect;
mod machine;
mod migrate;
mod prebuild;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use test_support::{fails, succeeds};

/// A folder to run commands in, with the test kernels in it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::with_prefix("cómmand line ").unwrap());
        folder.copy_from(
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels"),
            "",
        );
        folder
    }

    fn copy_from(&self, source: &Path, into: &str) {
        fs::create_dir_all(self.path(into)).unwrap();
        for entry in fs::read_dir(source)
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.path().is_file())
        {
            fs::copy(entry.path(), self.path(into).join(entry.file_name())).unwrap();
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Any program, with arguments that are split at spaces.
    fn tool(&self, program: impl AsRef<Path>, args: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(args.split(' ')).current_dir(self.0.path());
        command
    }

    /// `cargo amdgpu` with these arguments.
    fn command(&self, args: &str) -> Command {
        let mut command = self.tool(
            env!("CARGO_BIN_EXE_cargo-amdgpu"),
            &format!("amdgpu {args}"),
        );
        command
            .env("AMDGPU_CACHE_DIR", self.path("cache"))
            .env_remove("AMDGPU_TARGETS");
        command
    }

    #[track_caller]
    fn run(&self, args: &str) -> String {
        succeeds(&mut self.command(args))
    }

    #[track_caller]
    fn refuse(&self, args: &str, message: &str) {
        let printed = fails(&mut self.command(args));
        assert!(
            printed.contains(message) && !printed.contains("panicked"),
            "{printed}"
        );
    }
}

/// What a command prints on standard output, whether or not it succeeds.
#[track_caller]
fn json(command: &mut Command) -> serde_json::Value {
    let output = command.arg("--json").output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}
