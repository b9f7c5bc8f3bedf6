//! What a build script tells Cargo.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use amdgpu_object::internal::{BundleFile, Handoff};

use super::output::Output;
use crate::config::Progress;
use crate::error::{Error, ErrorKind, Result};
use crate::sys::env;
use crate::sys::files::{self, utf8};

/// How long a build script stays silent between reports of its progress.
const QUIET_TIME: Duration = Duration::from_secs(5);

/// Makes the script run at the next build, since what it failed on, such as a missing compiler,
/// cannot be watched. Cargo takes a missing file for a changed one.
pub(crate) fn run_again(out_dir: &Path) {
    rerun_if_changed(&out_dir.join("amdgpu-build-failed"));
}

pub(super) fn rerun_if_changed(path: &Path) {
    // A name that a line cannot hold becomes that of no file, so the script always runs.
    let name = path.to_string_lossy().replace(['\n', '\r'], "?");
    let end = if name.trim() == name { "" } else { "?" };
    println!("cargo:rerun-if-changed={name}{end}");
}

/// Says how far a long build is, until the result is dropped. Cargo shows a script's output as it
/// comes only under `-vv`.
pub(super) fn report_progress(progress: Arc<Mutex<Progress>>) -> Sender<()> {
    let (running, ended) = mpsc::channel();
    drop(thread::Builder::new().spawn(move || {
        while ended.recv_timeout(QUIET_TIME) == Err(RecvTimeoutError::Timeout)
            && let Ok(Progress { done, total }) = progress.lock().map(|now| *now)
        {
            eprintln!(
                "amdgpu-build: compiled {done} of {total}, counting each source for each target"
            );
        }
    }));
    running
}

/// The bundle's path in this run's `OUT_DIR`. In any other folder, a run for other features or another
/// profile could overwrite it, and Cargo would not run this one again.
fn own_copy(output: &Output) -> Result<PathBuf> {
    match env::path("OUT_DIR") {
        Some(own) if !output.path.starts_with(&own) && !output.is_stand_in() => {
            let copy = own
                .join("amdgpu-embedded")
                .join(output.path.file_name().unwrap_or_default());
            files::write(&copy, files::read(&output.path)?)?;
            Ok(copy)
        }
        _ => Ok(output.path.clone()),
    }
}

/// Hands the bundles to `kernel!`, and shows their warnings.
pub(crate) fn announce(outputs: &[Output]) -> Result<()> {
    // A script that builds several times says each thing once.
    static SHOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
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
        let path = utf8(&own_copy(output)?)?.to_owned();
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
