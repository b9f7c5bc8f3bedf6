//! Fingerprints this crate's sources. The build cache keys on it, so that entries made by another
//! revision with the same version number are never taken for this one's.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries
        .iter()
        .try_for_each(|entry| hash_tree(entry, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // Entries also hold what amdgpu-object wrote. Outside a checkout, its exact version is enough.
    for dir in ["src", "../amdgpu-object/src"]
        .into_iter()
        .filter(|dir| Path::new(dir).is_dir())
    {
        hash_tree(Path::new(dir), &mut hasher)?;
        println!("cargo:rerun-if-changed={dir}");
    }
    println!("cargo:rustc-env=SOURCE_FINGERPRINT={:x}", hasher.finish());
    Ok(())
}
