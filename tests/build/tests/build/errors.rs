//! Each failure says what to do, once, and leaves no bundle.

use amdgpu_build::{Build, CodeObjectVersion, ErrorKind, Source, WaveSize};

use crate::project::{Project, SAXPY, assert_mentions, clang_15};

#[track_caller]
fn assert_refused(build: &Build, kind: ErrorKind, parts: &[&str]) {
    let error = build.try_compile("kernels").unwrap_err();
    assert_mentions(&error, parts);
    assert_eq!(error.kind(), kind, "{error}");
}

#[test]
fn a_diagnostic_is_shown_once_with_file_and_line() {
    let project = Project::new();
    let error = project
        .compile(
            "gfx803 gfx90c gfx1100",
            "bad.cl",
            "kernel void k() {\n    int x = ;\n}\n",
        )
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile);
    assert_eq!(
        error
            .to_string()
            .matches("bad.cl:2:13: error: expected expression")
            .count(),
        1,
        "{error}"
    );

    let text = "kernel void k(global int *x) {\n    x[0] == 1;\n}\n";
    for _ in ["cold", "cached"] {
        let output = project
            .compile("gfx803 gfx90c gfx1100", "odd.cl", text)
            .unwrap();
        assert_eq!(output.warnings().len(), 1, "{:?}", output.warnings());
        assert_mentions(
            &output.warnings()[0],
            &[
                "odd.cl:2:10: warning: equality comparison result unused",
                "x[0] == 1;",
            ],
        );
    }
}

#[test]
fn the_later_stages_name_lines_and_obey_pragmas() {
    let project = Project::new();
    // The exported function keeps clang 22 from optimising the file in the run that reads it.
    let helper = "int helper(void) { return 1; }\n";
    let rolled = "kernel void k(global int *x) {\n#pragma clang loop vectorize(enable)\n\
         while (*(volatile global int *)x) x++;\n}";
    let compile = |text: &str, flags: &[&str]| {
        let mut build = project.build("gfx90c");
        build.file(project.file("k.cl", [helper, text].concat()));
        build.flags(flags).try_compile("kernels")
    };
    let warnings = compile(rolled, &[]).unwrap().warnings().concat();
    assert_mentions(&warnings, &["k.cl:2:13: warning: loop not vectorized"]);
    assert!(!warnings.contains("<unknown>"), "{warnings}");
    let error = compile(rolled, &["-Werror"]).unwrap_err();
    assert_mentions(error, &["k.cl:2:13: error: loop not vectorized"]);
    let hushed = format!("#pragma clang diagnostic ignored \"-Wpass-failed\"\n{rolled}");
    assert_eq!(compile(&hushed, &["-Werror"]).unwrap().warnings(), [""; 0]);
    let error = compile("kernel void k() {\n__asm volatile(\"nonsense\"); }", &[]).unwrap_err();
    assert_mentions(error, &["k.cl:3:", "invalid instruction"]);
}

#[test]
fn a_lanes_value_in_a_shared_register_gets_a_hint() {
    let text = r#"kernel void k(global int *p) {
        int x = p[get_local_id(0)];
        __asm volatile("" : "+r"(x));
        *p = x;
    }"#;
    let error = Project::new().compile("gfx90c", "k.cl", text).unwrap_err();
    assert_mentions(error, &["illegal VGPR to SGPR copy", "Write \"v\""]);
}

#[test]
fn a_pragma_holds_in_every_file_of_a_batch() {
    let project = Project::new();
    let text = "#pragma clang diagnostic ignored \"-Wliteral-conversion\"
        kernel void k(global int *x) { *x = 1.5; }";
    let mut build = project.build("gfx90c");
    build.files((0..6).map(|number| project.file(&format!("k{number}.cl"), text)));
    for output in build.jobs(1).compile_each() {
        assert_eq!(output.warnings(), [""; 0]);
    }
}

#[test]
fn one_failing_target_leaves_no_bundle() {
    let project = Project::new();
    let bundle = project
        .compile("gfx90c", "saxpy.cl", SAXPY)
        .unwrap()
        .path()
        .to_owned();
    let helper = project.file(
        "helper.s",
        "helper:\n  global_load_dword v0, v[0:1], off\n  s_setpc_b64 s[30:31]\n",
    );
    let mut build = project.build("gfx803 gfx900 gfx90c");
    build.file(project.path("saxpy.cl")).file(helper);
    assert_refused(
        &build,
        ErrorKind::Compile,
        &[
            "helper.s for gfx803:",
            "helper.s:2",
            ".except([\"gfx803\"])",
        ],
    );
    assert!(!bundle.exists());
}

#[test]
fn a_file_that_fails_in_a_batch_is_the_one_blamed() {
    let project = Project::new();
    let mut files = build_tests::generated_kernels(&project.path(""), 6);
    files[3] = project.file(
        "k3.cl",
        "kernel void k3() { __asm volatile(\"no_such_instruction\"); }",
    );
    let error = project
        .build("gfx90c")
        .jobs(1)
        .files(files)
        .try_compile_each()
        .unwrap_err()
        .to_string();
    assert_mentions(&error, &["k3.cl for gfx90c", "invalid instruction"]);
    assert_eq!(error.matches("cannot build").count(), 1, "{error}");
    assert_eq!(
        std::fs::read_dir(project.path("out")).map_or(0, Iterator::count),
        0
    );
}

