//! Sources in today's directives.

use std::fs;
use std::process::Command;

use amdgpu_object::internal::OPAQUE_ARG_NAME;
use amdgpu_object::{CodeObject, CodeObjectVersion};
use test_support::succeeds;

use crate::project::{Built, Project, fixture, kernel_around, toolchain};

/// `s_nop n` on gfx9.
fn nop(n: u8) -> [u8; 4] {
    [n, 0, 0x80, 0xbf]
}

#[test]
fn names_that_yaml_reads_as_booleans_stay_names() {
    let project = Project::new();
    for clang in ["clang-15", "clang-19", "clang-22"] {
        let built = Built::new(
            project
                .build(&fixture("modern.s"), "gfx803 gfx1030")
                .toolchain(toolchain(clang)),
        );
        for (target, wave_size) in [("gfx803", 64), ("gfx1030", 32)] {
            let kernel = built.metadata(target, "scale");
            assert_eq!(
                kernel
                    .args
                    .iter()
                    .map(|arg| arg.name.as_deref().unwrap())
                    .collect::<Vec<_>>(),
                ["y", "n"]
            );
            assert_eq!(kernel.wavefront_size, wave_size);
        }
    }
}

#[test]
fn arguments_can_be_listed_with_symbols() {
    let project = Project::new();
    let source = |size: u32, list: &str| {
        let sized = format!(".amdhsa_kernarg_size {size}\n.end_");
        let lines = list.split(';').map(|line| format!(".set k.arg{line}\n"));
        kernel_around("").replace(".end_", &sized) + &String::from_iter(lines)
    };
    let text = source(48, "1.global, 8;0.value, 1;2.local, 4;3.value, 16");
    let built = Built::new(&project.build(&project.file("k.s", text), "gfx900"));
    let same = "kernel void k(char a, global int *b, local int4 *c, int4 d) {}";
    let compiled = Built::new(&project.build(&project.file("k.cl", same), "gfx900"));
    let [found, expected] = [built, compiled].map(|built| {
        let args = built.metadata("gfx900", "k").args.into_iter().take(4);
        Vec::from_iter(args.map(|arg| (arg.offset, arg.size, arg.value_kind, arg.pointee_align)))
    });
    assert_eq!(found, expected);

    for (list, message) in [
        ("1.global, 8", "expected `k.arg0`, found `k.arg1.global`"),
        (
            "0.global, 8;0.value, 8",
            "expected `k.arg1`, found `k.arg0.value`",
        ),
        ("0.value, 12", "`k.arg0.value` is 12; an argument is"),
        ("0.pointer, 8", "`k.arg0.pointer` is 8; an argument is"),
        ("0.global, 8", "take 8 bytes, but its descriptor says 24"),
        ("0.value, 32", "take 32 bytes, but its descriptor says 24"),
    ] {
        let error = project.error(&source(24, list), "gfx900");
        assert!(error.contains(message), "{list}: {error}");
    }
}

#[test]
fn metadata_is_generated_or_completed() {
    let project = Project::new();
    let kernel =
        Built::new(&project.build(&fixture("bare.s"), "gfx900")).metadata("gfx900", "bare");
    assert_eq!(
        (kernel.args[0].name.as_deref(), kernel.args[0].size),
        (Some(OPAQUE_ARG_NAME), 12)
    );

    // It lists no arguments, and less LDS than the descriptor.
    let text = kernel_around("").replace(".end_", ".amdhsa_group_segment_fixed_size 512\n.end_")
        + ".amdgpu_metadata\n{ amdhsa.version: [1, 1], amdhsa.kernels: [ { .name: k, .symbol: k.kd, \
           .kernarg_segment_size: 24, .kernarg_segment_align: 8, .group_segment_fixed_size: 0, \
           .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 8, \
           .max_flat_workgroup_size: 128, .language: OpenCL C } ] }\n.end_amdgpu_metadata\n";
    let kernel =
        Built::new(&project.build(&project.file("k.s", text), "gfx900")).metadata("gfx900", "k");
    assert_eq!(
        (kernel.args[0].size, kernel.group_segment_fixed_size),
        (24, 512)
    );
    assert_eq!(
        (kernel.max_flat_workgroup_size, kernel.language.as_deref()),
        (128, Some("OpenCL C"))
    );
}

#[test]
fn a_generated_group_limit_fits_the_registers() {
    let project = Project::new();
    // A gfx9 SIMD has 256 registers a lane, and a group spreads over four SIMDs.
    for (vgprs, limit) in [(64, 1024), (128, 512), (256, 256)] {
        let source = project.file(
            "k.s",
            kernel_around("").replace("vgpr 8", &format!("vgpr {vgprs}")),
        );
        assert_eq!(
            Built::new(&project.build(&source, "gfx900"))
                .metadata("gfx900", "k")
                .max_flat_workgroup_size,
            limit
        );
    }
}

