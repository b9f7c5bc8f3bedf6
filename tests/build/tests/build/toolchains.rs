//! Finding the toolchain, and what the environment may and may not change.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use amdgpu_build::Toolchain;
use build_tests::Recorder;
use test_support::{fails, succeeds};

use crate::project::*;

fn link(original: impl AsRef<Path>, link: PathBuf) -> PathBuf {
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(original, &link).unwrap();
    link
}

fn with_saxpy() -> Project {
    let project = Project::new();
    project.file("k.cl", SAXPY);
    project
}

#[test]
fn each_installation_layout_is_found() {
    let wheel = "lib/python3.12/site-packages/_rocm_sdk_core/lib/llvm";
    let layouts = [
        ("ROCM_PATH", "llvm/bin", "amdgcn/bitcode".to_owned()),
        (
            "ROCM_PATH",
            "lib/llvm/bin",
            "lib/llvm/lib/clang/19/lib/amdgcn/bitcode".into(),
        ),
        ("ROCM_PATH", "bin", "lib/clang/19/amdgcn/bitcode".into()),
        (
            "ROCM_PATH",
            "bin",
            "lib/llvm-19/lib/clang/19/amdgcn/bitcode".into(),
        ),
        ("ROCM_PATH", "bin", "lib64/amdgcn/bitcode".into()),
        ("HIP_PATH", "bin", "amdgcn/bitcode".into()),
        ("CONDA_PREFIX", "bin", "lib/amdgcn/bitcode".into()),
        (
            "VIRTUAL_ENV",
            &format!("{wheel}/bin"),
            format!("{wheel}/amdgcn/bitcode"),
        ),
    ];
    let project = with_saxpy();
    for (number, (variable, bin, libraries)) in layouts.into_iter().enumerate() {
        let root = project.path(&format!("root [{number}]"));
        let clang = link("/usr/bin/clang-19", root.join(bin).join("clang"));
        let libraries = link(default_libraries(), root.join(libraries));
        let lines = succeeds(
            project
                .script("gfx1100 k.cl")
                .env("XDG_DATA_HOME", project.path("empty"))
                .env(variable, root),
        );
        assert_mentions(
            lines,
            &[
                &format!("changed={}\n", clang.display()),
                &format!("changed={}\n", libraries.display()),
                &format!("env-changed={variable}\n"),
            ],
        );
    }
}

#[test]
fn debians_packages_alone_are_enough() {
    let project = Project::new();
    project.file(
        "k.cl",
        "kernel void k(global float *x) { *x = pow(x[1], x[2]) + log(x[3]); }",
    );
    let lines = succeeds(
        project
            .script("gfx90c k.cl")
            .env("XDG_DATA_HOME", project.path("empty"))
            .env("PATH", "/usr/bin"),
    );
    assert_mentions(lines, &["/usr/bin/clang-22", DEBIAN_LIBRARIES]);
}

#[test]
fn a_compiler_gets_libraries_that_it_can_read() {
    assert_eq!(
        Toolchain::new("clang-15", None)
            .unwrap()
            .device_libraries()
            .unwrap()
            .dir(),
        Path::new(DEBIAN_LIBRARIES)
    );
    assert_eq!(
        clang_15().device_libraries().unwrap().llvm_version(),
        Some(15)
    );
    let newer = default_libraries();
    let mismatch = Toolchain::new("clang-15", Some(&newer))
        .unwrap()
        .device_libraries()
        .unwrap_err();
    assert_mentions(
        mismatch,
        &[
            "/usr/bin/clang-15",
            newer.to_str().unwrap(),
            "need clang 19 or later",
        ],
    );
}

#[test]
fn an_explicit_choice_never_falls_back() {
    let project = with_saxpy();
    let failure = |name, value: &str| fails(project.script("gfx90c k.cl").env(name, value));
    assert_mentions(
        failure("AMDGPU_CLANG", "/no/clang"),
        &["cannot run /no/clang", "AMDGPU_CLANG"],
    );
    assert_mentions(
        failure("AMDGPU_CLANG", "/bin/true"),
        &["/bin/true is not clang"],
    );
    assert_mentions(
        failure("AMDGPU_DEVICE_LIBS", "/no/libs"),
        &["/no/libs: no ocml.bc", "unset AMDGPU_DEVICE_LIBS"],
    );
    assert_mentions(
        failure("ROCM_PATH", "/no/rocm"),
        &[
            "ROCM_PATH is /no/rocm",
            "/no/rocm/llvm/bin/clang: not there",
        ],
    );
    assert_mentions(
        failure("AMDGPU_TARGETS", "gfx90"),
        &["AMDGPU_TARGETS", "gfx90"],
    );
    assert_mentions(
        failure("AMDGPU_CACHE_SIZE", "lots"),
        &["AMDGPU_CACHE_SIZE is `lots`"],
    );
    for name in ["opencl.bc", "ocml.bc", "ockl.bc"] {
        let library = fs::read(default_libraries().join(name)).unwrap();
        project.file(&format!("partial/{name}"), library);
    }
    project.file("partial/oclc_isa_version_90c.bc", "");
    assert_mentions(
        failure("AMDGPU_DEVICE_LIBS", "partial"),
        &["partial lack oclc_abi_version_400.bc", "cargo amdgpu setup"],
    );
}

#[test]
fn the_hosts_settings_never_reach_a_kernel() {
    let project = Project::new();
    project.file("host/poison.h", "");
    project.file("k.cl", "#if defined(HOST) || __has_include(<poison.h>) || OWN != 3\n#error\n#endif\nkernel void k() {}");
    let recorder = Recorder::new(default_toolchain().clang());
    let mut script = project.script("gfx90c k.cl");
    script.envs(
        [
            "CFLAGS",
            "TARGET_CFLAGS",
            "HOST_CFLAGS",
            "CPPFLAGS",
            "CXXFLAGS",
        ]
        .map(|name| (name, "-DHOST")),
    );
    script.envs([
        ("CC", "false"),
        ("TARGET_CC", "false"),
        ("CPATH", "host"),
        ("CCC_OVERRIDE_OPTIONS", "+-DHOST"),
    ]);
    // As Cargo sets them when it cross-compiles the crate.
    script.envs([
        ("TARGET", "aarch64-pc-windows-msvc"),
        ("HOST", "x86_64-unknown-linux-gnu"),
        ("OPT_LEVEL", "0"),
        ("DEBUG", "true"),
    ]);
    script
        .env("CFLAGS_amdgcn_amd_amdhsa", "-DOWN=3")
        .env("CC_KNOWN_WRAPPER_CUSTOM", "nice");
    succeeds(script.env(
        "CC_amdgcn_amd_amdhsa",
        format!("nice {} -DFROM_CC", recorder.clang().display()),
    ));
    let calls = recorder.take().arguments;
    let compile = calls.last().unwrap();
    assert_mentions(compile, &["-DFROM_CC", "-O3", "k.cl"]);
    assert!(!compile.contains(" -g "), "{compile}");
}
