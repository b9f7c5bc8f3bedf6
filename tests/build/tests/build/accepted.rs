//! Ordinary sources and flags that plain clang refuses, or that the build's own ways could.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use amdgpu_build::{Build, OpenClVersion, Source, Toolchain};
use amdgpu_launch::Arg;
use amdgpu_launch::sim::Simulator;
use build_tests::Recorder;
use test_support::succeeds;

use crate::project::{
    Project, SAXPY, assert_mentions, bytes, clang_19, clang_22, default_libraries,
    default_toolchain, every_clang,
};

/// An array parameter is private in every version, and a plain pointer is generic from 2.0.
const FOR_1_2: &str = "
    uint first(const uint b[4]) { return b[0]; }
    uint through(const uint *words) { return first(words); }";
const CALLER: &str = "
    uint through(const uint *words);
    kernel void k(global uint *p) {
        uint words[4] = { p[0] + 1 };
        p[0] = through(words);
        p[1] = __OPENCL_C_VERSION__;
    }";
const FOR_2_0: &str = "
    void set(uint *word) { *word = __OPENCL_C_VERSION__; }
    kernel void generic_pointer(global uint *p) { set(p + 2); }";

/// Builds for gfx900, and runs one work-item of each kernel on `data`.
#[track_caller]
fn run<const N: usize>(build: &Build, kernels: &[&str], mut data: [u32; N]) -> [u32; N] {
    let output = build.try_compile("kernels").unwrap();
    let gpu = Simulator::new("gfx900").open().unwrap();
    let module = gpu.load_file(output.path()).unwrap();
    for name in kernels {
        let args = &mut [Arg::slice_mut(&mut data).untyped()];
        // SAFETY: the simulator checks every access.
        unsafe { module.kernel(name).unwrap().launch(gpu.grid(1), args) }.unwrap();
    }
    data
}

fn build_of(project: &Project, files: &[(&str, &str)]) -> Build {
    let mut build = project.build("gfx900");
    for (name, text) in files {
        build.file(project.file(name, text));
    }
    build
}

#[test]
fn each_source_gets_the_opencl_version_that_it_needs() {
    let project = Project::new();
    let whole = [FOR_1_2, CALLER].concat();
    let mut build = build_of(&project, &[("old.cl", &whole), ("new.cl", FOR_2_0)]);
    for toolchain in every_clang() {
        build.toolchain(toolchain);
        let data = run(&build, &["k", "generic_pointer"], [4, 0, 0]);
        assert_eq!(data, [5, 120, 200]);
    }

    let insisting = format!("#if __OPENCL_C_VERSION__ != 120\n#error\n#endif\n{whole}");
    let build = build_of(&project, &[("insists.cl", &insisting)]);
    assert_eq!(run(&build, &["k"], [4, 0]), [5, 120]);

    let old = build_of(&project, &[("old.cl", &whole)]);
    let mut by_option = old.clone();
    let mut by_flag = old;
    by_option.opencl_version(OpenClVersion::V2_0);
    by_flag.flag("-cl-std=CL2.0");
    for build in [by_option, by_flag] {
        assert_mentions(build.try_compile("k").unwrap_err(), &["address space"]);
    }
}

#[test]
fn the_choice_of_version_is_cached_and_follows_the_source() {
    let project = Project::new();
    let recorder = Recorder::new(default_toolchain().clang());
    let mut build = build_of(
        &project,
        &[("k.cl", &format!("#include \"h.h\"\n{CALLER}"))],
    );
    project.file("h.h", FOR_1_2);
    build.toolchain(Toolchain::new(recorder.clang(), Some(&default_libraries())).unwrap());
    assert_eq!(run(&build, &["k"], [4, 0]), [5, 120]);
    recorder.take();
    assert_eq!(run(&build, &["k"], [4, 0]), [5, 120]);
    assert_eq!(recorder.take().arguments, [""; 0]);
    project.file("h.h", FOR_1_2.replace("b[4]", "*b"));
    assert_eq!(run(&build, &["k"], [4, 0]), [5, 200]);
}

#[test]
fn files_that_call_each_other_get_one_version() {
    let project = Project::new();
    let build = build_of(&project, &[("caller.cl", CALLER), ("old.cl", FOR_1_2)]);
    assert_eq!(run(&build, &["k"], [4, 0]), [5, 120]);

    let cpp = CALLER.replace("__OPENCL_C_VERSION__", "0");
    for caller in [
        Source::string("new.cl", [CALLER, FOR_2_0].concat()),
        Source::string("new.cl", CALLER)
            .flag("-cl-std=CL2.0")
            .clone(),
        Source::string("new.clcpp", format!("extern \"C\" {cpp}")),
    ] {
        let mut build = build_of(&project, &[("old.cl", FOR_1_2)]);
        assert_mentions(
            build.source(caller).try_compile("k").unwrap_err(),
            &[
                "old.cl compiles only as OpenCL C 1.2",
                "symbols with new.cl",
            ],
        );
    }
}

