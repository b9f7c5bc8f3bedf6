//! `bench-build [CASE | DIR | -FLAG]...` measures `amdgpu-build` beside plain clang.
//!
//! By default it runs every case. Folders replace the sources of `files`, `ordinary`, `hip` and
//! `cuda`, and flags are added to those cases. Our side is compiled without optimisation, as in a
//! user's build script.

mod crates;
mod growth;
mod hip;
mod kinds;
mod opencl;
mod rows;
mod sides;

use amdgpu_build::Toolchain;
use sides::Sides;

type Case = (&'static str, fn(&Sides));

const CASES: [Case; 12] = [
    ("files", opencl::files),
    ("saxpy", opencl::saxpy),
    ("large", opencl::large),
    ("many", opencl::many),
    ("ordinary", opencl::ordinary),
    ("huge", opencl::huge),
    ("hip", hip::hip),
    ("cuda", hip::cuda),
    ("rocprim", hip::rocprim),
    ("kinds", kinds::compare),
    ("growth", growth::measure),
    ("crates", |_| crates::compare()),
];

fn main() -> amdgpu_build::Result<()> {
    let mut sides = Sides::new(Toolchain::find()?);
    let mut wanted = Vec::new();
    for arg in std::env::args().skip(1) {
        match CASES.iter().find(|(name, _)| *name == arg) {
            Some(case) => wanted.push(*case),
            None if arg.starts_with('-') => sides.flags.push(arg),
            None => sides.folders.push(arg.into()),
        }
    }
    if let Some(unknown) = sides.folders.iter().find(|folder| !folder.is_dir()) {
        let names = CASES.map(|(name, _)| name).join(", ");
        eprintln!(
            "{} is neither a folder nor one of {names}",
            unknown.display()
        );
        std::process::exit(2);
    }
    if wanted.is_empty() {
        wanted = CASES.into();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!("{}, {cores} cores", sides.toolchain);
    rows::heading();
    for (_, run) in wanted {
        run(&sides);
    }
    Ok(())
}
