//! What is refused, and where the message points.

use crate::project::{Built, Project, kernel_around, toolchain};

#[track_caller]
fn assert_has(message: &str, parts: &[&str]) {
    for part in parts {
        assert_eq!(
            message.matches(part).count(),
            1,
            "`{part}` should be once in:\n{message}"
        );
    }
    assert!(
        !message.contains("amdgpu-build-") && !message.contains("<instantiation>"),
        "{message}"
    );
}

fn legacy_around(fields: &str, body: &str) -> String {
    format!(
        ".amdgpu_hsa_kernel k\nk:\n.amd_kernel_code_t\n{fields}\n.end_amd_kernel_code_t\n{body}\ns_endpgm\n"
    )
}

#[test]
fn errors_are_on_the_users_lines_and_shown_once() {
    let project = Project::new();
    project.file(
        "m.inc",
        "// one\n.macro twice\n  .rept 2\n    s_nop 0\n    v_nothing v0\n  .endr\n.endm\n",
    );
    let text = legacy_around(
        "is_ptr64 = 1\nfloat_mod = 3\nuser_sgpr_count = UNSET",
        ".include \"m.inc\"\n  twice\n  s_mov_b32 s0",
    );
    let error = project.error(&text, "gfx900 gfx906");
    assert_has(
        &error,
        &[
            "k.s:5: error: `float_mod` is not a field of amd_kernel_code_t; did you mean `float_mode`?",
            "k.s:6: error: expected absolute expression",
            "user_sgpr_count = UNSET",
            "m.inc:5:5: error: invalid instruction",
            "k.s:9:3: note: while in macro instantiation",
            "k.s:10:3: error: too few operands",
        ],
    );
}

#[test]
fn errors_in_preprocessed_files_are_on_the_users_lines() {
    let project = Project::new();
    project.file("h.h", "#define NOP s_nop 0\n\nv_nothing\n");
    let source = project.file(
        "k.S",
        kernel_around(&format!(
            "#include \"h.h\"\n{}NOP\nv_neither",
            "\n".repeat(20)
        )),
    );
    let error = project
        .build(&source, "gfx900")
        .try_compile("k")
        .unwrap_err()
        .to_string();
    assert_has(
        &error,
        &[
            "h.h:3:1: error: invalid instruction",
            "k.S:26:1: error: invalid instruction",
        ],
    );
}

#[test]
fn the_wrong_generation_names_the_file_the_target_and_the_cure() {
    let project = Project::new();
    let error = project.error(
        &kernel_around("global_load_dword v0, v1, s[0:1]"),
        "gfx803 gfx900",
    );
    assert_has(
        &error,
        &[
            "k.s:4:1: error: instruction not supported on this GPU",
            ".targets([",
        ],
    );
    assert!(error.contains("gfx803"), "{error}");
    assert!(!project.path("out/k.hipfb").exists());

    let stated = |id: &str| {
        format!(
            ".amdgcn_target \"amdgcn-amd-amdhsa--{id}\"\n{}",
            kernel_around("")
        )
    };
    assert_has(
        &project.error(&stated("gfx900"), "gfx90c"),
        &[
            "k.s:1: error: this file is written for gfx900",
            ".targets([",
        ],
    );
    assert_has(
        &project.error(&stated("gfx900:xnack-"), "gfx900"),
        &["written for gfx900:xnack-"],
    );
    assert_has(
        &project.error(&legacy_around("", ""), "gfx1100"),
        &[
            "k.s:3: error: this file is written for code object v2",
            ".targets([",
        ],
    );
}

