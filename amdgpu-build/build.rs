//! Lists this crate's headers, and fingerprints its sources. The build cache keys on that, so that
//! entries made by another revision with the same version number are never taken for this one's.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn files_under(path: PathBuf) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        files.extend(files_under(entry?.path())?);
    }
    files.sort();
    Ok(files)
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // Entries also hold what amdgpu-object wrote. Outside a checkout, its exact version is enough.
    for dir in ["src", "include", "../amdgpu-object/src"] {
        if Path::new(dir).is_dir() {
            for file in files_under(dir.into())? {
                fs::read(file)?.hash(&mut hasher);
            }
            println!("cargo:rerun-if-changed={dir}");
        }
    }
    println!("cargo:rustc-env=SOURCE_FINGERPRINT={:x}", hasher.finish());

    let mut headers = Vec::new();
    for file in files_under("include".into())? {
        let name: PathBuf = file.iter().skip(1).collect();
        headers.push((name, fs::read_to_string(&file)?));
    }
    #[allow(clippy::disallowed_methods, reason = "the one door is the library's")]
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out_dir.join("headers.rs"), format!("&{headers:?}"))
}