#[test]
fn a_mistake_is_reported_without_the_other_versions_errors() {
    for text in [FOR_1_2, FOR_2_0] {
        let text = format!("{text}\nint wrong(void) {{ return 1 +; }}");
        let error = Project::new().compile("gfx900", "k.cl", &text).unwrap_err();
        assert_mentions(&error, &["k.cl:4:29: error: expected expression"]);
        assert_eq!(error.to_string().matches("error:").count(), 1, "{error}");
    }
}

#[test]
fn integer_dot_products_are_supplied() {
    let mut text =
        "kernel void k(global uint *p) {\nuint a = p[0], b = p[1], c = p[2];\n".to_owned();
    let kinds = [("uu", "uint"), ("us", "int"), ("su", "int"), ("ss", "int")];
    for (index, (signs, result)) in kinds.into_iter().enumerate() {
        let [a, b] = [(0, "a"), (1, "b")].map(|(at, name)| match signs.as_bytes()[at] {
            b's' => format!("as_char4({name})"),
            _ => format!("as_uchar4({name})"),
        });
        text += &format!(
            "vstore4((uint4)(dot({a}, {b}), dot_4x8packed_{signs}_{result}(a, b),
                dot_acc_sat({a}, {b}, ({result})c),
                dot_acc_sat_4x8packed_{signs}_{result}(a, b, c)), {index}, p);\n"
        );
    }
    text += "p[16] = dot((float2)(2, 3), (float2)(4, 5)); }";

    let project = Project::new();
    let mut build = build_of(&project, &[("k.cl", &text)]);
    for toolchain in every_clang() {
        build.toolchain(toolchain);
        for c in [9, 0x7fff_fff0, 0x8000_0010, 0xffff_fff0u32] {
            let [a, b] = [0x80ff_7f03u32, 0xfe85_0211];
            let mut data = [0; 17];
            data[..3].copy_from_slice(&[a, b, c]);
            let mut right = Vec::new();
            for (signs, _) in kinds {
                let lanes = |word: u32, at: usize| {
                    word.to_le_bytes().map(|byte| match signs.as_bytes()[at] {
                        b's' => i32::from(byte.cast_signed()),
                        _ => i32::from(byte),
                    })
                };
                let dot: i32 = (0..4).map(|n| lanes(a, 0)[n] * lanes(b, 1)[n]).sum();
                let sum = match signs {
                    "uu" => c.saturating_add(dot.cast_unsigned()),
                    _ => c.cast_signed().saturating_add(dot).cast_unsigned(),
                };
                right.extend([dot.cast_unsigned(), dot.cast_unsigned(), sum, sum]);
            }
            right.push(23);
            assert_eq!(run(&build, &["k"], data)[..], right, "{c:#x}");
        }
    }
}

/// Copies of the libraries that a build for gfx900 links, stating a `wchar_t` of two bytes.
fn libraries_as_on_windows(project: &Project) -> PathBuf {
    let folder = project.path("libraries");
    fs::create_dir(&folder).unwrap();
    // Only the small ones are converted. The others hold the one function that the tests call.
    let function = "define linkonce_odr i64 @_Z13get_global_idj(i32 %0) { ret i64 1 }";
    let flags = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"wchar_size\", i32 2}";
    for name in [
        "opencl",
        "ocml",
        "ockl",
        "oclc_isa_version_900",
        "oclc_abi_version_400",
        "oclc_abi_version_500",
    ] {
        let code = if name == "opencl" { function } else { "" };
        let mut clang = Command::new("clang-15");
        clang.args("-target amdgcn-amd-amdhsa -nogpulib -c -emit-llvm -Xclang".split(' '));
        clang.arg("-disable-llvm-passes");
        clang.arg(project.file("library.ll", format!("{code}\n{flags}")));
        succeeds(clang.arg("-o").arg(folder.join(format!("{name}.bc"))));
    }
    folder
}