#[test]
fn what_could_not_be_launched_is_refused() {
    let project = Project::new();
    let kernel = kernel_around("");
    let stray = ".amd_amdgpu_hsa_metadata\nKernels:\n- Name: other\n.end_amd_amdgpu_hsa_metadata\n";
    for (text, message) in [
        (
            "k:\ns_endpgm\n".into(),
            "k.s: error: it has code but no kernel descriptor",
        ),
        (
            kernel.replace("k:\n", ""),
            "`k` has a descriptor but no code",
        ),
        (
            kernel.replace("k:\n", "s_nop 0\nk:\n"),
            "put `.p2align 8` before `k:`",
        ),
        (
            kernel.clone() + ".set k.kd.prio, 1\n",
            "`prio` is no field of the descriptor `k.kd`",
        ),
        (
            kernel.clone() + stray,
            "describes `other.kd`, but the kernel descriptors are: [k.kd]",
        ),
        (
            legacy_around("", "").replace("k:\n", "k:\ns_nop 0\n"),
            "has no label right before it",
        ),
        (
            legacy_around("enable_sgpr_grid_workgroup_count_y = 1", ""),
            "k.s:4: error: `enable_sgpr_grid_workgroup_count_y` has no equivalent",
        ),
        (
            "k:\n.amd_kernel_code_t\nis_ptr64 = 1\n".into(),
            "k.s:3: error: the file ends inside .amd_kernel_code_t",
        ),
        (
            kernel_around(".include \"gone.inc\""),
            "k.s:4: error: cannot find `gone.inc`",
        ),
        (
            kernel_around("global_load_dword v0, v[1:2], s[0:1]"),
            "help: with a scalar base, the offset is one VGPR",
        ),
    ] {
        assert_has(&project.error(&text, "gfx900"), &[message]);
    }
}

#[test]
fn endless_and_explosive_includes_are_refused() {
    let project = Project::new();
    assert_has(
        &project.error(".include \"k.s\"\n", "gfx900"),
        &["k.s:1: error: includes nest over 64 deep"],
    );
    for level in 0..40 {
        project.file(
            &format!("{level}.inc"),
            format!(".include \"{}.inc\"\n", level + 1).repeat(2),
        );
    }
    project.file("40.inc", "");
    assert_has(
        &project.error(".include \"0.inc\"\n", "gfx900"),
        &["number over 10000"],
    );
}

#[test]
fn doubtful_headers_build_with_a_warning() {
    let project = Project::new();
    let fields = "granulated_workitem_vgpr_count = 64\nenable_sgpr_kernarg_segment_ptr = 1";
    let text = format!(
        ".hsa_code_object_isa 8, 0, 3, \"AMD\", \"AMDGPU\"\n{}",
        legacy_around(fields, "")
    );
    let warnings = Built::new(&project.build(&project.file("k.s", text), "gfx900")).warnings;
    assert_has(
        &warnings,
        &[
            "k.s:1: warning: written for gfx8",
            "`granulated_workitem_vgpr_count` holds 6 bits, so 64 is cut short",
            "`user_sgpr_count` is below the 2 registers",
            "state their size with `kernarg_segment_byte_size`",
        ],
    );
}

#[test]
fn what_this_clang_lacks_is_named() {
    let project = Project::new();
    let newer = kernel_around("global_load_b32 v0, v1, s[0:1] nv\n.prefalign 4").replace(
        ".amdhsa_kernel k\n",
        ".amdhsa_kernel k\n.amdhsa_inst_pref_size 1\n",
    );
    let mut build = project.build(&project.file("k.s", newer), "gfx1100 gfx1101");
    let error = build.toolchain(toolchain("clang-19")).try_compile("k");
    let error = error.unwrap_err().to_string();
    assert_has(
        &error,
        &[
            "clang 19 has no modifier `nv`",
            "clang 19 has no directive `.prefalign`",
            "clang 19 has no directive `.amdhsa_inst_pref_size`",
        ],
    );
    // The rest of the block is right.
    assert_eq!(error.matches("error:").count(), 3, "{error}");
}

#[test]
fn clrx_is_recognised() {
    let text = ".amdcl2\n.gpu Fiji\n.kernel k\n.config\n.dims x\n.text\ns_endpgm\n";
    let error = Project::new().error(text, "gfx803");
    assert_has(&error, &["k.s:1:1: error", "syntax of CLRX", "error:"]);
}
