//! Legacy directives, their metadata blocks, and the assembler's messages about them.
#![no_main]

// The parsers are private, and clang would take all the time, so they are compiled in here.
#[allow(
    dead_code,
    unused_imports,
    unused_macros,
    unfulfilled_lint_expectations
)]
#[path = "../../../../amdgpu-build/src"]
mod build {
    pub mod assembly;
    pub mod cache;
    pub mod clang {
        pub mod diagnostics;
    }
    pub mod error;
    pub mod sys;
}
#[allow(dead_code, clippy::duplicate_mod)]
#[path = "../../../../amdgpu-build/src/assembly/legacy/metadata.rs"]
mod legacy_metadata;

use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;

use amdgpu_object::{CodeObject, CodeObjectVersion};
use build::{assembly, cache, clang, error, sys};

/// Each case rewrites several files, which on a disk would take nine tenths of the time.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
    folder.unwrap().keep()
});
static FAILURE: LazyLock<ExitStatus> = LazyLock::new(|| Command::new("false").status().unwrap());

/// A code object v4 for gfx900 with nothing in it.
fn empty_object() -> [u8; 64] {
    let mut header = [0; 64];
    header[..9].copy_from_slice(b"\x7fELF\x02\x01\x01\x40\x02");
    (header[18], header[48]) = (224, 0x2c);
    header
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The source, then a form feed, then what the assembler says of it.
    let mut parts = bytes.splitn(2, |&byte| byte == 12);
    let (text, messages) = (parts.next().unwrap(), parts.next().unwrap_or_default());
    _ = legacy_metadata::Document::default().read(&String::from_utf8_lossy(text));

    // Includes stay inside the folder.
    let visible: Vec<u8> = text.iter().copied().filter(|&byte| byte != 0).collect();
    if visible
        .windows(2)
        .any(|pair| matches!(pair, b"\"/" | b"\"\\" | b".."))
    {
        return;
    }
    let source = FOLDER.join("k.s");
    std::fs::write(&source, text).unwrap();
    let object = empty_object();
    let object = CodeObject::parse(&object).unwrap();
    _ = assembly::stated_target(&source);
    _ = assembly::migrate(&source, &[], &object);
    let job = assembly::Job {
        source: &source,
        target: object.target(),
        code_object_version: CodeObjectVersion::V4,
        clang_version: 21,
        wave64: true,
        debug: false,
        include_dirs: &[],
        preprocessed: None,
        symbols: &[],
        scratch: &FOLDER,
    };
    let mut clang = |_: &[_]| {
        Ok(sys::process::Finished {
            status: *FAILURE,
            output: messages.to_vec(),
        })
    };
    assert!(assembly::assemble(&job, &mut clang).is_err());
});