#[test]
fn files_saved_on_windows_build_the_same() {
    let project = Project::new();
    for name in ["modern.s", "legacy_macros.s"] {
        let expected = Built::new(&project.build(&fixture(name), "gfx900")).bytes;
        let crlf = |name: &str| {
            format!(
                "\u{feff}{}",
                fs::read_to_string(fixture(name))
                    .unwrap()
                    .replace('\n', "\r\n")
            )
        };
        project.file(
            "include/scale.inc",
            [
                crlf("include/scale.inc").as_bytes(),
                b"; caf\xe9 in Latin-1",
            ]
            .concat(),
        );
        let utf16: Vec<_> = crlf("include/header.inc")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        project.file("include/header.inc", utf16);
        let source = project.file(name, crlf(name).replace("include/", "include\\\\"));
        assert!(
            Built::new(&project.build(&source, "gfx900")).bytes == expected,
            "{name}"
        );
    }
}

#[test]
fn every_included_file_is_an_input() {
    let project = Project::new();
    let body = "#include \"cpp.h\"\n.include \"outer.inc\"\n.irp n, a, b\n.include \"\\n\\().inc\"\n.endr\n\
                .incbin \"word.bin\"\ns_nop MACRO\ns_nop SYMBOL";
    let mut build = project.build(&project.file("src/k.S", kernel_around(body)), "gfx900");
    build
        .include(project.path("lib"))
        .define("MACRO", "6")
        .symbol("SYMBOL", 7);
    project.file("lib/outer.inc", ".include \"inner.inc\"");
    project.file("lib/word.bin", nop(5));
    let mut expected = [1, 2, 3, 4, 5, 6, 7];
    let names = ["cpp.h", "inner.inc", "a.inc", "b.inc"];
    for (name, n) in names.iter().zip(expected) {
        project.file(&format!("lib/{name}"), format!("s_nop {n}\n"));
    }
    let check = |expected: [u8; 7]| {
        assert_eq!(
            Built::new(&build).code("gfx900")[..28],
            expected.map(nop).concat()
        )
    };
    check(expected);

    // The last two are new files that come earlier in the search.
    for (index, path) in [
        (0, "lib/cpp.h"),
        (1, "lib/inner.inc"),
        (3, "lib/b.inc"),
        (2, "src/a.inc"),
        (0, "src/cpp.h"),
    ] {
        expected[index] += 10;
        project.file(path, format!("s_nop {}\n", expected[index]));
        check(expected);
    }
    expected[4] = 9;
    project.file("lib/word.bin", nop(9));
    check(expected);
}

#[test]
fn a_guarded_file_may_include_itself() {
    let project = Project::new();
    project.file(
        "loop.inc",
        ".if count < 3\ns_nop count\n.set count, count + 1\n.include \"loop.inc\"\n.endif\n",
    );
    let source = project.file("k.s", kernel_around(".set count, 0\n.include \"loop.inc\""));
    assert_eq!(
        Built::new(&project.build(&source, "gfx900")).code("gfx900")[..12],
        [0, 1, 2].map(nop).concat()
    );
}

#[test]
fn a_file_can_state_its_target_version_and_wave_size() {
    let project = Project::new();
    let text = kernel_around("v_cmp_eq_u32 vcc, v0, v1")
        .replace(".end_", ".amdhsa_wavefront_size32 0\n.end_");
    let text = format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx1010\"\n.amdhsa_code_object_version 5\n{text}"
    );
    let built = Built::new(&project.build(&project.file("k.s", text), "gfx1010:xnack-"));
    assert_eq!(
        CodeObject::parse(&built.object("gfx1010:xnack-"))
            .unwrap()
            .version(),
        CodeObjectVersion::V5
    );
    assert_eq!(built.metadata("gfx1010:xnack-", "k").wavefront_size, 64);
}

#[test]
fn debug_information_names_the_users_lines() {
    let project = Project::new();
    project.file("two.inc", "\ns_nop 1\n");
    let source = project.file("k.s", ".amdgpu_hsa_kernel k\nk:\n.amd_kernel_code_t\nis_ptr64 = 1\n.end_amd_kernel_code_t\ns_nop 0\n.include \"two.inc\"\ns_endpgm\n");
    let bytes = Built::new(project.build(&source, "gfx900").debug(true)).object("gfx900");
    let start = CodeObject::parse(&bytes)
        .unwrap()
        .symbol("k")
        .unwrap()
        .address;
    let mut addr2line = Command::new("llvm-addr2line-22");
    addr2line
        .args(["--basenames", "-e"])
        .arg(project.file("k.co", &bytes));
    let lines = succeeds(addr2line.args([0, 4, 8].map(|offset| format!("{:#x}", start + offset))));
    assert_eq!(
        lines.replace(&project.path("").display().to_string(), ""),
        "k.s:6\ntwo.inc:2\nk.s:8\n"
    );
}

#[test]
fn metadata_that_is_added_to_an_object_is_what_the_assembler_makes() {
    let project = Project::new();
    let text = kernel_around("")
        .replace("k:", ".protected k\n.type k,@function\nk:")
        .replace(".end_", ".amdhsa_kernarg_size 300\n.end_");
    let source = project.file("k.s", text);
    for clang in ["clang-15", "clang-22"] {
        // Debug information takes a second run of the assembler, which is given the metadata.
        let [added, assembled] = [false, true].map(|debug| {
            let mut build = project.build(&source, "gfx900");
            let object =
                Built::new(build.toolchain(toolchain(clang)).debug(debug)).object("gfx900");
            let object = CodeObject::parse(&object).unwrap();
            object.section(".note").unwrap().1.to_vec()
        });
        assert_eq!(added, assembled, "{clang}");
    }
}
