//! What the options come to, however they are given, and what each target then sees.

use std::fs;

use amdgpu_build::{Build, OpenClVersion, Output, Source};
use amdgpu_launch::Arg;
use amdgpu_launch::sim::Simulator;
use amdgpu_object::CodeObject;

use crate::project::*;

/// What the kernel `k` leaves in `data`, after one group of `size`.
fn run<const N: usize>(output: &Output, target: &str, size: u32, mut data: [u32; N]) -> [u32; N] {
    let gpu = Simulator::new(target).open().unwrap();
    let kernel = gpu.load_file(output.path()).unwrap().kernel("k").unwrap();
    let grid = gpu.grid(size).workgroup(size);
    // SAFETY: these kernels touch only the first `N` elements.
    unsafe { kernel.launch(grid, &mut [Arg::slice_mut(&mut data)]) }.unwrap();
    data
}

#[test]
fn the_opencl_version_is_defined() {
    let project = Project::new();
    let text = "kernel void k(global uint *p) {\n#if __OPENCL_VERSION__ >= 120\n\
         *p = __OPENCL_VERSION__;\n#endif\n}";
    let version = |set: fn(&mut Build) -> &mut Build| {
        let mut build = project.build("gfx90c");
        let output = set(build.file(project.file("k.cl", text))).compile("kernels");
        assert_eq!(output.warnings(), [""; 0]);
        run(&output, "gfx90c", 1, [0])[0]
    };
    assert_eq!(version(|build| build), 200);
    assert_eq!(
        version(|build| build.opencl_version(OpenClVersion::V3_0)),
        300
    );
    assert_eq!(
        version(|build| build.define("__OPENCL_VERSION__", "120")),
        120
    );
    assert_eq!(
        version(|build| build.flags(["-D", "__OPENCL_VERSION__=210"])),
        210
    );
}

#[test]
fn the_libraries_follow_the_wave_size_however_it_is_given() {
    let project = Project::new();
    let text = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable
        kernel void k(global uint *p) { uint n = sub_group_reduce_add(1u); if (!get_local_id(0)) *p = n; }";
    let file = project
        .file("flags", "-mwavefrontsize64")
        .display()
        .to_string();
    let ways = [
        vec![format!("@{file}")],
        vec![format!("--config={file}")],
        ["-Xclang", "-target-feature", "-Xclang", "+wavefrontsize64"]
            .map(String::from)
            .into(),
    ];
    for flags in ways {
        let mut build = project.build("gfx1100");
        let output = build
            .file(project.file("k.cl", text))
            .flags(&flags)
            .compile("kernels");
        assert_eq!(run(&output, "gfx1100", 64, [0]), [64], "{flags:?}");
    }
}

#[test]
fn files_that_call_each_other_recurse_as_one_does() {
    let project = Project::new();
    let half = |own: &str, other: &str| {
        format!(
            "uint {other}(uint); __attribute__((noinline)) uint {own}(uint n) {{
                volatile uint kept[8]; kept[n & 7] = n;
                return n ? {other}(n - 1) + kept[n & 7] : 0;
            }}"
        )
    };
    let kernel = "kernel void k(global uint *p) { *p = even(*p); }";
    let mut build = project.build("gfx90c");
    build.file(project.file("even.cl", half("even", "odd") + kernel));
    build.file(project.file("odd.cl", half("odd", "even")));
    assert_eq!(run(&build.compile("kernels"), "gfx90c", 1, [20]), [210]);
}

fn caller_and_callee() -> [Source; 2] {
    let caller = "float f(float); kernel void k(global uint *p) {
        float x = as_float(p[0]); p[0] = isnan(x); p[1] = x != x; p[2] = f(p[2]); }";
    let callee = "float f(float x) { return x * 2; }";
    [
        Source::string("caller.cl", caller),
        Source::string("callee.cl", callee),
    ]
}

