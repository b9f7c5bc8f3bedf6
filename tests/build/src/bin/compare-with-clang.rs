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
    let files = dirs.iter().flat_map(opencl_files);
    let programs: Vec<_> = files.map(|file| vec![file]).collect();
    let comparison = compare_with_clang(&Toolchain::find()?, &programs, &SIX_TARGETS, &flags);
    for file in &comparison.refused {
        println!("plain clang refuses {}", file.display());
    }
    for line in &comparison.different {
        println!("differs: {line}");
    }
    println!(
        "{} of {} files built. Of their kernels, {} are the same as plain clang's, {} have a \
         correction, and {} differ for no known reason",
        programs.len() - comparison.refused.len(),
        programs.len(),
        comparison.same,
        comparison.corrected,
        comparison.different.len()
    );
    let [ours, plain] = comparison.code_sizes;
    println!("Their code has {ours} bytes, and plain clang's {plain}");
    Ok(match comparison.different.is_empty() {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}
