//! What the jobs of one build share: the toolchain, the cache and a scratch folder.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::cache::{Cache, Key};
use crate::diagnostics::{Failure, JobResult, without_noise};
use crate::error::error;
use crate::files::{Digests, Inputs, utf8};
use crate::flags::Flags;
use crate::jobs::Pool;
use crate::temporary::Temporary;
use crate::{Error, Result, Toolchain, files, process};

/// Stands for the output folder in cache entries, so that profiles and projects share them.
const OUT_DIR: &str = "$OUT_DIR";

/// What a tool made, and what it said.
#[derive(Clone, Debug, Default)]
pub(crate) struct Product {
    pub bytes: Vec<u8>,
    pub warnings: String,
}

impl Product {
    fn encode(&self) -> Vec<u8> {
        [
            &(self.warnings.len() as u64).to_le_bytes(),
            self.warnings.as_bytes(),
            &self.bytes,
        ]
        .concat()
    }

    fn decode(entry: &[u8]) -> Option<Self> {
        let (len, rest) = entry.split_first_chunk()?;
        let (warnings, bytes) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
        Some(Self {
            bytes: bytes.to_vec(),
            warnings: String::from_utf8(warnings.to_vec()).ok()?,
        })
    }
}

/// The files that a job turned out to depend on.
pub(crate) struct Trace {
    pub read: Vec<String>,
    pub absent: BTreeSet<String>,
    /// Whether `absent` has every file whose appearance would matter.
    pub complete: bool,
}

pub(crate) struct Session {
    pub toolchain: Toolchain,
    pub cache: Cache,
    pub pool: Pool,
    pub out_dir: String,
    pub environment_flags: Vec<OsString>,
    pub digests: Digests,
    pub linker: OnceLock<Result<PathBuf>>,
    current_dir: PathBuf,
    scratch: Temporary,
}

impl Session {
    pub fn new(toolchain: Toolchain, cache: Cache, pool: Pool, out_dir: &Path) -> Result<Self> {
        let scratch = Temporary::folder(&std::env::temp_dir());
        Ok(Self {
            environment_flags: toolchain.environment_flags()?,
            toolchain,
            cache,
            pool,
            out_dir: utf8(out_dir)?.to_owned(),
            digests: Digests::new(),
            linker: OnceLock::new(),
            current_dir: std::env::current_dir()
                .map_err(Error::io("find", "the current folder"))?,
            scratch: scratch.map_err(Error::io("make a folder in", std::env::temp_dir()))?,
        })
    }

    /// A path as clang gets it: relative if it can be, so that the package's place does not
    /// show in the output, and never to be taken for an option.
    pub fn argument(&self, path: &Path) -> Result<String> {
        let inside = path
            .strip_prefix(&self.current_dir)
            .ok()
            .filter(|_| !path.starts_with(&self.out_dir));
        let path = utf8(inside.unwrap_or(path))?;
        Ok(if path.is_empty() || path.starts_with(['-', '@']) {
            format!("./{path}")
        } else {
            path.to_owned()
        })
    }

    pub fn scratch_folder(&self) -> Result<Temporary> {
        Temporary::folder(&self.scratch).map_err(Error::io("make a folder in", &*self.scratch))
    }

    pub fn scratch_file(&self, extension: &str, bytes: &[u8]) -> Result<Temporary> {
        Temporary::file(&self.scratch, extension, bytes)
            .map_err(Error::io("write in", &*self.scratch))
    }

    /// Runs a tool that writes the file named by `-o`.
    pub fn produce(&self, mut command: std::process::Command) -> JobResult<Product> {
        let output = self.scratch_file("out", b"")?;
        command.arg("-o").arg(&*output);
        let finished = process::run(command)?;
        if !finished.status.success() {
            return Err(Failure::compile(finished.text()));
        }
        let bytes = files::read(&*output)?;
        Ok(Product {
            bytes,
            warnings: self.warnings(&finished.text()),
        })
    }

    pub fn clang(&self, args: &[String], more: &[&str]) -> JobResult<Product> {
        let mut command = self.toolchain.command();
        command.args(args).args(more);
        self.produce(command)
    }

