//! A name in a whole-bundle module keeps its meaning as kernels and structs come and go.

use std::process::Command;

use test_support::{Consumer, fails, succeeds};

const TEMPLATES: &str = "
#include <hip/hip_runtime.h>
template <int N> __device__ int op(int x) { return 10 * x + N; }
template <int (*F)(int)> __global__ void apply(int *out) { *out = F(4); }
template <int (*F)(int)> struct Twice { static __device__ int run(int x) { return F(F(x)); } };
template <typename T> __global__ void run(int *out) { *out = T::run(0); }
template <int N> __global__ void put(int *out) { *out = N; }
template __global__ void apply<op<1>>(int *);
template __global__ void apply<op<2>>(int *);
template __global__ void run<Twice<op<2>>>(int *);
template __global__ void put<1>(int *);
__global__ void twin(int *out) { *out = 7; }
namespace old { struct Pair { int a, b; }; __global__ void second(Pair p, int *out) { *out = p.b; } }
";

/// Each of these sorts before its namesake.
const MORE: &str = "
template __global__ void apply<op<0>>(int *);
template __global__ void run<Twice<op<1>>>(int *);
template __global__ void put<-1>(int *);
";
const NAMESAKES: &str = "
__global__ void twin(char *out) { *out = 8; }
namespace a { struct Pair { int b, a; }; __global__ void other(Pair p) {} }
";

fn main_with(calls: &[&str]) -> String {
    let calls: String = calls
        .iter()
        .map(|call| format!("unsafe {{ {call} }}.unwrap(); print!(\"{{}} \", out[0]);"))
        .collect();
    format!(
        "amdgpu_launch::kernel!(mod k);
        amdgpu_launch::kernel!(#[symbol = \"apply<op<2>>\"] pub by_symbol);
        fn main() {{
            let gpu = amdgpu_launch::Device::open().unwrap();
            let (grid, mut out) = (gpu.grid(1), [0]);
            {calls}
        }}"
    )
}

#[test]
fn adding_a_kernel_never_makes_a_name_mean_another() {
    let consumer = Consumer::new("renumbered");
    consumer.build_script(r#"Build::new().targets(["gfx90c"]).file("k.hip").compile("k");"#);
    let output = || succeeds(Command::new(consumer.build()).env("AMDGPU_BACKEND", "sim"));
    let calls = [
        "k::apply_op_1(grid, &mut out)",
        "k::apply_op_2(grid, &mut out)",
        "by_symbol(grid, &mut out)",
        "k::run_Twice_op_2(grid, &mut out)",
        "k::put_1(grid, &mut out)",
        "k::twin(grid, &mut out)",
        "k::twin_53a83c16(grid, &mut out)",
        "k::old_second(grid, k::Pair { a: 5, b: 6 }, &mut out)",
    ];
    consumer.file("src/main.rs", main_with(&calls));
    for source in [TEMPLATES.to_owned(), format!("{TEMPLATES}{MORE}")] {
        consumer.file("k.hip", source);
        assert_eq!(output(), "41 42 42 22 1 7 7 6 ");
    }

    consumer.file("k.hip", format!("{TEMPLATES}{NAMESAKES}"));
    let errors = fails(&mut consumer.cargo("check"));
    for words in [
        "`twin` would name several kernels",
        "`twin_53a83c16` for kernel void twin(global int* out)",
        "`Pair`",
    ] {
        assert!(errors.contains(words), "{errors}");
    }
    let calls = [
        calls[6],
        "k::old_second(grid, k::Pair_e95a02f2 { a: 5, b: 6 }, &mut out)",
    ];
    consumer.file("src/main.rs", main_with(&calls));
    assert_eq!(output(), "7 6 ");
}
