//! Files and folders that last until they are dropped.
//!
//! The `tempfile` crate would add a twentieth to a user's clean build, for these few lines.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, ops};

pub(crate) struct Temporary(PathBuf);

/// A name in `dir` that no one can guess. Creating it fails if it exists all the same.
fn new_name(dir: &Path, extension: &str) -> PathBuf {
    dir.join(format!(
        "amdgpu-build-{:016x}.{extension}",
        RandomState::new().hash_one(std::process::id())
    ))
}

impl Temporary {
    /// A folder in `dir` that only this user can enter.
    pub fn folder(dir: &Path) -> io::Result<Self> {
        let (path, builder) = (new_name(dir, "d"), &mut fs::DirBuilder::new());
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        builder.create(&path).map(|()| Self(path))
    }

    pub fn file(dir: &Path, extension: &str, bytes: &[u8]) -> io::Result<Self> {
        let path = new_name(dir, extension);
        let (mut file, temporary) = (fs::File::create_new(&path)?, Self(path));
        file.write_all(bytes).map(|()| temporary)
    }
}

impl ops::Deref for Temporary {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        drop(if self.0.is_dir() {
            fs::remove_dir_all(&self.0)
        } else {
            fs::remove_file(&self.0)
        });
    }
}
