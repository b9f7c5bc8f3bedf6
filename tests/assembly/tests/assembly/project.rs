//! A folder of sources, and builds of them.

use std::fs;
use std::path::{Path, PathBuf};

use amdgpu_build::{Build, Toolchain};
use amdgpu_object::{Bundle, CodeObject, KernelMetadata};
use tempfile::TempDir;

/// A modern kernel `k` with this body.
pub fn kernel_around(body: &str) -> String {
    format!(
        ".globl k\n.p2align 8\nk:\n{body}\ns_endpgm\n.rodata\n.amdhsa_kernel k\n\
         .amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel\n"
    )
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("kernels")
        .join(name)
}

pub fn toolchain(clang: &str) -> Toolchain {
    Toolchain::new(clang, None).unwrap()
}

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("assémbly test ").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        test_support::write_file(self.path(name), contents)
    }

    /// A build of one file, with a cache of this project's own.
    pub fn build(&self, source: &Path, targets: &str) -> Build {
        let mut build = Build::new();
        build
            .file(source)
            .targets([targets])
            .out_dir(self.path("out"))
            .cache_dir(self.path("cache"));
        build
    }

    /// The error from building `text` as the file `k.s`.
    #[track_caller]
    pub fn error(&self, text: &str, targets: &str) -> String {
        let error = self
            .build(&self.file("k.s", text), targets)
            .try_compile("k")
            .unwrap_err();
        error
            .to_string()
            .replace(&self.path("").display().to_string(), "")
    }
}

/// A finished build.
pub struct Built {
    pub bytes: Vec<u8>,
    pub warnings: String,
}

impl Built {
    #[track_caller]
    pub fn new(build: &Build) -> Self {
        let output = build.try_compile("k").unwrap();
        Self {
            bytes: fs::read(output.path()).unwrap(),
            warnings: output.warnings().concat(),
        }
    }

    pub fn object(&self, target: &str) -> Vec<u8> {
        Bundle::parse(&self.bytes)
            .unwrap()
            .object(&target.parse().unwrap())
            .unwrap()
            .to_vec()
    }

    pub fn code(&self, target: &str) -> Vec<u8> {
        CodeObject::parse(&self.object(target))
            .unwrap()
            .section(".text")
            .unwrap()
            .1
            .to_vec()
    }

    pub fn metadata(&self, target: &str, kernel: &str) -> KernelMetadata {
        let metadata = CodeObject::parse(&self.object(target))
            .unwrap()
            .metadata()
            .unwrap();
        metadata.kernel(kernel).unwrap().clone()
    }
}
