//! The cache changes how long a build takes, and nothing else.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use amdgpu_build::{Source, Toolchain};
use build_tests::{Recorder, generated_kernels, in_parallel};
use test_support::succeeds;

use crate::project::*;

pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

const EIGHT: &str = "gfx90c gfx1100 k0.cl k1.cl k2.cl k3.cl k4.cl k5.cl k6.cl k7.cl";

fn with_eight_kernels() -> Project {
    let project = Project::new();
    generated_kernels(&project.path(""), 8);
    project
}

fn bundles(project: &Project) -> Vec<Vec<u8>> {
    (0..8)
        .map(|number| fs::read(project.path(&format!("out/{number}.hipfb"))).unwrap())
        .collect()
}

#[test]
fn after_random_edits_a_cached_build_equals_a_clean_one() {
    let project = Project::new();
    let toolchains = [default_toolchain(), clang_22(), clang_15()];
    let mut random = fastrand::Rng::with_seed(7);
    let source = |n: u32| {
        format!(
            "#include \"value.h\"\n#if __has_include(\"extra.h\")\n#warning extra\nconstant int extra = 9;\n#else\nconstant int extra = 0;\n#endif\n\
             kernel void a(global T *x) {{ *x = sqrt((float)*x) * VALUE + {n} + extra; }}"
        )
    };
    let a = project.file("src/a.cl", source(0));
    let b = project.file(
        "src/b.cl",
        "#include <nested/deep.h>\nkernel void b(global float *x) { *x = exp(*x) * DEEP; }",
    );
    let c = project.file("src/c.s", ".include \"word.inc\"\n.rodata\n.long WORD\n");
    project.file("last/value.h", "#define VALUE 1");
    project.file("last/nested/deep.h", "#define DEEP 1");
    project.file("last/word.inc", "WORD = 1\n");
    let (mut ty, mut level, mut targets, mut toolchain) = ("int", 3, "gfx90c", 0);

    let mut edits: Vec<u32> = (0..11).chain(0..11).collect();
    random.shuffle(&mut edits);
    let mut distinct = std::collections::HashSet::new();
    for (step, edit) in edits.into_iter().enumerate() {
        let n = random.u32(2..100);
        let toggle = |name: &str, text: String| {
            if fs::remove_file(project.path(name)).is_err() {
                project.file(name, text);
            }
        };
        match edit {
            0 => drop(project.file("src/a.cl", source(n))),
            1 => drop(project.file("last/value.h", format!("#define VALUE {n}"))),
            2 => toggle("first/value.h", format!("#define VALUE {n}")),
            3 => toggle("src/value.h", format!("#define VALUE {n}")),
            4 => toggle("first/nested/deep.h", format!("#define DEEP {n}")),
            5 => toggle("last/extra.h", String::new()),
            6 => toggle("first/word.inc", format!("WORD = {n}\n")),
            7 => ty = if ty == "int" { "float" } else { "int" },
            8 => level = 4 - level,
            9 => {
                targets = if targets == "gfx90c" {
                    "gfx803 gfx90c"
                } else {
                    "gfx90c"
                }
            }
            _ => toolchain = (toolchain + 1) % 3,
        }
        let mut build = project.build(targets);
        build
            .files([&a, &b, &c])
            .include(project.path("first"))
            .include(project.path("last"));
        build
            .define("T", ty)
            .opt_level(level)
            .toolchain(toolchains[toolchain].clone());
        let (cached, clean) = (build.compile("cached"), build.no_cache().compile("clean"));
        assert!(bytes(&cached) == bytes(&clean), "step {step}, edit {edit}");
        assert_eq!(
            cached.warnings(),
            clean.warnings(),
            "step {step}, edit {edit}"
        );
        distinct.insert(bytes(&clean));
    }
    assert!(
        distinct.len() > 11,
        "only {} of the edits changed the bundle",
        distinct.len()
    );
}

#[test]
fn only_what_changed_is_compiled() {
    let recorder = Recorder::new(default_toolchain().clang());
    let (project, moved) = (with_eight_kernels(), with_eight_kernels());
    let build = |folder: &Project| {
        succeeds(
            folder
                .script(EIGHT)
                .env("AMDGPU_CLANG", recorder.clang())
                .env("AMDGPU_CACHE_DIR", project.path("cache")),
        );
        recorder.take()
    };
    assert_eq!(build(&project).sources().len(), 8);
    assert_eq!(
        build(&moved).arguments,
        [""; 0],
        "another project with the same sources runs no compiler"
    );
    assert_eq!(bundles(&project), bundles(&moved));
    project.file("k5.cl", SAXPY);
    assert_eq!(Vec::from_iter(build(&project).sources()), ["k5.cl"]);
}

