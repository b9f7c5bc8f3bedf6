//! What a build script tells Cargo.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use amdgpu_object::internal::{BundleFile, Handoff};

use crate::files::{Inputs, utf8};
use crate::plan::STRING_SOURCES;
use crate::session::Session;
use crate::{Error, ErrorKind, Output, Result, Toolchain, env};

/// The files, folders and variables whose change must run the build script again.
#[derive(Default)]
pub(crate) struct Watched {
    paths: BTreeSet<PathBuf>,
    variables: BTreeSet<&'static str>,
    /// Files whose appearance would change the build.
    absent: BTreeSet<String>,
}

impl Watched {
    pub fn file(&mut self, path: impl Into<PathBuf>) {
        self.paths.insert(path.into());
    }

    pub fn variable(&mut self, name: &'static str) {
        self.variables.insert(name);
    }

    pub fn toolchain(&mut self, toolchain: &Toolchain) {
        self.file(toolchain.clang());
        self.paths.extend(
            toolchain
                .device_libraries()
                .map(|libraries| libraries.dir().to_owned()),
        );
        self.variables.extend(toolchain.found_by);
    }

    pub fn inputs(&mut self, session: &Session, inputs: &Inputs) {
        self.paths
            .extend(inputs.read.keys().map(|path| session.local(path).into()));
        self.absent
            .extend(inputs.absent.iter().map(|path| session.local(path)));
    }

    pub fn print(&self, out_dir: &Path) {
        let real = |path: &Path| std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        // What the script itself writes is always newer than its last run.
        let generated = [env::path("OUT_DIR"), Some(out_dir.join(STRING_SOURCES))];
        let generated: Vec<_> = generated.iter().flatten().map(|dir| real(dir)).collect();
        // Cargo takes a missing file for a changed one, so its folder is watched in its place. Not
        // a folder that may hold the build's own output, which changes with every build.
        let changing = [&generated[..], &[real(Path::new("."))]].concat();
        let folders: BTreeSet<_> = self
            .absent
            .iter()
            .filter_map(|path| Path::new(path).ancestors().find(|dir| dir.is_dir()))
            .collect();
        let folders = folders
            .into_iter()
            .filter(|dir| !changing.iter().any(|inner| inner.starts_with(real(dir))));
        for path in self.paths.iter().map(PathBuf::as_path).chain(folders) {
            let real = real(path);
            if !generated.iter().any(|dir| real.starts_with(dir)) {
                rerun_if_changed(path);
            }
        }
        for variable in env::watched().chain(self.variables.iter().copied()) {
            println!("cargo:rerun-if-env-changed={variable}");
        }
    }
}

/// Makes the script run at the next build, since what it failed on, such as a missing compiler,
/// cannot be watched. Cargo takes a missing file for a changed one.
pub(crate) fn run_again(out_dir: &Path) {
    rerun_if_changed(&out_dir.join("amdgpu-build-failed"));
}

fn rerun_if_changed(path: &Path) {
    // A name that a line cannot hold becomes that of no file, so the script always runs.
    println!(
        "cargo:rerun-if-changed={}",
        path.to_string_lossy().replace(['\n', '\r'], "?")
    );
}

/// Hands the bundles to `kernel!`, and shows their warnings.
pub(crate) fn announce(outputs: &[Output]) -> Result<()> {
    // A script that builds several times says each thing once.
    static SHOWN: std::sync::Mutex<BTreeSet<String>> = std::sync::Mutex::new(BTreeSet::new());
    let mut shown = SHOWN
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner);
    for output in outputs {
        for warning in output
            .warnings
            .iter()
            .filter(|warning| shown.insert((*warning).clone()))
        {
            warning
                .split(['\n', '\r'])
                .for_each(|line| println!("cargo:warning={line}"));
        }
        let path = utf8(&output.path)?.to_owned();
        let handoff = Handoff {
            name: output.name.clone(),
            file: output.hash.map(|hash| BundleFile { path, hash }),
        };
        println!(
            "{}",
            handoff
                .cargo_line()
                .map_err(|cause| Error::new(ErrorKind::Config, cause))?
        );
    }
    Ok(())
}
