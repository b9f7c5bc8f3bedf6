//! What the assembler is asked to do.

use std::path::{Path, PathBuf};

use amdgpu_object::{CodeObjectVersion, TargetId};

/// One `.s` or `.S` file to assemble for one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job<'a> {
    pub source: &'a Path,
    pub target: TargetId,
    pub code_object_version: CodeObjectVersion,
    pub clang_version: u32,
    pub wave64: bool,
    pub debug: bool,
    pub include_dirs: &'a [PathBuf],
    /// What the preprocessor made of a `.S` file.
    pub preprocessed: Option<&'a [u8]>,
    pub symbols: &'a [(String, i64)],
    /// An empty folder for this job alone.
    pub scratch: &'a Path,
}