#[test]
fn link_errors_name_the_files() {
    let project = Project::new();
    let caller = project.file(
        "caller.cl",
        "int missing(void); kernel void k(global int *x) { *x = missing(); }",
    );
    assert_refused(
        project.build("gfx90c").file(&caller),
        ErrorKind::Link,
        &["undefined", "missing", "caller.cl"],
    );
    let twins = ["a.cl", "b.cl"].map(|name| project.file(name, SAXPY));
    assert_refused(
        project.build("gfx90c").files(twins),
        ErrorKind::Link,
        &["`saxpy` is defined in both", "a.cl", "b.cl", "compile_each"],
    );
    let mut callee = Source::string("callee.cl", "int missing(void) { return 1; }");
    callee.wave_size(WaveSize::Wave64);
    assert_refused(
        project.build("gfx1100").file(&caller).source(callee),
        ErrorKind::Link,
        &["waves of 32", "waves of 64"],
    );
}

#[test]
fn wrong_settings_are_refused_before_compiling() {
    let project = Project::new();
    // The source is not valid, so a compiler that ran would say so instead.
    let file = project.file("k.cl", "?");
    let build = |targets| project.build(targets).file(&file).clone();
    let refused = |build: &Build, parts: &[&str]| assert_refused(build, ErrorKind::Config, parts);
    refused(&build("gfx1O30"), &["gfx1O30", "Did you mean `gfx1030`?"]);
    refused(&build("gfx90a gfx90a:xnack+"), &["conflict"]);
    refused(&build(" "), &["empty"]);
    refused(
        build("gfx11-generic").code_object_version(CodeObjectVersion::V5),
        &["gfx11-generic needs code object v6", "v5"],
    );
    refused(
        build("gfx90c").flag("-mcode-object-version=2"),
        &["give 4, 5 or 6"],
    );
    refused(
        build("gfx90c gfx1100").wave_size(WaveSize::Wave32),
        &["gfx90c has only waves of 64", "for_targets"],
    );
    refused(
        build("gfx90c").flag("-DA -DB"),
        &["looks like several", "split_whitespace"],
    );
    refused(build("gfx90c").opt_level(4), &["opt_level is 4"]);
    refused(
        build("gfx90c").for_targets(["gfx14"], |options| options),
        &["gfx14", "family"],
    );
    refused(build("gfx90c").file("notes.txt"), &["notes.txt", ".clcpp"]);
    refused(&project.build("gfx90c"), &["nothing to build"]);
    refused(
        project
            .build("gfx90c gfx1100")
            .source(Source::file(&file).targets(["gfx9"])),
        &["no source", "gfx1100"],
    );
    refused(
        project
            .build("gfx90c")
            .file(project.file("junk.co", "junk")),
        &["junk.co cannot be used"],
    );
    assert_refused(
        build("gfx90c").file("absent.cl"),
        ErrorKind::Io,
        &["cannot read absent.cl"],
    );
    for name in ["", "../up", "two\nlines"] {
        assert_mentions(
            build("gfx90c").try_compile(name).unwrap_err(),
            &["cannot name a bundle"],
        );
    }
    assert_mentions(
        build("gfx90c")
            .file("other/K.cl")
            .try_compile_each()
            .unwrap_err(),
        &["both make the bundle", "bundle_name"],
    );
}

#[test]
fn a_named_target_is_never_dropped() {
    let project = Project::new();
    let mut build = project.build("gfx90c gfx1100");
    build
        .toolchain(clang_15())
        .file(project.file("k.cl", SAXPY));
    assert_refused(
        &build,
        ErrorKind::Toolchain,
        &["gfx1100 cannot be built with the device libraries in /usr/lib"],
    );
    assert_refused(
        build.targets(["gfx1201"]),
        ErrorKind::Toolchain,
        &["cannot be built with"],
    );
}

#[test]
fn printf_is_never_silently_left_out() {
    let project = Project::new();
    let file = project.file("k.cl", "kernel void k(int n) { printf(\"%d\", n); }");
    assert_refused(
        project.build("gfx90c").toolchain(clang_15()).file(file),
        ErrorKind::Toolchain,
        &["k.cl calls printf", "later clang"],
    );
}

#[test]
fn endless_messages_are_cut_short() {
    let error = Project::new()
        .compile("gfx90c", "k.s", ".macro a\na\na\n.endm\na\n")
        .unwrap_err();
    assert_mentions(&error, &["k.s:2:2: error: macros cannot be nested"]);
    assert!(error.to_string().len() < 20_000);
}

#[test]
fn ir_is_checked() {
    let project = Project::new();
    let tied = project.file("k.ll", "define amdgpu_kernel void @k() #0 { ret void }\nattributes #0 = { \"target-cpu\"=\"gfx900\" }\n");
    assert_refused(
        project.build("gfx900 gfx1100").file(tied),
        ErrorKind::Compile,
        &["k.ll for gfx1100:", "made for gfx900"],
    );
    let saxpy = project.file("saxpy.cl", SAXPY);
    assert_refused(
        project
            .build("gfx90c")
            .file(&saxpy)
            .map_ir(|ir| ir.text += "nonsense"),
        ErrorKind::Compile,
        &["<IR of ", "saxpy.cl>:"],
    );
    assert_refused(
        project
            .build("gfx90c")
            .file(&saxpy)
            .ir_passes("no-such-pass"),
        ErrorKind::Compile,
        &["no-such-pass"],
    );
}