    /// A tool's output, in the form in which it is stored and replayed.
    pub fn warnings(&self, output: &str) -> String {
        self.portable(&without_noise(output))
    }

    pub fn portable(&self, text: &str) -> String {
        text.replace(&self.out_dir, OUT_DIR)
    }

    /// Undoes [`portable`](Self::portable) for a path.
    pub fn local(&self, path: &str) -> String {
        path.strip_prefix(OUT_DIR)
            .map_or_else(|| path.to_owned(), |rest| format!("{}{rest}", self.out_dir))
    }

    /// The key of a run of clang with `args`, which come from `flags`.
    pub fn key(&self, purpose: &str, flags: &Flags, args: &[String]) -> Result<Key> {
        let mut key = Key::new(purpose)
            .with(self.toolchain.identity)
            .with(args.len().to_le_bytes());
        for arg in args {
            // A macro's value can end up in the code.
            key = if arg.starts_with("-D") {
                key.with(arg)
            } else {
                key.with(self.portable(arg))
            };
        }
        if flags.debug() {
            key = key
                .with(self.current_dir.as_os_str().as_encoded_bytes())
                .with(&self.out_dir);
        }
        self.with_files(key, flags.named_files())
    }

    /// Adds the contents of files to a key.
    pub fn with_files(&self, key: Key, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Key> {
        paths.into_iter().try_fold(key, |key, path| {
            let path = utf8(path.as_ref())?;
            let unreadable = || {
                files::read(path)
                    .err()
                    .unwrap_or_else(|| error!(Io, "{path} changed during the build; build again"))
            };
            Ok(key.with(self.digests.of(path).ok_or_else(unreadable)?))
        })
    }

    pub fn lookup(&self, key: &Key) -> Option<Product> {
        Product::decode(&self.cache.get(&key.finish())?)
    }

    /// Stores what was made from `inputs`, unless one of them has been saved since.
    pub fn store(&self, key: &Key, inputs: &Inputs, product: &Product) {
        if !inputs
            .read
            .keys()
            .any(|path| self.digests.changed_meanwhile(&self.local(path)))
        {
            self.cache.put(&key.finish(), &product.encode());
        }
    }

    /// The result of a job that `key` wholly decides.
    pub fn cached(
        &self,
        key: &Key,
        inputs: &Inputs,
        job: impl FnOnce() -> JobResult<Product>,
    ) -> JobResult<Product> {
        self.lookup(key).map_or_else(
            || job().inspect(|product| self.store(key, inputs, product)),
            Ok,
        )
    }

    /// The result of a job that also reads files which are known only once it has run.
    pub fn traced(
        &self,
        key: Key,
        job: impl FnOnce() -> JobResult<(Product, Trace)>,
    ) -> JobResult<(Product, Inputs)> {
        let listed = self
            .lookup(&key)
            .and_then(|entry| rmp_serde::from_slice::<Inputs>(&entry.bytes).ok());
        if let Some(inputs) = listed.filter(|inputs| self.still_hold(inputs))
            && let Some(product) = self.lookup(&inputs.extend(key.clone()))
        {
            return Ok((product, inputs));
        }
        let (product, trace) = job()?;
        let hashed = |path: &String| {
            (
                self.portable(path),
                self.digests.hex(path).unwrap_or_default(),
            )
        };
        let inputs = Inputs {
            read: trace.read.iter().map(hashed).collect(),
            absent: trace
                .absent
                .iter()
                .map(|path| self.portable(path))
                .collect(),
        };
        if let (true, Ok(bytes)) = (trace.complete, rmp_serde::to_vec(&inputs)) {
            self.store(&inputs.extend(key.clone()), &inputs, &product);
            self.store(
                &key,
                &inputs,
                &Product {
                    bytes,
                    ..Product::default()
                },
            );
        }
        Ok((product, inputs))
    }

    fn still_hold(&self, inputs: &Inputs) -> bool {
        inputs
            .read
            .iter()
            .all(|(path, digest)| self.digests.hex(&self.local(path)).as_ref() == Some(digest))
            && inputs
                .absent
                .iter()
                .all(|path| !Path::new(&self.local(path)).exists())
    }
}
