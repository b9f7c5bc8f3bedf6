//! Files that are written or placed in an unusual way.

use amdgpu_build::internal::migrate;
use amdgpu_object::CodeObject;

use crate::project::{Built, Project, kernel_around, toolchain};

const LEGACY: &str = "k:\n.amd_kernel_code_t ; a comment\nis_ptr64 = 1\n.end_amd_kernel_code_t\n";
/// `s_nop 7` and `s_endpgm`, from the ISA manual.
const CODE: [u8; 8] = [7, 0, 0x80, 0xbf, 0, 0, 0x81, 0xbf];

#[test]
fn a_kernel_may_be_weak() {
    let project = Project::new();
    let code = "s_nop 7\ns_endpgm\n";
    for text in [
        format!(".weak k\n.amdgpu_hsa_kernel k\n{LEGACY}{code}"),
        format!(".amdgpu_hsa_kernel k\n.weak k\n{LEGACY}{code}"),
        format!("{LEGACY}{code}.weak k\n"),
        kernel_around("s_nop 7").replace(".globl", ".weak"),
    ] {
        let source = project.file("k.s", &text);
        for clang in ["clang-15", "clang-22"] {
            let built = Built::new(project.build(&source, "gfx900").toolchain(toolchain(clang)));
            assert_eq!(built.code("gfx900"), CODE, "{text}");
            assert_eq!(built.metadata("gfx900", "k").symbol, "k.kd");
            assert_eq!(built.warnings, "");
        }
        let object = Built::new(&project.build(&source, "gfx900")).object("gfx900");
        let modern = migrate(&source, &[], &CodeObject::parse(&object).unwrap()).unwrap();
        let built = Built::new(&project.build(&project.file("modern.s", modern), "gfx900"));
        assert_eq!(built.code("gfx900"), CODE, "{text}");
    }
}

#[test]
fn lines_may_end_in_a_carriage_return_alone() {
    let project = Project::new();
    project.file("code.inc", "// first\rs_nop 7\r");
    let include = ".include \"code.inc\"";
    let legacy = format!(".amdgpu_hsa_kernel k\n{LEGACY}{include}\ns_endpgm\n");
    for text in [legacy, kernel_around(include)] {
        for name in ["k.s", "k.S"] {
            let source = project.file(name, text.replace('\n', "\r"));
            let built = Built::new(&project.build(&source, "gfx900"));
            assert_eq!(built.code("gfx900"), CODE, "{name}: {text}");
        }
    }
    let error = project.error(&kernel_around("v_nothing").replace('\n', "\r"), "gfx900");
    assert!(error.contains("k.s:4:1: error"), "{error}");
}

#[cfg(unix)]
#[test]
fn a_folders_name_may_have_a_backslash() {
    let project = Project::new();
    let bodies = [
        ".include \"code.inc\"",
        ".incbin \"code.bin\"",
        ".macro m name\n.include \"\\name\"\n.endm\nm code.inc",
        ".macro m b\n.incbin \"code.bin\"\n.endm\nm 1",
        ".if 0\n.include \"missing\"\n.endif\ns_nop 7",
    ];
    for folder in ["a\\b", "c\\"] {
        project.file(&format!("{folder}/code.inc"), "s_nop 7");
        project.file(&format!("{folder}/code.bin"), &CODE[..4]);
        for (body, name, debug) in bodies
            .iter()
            .flat_map(|body| [(body, "k.s", true), (body, "k.S", false)])
        {
            let source = project.file(&format!("{folder}/{name}"), kernel_around(body));
            let built = Built::new(project.build(&source, "gfx900").debug(debug));
            assert_eq!(built.code("gfx900"), CODE, "{folder}/{name}: {body}");
        }
    }
    // A name from Windows has them between folders, and any other has them in a folder's name.
    project.file("d/e/code.inc", "s_nop 7");
    for name in ["a\\\\b/code.inc", "d\\\\e\\\\code.inc"] {
        let source = project.file("k.s", kernel_around(&format!(".include \"{name}\"")));
        assert_eq!(
            Built::new(&project.build(&source, "gfx900")).code("gfx900"),
            CODE
        );
    }
}