#[test]
fn the_order_of_files_does_not_choose_their_options() {
    let project = Project::new();
    let [caller, mut callee] = caller_and_callee();
    callee.opt_level(0).fast_math(true);
    let build = |first: &Source, second: &Source| {
        let output = project
            .build("gfx90c")
            .source(first)
            .source(second)
            .compile("kernels");
        assert_eq!(
            run(&output, "gfx90c", 1, [f32::NAN.to_bits(), 0, 4]),
            [1, 1, 8]
        );
        let bytes = object(&output, "gfx90c");
        let code = CodeObject::parse(&bytes)
            .unwrap()
            .symbol_bytes("k")
            .unwrap()
            .len();
        (output.kernels().to_vec(), code)
    };
    assert_eq!(build(&caller, &callee), build(&callee, &caller));
}

#[test]
fn options_that_one_module_cannot_have_both_of_are_refused() {
    let [mut caller, mut callee] = caller_and_callee();
    caller.flags(["-mllvm", "-inline-threshold=1"]);
    callee.flags(["-mllvm", "--inline-threshold=2"]);
    let result = Project::new()
        .build("gfx90c")
        .source(caller)
        .source(callee)
        .try_compile("k");
    assert_mentions(
        result.unwrap_err(),
        &["caller.cl", "threshold=1", "callee.cl", "threshold=2"],
    );
}

#[test]
fn a_stated_work_group_limit_is_kept() {
    let project = Project::new();
    let text = "kernel void open() {}
        __attribute__((reqd_work_group_size(64, 1, 1))) kernel void fixed() {}
        __attribute__((amdgpu_flat_work_group_size(1, 256))) kernel void stated() {}
        __attribute__((__amdgpu_flat_work_group_size__(1, 1 << 8))) kernel void spelt() {}";
    for (name, limit) in [("k.cl", 1024), ("k.clcpp", 128)] {
        let mut build = project.build("gfx90c");
        build
            .max_workgroup_size(limit)
            .file(project.file(name, text));
        let bytes = object(&build.compile("kernels"), "gfx90c");
        let metadata = CodeObject::parse(&bytes).unwrap().metadata().unwrap();
        let limits = ["open", "fixed", "stated", "spelt"]
            .map(|name| metadata.kernel(name).unwrap().max_flat_workgroup_size);
        assert_eq!(limits, [limit, 64, 256, 256]);
    }
}

#[test]
fn lists_of_targets_add_up() {
    let project = Project::new();
    let targets = |source: &Source| {
        let outputs = project
            .build("gfx803 gfx90c gfx1030 gfx1100")
            .source(source)
            .compile_each();
        targets_of(&bytes(&outputs[0]))
    };
    let source = || Source::string("k.cl", SAXPY);
    assert_eq!(
        targets(source().except(["gfx8"]).except(["gfx11"])),
        ["gfx90c", "gfx1030"]
    );
    assert_eq!(
        targets(source().targets(["gfx8"]).targets(["gfx11"])),
        ["gfx803", "gfx1100"]
    );
}

#[test]
fn sources_of_one_name_keep_their_own_intermediates() {
    let project = Project::new();
    let mut build = project.build("gfx90c");
    build.file(project.file("a/k.cl", "kernel void first() {}"));
    build.file(project.file("b/k.cl", "kernel void second() {}"));
    build.keep_intermediates(true).compile("kernels");
    let folder = project.path("out/kernels.intermediates/gfx90c");
    for (name, kernel) in [("k.cl", "first"), ("k.cl.2", "second")] {
        for extension in ["ll", "opt.ll", "s"] {
            let text = fs::read_to_string(folder.join(format!("{name}.{extension}")));
            assert_mentions(text.unwrap(), &[kernel]);
        }
    }
}

