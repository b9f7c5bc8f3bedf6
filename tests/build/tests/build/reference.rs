//! Stages, batches, cut-down libraries and the built-in linker change nothing that is loaded.

use std::path::{Path, PathBuf};

use amdgpu_build::Toolchain;
use build_tests::{DARKTABLE, PIGLIT, SIX_TARGETS, compare_with_clang};

use crate::project::{Project, SAXPY, clang_15, clang_19, clang_22, default_toolchain};

/// These cure the faults that clang 15 to 22 have with loops, so the reference needs them too.
const FOR_LOOPS: &str = "-mllvm -disable-adv-copy-opt";
const FOR_LOOPS_IN_15: &str = "-mllvm -disable-adv-copy-opt -mllvm -disable-machine-sink";
/// This cures those with halves of registers.
const WHOLE_REGISTERS: &str = "-Xclang -target-feature -Xclang -real-true16";

fn sample() -> Vec<Vec<PathBuf>> {
    let darktable = ["negadoctor", "dwt", "bloom"].map(|name| (DARKTABLE, name));
    let piglit = ["calls-struct", "constant-load", "local-memory"].map(|name| (PIGLIT, name));
    let path = |(folder, name)| vec![Path::new(folder).join(format!("{name}.cl"))];
    darktable.into_iter().chain(piglit).map(path).collect()
}

#[track_caller]
fn assert_same(toolchain: &Toolchain, programs: &[Vec<PathBuf>], targets: &[&str], flags: &str) {
    let flags: Vec<_> = flags.split_whitespace().map(String::from).collect();
    let comparison = compare_with_clang(toolchain, programs, targets, &flags);
    assert!(
        comparison.refused.is_empty()
            && comparison.different.is_empty()
            && comparison.same >= programs.len() * targets.len(),
        "{toolchain}: {comparison:#?}"
    );
}

#[test]
fn code_is_plain_clangs_on_every_family() {
    assert_same(&clang_22(), &sample()[..3], &SIX_TARGETS, FOR_LOOPS);
    assert_same(&clang_22(), &sample()[3..], &SIX_TARGETS, WHOLE_REGISTERS);
}

#[test]
fn code_is_plain_clangs_in_other_versions() {
    assert_same(&clang_19(), &sample()[3..], &["gfx1201"], "");
    assert_same(&clang_15(), &sample()[3..], &["gfx90c"], "");
    assert_same(&clang_15(), &sample()[..3], &["gfx90c"], FOR_LOOPS_IN_15);
}

#[test]
fn libraries_follow_flags_as_they_do_in_plain_clang() {
    let flags =
        "-cl-fast-relaxed-math -cl-denorms-are-zero -mwavefrontsize64 -mcode-object-version=5";
    let flags = format!("{flags} {FOR_LOOPS}");
    assert_same(&clang_22(), &sample()[..3], &["gfx1030"], &flags);
}

/// Programs in each language, alone and linked.
fn every_kind_of_program(project: &Project) -> Vec<Vec<PathBuf>> {
    let sum = "float sum = 0; for (int i = 0; i < n; i++) if (x[i] > 0) sum += exp(x[i]);";
    let hip = |name: &str| {
        format!(
            "#include <hip/hip_runtime.h>
            __device__ float table[4] = {{1, 2, 3, 4}};
            template <int N> __global__ void {name}(float *x, int n) {{
                {sum} x[threadIdx.x] = sum * N + table[n & 3];
            }}
            template __global__ void {name}<2>(float *, int);"
        )
    };
    let cpp = format!(
        "template <typename T> T total(global T *x, int n) {{ {sum} return sum; }}
        kernel void k(global float *x, int n) {{ x[get_global_id(0)] = total(x, n); }}"
    );
    let ir = "target triple = \"amdgcn-amd-amdhsa\"
        declare float @_Z3expf(float)
        define amdgpu_kernel void @k(ptr addrspace(1) %x) {
          %old = load float, ptr addrspace(1) %x
          %new = call float @_Z3expf(float %old)
          store float %new, ptr addrspace(1) %x
          ret void
        }";
    let callee = format!("float total(global float *x, int n) {{ {sum} return sum; }}");
    let caller = "float total(global float *, int);
        kernel void k(global float *x, int n) { x[get_global_id(0)] = total(x, n); }";
    let prints = "kernel void say(int n, float x) { printf(\"%d %f\\n\", n, x); }";
    let programs: [&[(&str, &str)]; 9] = [
        &[("saxpy.cl", SAXPY)],
        &[("more.cl", &SAXPY.replace("+=", "-="))],
        &[("k.clcpp", &cpp)],
        &[("a.hip", &hip("first"))],
        &[("b.hip", &hip("second"))],
        &[("k.ll", ir)],
        &[("caller.cl", caller), ("callee.cl", &callee)],
        &[("prints.cl", prints)],
        &[
            ("both.cl", &[caller, prints].concat()),
            ("callee.cl", &callee),
        ],
    ];
    let save = |(name, text): &(&str, &str)| project.file(name, text);
    Vec::from(programs.map(|files| files.iter().map(save).collect()))
}

#[test]
fn every_language_and_kind_of_program_is_plain_clangs() {
    let project = Project::new();
    let programs = every_kind_of_program(&project);
    assert_same(&clang_19(), &programs, &["gfx942"], FOR_LOOPS);
    // Clang 21's fault on gfx11 is cured in every function.
    assert_same(
        &default_toolchain(),
        &programs,
        &["gfx90c", "gfx1201"],
        FOR_LOOPS,
    );
}
