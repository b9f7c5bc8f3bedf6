//! The simulator on hand-written code. `tests/conformance` runs compiled code against other
//! implementations.

mod approximations;
mod assembly;
mod checks;
mod instructions;
mod lds_atomics;
mod matrix;
mod memory;
mod random;
mod tables;

use amdgpu_build::{Build, Source};
use amdgpu_launch::sim::Simulator;
use amdgpu_launch::{Arg, Local};

/// One GPU of each kind.
const TARGETS: [&str; 6] = [
    "gfx803", "gfx90c", "gfx942", "gfx1030", "gfx1100", "gfx1201",
];

fn bundle(build: &mut Build) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let output = build
        .out_dir(folder.path())
        .try_compile("tests")
        .unwrap_or_else(|error| panic!("{error}"));
    std::fs::read(output.path()).unwrap()
}

#[test]
fn a_group_may_have_all_of_its_processors_lds() {
    let text = "kernel void last(global int *out, local int *words, int at) {
        if (get_local_id(0) == 0) words[at] = 7;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_local_id(0)] = words[at];
    }";
    for (target, kibibytes) in [("gfx942", 64), ("gfx950", 160)] {
        let source = Source::string("last.cl", text);
        let mut build = Build::new();
        let build = build.toolchain(assembly::TOOLCHAIN.clone());
        let gpu = Simulator::new(target).open().unwrap();
        let module = gpu.load(&bundle(build.targets([target]).source(source)));
        let kernel = module.unwrap().kernel("last").unwrap();
        let run = |words: usize| {
            let (mut out, at) = ([0i32; 128], words as i32 - 1);
            let local = Arg::local(Local::<i32>::new(words));
            let arguments = &mut [Arg::slice_mut(&mut out[..]), local, Arg::value(&at)];
            // SAFETY: the simulator checks every access.
            unsafe { kernel.launch(gpu.grid(128).workgroup(128), arguments) }.map(|()| out)
        };
        assert_eq!(gpu.properties().lds, kibibytes << 10);
        let words = 256 * kibibytes as usize;
        assert_eq!(run(words).unwrap(), [7; 128]);
        assert!(run(words + 1).unwrap_err().to_string().contains("LDS"));
    }
}
