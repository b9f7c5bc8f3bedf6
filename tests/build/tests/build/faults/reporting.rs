//! HIP's `assert` and `printf`, which the build replaces, with every clang.

use std::sync::mpsc;

use amdgpu_build::{Build, CodeObjectVersion, Output, Source};
use amdgpu_launch::sim::Simulator;
use amdgpu_launch::{Arg, ErrorKind};
use amdgpu_object::{CodeObject, Hostcall};

use super::for_each_setting;
use crate::project::{Project, assert_mentions, object};

const CALLER: &str = r#"#include <hip/hip_runtime.h>
__device__ int halve(int);
extern "C" __global__ void k(int *p) {
    __shared__ int halves[128];
    halves[threadIdx.x] = halve(p[threadIdx.x]);
    __syncthreads();
    p[threadIdx.x] = halves[127 - threadIdx.x];
    if (threadIdx.x == 1)
        printf("%s %*d %.1f\n", p[1] ? "some" : "none", 3, p[1], p[1] / 2.0);
}"#;
const CALLEE: &str = "#include <hip/hip_runtime.h>
#include <assert.h>
__device__ __noinline__ int halve(int n) { assert(n % 2 == 0); return n / 2; }";

/// Builds both files, and gives the object and what the kernel prints, or how it fails, on even
/// numbers and then with an odd one.
fn run(build: &mut Build, target: &str) -> (Vec<u8>, [amdgpu_launch::Result<String>; 2]) {
    build.source(Source::string("caller.hip", CALLER));
    build.source(Source::string("callee.hip", CALLEE));
    let output = build.try_compile("kernels").unwrap();
    let gpu = Simulator::new(target).open().unwrap();
    let (sender, printed) = mpsc::channel();
    gpu.on_printf(move |text| _ = sender.send(text.to_owned()));
    let kernel = gpu.load_file(output.path()).unwrap().kernel("k").unwrap();
    let outcomes = [10, 11].map(|special| {
        let mut data = [10; 128];
        data[99] = special;
        let args = &mut [Arg::slice_mut::<i32>(&mut data)];
        // SAFETY: the simulator checks every access.
        unsafe { kernel.launch(gpu.grid(128).workgroup(128), args)? };
        assert_eq!(data, [5; 128]);
        Ok(printed.try_iter().collect())
    });
    (object(&output, target), outcomes)
}

#[test]
fn assert_and_printf_work_across_files() {
    for_each_setting(&["gfx1100"], |setting| {
        let project = Project::new();
        let mut build = setting.build(&project);
        build.code_object_version(match (setting.toolchain.version(), setting.level) {
            (15, _) => CodeObjectVersion::V4,
            (_, 0) => CodeObjectVersion::V5,
            _ => CodeObjectVersion::V6,
        });
        let (elf, [even, odd]) = run(&mut build, setting.target);
        assert_eq!(even.unwrap(), "some   5 2.5\n");
        let error = odd.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Assertion, "{error}");
        let words = ["callee.hip:3:", "`n % 2 == 0`", "halve(int)", "(99, 0, 0)"];
        assert_mentions(error, &words);
        let object = CodeObject::parse(&elf).unwrap();
        let kernel = &object.metadata().unwrap().kernels[0];
        assert_eq!(object.hostcall(kernel), Hostcall::No);
        Vec::new()
    });
}

/// What these kernels print, with one work-item each.
fn printed_by(output: &Output, target: &str, kernels: &[&str]) -> String {
    let gpu = Simulator::new(target).open().unwrap();
    let (sender, printed) = mpsc::channel();
    gpu.on_printf(move |text| _ = sender.send(text.to_owned()));
    let module = gpu.load_file(output.path()).unwrap();
    for name in kernels {
        let kernel = module.kernel(name).unwrap();
        // SAFETY: the simulator checks every access.
        unsafe { kernel.launch(gpu.grid(1), &mut []).unwrap() };
    }
    printed.try_iter().collect()
}

#[test]
fn a_kernel_prints_through_a_pointer_that_another_stored() {
    let text = r#"#include <hip/hip_runtime.h>
        __device__ void greet() { printf("hello\n"); }
        __device__ void (*chosen)();
        extern "C" __global__ void choose() { chosen = greet; }
        extern "C" __global__ void call() { chosen(); }"#;
    let project = Project::new();
    let output = project.compile("gfx1201", "k.hip", text).unwrap();
    assert_eq!(
        printed_by(&output, "gfx1201", &["choose", "call"]),
        "hello\n"
    );
}

#[test]
fn opencl_and_hip_print_into_one_buffer() {
    let opencl = r#"void second(int);
        kernel void k() { printf("1 %d\n", 10); second(20); printf("3 %d\n", 30); }"#;
    let hip = r#"#include <hip/hip_runtime.h>
        extern "C" __device__ void second(int n) { printf("2 %d\n", n); }"#;
    let project = Project::new();
    let mut build = project.build("gfx942");
    build.source(Source::string("k.cl", opencl));
    build.source(Source::string("second.hip", hip)).debug(true);
    let output = build.try_compile("kernels").unwrap();
    assert_eq!(printed_by(&output, "gfx942", &["k"]), "1 10\n2 20\n3 30\n");
}

#[test]
fn ndebug_turns_assertions_off() {
    let project = Project::new();
    let (_, [_, odd]) = run(project.build("gfx803").define("NDEBUG", None), "gfx803");
    assert_eq!(odd.unwrap(), "some   5 2.5\n");
}

#[test]
fn cuda_asserts_traps_and_prints_in_a_loop_with_barriers() {
    let text = r#"#include <assert.h>
        #include <stdio.h>
        extern "C" __global__ void k(int *p) {
            for (int round = 0; round < p[128]; round++) {
                assert(p[threadIdx.x] != 11 || round < 2);
                if (p[threadIdx.x] == 12)
                    __trap();
                __syncthreads();
            }
            if (threadIdx.x == 99)
                printf("%s\n", "done");
        }"#;
    let project = Project::new();
    let output = project.compile("gfx942", "k.cu", text).unwrap();
    let run = |special: i32| {
        let gpu = Simulator::new("gfx942").open()?;
        let (sender, printed) = mpsc::channel();
        gpu.on_printf(move |text| _ = sender.send(text.to_owned()));
        let kernel = gpu.load_file(output.path())?.kernel("k")?;
        let mut data = [10; 129];
        data[99] = special;
        let args = &mut [Arg::slice::<i32>(&data)];
        // SAFETY: the simulator checks every access.
        unsafe { kernel.launch(gpu.grid(128).workgroup(128), args)? };
        amdgpu_launch::Result::<String>::Ok(printed.try_iter().collect())
    };
    assert_eq!(run(10).unwrap(), "done\n");
    assert_mentions(run(11).unwrap_err(), &["k.cu:5:", "(99, 0, 0)"]);
    assert_mentions(
        run(12).unwrap_err(),
        &["trap was reached in `k`", "(99, 0, 0)"],
    );
}
