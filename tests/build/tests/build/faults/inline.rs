//! C's `inline` functions, whose definitions clang drops or never makes.

use amdgpu_build::{Build, Source};
use amdgpu_launch::sim::Simulator;

use super::{Program, for_each_setting};
use crate::project::Project;

fn run(build: &Build, kernels: &[&str], data: &mut [u32]) {
    let output = build.try_compile("kernels").unwrap();
    let gpu = Simulator::new("gfx900").open().unwrap();
    let module = gpu.load_file(output.path()).unwrap();
    let program = Program { gpu, module };
    for kernel in kernels {
        program.run(kernel, [1; 2], data).unwrap();
    }
}

#[test]
fn every_kind_of_inline_function_links() {
    let kinds = "
        inline uint plain(uint n) { return n + 1; }
        inline __attribute__((noinline)) uint apart(uint n) { return n + 2; }
        extern inline uint exported(uint n) { return n + 3; }
        static inline uint own(uint n) { return n + 4; }
        __inline__ __attribute__((overloadable)) uint twice(uint n) { return n + 5; }
        inline __attribute__((overloadable)) uint twice(float n) { return n + 6; }
        extern inline kernel void k(global uint *p) {
            p[0] = plain(p[0]) + apart(p[0]) + exported(p[0]) + own(p[0]);
            p[1] = twice(p[1]) * twice((float)p[1]);
        }";
    // The optimiser never inlines all the calls of a recursive function.
    let left_over = "
        inline uint fibonacci(uint n);
        inline uint sum(uint n) { return fibonacci(n - 1) + fibonacci(n - 2); }
        inline uint fibonacci(uint n) { return n < 2 ? n : sum(n); }
        kernel void k(global uint *p) { p[0] = fibonacci(p[0]); }";
    let only_extern = "extern inline kernel void k(global uint *p) { p[0] = 3; }";
    for_each_setting(&["gfx90c"], |setting| {
        let mut wrong = Vec::new();
        for (text, right) in [
            (kinds, [50, 42]),
            (left_over, [55, 1]),
            (only_extern, [3, 1]),
        ] {
            let mut data = [10u32, 1];
            let result = Program::new(setting, "k.cl", text).run("k", [1; 2], &mut data);
            if result.is_err() || data != right {
                wrong.push(format!("{result:?} {data:?}: {text}"));
            }
        }
        wrong
    });
}

#[test]
fn files_that_call_each_other_keep_their_own_inline_functions() {
    let first = "
        inline uint number(void) { return 1; }
        extern inline uint shared(void) { return number() * 10; }
        kernel void a(global uint *p) { p[0] = number(); }";
    let second = "
        inline uint number(void) { return 2; }
        uint shared(void);
        kernel void b(global uint *p) { p[1] = number() + shared(); }";
    for level in ["-O0", "-O3"] {
        let project = Project::new();
        let mut build = project.build("gfx900");
        build.flag(level).flags(["-Wall", "-Werror"]);
        build.source(Source::string("a.cl", first));
        build.source(Source::string("b.cl", second));
        let mut data = [0; 2];
        run(&build, &["a", "b"], &mut data);
        assert_eq!(data, [1, 12], "{level}");
    }
}
