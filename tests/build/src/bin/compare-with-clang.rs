//! `compare-with-clang [DIR | -FLAG]...` builds every `.cl` file in the folders, by default
//! darktable's, for six targets, and compares each code object with plain clang's.

use std::process::ExitCode;

use amdgpu_build::Toolchain;
use build_tests::{DARKTABLE, SIX_TARGETS, compare_with_clang, opencl_files};

fn main() -> amdgpu_build::Result<ExitCode> {
    let (flags, mut dirs): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|arg| arg.starts_with('-'));
    if dirs.is_empty() {
        dirs.push(DARKTABLE.to_owned());
    }
    let files: Vec<_> = dirs.iter().flat_map(opencl_files).collect();
    let comparison = compare_with_clang(&Toolchain::find()?, &files, &SIX_TARGETS, &flags);
    comparison
        .refused
        .iter()
        .for_each(|file| println!("plain clang refuses {}", file.display()));
    comparison
        .different
        .iter()
        .for_each(|line| println!("differs: {line}"));
    comparison
        .corrected
        .iter()
        .for_each(|file| println!("differs by a corrected division: {}", file.display()));
    let built = files.len() - comparison.refused.len();
    println!(
        "{built} of {} files built; {} code objects are the same as plain clang's, {} differ for no known reason",
        files.len(),
        comparison.same,
        comparison.different.len()
    );
    Ok(if comparison.different.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
