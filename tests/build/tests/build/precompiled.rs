//! Precompiled headers change how long a build of HIP or CUDA takes, and nothing else.

use std::collections::HashSet;
use std::fs;

use amdgpu_build::{Build, Toolchain};
use build_tests::{Calls, Recorder};

use crate::cache::files_under;
use crate::project::*;

const MAKES: &str = "-emit-pch";
const USES: &str = "-include-pch";

fn recorded(toolchain: &Toolchain) -> (Recorder, Toolchain) {
    let recorder = Recorder::new(toolchain.clang());
    let libraries = toolchain.device_libraries().unwrap().dir();
    let toolchain = Toolchain::new(recorder.clang(), Some(libraries)).unwrap();
    (recorder, toolchain)
}

fn count(calls: &Calls, word: &str) -> usize {
    let calls = calls.arguments.iter();
    calls.filter(|call| call.contains(word)).count()
}

/// Makes `system` in the project one of the folders that clang searches of its own accord.
fn with_system_folder(project: &Project) -> Build {
    let mut build = project.build("gfx90c");
    let folder = project.path("system").display().to_string();
    build.flags(["-Xclang", "-internal-isystem", "-Xclang", &folder]);
    build
}

#[test]
fn after_random_edits_a_build_from_precompiled_headers_equals_a_clean_one() {
    let project = Project::new();
    let toolchains = [default_toolchain(), clang_19()].map(|toolchain| recorded(&toolchain));
    let mut random = fastrand::Rng::with_seed(3);
    let library = |n: u32| {
        format!(
            "#include <inner.h>\n#ifndef SCALE\n#define SCALE 1\n#endif\n\
             #if __has_include(<extra.h>)\n#define EXTRA 500\n#else\n#define EXTRA 0\n#endif\n\
             template <class T> T __attribute__((device)) value() {{ return SCALE * INNER + EXTRA + {n}; }}\n"
        )
    };
    project.file("system/library.h", library(0));
    project.file("system/inner.h", "#define INNER 1\n");
    let (mut before, mut added, mut scale, mut toolchain) = (String::new(), 0, None, 0);

    let mut edits: Vec<u32> = (0..9).collect();
    random.shuffle(&mut edits);
    let mut distinct = HashSet::new();
    let mut uses = 0;
    for (step, edit) in [0, 0].into_iter().chain(edits).enumerate() {
        let n = random.u32(2..100);
        match edit {
            0 => added = n,
            1 => before = format!("#undef SCALE\n#define SCALE {n}\n"),
            2 => drop(project.file("system/library.h", library(n))),
            3 => drop(project.file("system/inner.h", format!("#define INNER {n}\n"))),
            4 => drop(project.file("system/extra.h", "")),
            5 => drop(project.file("user/inner.h", format!("#define INNER {n}\n"))),
            6 => drop(project.file("src/library.h", library(n + 1000))),
            7 => scale = Some(n),
            _ => toolchain = 1 - toolchain,
        }
        let source = format!(
            "// Step {step}.\n{before}#include \"library.h\"\n\
             __attribute__((global)) void k(int *x) {{ *x = value<int>() + {added} + 9000 * __LINE__; }}"
        );
        let (recorder, toolchain) = &toolchains[toolchain];
        let mut build = with_system_folder(&project);
        build
            .toolchain(toolchain.clone())
            .include(project.path("user"));
        if let Some(scale) = scale {
            build.define("SCALE", scale.to_string().as_str());
        }
        let mut clean = build.clone();
        clean.no_cache().file(project.file("src/a.hip", &source));
        let clean = bytes(&clean.compile("clean"));
        assert_eq!(count(&recorder.take(), USES), 0);
        // Two sources want the same headers.
        build.files([
            project.path("src/a.hip"),
            project.file("src/b.hip", &source),
        ]);
        assert!(
            bytes(&build.compile_each()[0]) == clean,
            "step {step}, edit {edit}"
        );
        uses += count(&recorder.take(), USES).min(1);
        distinct.insert(clean);
        // These would keep the later edits from the precompiled header.
        before.clear();
        for name in ["user/inner.h", "src/library.h"] {
            drop(fs::remove_file(project.path(name)));
        }
    }
    assert_eq!(distinct.len(), 11);
    assert!(uses >= 10, "only {uses} steps used a precompiled header");
}

