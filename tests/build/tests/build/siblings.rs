//! Processors share an object only if nothing can tell them apart.

use std::collections::BTreeSet;

use amdgpu_build::{Build, Source, Toolchain};
use build_tests::{DARKTABLE, PIGLIT, Recorder, numbered, opencl_files};

use crate::project::*;

/// A kernel that is worth asking LLVM about its processors for, and yet quick to compile.
fn long_kernel() -> Source {
    let statements = "x[1] = x[0] + 1;\n".repeat(3000);
    Source::string(
        "long.cl",
        format!("kernel void k(global int *x) {{ {statements} }}"),
    )
}

/// The processors that code was generated for, once the bundles are seen to be those of a build that
/// shares nothing, as one that keeps its intermediates does.
#[track_caller]
fn compiled_for(build: &Build, recorder: &Recorder) -> Vec<String> {
    let all = |build: &Build| Vec::from_iter(build.compile_each().iter().map(bytes));
    recorder.take();
    let shared = all(build);
    let mut processors = BTreeSet::new();
    for call in recorder.take().arguments {
        if call.contains("-mlink-builtin-bitcode") {
            let mut words = call.split(' ');
            processors.extend(words.find_map(|word| Some(word.strip_prefix("-mcpu=")?.to_owned())));
        }
    }
    assert!(shared == all(build.clone().keep_intermediates(true)));
    Vec::from_iter(processors)
}

fn recorded(build: &mut Build, toolchain: &Toolchain) -> Recorder {
    let recorder = Recorder::new(toolchain.clang());
    let libraries = toolchain.device_libraries().unwrap().dir();
    build.toolchain(Toolchain::new(recorder.clang(), Some(libraries)).unwrap());
    build.jobs(1);
    recorder
}

#[test]
fn each_llvm_decides_which_processors_are_alike() {
    // The front end and the libraries treat these three of gfx11 alike. Only the back end does not.
    for (toolchain, targets, expected) in [
        (clang_15(), "gfx1030 gfx1031 gfx1032", &["gfx1030"][..]),
        (
            clang_19(),
            "gfx1100 gfx1101 gfx1102",
            &["gfx1100", "gfx1101", "gfx1102"],
        ),
        (
            clang_22(),
            "gfx1150 gfx1151 gfx1152",
            &["gfx1150", "gfx1151"],
        ),
    ] {
        let project = Project::new();
        let mut build = project.build(targets);
        let recorder = recorded(&mut build, &toolchain);
        assert_eq!(
            compiled_for(build.source(long_kernel()), &recorder),
            expected
        );
    }
}

#[test]
fn whatever_can_tell_processors_apart_stops_the_sharing() {
    let project = Project::new();
    let mut build = project.build("gfx900 gfx902 gfx909");
    let recorder = recorded(&mut build, &default_toolchain());
    let compiled = |source: Source| compiled_for(build.clone().source(source), &recorder);
    assert_eq!(compiled(long_kernel()), ["gfx900"]);

    let kernel = |before: &str, value: &str| {
        let text = format!("{before}\nkernel void k(global int *x) {{ *x = {value}; }}");
        Source::string("k.cl", text)
    };
    let by_macro = "#ifdef __gfx902__\n#define N 1\n#else\n#define N 2\n#endif";
    assert_eq!(compiled(kernel(by_macro, "N")), ["gfx900", "gfx902"]);
    let library = "int __ockl_sdot4(char4, char4, int, bool);";
    let dot = "__ockl_sdot4(as_char4(x[1]), as_char4(x[2]), 0, false)";
    assert_eq!(compiled(kernel(library, dot)), ["gfx900", "gfx909"]);
    let mut by_option = kernel("", "1");
    by_option.for_targets(["gfx909"], |only| only.max_workgroup_size(64));
    assert_eq!(compiled(by_option), ["gfx900", "gfx909"]);

    let assembly =
        "({ int n; __asm(\"v_mov_b32 %0, .amdgcn.gfx_generation_stepping\" : \"=v\"(n)); n; })";
    assert_eq!(compiled(kernel("", assembly)).len(), 3);
    let variable = "extern constant int __oclc_ISA_version;";
    assert_eq!(compiled(kernel(variable, "__oclc_ISA_version")).len(), 3);

    let hip =
        format!("{by_macro}\n__attribute__((global)) void k(float *x) {{ *x = expf(*x) + N; }}");
    assert_eq!(compiled(Source::string("k.hip", hip)), ["gfx900", "gfx902"]);
}

#[test]
#[ignore = "takes minutes; `./dev sweep` runs it"]
fn real_kernels_are_the_same_shared_or_not_with_every_clang() {
    let files = [DARKTABLE, PIGLIT].map(opencl_files).concat();
    for toolchain in every_clang() {
        let project = Project::new();
        let mut probe = Build::new();
        probe.out_dir(project.path("out")).no_cache();
        let recorder = recorded(probe.source(long_kernel()), &toolchain);
        let compiled = compiled_for(&probe, &recorder);
        let all = targets_of(&bytes(&probe.compile_each()[0]));
        // Each target that takes another's object, after the one before it, which is their leader.
        let pairs = all.windows(2).filter(|pair| !compiled.contains(&pair[1]));
        let followers: Vec<_> = pairs.clone().map(|pair| pair[1].as_str()).collect();
        assert!(followers.contains(&"gfx1036"), "{toolchain}");

        let mut build = numbered(&files);
        build.toolchain(toolchain.clone()).no_cache();
        let mut together = build.clone();
        together.out_dir(project.path("together"));
        let shared = together.targets(pairs.flatten()).compile_each();
        for target in &followers {
            let mut alone = build.clone();
            alone.out_dir(project.path("alone")).targets([target]);
            for ((file, shared), alone) in files.iter().zip(&shared).zip(alone.compile_each()) {
                let is_same = object(shared, target) == object(&alone, target);
                assert!(is_same, "{toolchain}: {file:?} for {target}");
            }
        }
        println!("{toolchain}: {} files, {followers:?}", files.len());
    }
}
