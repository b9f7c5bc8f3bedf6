use amdgpu_object::CodeObject;
use test_support::{checkout, succeeds};

use crate::Folder;

fn legacy_sources() -> Folder {
    let (folder, kernels) = (Folder::new(), checkout().join("tests/assembly/kernels"));
    folder.copy_from(&kernels, "");
    folder.copy_from(&kernels.join("include"), "include");
    folder
}

#[test]
fn plain_clang_builds_the_result_into_the_same_kernels() {
    let folder = legacy_sources();
    for name in ["legacy_plain.s", "legacy_macros.s"] {
        folder.run(&format!("build {name} -t gfx900 -o before.co"));
        folder.run(&format!("migrate {name} -t gfx900 -o {name}"));
        succeeds(&mut folder.tool(
            "clang-22",
            &format!("-target amdgcn-amd-amdhsa -mcpu=gfx900 {name} -o after.co"),
        ));
        let (before, after) = (folder.read("before.co"), folder.read("after.co"));
        let (before, after) = (
            CodeObject::parse(&before).unwrap(),
            CodeObject::parse(&after).unwrap(),
        );
        assert_eq!(
            before.section(".text").unwrap().1,
            after.section(".text").unwrap().1
        );
        assert_eq!(before.metadata().unwrap(), after.metadata().unwrap());
    }
    assert!(
        folder
            .text("legacy_plain.s")
            .contains(".amdhsa_next_free_vgpr 4     ; four registers\n")
    );
    let text = folder.text("legacy_macros.s");
    for kept in [
        ".include \"include/scale.inc\"",
        ".amdhsa_group_segment_fixed_size \\lds",
        "/* Registers, in granules. */",
    ] {
        assert!(text.contains(kept), "{text}");
    }
    folder.run("migrate legacy_macros.s -t gfx900 -o twice.s");
    assert_eq!(folder.text("twice.s"), text);
}

#[test]
fn code_that_counts_on_the_header_is_left_alone() {
    let folder = legacy_sources();
    let original = folder.read("legacy_offsets.s");
    folder.refuse(
        "migrate legacy_offsets.s -o legacy_offsets.s",
        "depends on the 256 bytes of header after `measuring:`",
    );
    assert_eq!(folder.read("legacy_offsets.s"), original);
}
