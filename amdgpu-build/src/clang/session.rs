//! What the jobs of one build share: the toolchain, the cache and a scratch folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::diagnostics::{Failure, JobResult, without_noise};
use super::headers::Headers;
use super::probes::Probes;
use crate::cache::{Key, Memo, Product, Store};
use crate::error::{Error, Result};
use crate::sys::files::{self, utf8};
use crate::sys::jobs::Pool;
use crate::sys::process;
use crate::sys::temporary::Temporary;
use crate::toolchain::Toolchain;

/// The scratch folder may be in memory.
const MAX_KEPT_BYTES: usize = 1 << 30;

pub(crate) struct Session {
    pub toolchain: Toolchain,
    pub headers: Headers,
    pub memo: Memo,
    pub pool: Pool,
    pub out_dir: String,
    pub current_dir: PathBuf,
    pub environment_flags: Vec<OsString>,
    pub linker: OnceLock<Result<PathBuf>>,
    pub probes: Probes,
    pub(super) wide_char_size: OnceLock<u32>,
    scratch: Temporary,
    kept_bytes: AtomicUsize,
}

impl Session {
    pub fn new(
        toolchain: Toolchain,
        headers: Headers,
        store: Store,
        pool: Pool,
        out_dir: &Path,
    ) -> Result<Self> {
        let out_dir = utf8(out_dir)?;
        let parent = std::env::temp_dir();
        let scratch = Temporary::folder(&parent).map_err(Error::io("make a folder in", &parent))?;
        let current_dir = std::env::current_dir();
        Ok(Self {
            environment_flags: toolchain.environment_flags()?,
            toolchain,
            headers,
            memo: Memo::new(store, out_dir, &scratch),
            pool,
            out_dir: out_dir.to_owned(),
            current_dir: current_dir.map_err(Error::io("find", "the current folder"))?,
            linker: OnceLock::new(),
            probes: Probes::default(),
            wide_char_size: OnceLock::new(),
            scratch,
            kept_bytes: AtomicUsize::new(0),
        })
    }

    /// A path as clang gets it: relative if it can be, so that the package's place does not
    /// show in the output, and never to be taken for an option.
    pub fn argument(&self, path: &Path) -> Result<String> {
        let path = match path.strip_prefix(&self.current_dir) {
            Ok(inside) if !path.starts_with(&self.out_dir) => utf8(inside)?,
            _ => utf8(path)?,
        };
        if path.is_empty() || path.starts_with(['-', '@']) {
            return Ok(format!("./{path}"));
        }
        Ok(path.to_owned())
    }

    pub fn is_scratch(&self, path: &str) -> bool {
        Path::new(path).starts_with(&*self.scratch)
    }

    pub fn scratch_folder(&self) -> Result<Temporary> {
        Temporary::folder(&self.scratch).map_err(Error::io("make a folder in", &*self.scratch))
    }

    pub fn scratch_file(&self, extension: &str, bytes: &[u8]) -> Result<Temporary> {
        Temporary::file(&self.scratch, extension, bytes)
            .map_err(Error::io("write in", &*self.scratch))
    }

    /// Saves what a later stage would otherwise make again, while there is little of that.
    pub fn keep_in_scratch(&self, bytes: &[u8]) -> Option<Temporary> {
        let kept = self.kept_bytes.fetch_add(bytes.len(), Ordering::Relaxed);
        if kept > MAX_KEPT_BYTES {
            return None;
        }
        self.scratch_file("kept", bytes).ok()
    }

    /// Runs a tool that writes the file named by `-o`.
    pub fn produce(&self, command: Command) -> JobResult<Product> {
        self.produce_within(command, None)
    }

    pub(super) fn produce_within(
        &self,
        mut command: Command,
        patience: Option<Duration>,
    ) -> JobResult<Product> {
        let output = self.scratch_file("out", b"")?;
        command.arg("-o").arg(&*output);
        let finished = process::run_with_limits(command, process::MAX_OUTPUT, patience)?;
        if !finished.status.success() {
            return Err(Failure::compile(finished.text()));
        }
        Ok(Product {
            bytes: files::read(&*output)?,
            warnings: self.warnings(&finished.text()),
        })
    }

    /// Makes clang print its output. What flags such as `-MD` would name after it goes to scratch.
    pub fn print_output(&self, clang: &mut Command) {
        let place = self.scratch.join("printed");
        clang.args(["-o", "-", "-MF"]).arg(&place);
        if self.toolchain.version() >= 17 {
            clang.arg("-dumpdir").arg(place);
        }
    }

    pub fn clang(&self, args: &[String], more: &[&str]) -> JobResult<Product> {
        let mut command = self.toolchain.command();
        command.args(args).args(more);
        self.produce(command)
    }

    /// A tool's output, in the form in which it is stored and replayed.
    pub fn warnings(&self, output: &str) -> String {
        self.memo.portable(&without_noise(output))
    }

    /// The key of a run of clang with `args`.
    pub fn key(&self, purpose: &str, args: &[String]) -> Key {
        let mut key = Key::new(purpose)
            .with(self.toolchain.identity)
            .with(args.len().to_le_bytes());
        for (index, arg) in args.iter().enumerate() {
            // Only a path that clang searches or reads cannot end up in the code.
            let before = index.checked_sub(1).map(|before| args[before].as_str());
            let is_path = arg.starts_with("-I")
                || arg.starts_with("-fmacro-prefix-map=")
                || matches!(before, Some("-I" | "-include" | "-isystem"));
            key = match is_path {
                true => key.with(self.memo.portable(arg)),
                false => key.with(arg),
            };
        }
        key
    }
}