#[test]
fn each_target_has_its_own_types_however_the_source_tells_them_apart() {
    let project = Project::new();
    let choice = |test: &str| format!("{test}\ntypedef float T;\n#else\ntypedef int T;\n#endif\n");
    let header = project.file("elsewhere/t.h", choice("#ifdef __gfx1100__"));
    let forced = ["-include".to_owned(), header.display().to_string()];
    let opencl = "kernel void k(global T *x) {}";
    let hip = "__attribute__((global)) void k(T *x) {}";
    let pasted = "#define NAME(a, b) __g ## a ## b\n#if NAME(fx11, 00__)";
    let cases: [(&str, String, &[String]); 5] = [
        ("k.hip", format!("extern \"C\" {hip}"), &forced),
        ("k.cl", opencl.into(), &forced),
        ("k.cl", choice(pasted) + opencl, &[]),
        (
            "k.cl",
            choice("#if NEW") + opencl,
            &["-Wp,-DNEW=__GFX11__".into()],
        ),
        (
            "k.cl",
            choice("#if __has_builtin(__builtin_amdgcn_permlane64)") + opencl,
            &[],
        ),
    ];
    for (name, text, flags) in cases {
        let mut build = project.build("gfx90c gfx1030 gfx1100");
        let output = build
            .file(project.file(name, &text))
            .flags(flags)
            .compile("kernels");
        for (target, ty) in [("gfx90c", "int"), ("gfx1030", "int"), ("gfx1100", "float")] {
            let expected = format!("kernel void k(global {ty}* x)");
            assert_eq!(
                signature(&output, "k", target).to_string(),
                expected,
                "{text}"
            );
        }
    }
}

#[test]
fn no_kernel_has_a_twin() {
    let project = Project::new();
    let simple = "kernel void k(global uint *p) {
        local uint all[2]; all[get_local_id(0)] = get_local_id(0) + 3;
        barrier(CLK_LOCAL_MEM_FENCE); p[get_local_id(0)] = all[1 - get_local_id(0)]; }";
    let exporting = format!("global uint unused = 1; uint helper() {{ return 2; }} {simple}");
    for (text, level) in [(simple, 3), (simple, 0), (&exporting, 3)] {
        let mut build = project.build("gfx90c");
        build
            .toolchain(clang_22())
            .opt_level(level)
            .file(project.file("k.cl", text));
        let output = build.compile("kernels");
        assert_eq!(output.warnings(), [""; 0]);
        assert_eq!(run(&output, "gfx90c", 2, [0; 2]), [4, 3]);
        let bytes = object(&output, "gfx90c");
        let object = CodeObject::parse(&bytes).unwrap();
        let has = |name| object.symbols().any(|symbol| symbol.name.contains(name));
        // Without optimisation, a kernel does its work in its twin.
        assert_eq!(has("kern_imp"), level == 0, "{text}");
        assert_eq!([has("unused"), has("helper")], [text != simple; 2]);
    }
}

#[test]
fn nothing_is_written_beside_the_sources() {
    let project = Project::new();
    build_tests::generated_kernels(&project.path(""), 3);
    let mut script = project.script("gfx90c k0.cl k1.cl k2.cl -MD -ftime-trace");
    test_support::succeeds(script.env("NUM_JOBS", "1"));
    let entries = fs::read_dir(project.path("")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["cache", "k0.cl", "k1.cl", "k2.cl", "out"]);
}

#[test]
fn a_constant_cannot_be_set_beside_a_hip_file() {
    let project = Project::new();
    let mut build = project.build("gfx90c");
    build.file(project.file("k.cl", "constant uint table[4] = {1}; kernel void k() {}"));
    build.file(project.file("k.hip", "__attribute__((constant)) unsigned setting;"));
    let gpu = Simulator::new("gfx90c").open().unwrap();
    let module = gpu.load_file(build.compile("kernels").path()).unwrap();
    module.global::<u32>("setting").unwrap().set(1).unwrap();
    let error = module
        .global::<u32>("table")
        .unwrap()
        .write(&[0; 4])
        .unwrap_err();
    assert_mentions(error, &["`table` is a constant"]);
}