#[test]
fn projects_share_headers_that_count_toward_the_limit() {
    let (recorder, _) = recorded(&default_toolchain());
    let home = Project::new();
    let cache = home.path("cache");
    let build = |n: u32, limit: &str| {
        let project = Project::new();
        project.file(
            "k.cu",
            format!(
                "#include <cuda_fp16.h>\n#include <assert.h>\n\
                 struct A {{ __device__ virtual int f() = 0; __device__ virtual int g() = delete; }};\n\
                 struct B : A {{ __device__ int f() {{ return 1; }} }};\n\
                 __global__ void k(__half *x, B *b) {{ assert(x); *x = hexp(*x); new (b) B; }} // {n}\n\
                 #include <cuda_fp16.h>\n"
            ),
        );
        let mut script = project.script("gfx1100 k.cu");
        script.env("AMDGPU_CLANG", recorder.clang());
        script
            .env("AMDGPU_CACHE_DIR", &cache)
            .env("AMDGPU_CACHE_SIZE", limit);
        test_support::succeeds(&mut script);
        let calls = recorder.take();
        let runs = [MAKES, USES, " k.cu"].map(|word| count(&calls, word));
        (runs, project.script_bundle())
    };
    let large_files = || {
        let mut files = files_under(&cache);
        files.retain(|file| file.metadata().unwrap().len() > 1 << 20);
        files
    };
    let (runs, plain) = build(0, "1G");
    assert_eq!(runs, [0, 0, 1], "a header that is wanted once is not made");
    assert!(build(1, "1G") == ([1, 1, 1], plain.clone()));
    assert!(build(2, "1G") == ([0, 1, 1], plain.clone()));

    let [header] = &large_files()[..] else {
        panic!("one precompiled header");
    };
    let mut damaged = fs::read(header).unwrap();
    let middle = damaged.len() / 2;
    damaged[middle] ^= 1;
    fs::write(header, damaged).unwrap();
    assert!(build(3, "2M") == ([1, 1, 1], plain));
    assert!(large_files().is_empty());
}

/// Debian's clang 15 has its wrappers of the C++ library's headers under another name of its folder.
#[test]
fn files_that_call_each_other_share_a_header_with_the_oldest_clang() {
    let project = Project::new();
    let (recorder, toolchain) = recorded(&clang_15());
    let callee = "__attribute__((device)) int one() { return 1; }";
    let caller = "__attribute__((device)) int one();
        __attribute__((global)) void k(int *x) { *x = one(); }";
    let mut build = project.build("gfx900");
    build.toolchain(toolchain).flag("-Werror");
    build.files(
        [("src/a.hip", callee), ("src/b.hip", caller)].map(|(name, text)| project.file(name, text)),
    );
    assert_eq!(build.compile("kernels").warnings(), [""; 0]);
    assert_eq!(count(&recorder.take(), USES), 2);
}

#[test]
fn messages_are_those_of_a_build_with_no_precompiled_header() {
    let project = Project::new();
    let header = "[[deprecated]] __attribute__((device)) inline int old(int x) { return x; }\n";
    project.file("system/old.h", header);
    let kernel = |name: &str, body: &str| {
        let text = format!(
            "/* a\n */\n#include <old.h>\n__attribute__((global)) void k(int *x) {{ {body} }}"
        );
        project.file(name, text)
    };
    let (recorder, toolchain) = recorded(&default_toolchain());
    let mut build = with_system_folder(&project);
    build.toolchain(toolchain);
    let warned = kernel("src/warned.hip", "*x = old(1);");
    let other = kernel("src/other.hip", "");
    let outputs = build.clone().files([&warned, &other]).compile_each();
    assert!(count(&recorder.take(), USES) >= 2);
    let clean = build.clone().no_cache().file(&warned).compile("clean");
    assert_mentions(clean.warnings().concat(), &["warned.hip:4:", "old.h:1:"]);
    assert_eq!(outputs[0].warnings(), clean.warnings());

    build.file(kernel("src/wrong.hip", "*x = old();"));
    let error = build.try_compile("wrong").unwrap_err().to_string();
    assert!(count(&recorder.take(), USES) >= 1);
    assert_eq!(
        error,
        build
            .no_cache()
            .try_compile("wrong")
            .unwrap_err()
            .to_string()
    );
}

