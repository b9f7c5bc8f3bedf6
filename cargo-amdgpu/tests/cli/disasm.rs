use std::fs;
use std::path::Path;

use amdgpu_launch::{Arg, Device};
use amdgpu_object::{Bundle, CodeObject};
use test_support::rocm::{self, Machine, Rocm, Runtime};
use test_support::{checkout, succeeds};

use crate::Folder;

const TARGETS: [&str; 3] = ["gfx803", "gfx90c", "gfx1100"];

/// Disassembles each target's object and builds it again. Gives the fewest kernels in any.
#[track_caller]
fn round_trip(folder: &Folder, bundle: &str, clang: Option<&str>) -> usize {
    let run = |args: &str| {
        succeeds(
            folder
                .command(args)
                .envs(clang.map(|clang| ("AMDGPU_CLANG", clang))),
        )
    };
    let bytes = folder.read(bundle);
    let check = |(target, bytes)| {
        assert_eq!(
            run(&format!("disasm {bundle} --target {target} -o again.s")),
            ""
        );
        run("build again.s -o again.co");
        let again = folder.read("again.co");
        let (before, after) = (
            CodeObject::parse(bytes).unwrap(),
            CodeObject::parse(&again).unwrap(),
        );
        for section in [".text", ".rodata", ".data", ".data.rel.ro", ".init_array"] {
            assert!(
                before.section(section) == after.section(section),
                "{section} of {bundle} for {target}"
            );
        }
        let pointers = |object: &CodeObject| {
            let mut all: Vec<_> = object
                .relocations()
                .unwrap()
                .iter()
                .map(|found| (found.address, found.target))
                .collect();
            all.sort_unstable();
            all
        };
        assert_eq!(pointers(&before), pointers(&after));
        assert_eq!(before.metadata().unwrap(), after.metadata().unwrap());
        assert_eq!(
            (before.target(), before.version()),
            (after.target(), after.version())
        );
        before.metadata().unwrap().kernels.len()
    };
    Bundle::parse(&bytes)
        .unwrap()
        .objects()
        .map(check)
        .min()
        .unwrap()
}

#[test]
fn every_family_version_and_wave_size_builds_back() {
    let folder = Folder::new();
    for options in [
        "-t gfx803,gfx90c,gfx90a:xnack-,gfx942,gfx1030,gfx1100,gfx1201,gfx11-generic",
        "-t gfx1100 --wave-size 64 --code-object-version 5",
        "-t gfx90c -O0",
    ] {
        folder.run(&format!("build tables.cl resources.cl {options}"));
        assert_eq!(round_trip(&folder, "tables.hipfb", None), 6);
        assert!(
            !folder
                .text("again.s")
                .lines()
                .any(|line| line.contains(".long") && line.contains("//"))
        );
    }
    for (clang, target) in [("clang-15", "gfx90c"), ("clang-22", "gfx1201")] {
        succeeds(
            folder
                .command(&format!("build tables.cl -t {target}"))
                .env("AMDGPU_CLANG", clang),
        );
        round_trip(&folder, "tables.hipfb", Some(clang));
    }
}

#[test]
fn public_kernels_build_back() {
    let folder = Folder::new();
    let mut kernels = 0;
    let names = "retouch guided_filter bilateral gaussian locallaplacian nlmeans hazeremoval dwt";
    for name in names.split(' ') {
        folder.run(&format!(
            "build /usr/share/darktable/kernels/{name}.cl -t {}",
            TARGETS.join(",")
        ));
        kernels += round_trip(&folder, &format!("{name}.hipfb"), None);
    }
    assert!(kernels >= 50, "{kernels}");
}

#[test]
fn the_examples_build_back() {
    let folder = Folder::new();
    let entries = |path: &Path| {
        fs::read_dir(path)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let sources =
        entries(&checkout().join("examples")).flat_map(|example| entries(&example.join("kernels")));
    let mut built = 0;
    for source in sources {
        let name = source.file_name().unwrap().to_string_lossy();
        // Assembly has its family in its name.
        let suits =
            |target: &&str| !name.ends_with(".s") || name.contains(&target[..target.len() - 2]);
        let targets: Vec<_> = TARGETS.into_iter().filter(suits).collect();
        succeeds(
            folder
                .command(&format!("build -o example.hipfb -t {}", targets.join(",")))
                .arg(&source),
        );
        assert!(round_trip(&folder, "example.hipfb", None) > 0, "{name}");
        built += 1;
    }
    assert!(built >= 9, "{built}");
}

#[test]
fn an_instruction_that_would_change_is_kept_as_words() {
    let folder = Folder::new();
    // `s_mov_b32 s0, 1` with a literal, which the assembler would make an inline constant.
    folder.write(
        "odd.s",
        "k:\n.long 0xbe8000ff, 1\ns_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 1\n\
                           .amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel\n",
    );
    folder.run("build odd.s -t gfx900");
    round_trip(&folder, "odd.hipfb", None);
    assert!(
        folder
            .text("again.s")
            .contains(".long 0xbe8000ff, 0x00000001 // s_mov_b32 s0,")
    );
}

#[test]
fn the_result_runs_right_after_instructions_are_inserted() {
    let mut machines = Vec::from(TARGETS.map(|target| Machine::new(Runtime::Sim, target)));
    machines.push(Machine::new(Runtime::Hip(Rocm::V6_3), "gfx1100"));
    rocm::on_each(machines, |machine| {
        let folder = Folder::new();
        folder.run(&format!("build tables.cl -t {}", machine.targets));
        folder.run("disasm tables.hipfb -o tables.s");
        let mut edited = String::new();
        for line in folder.text("tables.s").lines() {
            if ["s_getpc_b64", "@rel32@", "s_cbranch"]
                .iter()
                .any(|part| line.contains(part))
            {
                edited += "\ts_nop 0\n";
            }
            edited.extend([line, "\n"]);
        }
        assert!(edited.contains("s_nop 0\n\ts_getpc_b64"));
        folder.write("edited.s", edited);
        folder.run("build edited.s");

        let primes = [2, 3, 5, 7, 11, 13, 17, 19];
        let sum = |i: usize| {
            1000 + (0..3).map(|round| primes[(i + round) & 7]).sum::<u32>()
                + 100 * primes[i % 2 * 4 + i / 2 % 4]
        };
        let gpu = Device::open().unwrap();
        for bundle in ["tables.hipfb", "edited.hipfb"] {
            let (mut sums, mut fifth) = (vec![0u32; 70], vec![0u32; 1]);
            // SAFETY: in both kernels, work-item i writes element i only.
            unsafe {
                let module = gpu.load_file(folder.path(bundle)).unwrap();
                let (lookup, v0) = (
                    module.kernel("lookup").unwrap(),
                    module.kernel("v0").unwrap(),
                );
                lookup
                    .launch(
                        gpu.grid(70),
                        &mut [Arg::slice_mut(&mut sums), Arg::value(&3u32)],
                    )
                    .unwrap();
                v0.launch(
                    gpu.grid(1),
                    &mut [Arg::slice_mut(&mut fifth), Arg::value(&4u32)],
                )
                .unwrap();
            }
            assert_eq!(
                (sums, fifth),
                ((0..70).map(sum).collect(), vec![11]),
                "{bundle}"
            );
        }
    });
}
