//! The files, folders and variables whose change must run the build script again.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::cargo::{rerun_if_changed, run_again};
use crate::cache::{Inputs, Memo};
use crate::compile::STRING_SOURCES;
use crate::sys::env;
use crate::toolchain::Toolchain;

#[derive(Default)]
pub(super) struct Watched {
    paths: BTreeSet<PathBuf>,
    /// The files among those that inputs named.
    seen: BTreeSet<String>,
    variables: BTreeSet<&'static str>,
    /// Files whose appearance would change the build.
    absent: BTreeSet<String>,
    /// Folders in which any new file might, each with whether `absent` may lack its name.
    folders: BTreeSet<(PathBuf, bool)>,
    whole_package: bool,
}

impl Watched {
    pub fn file(&mut self, path: impl Into<PathBuf>) {
        self.paths.insert(path.into());
    }

    /// For what the script may have made from any of its files. Cargo would watch them all,
    /// had the build named none.
    pub fn package(&mut self) {
        self.whole_package = true;
    }

    pub fn absent(&mut self, paths: impl IntoIterator<Item = String>) {
        self.absent.extend(paths);
    }

    pub fn variable(&mut self, name: &'static str) {
        self.variables.insert(name);
    }

    pub fn toolchain(&mut self, toolchain: &Toolchain) {
        self.file(toolchain.clang());
        if let Ok(libraries) = toolchain.device_libraries() {
            self.file(libraries.dir());
        }
        self.variables.extend(toolchain.found_by);
    }

    pub fn inputs(&mut self, memo: &Memo, inputs: &Inputs) {
        let local = |path: &String| PathBuf::from(memo.local(path.trim_end_matches('/')));
        // Sources share most of their headers, and paths are slow to compare.
        for path in inputs.read.keys() {
            if !self.seen.contains(path) {
                self.seen.insert(path.clone());
                self.paths.insert(local(path));
            }
        }
        self.absent
            .extend(inputs.absent.iter().map(|path| memo.local(path)));
        for folder in inputs.folders.keys() {
            self.folders.insert((local(folder), inputs.is_open));
        }
    }

    pub fn print(&self, out_dir: &Path) {
        // What the script itself writes is always newer than its last run.
        let script_dir = env::path("OUT_DIR");
        let generated = [script_dir.clone(), Some(out_dir.join(STRING_SOURCES))];
        let generated: Vec<_> = generated.iter().flatten().map(|dir| real(dir)).collect();
        let is_generated = |path: &Path| {
            let path = real(path);
            generated.iter().any(|dir| path.starts_with(dir))
        };
        // Cargo watches a folder with all that is under it, which must not be a build's output.
        let outputs = [&generated[..], &[real(Path::new(""))]].concat();
        let can_watch = |path: &Path| {
            let path = real(path);
            !outputs.iter().any(|inner| inner.starts_with(&path))
        };

        let mut watched: BTreeSet<&Path> = self.paths.iter().map(PathBuf::as_path).collect();
        let mut package = Vec::new();
        let is_the_scripts = |path: &PathBuf| {
            script_dir.iter().any(|dir| path.starts_with(dir))
                && !path.starts_with(out_dir.join(STRING_SOURCES))
        };
        if self.whole_package || self.paths.iter().any(is_the_scripts) {
            list_package(Path::new("."), &can_watch, &mut package);
        }
        // A chosen output folder may be one of the package's.
        package.retain(|path| {
            let is_made = path
                .extension()
                .is_some_and(|end| end == "hipfb" || end == "intermediates");
            !(is_made && real(path).starts_with(real(out_dir)))
        });
        watched.extend(package.iter().map(PathBuf::as_path));
        let mut linked = BTreeSet::new();
        let mut is_blind = false;
        // A file that is moved over another may be older than the last run, but its folder is not.
        let folders: BTreeSet<_> = watched.iter().filter_map(|path| path.parent()).collect();
        for folder in folders {
            if is_for_kernels(folder) && can_watch(folder) {
                watched.insert(folder);
            }
        }
        // Cargo takes a missing file for a changed one, so its folder is watched in its place.
        let (present, missing): (Vec<_>, Vec<_>) = self
            .folders
            .iter()
            .partition(|(folder, _)| folder.join(".").is_dir());
        let absent = self
            .absent
            .iter()
            .map(|path| Path::new(path.trim_end_matches('/')));
        let mut watchable = HashMap::new();
        for path in absent.chain(missing.iter().map(|(folder, _)| folder.as_path())) {
            let nearest = path.ancestors().find(|step| step.exists());
            let nearest = nearest.unwrap_or(Path::new(""));
            let known = watchable.entry(nearest.as_os_str());
            if *known.or_insert_with(|| can_watch(nearest)) {
                watched.insert(nearest);
            } else if nearest != path && !is_generated(nearest) {
                let first = path
                    .strip_prefix(nearest)
                    .ok()
                    .and_then(|rest| rest.iter().next());
                linked.extend(first.map(|name| real(nearest).join(name)));
            }
        }
        for (folder, is_open) in present {
            if can_watch(folder) {
                watched.insert(folder);
            } else {
                is_blind |= *is_open && !is_generated(folder);
            }
        }
        // Hundreds of headers are in a few folders, and a plain file is where its folder is.
        let mut known = HashMap::new();
        for path in watched {
            let is_plain = fs::symlink_metadata(path).is_ok_and(|file| file.is_file());
            let place = path.parent().filter(|_| is_plain).unwrap_or(path);
            let entry = known.entry(place.as_os_str());
            if !*entry.or_insert_with(|| is_generated(place)) {
                rerun_if_changed(path);
            }
        }
        if let Some(script_dir) = script_dir
            && !linked.is_empty()
        {
            match link_to(&linked, &script_dir) {
                Ok(folder) => rerun_if_changed(&folder),
                Err(_) => is_blind = true,
            }
        }
        if is_blind {
            run_again(out_dir);
        }
        for variable in env::watched().chain(self.variables.iter().copied()) {
            println!("cargo:rerun-if-env-changed={variable}");
        }
    }
}

