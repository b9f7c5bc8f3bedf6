//! The builder. Its `compile` methods are in the driver.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::options::{Values, option_methods};
use super::source::Source;
use super::targets;
use crate::cache::Location;
use crate::sys::env;
use crate::toolchain::Toolchain;

/// How far a build has got, counting each source once for each of its targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Compiled, or found in the cache.
    pub done: usize,
    /// All that there are to compile.
    pub total: usize,
}

#[derive(Clone)]
pub(crate) struct ProgressReport(pub Arc<dyn Fn(Progress) + Send + Sync>);

impl fmt::Debug for ProgressReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<closure>")
    }
}

/// Sources, targets and options, from which to build bundles. See the [crate's docs](crate).
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub(crate) sources: Vec<Source>,
    pub(crate) targets: Option<String>,
    pub(crate) values: Values,
    pub(crate) out_dir: Option<PathBuf>,
    pub(crate) prebuilt_dir: Option<PathBuf>,
    cargo_metadata: Option<bool>,
    pub(crate) toolchain: Option<Toolchain>,
    pub(crate) cache: Location,
    pub(crate) jobs: Option<usize>,
    pub(crate) on_progress: Option<ProgressReport>,
    pub(crate) keep_intermediates: bool,
    pub(crate) deny_spills: bool,
    pub(crate) deny_scratch: bool,
    #[cfg(feature = "compress")]
    pub(crate) compress: bool,
}

impl Build {
    /// A build with no sources, for the [default targets](crate::DEFAULT_TARGETS).
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file or a prebuilt one. Its extension gives its language.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.source(Source::file(path))
    }

    /// Adds several files.
    pub fn files(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        paths.into_iter().fold(self, Self::file)
    }

    /// Adds a file or a string with options of its own, which come after the build's.
    pub fn source(&mut self, source: impl AsRef<Source>) -> &mut Self {
        self.sources.push(source.as_ref().clone());
        self
    }

    /// Adds targets: IDs such as `gfx90a:xnack-`, chip names such as `fiji`, lists of those, or
    /// `native`. In a build script, `AMDGPU_TARGETS` takes their place.
    pub fn targets(&mut self, targets: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.targets
            .get_or_insert_default()
            .push_str(&targets::join(targets));
        self
    }

    option_methods!();

    /// Makes a kernel that spills registers fail the build.
    pub fn deny_spills(&mut self, deny: bool) -> &mut Self {
        self.deny_spills = deny;
        self
    }

    /// Makes a kernel that uses scratch memory fail the build.
    pub fn deny_scratch(&mut self, deny: bool) -> &mut Self {
        self.deny_scratch = deny;
        self
    }

    /// Writes bundles in clang's compressed format. Needs the `compress` feature.
    #[cfg(feature = "compress")]
    pub fn compress(&mut self, compress: bool) -> &mut Self {
        self.compress = compress;
        self
    }

    /// Leaves each source's IR, assembly and object in `OUT_DIR/<name>.intermediates/<target>/`.
    pub fn keep_intermediates(&mut self, keep: bool) -> &mut Self {
        self.keep_intermediates = keep;
        self
    }

    /// Takes each bundle from this folder of the package, with no compiler, for as long as its
    /// sources and options are the same. `cargo amdgpu prebuild` fills the folder.
    ///
    /// ```no_run
    /// amdgpu_build::Build::new()
    ///     .file("kernels/saxpy.cl")
    ///     .prebuilt_dir("prebuilt")
    ///     .compile("kernels");
    /// ```
    pub fn prebuilt_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.prebuilt_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Writes to this folder, in place of `OUT_DIR`.
    pub fn out_dir(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.out_dir = Some(dir.as_ref().to_owned());
        self
    }

    /// Sets whether to print the `cargo:` lines by which Cargo tracks the inputs and `kernel!`
    /// finds the bundles. By default they are printed in a build script, and nowhere else.
    pub fn cargo_metadata(&mut self, print: bool) -> &mut Self {
        self.cargo_metadata = Some(print);
        self
    }

    pub(crate) fn is_for_cargo(&self) -> bool {
        self.cargo_metadata.unwrap_or_else(env::is_build_script)
    }

    /// Uses this toolchain, whatever the environment says.
    pub fn toolchain(&mut self, toolchain: Toolchain) -> &mut Self {
        self.toolchain = Some(toolchain);
        self
    }

    /// Keeps the cache in this folder, whatever `AMDGPU_CACHE_DIR` says.
    pub fn cache_dir(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.cache = Location::Dir(dir.as_ref().to_owned());
        self
    }

    /// Neither reads nor writes the cache.
    pub fn no_cache(&mut self) -> &mut Self {
        self.cache = Location::Off;
        self
    }

    /// Runs at most this many tools at once. Cargo's jobserver may allow fewer.
    pub fn jobs(&mut self, jobs: usize) -> &mut Self {
        self.jobs = Some(jobs);
        self
    }

    /// Calls `report`, on one of the build's threads, each time a source is done for a target.
    pub fn on_progress(&mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> &mut Self {
        self.on_progress = Some(ProgressReport(Arc::new(report)));
        self
    }
}
