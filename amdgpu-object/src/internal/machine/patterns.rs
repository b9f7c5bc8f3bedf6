//! Finding files by patterns such as `opt/rocm-*`.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

/// The paths under `root` that match `pattern`, highest version first. If there are none, the
/// pattern itself, so that it shows among the places tried.
pub fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    if !pattern.contains('*') {
        return vec![root.join(pattern)];
    }
    let mut paths = vec![root.to_owned()];
    for component in pattern.split('/') {
        let matching = |dir: &PathBuf| match component.split_once('*') {
            None => vec![dir.join(component)],
            Some((start, end)) => {
                entries(dir, |name| name.starts_with(start) && name.ends_with(end))
            }
        };
        paths = paths
            .iter()
            .flat_map(matching)
            .filter(|path| path.exists())
            .collect();
    }
    paths.sort_by_cached_key(|path| Reverse(numbers(&path.to_string_lossy())));
    if paths.is_empty() {
        vec![root.join(pattern)]
    } else {
        paths
    }
}

/// The numbers in a text, by which versions compare.
pub fn numbers(text: &str) -> Vec<u64> {
    let runs = text.split(|c: char| !c.is_ascii_digit());
    runs.filter_map(|digits| digits.parse().ok()).collect()
}

/// The entries of a folder whose names are `wanted`, sorted.
pub fn entries(dir: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&wanted))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