#[test]
fn every_kind_of_job_is_cached_across_output_folders() {
    let recorder = Recorder::new(default_toolchain().clang());
    let project = Project::new();
    let mut build = project.build("gfx90c");
    build.toolchain(Toolchain::new(recorder.clang(), None).unwrap());
    build.source(Source::string(
        "a.cl",
        "int f(void); kernel void a() { printf(\"%s %d\", __FILE__, f()); }",
    ));
    build.source(Source::string("b.cl", "int f(void) { return 1; }").ir_passes("sroa"));
    build.source(Source::string("c.s", ".rodata\n.long 1\n"));
    let debug = bytes(&build.out_dir(project.path("debug")).compile("kernels"));
    assert!(!recorder.take().arguments.is_empty());
    assert_eq!(
        bytes(&build.out_dir(project.path("release")).compile("kernels")),
        debug
    );
    assert_eq!(recorder.take().arguments, [""; 0]);
    assert_eq!(bytes(&build.no_cache().compile("kernels")), debug);
}

#[test]
fn changed_libraries_are_noticed() {
    let project = Project::new();
    for file in files_under(&default_libraries()) {
        project.file(
            &format!("libs/{}", file.file_name().unwrap().display()),
            fs::read(file).unwrap(),
        );
    }
    project.file("k.cl", "kernel void k(global float *x) { *x = tan(*x); }");
    let build = || {
        succeeds(
            project
                .script("gfx90c k.cl")
                .env("AMDGPU_DEVICE_LIBS", "libs"),
        );
        project.script_bundle()
    };
    let before = build();
    fs::copy(
        project.path("libs/oclc_finite_only_on.bc"),
        project.path("libs/oclc_finite_only_off.bc"),
    )
    .unwrap();
    assert_ne!(build(), before);
}

#[test]
fn bundles_are_the_same_whatever_happens_to_the_cache() {
    let reference = with_eight_kernels();
    succeeds(
        reference
            .script(EIGHT)
            .env("AMDGPU_CACHE_DIR", "off")
            .env("NUM_JOBS", "16"),
    );
    assert!(!reference.path("off").exists() && !reference.path("cache").exists());
    let expected = bundles(&reference);

    // Builds that share a cache, one of which is killed once it has begun to fill it.
    let cache = reference.path("shared");
    let mut victim = reference
        .script(EIGHT)
        .env("AMDGPU_CACHE_DIR", &cache)
        .env("TMPDIR", reference.path(""))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while files_under(&cache).len() < 6 && victim.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    victim.kill().unwrap();
    victim.wait().unwrap();
    for (number, whole) in expected.iter().enumerate() {
        assert!(
            fs::read(reference.path(&format!("out/{number}.hipfb")))
                .ok()
                .is_none_or(|left| left == *whole)
        );
    }
    let build = |cache: &Path, name: &str, value: &str| {
        let project = with_eight_kernels();
        succeeds(
            project
                .script(EIGHT)
                .env("AMDGPU_CACHE_DIR", cache)
                .env(name, value),
        );
        assert!(bundles(&project) == expected, "{name}={value}");
    };
    in_parallel(&["1", "3"], |jobs| build(&cache, "NUM_JOBS", jobs));

    for (number, entry) in files_under(&cache.join("entries-v1")).iter().enumerate() {
        let mut bytes = fs::read(entry).unwrap();
        match number % 3 {
            0 => bytes.truncate(bytes.len() / 2),
            1 => bytes.last_mut().into_iter().for_each(|last| *last ^= 1),
            _ => {}
        }
        fs::write(entry, bytes).unwrap();
    }
    build(&cache, "AMDGPU_CACHE_SIZE", "40K");
    let sizes = files_under(&cache)
        .into_iter()
        .map(|file| file.metadata().unwrap().len());
    assert!((1..=40 << 10).contains(&sizes.sum::<u64>()));

    // No one can write under a file, not even root.
    build(&reference.path("k0.cl/cache"), "NUM_JOBS", "2");
}

#[test]
fn the_jobserver_limits_the_compilers() {
    let recorder = Recorder::new(default_toolchain().clang());
    let project = with_eight_kernels();
    for tokens in [0, 2] {
        let jobserver = jobserver::Client::new(tokens).unwrap();
        let mut script = project.script(EIGHT);
        jobserver.configure(
            script
                .env("AMDGPU_CLANG", recorder.clang())
                .env("AMDGPU_CACHE_DIR", "off")
                .env("NUM_JOBS", "16"),
        );
        succeeds(&mut script);
        // The process has one token of its own.
        assert!((1 + tokens / 2..=1 + tokens).contains(&recorder.take().most_at_once));
        assert_eq!(jobserver.available().unwrap(), tokens);
    }
}