/// What follows HIP's header in sources that lean on the state which the header leaves.
const AFTER_THE_HEADER: [&str; 8] = [
    "#include <assert.h>
    __global__ void k(int *x) {
        x[0] = __COUNTER__ + 10 * __COUNTER__ + 100 * __LINE__ + __INCLUDE_LEVEL__;
        x[1] = __builtin_LINE() + __builtin_COLUMN() + (__FILE__ __BASE_FILE__)[x[2]];
        assert(x[3]);
        printf(\"%s\", __builtin_FILE());
    }",
    "#include <assert.h>\n#define NDEBUG\n#include <assert.h>
    __global__ void k(int *x) { assert(*x); }",
    "#pragma clang fp contract(off)\n#include <hip/hip_fp16.h>
    __global__ void k(float *x) { *x = x[1] * x[2] + x[3] + norm3df(x[4], x[5], x[6]); }",
    "#pragma pack(1)\n#line 500 \"other.hip\"\nstruct S { char c; int i; };
    __global__ void k(int *x, S s) { *x = s.i + __LINE__ + sizeof(__FILE__); }\n#warning said",
    "#ifndef AGAIN\n#define AGAIN\n#include __FILE_NAME__
    __global__ void k(int *x) { *x = level(); }
    #else\n__device__ int level() { return __INCLUDE_LEVEL__; }\n#endif",
    "namespace { __device__ int count; }\n__constant__ int table[2] = {1, 2};
    static __global__ void k(int *x) { *x = [=](int n) { return table[n]; }(count++); }
    void launch() { k<<<1, 1>>>(nullptr); }",
    "struct A { __device__ virtual int f() = 0; };
    struct B : A { __device__ int f() { return 4; } };
    __global__ void k(B *b, A **a) { *b = B(); if (a[0]->f()) abort(); }",
    "template <> struct std::numeric_limits<dim3> { static constexpr int digits = 5; };
    __device__ float sinf(int n) { return n; }
    __global__ void k(float *x) { *x = std::numeric_limits<dim3>::digits + sinf(1) + sinf(*x); }",
];

#[test]
#[ignore = "takes minutes; `./dev sweep` runs it"]
fn sources_are_the_same_from_precompiled_headers_with_every_clang() {
    for toolchain in every_clang() {
        let project = Project::new();
        let (recorder, toolchain) = recorded(&toolchain);
        let mut recording = project.build("gfx90a");
        recording.toolchain(toolchain.clone());
        let mut files = Vec::new();
        for (number, rest) in AFTER_THE_HEADER.iter().enumerate() {
            let text = format!("\u{feff}#include <hip/hip_runtime.h> // a\r\n{rest}\n");
            files.push(project.file(&format!("src/k{number}.hip"), text));
        }
        let together = recording.clone().files(&files).compile_each();
        assert!(count(&recorder.take(), USES) >= files.len(), "{toolchain}");
        for (file, output) in files.iter().zip(&together) {
            let alone = recording.clone().no_cache().file(file).compile("alone");
            assert_eq!(count(&recorder.take(), USES), 0);
            assert!(bytes(output) == bytes(&alone), "{toolchain}: {file:?}");
            assert_eq!(output.warnings(), alone.warnings(), "{toolchain}");
        }
    }
}
