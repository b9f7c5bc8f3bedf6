//! A folder of sources to build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use amdgpu_build::{Build, Error, Output, Toolchain};
use amdgpu_object::Bundle;
use amdgpu_object::signature::Signature;
use tempfile::TempDir;

pub const SAXPY: &str = "kernel void saxpy(float a, global float *x, global float *y) {\n    size_t i = get_global_id(0);\n    y[i] += a * x[i];\n}\n";
pub const DEBIAN_LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";

/// The default toolchain, with ROCm 6's libraries.
pub fn default_toolchain() -> Toolchain {
    let toolchain = Toolchain::find().unwrap();
    assert!(
        toolchain.device_libraries().unwrap().llvm_version() >= Some(19),
        "run `./dev setup`"
    );
    toolchain
}

pub fn default_libraries() -> PathBuf {
    default_toolchain()
        .device_libraries()
        .unwrap()
        .dir()
        .to_owned()
}

pub fn clang_19() -> Toolchain {
    Toolchain::new("clang-19", Some(&default_libraries())).unwrap()
}

pub fn clang_22() -> Toolchain {
    Toolchain::new("clang-22", Some(&default_libraries())).unwrap()
}

pub fn clang_15() -> Toolchain {
    Toolchain::new("clang-15", Some(Path::new(DEBIAN_LIBRARIES))).unwrap()
}

/// Whether clang 15 and 19 are installed. `./dev test` says so where they are not.
pub fn has_old_clangs() -> bool {
    std::env::var_os("AMDGPU_TEST_WITHOUT_DEBIAN").is_none()
}

/// The default clang with and without the optimiser, and the newest and the oldest with it.
pub fn clangs_and_levels() -> Vec<(Toolchain, u32)> {
    let mut all = vec![
        (default_toolchain(), 3),
        (default_toolchain(), 0),
        (clang_22(), 3),
    ];
    if has_old_clangs() {
        all.push((clang_15(), 3));
    }
    all
}

/// Debian's three, and those in the path list `AMDGPU_TEST_CLANGS`, which `./dev sweep` sets.
pub fn every_clang() -> Vec<Toolchain> {
    let mut all = match has_old_clangs() {
        true => vec![clang_15(), clang_19(), clang_22()],
        false => vec![default_toolchain(), clang_22()],
    };
    if let Some(list) = std::env::var_os("AMDGPU_TEST_CLANGS") {
        for clang in std::env::split_paths(&list) {
            all.push(Toolchain::new(clang, Some(&default_libraries())).unwrap());
        }
    }
    all
}

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("projét ").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        test_support::write_file(self.path(name), contents)
    }

    /// A build with this project's own output folder and cache.
    pub fn build(&self, targets: &str) -> Build {
        Build::new()
            .targets([targets])
            .out_dir(self.path("out"))
            .cache_dir(self.path("cache"))
            .clone()
    }

    /// Builds one new file.
    pub fn compile(&self, targets: &str, name: &str, text: &str) -> Result<Output, Error> {
        self.build(targets)
            .file(self.file(name, text))
            .try_compile("kernels")
    }

    /// A build script that runs in this folder, with these arguments, split at spaces.
    pub fn script(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_build-kernels"));
        command.args(args.split(' ')).current_dir(&self.0);
        command
            .env("OUT_DIR", self.path("out"))
            .env("AMDGPU_CACHE_DIR", self.path("cache"));
        for name in [
            "AMDGPU_TARGETS",
            "AMDGPU_CLANG",
            "AMDGPU_DEVICE_LIBS",
            "ROCM_PATH",
            "HIP_PATH",
            "NUM_JOBS",
        ] {
            command.env_remove(name);
        }
        command
    }

    /// The first bundle that [`script`](Self::script) made.
    pub fn script_bundle(&self) -> Vec<u8> {
        fs::read(self.path("out/0.hipfb")).unwrap()
    }
}

pub fn bytes(output: &Output) -> Vec<u8> {
    fs::read(output.path()).unwrap()
}

pub fn object(output: &Output, target: &str) -> Vec<u8> {
    Bundle::parse(&bytes(output))
        .unwrap()
        .object(&target.parse().unwrap())
        .unwrap()
        .to_vec()
}

pub fn signature(output: &Output, kernel: &str, target: &str) -> Signature {
    let signatures = Bundle::parse(&bytes(output)).unwrap().signatures().unwrap();
    signatures
        .get(kernel, &target.parse().unwrap())
        .unwrap_or_else(|| panic!("no `{kernel}` in {signatures:?}"))
        .clone()
}

pub fn targets_of(bundle: &[u8]) -> Vec<String> {
    Bundle::parse(bundle)
        .unwrap()
        .targets()
        .map(|target| target.to_string())
        .collect()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}
