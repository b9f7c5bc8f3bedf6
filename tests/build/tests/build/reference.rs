//! Batches, cut-down libraries and the built-in linker change nothing that is loaded.

use std::path::{Path, PathBuf};

use amdgpu_build::Toolchain;
use build_tests::{DARKTABLE, PIGLIT, SIX_TARGETS, compare_with_clang};

use crate::project::{clang_15, clang_22, default_toolchain};

fn sample() -> Vec<PathBuf> {
    let darktable = ["negadoctor", "dwt", "liquify"]
        .map(|name| Path::new(DARKTABLE).join(format!("{name}.cl")));
    let piglit = ["calls-struct", "constant-load", "local-memory"]
        .map(|name| Path::new(PIGLIT).join(format!("{name}.cl")));
    [darktable, piglit].concat()
}

#[track_caller]
fn assert_same(toolchain: &Toolchain, files: &[PathBuf], targets: &[&str], flags: &[&str]) {
    let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
    // Plain clang 22 cannot link this one with LLVM 19's libraries, so there is nothing to compare.
    let has_reference = |file: &&PathBuf| toolchain.version() < 22 || !file.ends_with("liquify.cl");
    let files: Vec<_> = files.iter().filter(has_reference).cloned().collect();
    let comparison = compare_with_clang(toolchain, &files, targets, &flags);
    assert_eq!(
        comparison.same,
        files.len() * targets.len(),
        "{toolchain}: {comparison:#?}"
    );
}

#[test]
fn code_is_plain_clangs_on_every_family() {
    assert_same(&default_toolchain(), &sample(), &SIX_TARGETS, &[]);
}

#[test]
fn code_is_plain_clangs_in_other_versions() {
    assert_same(&clang_22(), &sample()[3..], &["gfx1201"], &[]);
    assert_same(&clang_15(), &sample(), &["gfx90c"], &[]);
}

#[test]
fn libraries_follow_flags_as_they_do_in_plain_clang() {
    let flags = [
        "-cl-fast-relaxed-math",
        "-cl-denorms-are-zero",
        "-mwavefrontsize64",
        "-mcode-object-version=5",
    ];
    assert_same(&default_toolchain(), &sample()[..3], &["gfx1030"], &flags);
}