#[test]
fn the_size_of_wide_characters_need_not_be_the_libraries() {
    let project = Project::new();
    let windows = libraries_as_on_windows(&project);
    let kernel = "kernel void k(global uint *p) { p[get_global_id(0)] = size(); }";
    let size = "uint size(void) { return sizeof(L'a'); }";
    let whole = [size, kernel].concat();
    let caller = ["uint size(void);", kernel].concat();
    for clang in every_clang() {
        let with_windows = Toolchain::new(clang.clang(), Some(&windows)).unwrap();
        for (toolchain, flags, right) in [
            (&clang, &["-fshort-wchar"][..], [2, 0]),
            (&with_windows, &[], [0, 2]),
            (&with_windows, &["-fno-short-wchar"], [0, 4]),
        ] {
            let mut build = build_of(&project, &[("k.cl", &whole)]);
            build.toolchain(toolchain.clone()).flags(flags);
            assert_eq!(run(&build, &["k"], [0, 0]), right, "{clang} {flags:?}");
        }
        let mut build = build_of(&project, &[("caller.cl", &caller)]);
        build.source(Source::string("size.cl", size).flag("-fno-short-wchar"));
        assert_eq!(run(build.toolchain(with_windows), &["k"], [0, 0]), [0, 4]);
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[test]
fn save_temps_keeps_intermediates() {
    let project = Project::new();
    project.file("k.cl", SAXPY);
    project.file("flags", "-save-temps");
    succeeds(&mut project.script("gfx900 k.cl"));
    let plain = project.script_bundle();
    for flag in [
        "-save-temps",
        "--save-temps",
        "-save-temps=cwd",
        "--save-temps=obj",
        "-Xclang -save-temps=obj",
        "@flags",
    ] {
        fs::remove_dir_all(project.path("out")).unwrap();
        succeeds(&mut project.script(&format!("gfx900 k.cl {flag}")));
        assert_eq!(project.script_bundle(), plain, "{flag}");
        assert_eq!(
            names_in(&project.path("out/0.intermediates/gfx900")),
            ["k.cl.ll", "k.cl.o", "k.cl.opt.ll", "k.cl.s"]
        );
        assert_eq!(
            names_in(&project.path("")),
            ["cache", "flags", "k.cl", "out"]
        );
    }
}

#[test]
fn ir_from_a_later_llvm_is_said_to_be_that() {
    let project = Project::new();
    let source = project.file("k.cl", "kernel void k(global int *p) { p[0] = 1; }");
    for (name, form) in [("k.ll", "-S"), ("k.bc", "-c")] {
        let mut clang = clang_22().command();
        clang.args("-target amdgcn-amd-amdhsa -nogpulib -O3 -emit-llvm".split(' '));
        succeeds(
            clang
                .arg(form)
                .arg(&source)
                .arg("-o")
                .arg(project.path(name)),
        );
        let mut build = project.build("gfx900");
        build.file(project.path(name)).toolchain(clang_19());
        assert_mentions(
            build.try_compile("k").unwrap_err(),
            &["made by LLVM 22", "clang 19", "AMDGPU_CLANG"],
        );
    }
}

#[test]
fn a_wrapper_that_adds_flags_for_the_host_is_disarmed_or_named() {
    let project = Project::new();
    project.file("k.cl", SAXPY);
    let clang = default_toolchain().clang().display().to_string();
    let build_with = |name: &str, flags: &str| {
        let text = project.file(
            "text",
            format!("#!/bin/sh\nexec '{clang}' {flags} \"$@\"\n"),
        );
        succeeds(Command::new("install").arg(text).arg(project.path(name)));
        let mut script = project.script("gfx900 k.cl");
        script.env("AMDGPU_CLANG", project.path(name));
        script.env("AMDGPU_DEVICE_LIBS", default_libraries());
        script.env("NIX_HARDENING_ENABLE", "zerocallusedregs");
        script.output().unwrap()
    };
    let flag = "-fzero-call-used-regs=used-gpr";
    let as_nix = build_with("nix", &format!("${{NIX_HARDENING_ENABLE:+{flag}}}"));
    assert!(as_nix.status.success(), "{as_nix:?}");

    for (name, flag) in [("hardened", flag), ("saving", "-save-temps")] {
        let always = build_with(name, flag);
        assert!(!always.status.success(), "{flag}");
        let said = [always.stdout, always.stderr].concat();
        assert_mentions(
            String::from_utf8_lossy(&said),
            &[flag, "wrapper", "AMDGPU_CLANG"],
        );
    }
}

#[cfg(unix)]
#[test]
fn a_folders_name_may_have_a_backslash() {
    let project = Project::new();
    let text = "#include \"n.h\"\nkernel void k(global uint *p) { p[0] = N; }";
    let build = build_of(&project, &[("a\\b/k.cl", text)]);
    for number in [1, 2] {
        project.file("a\\b/n.h", format!("#define N {number}"));
        assert_eq!(run(&build, &["k"], [0]), [number]);
    }
    let first = bytes(&build.try_compile("k").unwrap());
    assert_eq!(bytes(&build.try_compile("k").unwrap()), first);
}
