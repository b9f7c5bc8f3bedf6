//! The objects that `amdgpu-launch` copies and fills with are those that their source gives.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use amdgpu_object::{CodeObject, Processor};
use test_support::{checkout, succeeds};

/// Releases after clang 19 have dropped these two.
const RETIRED: [&str; 2] = ["gfx940", "gfx941"];

fn compile(source: &Path, processor: Processor, folder: &Path) -> Vec<u8> {
    let name = processor.name();
    let is_retired = RETIRED.contains(&name);
    let object = folder.join(name);
    succeeds(
        Command::new(if is_retired { "clang-19" } else { "clang-22" })
            .args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-nostdlib"])
            .args(["-Os", "-mcode-object-version=4", "-fno-ident"])
            .arg("-Wl,-z,norelro,--discard-all,--hash-style=sysv")
            .arg(format!("-mcpu={name}"))
            .args([source, Path::new("-o"), &object]),
    );
    fs::read(object).unwrap()
}

/// All that a runtime takes from an object but its processor's number.
fn essence(elf: &[u8]) -> String {
    let object = CodeObject::parse(elf).unwrap();
    let features = &elf[49..52];
    let sections = [".text", ".rodata"].map(|name| object.section(name).unwrap());
    let kernels = object.metadata().unwrap().kernels;
    format!("{features:?} {sections:?} {kernels:?}")
}

#[test]
fn the_stored_objects_match_their_source() {
    let stored = checkout().join("amdgpu-launch/src/memory/kernels");
    let scratch = tempfile::tempdir().unwrap();
    let mut groups: Vec<(Vec<&str>, Vec<u8>)> = Vec::new();
    // Later GPUs are left to their runtime's copies.
    let known =
        succeeds(Command::new("clang-22").args(["--target=amdgcn", "--print-supported-cpus"]));
    let is_known = |name| RETIRED.contains(&name) || known.lines().any(|line| line.trim() == name);
    let gpus = Processor::all().filter(|gpu| !gpu.is_generic() && is_known(gpu.name()));
    for processor in gpus {
        let elf = compile(&stored.join("transfer.c"), processor, scratch.path());
        match groups
            .iter_mut()
            .find(|(_, known)| essence(known) == essence(&elf))
        {
            Some((names, _)) => names.push(processor.name()),
            None => groups.push((vec![processor.name()], elf)),
        }
    }
    let mut table = "//! Generated from `transfer.c` by a test: each object, and the processors that have its code.\n\n\
                     #[rustfmt::skip]\npub(super) static ALL: &[(&[&str], &[u8])] = &[\n"
        .to_owned();
    let mut files = BTreeMap::new();
    let mut is_current = true;
    for (names, elf) in groups {
        let file = format!("{}.co", names[0]);
        writeln!(table, "    (&{names:?}, include_bytes!({file:?})),").unwrap();
        let path = stored.join("objects").join(&file);
        is_current &= fs::read(path).is_ok_and(|known| essence(&known) == essence(&elf));
        files.insert(file, elf);
    }
    table += "];\n";
    is_current &=
        fs::read_to_string(stored.join("objects/mod.rs")).is_ok_and(|known| known == table);
    files.insert("mod.rs".to_owned(), table.into());

    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("objects");
    let _ = fs::remove_dir_all(&fresh);
    fs::create_dir_all(&fresh).unwrap();
    for (name, bytes) in files {
        fs::write(fresh.join(name), bytes).unwrap();
    }
    assert!(
        is_current,
        "put {fresh:?} in place of the folder of that name in {stored:?}"
    );
}
