//! From a [`Build`] to its bundles, and what Cargo is told of them.

mod cargo;
mod output;
mod package;
mod pipeline;
mod plan;
mod reuse;
mod watched;

use std::path::Path;
use std::{fs, io};

use crate::config::Build;
use crate::error::{Error, Result, error};
use crate::sys::env;
pub use output::Output;
use pipeline::{Pipeline, bundle_path};
use reuse::Reuse;

impl Build {
    /// Links all the sources into one code object for each target, and writes those as the bundle
    /// `OUT_DIR/<name>.hipfb`. On failure it prints the error and ends the process.
    pub fn compile(&self, name: &str) -> Output {
        self.try_compile(name).unwrap_or_else(exit)
    }

    /// As [`compile`](Self::compile), but returns the error. No bundle of that name is then left.
    pub fn try_compile(&self, name: &str) -> Result<Output> {
        run(self, Some(name)).map(|mut outputs| outputs.remove(0))
    }

    /// Makes a bundle of each source, named by its file's stem, all in one parallel run. On failure
    /// it prints the error and ends the process.
    pub fn compile_each(&self) -> Vec<Output> {
        self.try_compile_each().unwrap_or_else(exit)
    }

    /// As [`compile_each`](Self::compile_each), but returns the error. None of the bundles is then
    /// left.
    pub fn try_compile_each(&self) -> Result<Vec<Output>> {
        run(self, None)
    }
}

fn exit<T>(error: Error) -> T {
    eprintln!("\nerror: {error}\n");
    std::process::exit(1)
}

/// Builds one bundle called `name`, or else one for each source.
fn run(build: &Build, name: Option<&str>) -> Result<Vec<Output>> {
    let out_dir = build.out_dir.clone().or_else(|| env::path("OUT_DIR"));
    let out_dir = out_dir.ok_or_else(|| {
        error!(
            Config,
            "OUT_DIR is not set; outside a build script, call `.out_dir(..)`"
        )
    })?;
    let out_dir = std::path::absolute(&out_dir).map_err(Error::io("use the folder", &out_dir))?;
    let groups = plan::group(build, name)?;
    let names = || groups.iter().map(|(name, _)| name);
    let remove_bundles = || names().try_for_each(|name| remove(&bundle_path(&out_dir, name)));

    // Whatever happens from here on, no bundle of an earlier run is left.
    remove_bundles()?;
    let mut pipeline = Pipeline::new(build, &out_dir);
    let whole = name.is_some();
    let built = match &build.prebuilt_dir {
        Some(folder) => Reuse::new(build, folder, &out_dir, whole).run(&mut pipeline, &groups),
        None => pipeline.run(&groups, whole),
    };
    let outputs = match built {
        Err(error) if build.is_for_cargo() && env::var("DOCS_RS").is_some() => {
            let stand_in = |name: &String| Output {
                warnings: vec![format!("documenting with no kernels, because {error}")],
                ..Output::empty(name, bundle_path(&out_dir, name))
            };
            remove_bundles().map(|()| names().map(stand_in).collect())
        }
        result => result.inspect_err(|_| drop(remove_bundles())),
    };
    if build.is_for_cargo() {
        // Also after a failure, which the script may choose to survive.
        pipeline.watched.print(&out_dir);
        match &outputs {
            Ok(outputs) => cargo::announce(outputs)?,
            Err(_) => cargo::run_again(&out_dir),
        }
    }
    outputs
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", path)(cause))
        }
        _ => Ok(()),
    }
}