/// Lists the files and watchable folders that make up `folder`. As in Cargo, hidden ones, other
/// packages and build output are no part of it.
fn list_package(folder: &Path, can_watch: &impl Fn(&Path) -> bool, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_foreign = ["Cargo.toml", "CACHEDIR.TAG"].map(|mark| path.join(mark).exists());
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if is_hidden || is_foreign.contains(&true) || !path.exists() {
            continue;
        }
        if can_watch(&path) {
            found.push(path);
        } else if !path.is_symlink() {
            list_package(&path, can_watch, found);
        }
    }
}

/// Whether a folder is the package's, and holds no Rust, whose edits should not run the script.
fn is_for_kernels(folder: &Path) -> bool {
    let root = real(Path::new(""));
    let folder = real(folder);
    let is_inside = folder != root && folder.starts_with(&root);
    let is_rust = |entry: fs::DirEntry| entry.path().extension().is_some_and(|end| end == "rs");
    is_inside
        && !folder.starts_with(root.join("src"))
        && fs::read_dir(&folder).is_ok_and(|entries| !entries.flatten().any(is_rust))
}

fn real(path: &Path) -> PathBuf {
    fs::canonicalize(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned())
}

/// Makes a folder in `script_dir` with a link to each of some files that do not exist. Cargo passes
/// over a broken link in a watched folder, and sees a new one once its file appears.
#[cfg(unix)]
fn link_to(files: &BTreeSet<PathBuf>, script_dir: &Path) -> io::Result<PathBuf> {
    use crate::cache::{digest, hex};

    let name = hex(digest(format!("{files:?}").as_bytes()));
    let folder = script_dir.join(format!("amdgpu-watched-{}", &name[..16]));
    drop(fs::remove_dir_all(&folder));
    fs::create_dir_all(&folder)?;
    let real_folder = fs::canonicalize(&folder)?;
    for (number, file) in files.iter().enumerate() {
        // The links are relative, so that they hold in a copy of the workspace.
        let mut link = PathBuf::new();
        for ancestor in real_folder.ancestors() {
            if let Ok(rest) = file.strip_prefix(ancestor) {
                link.push(rest);
                break;
            }
            link.push("..");
        }
        std::os::unix::fs::symlink(link, folder.join(number.to_string()))?;
    }
    // The folder's own time must not count as a change.
    let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
    fs::File::open(&folder)?.set_modified(long_ago)?;
    Ok(folder)
}

/// Links need a privilege on Windows.
#[cfg(not(unix))]
fn link_to(_: &BTreeSet<PathBuf>, _: &Path) -> io::Result<PathBuf> {
    Err(io::ErrorKind::Unsupported.into())
}
