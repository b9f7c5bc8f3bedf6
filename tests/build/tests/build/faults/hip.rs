//! Faults that HIP sources meet, most of them in its headers.

use super::{Program, Setting, for_each_clang, for_each_setting, with_default_clang};
use crate::project::default_toolchain;

/// The values of `expressions` in lane 57 of a HIP kernel, where `one` is an `int` that is not constant.
fn hip_values(setting: &Setting, start: &str, expressions: &[&str]) -> Vec<f64> {
    let text = format!(
        "#define HIP_ENABLE_WARP_SYNC_BUILTINS\n#include <hip/hip_runtime.h>\n{start}
        extern \"C\" __global__ void k(double *p) {{
            int one = p[0];
            double values[] = {{ double({}) }};
            if (threadIdx.x == 57) for (double value : values) *++p = value;
        }}",
        expressions.join("), double(")
    );
    let mut data = vec![1.; expressions.len() + 1];
    let program = Program::new(setting, "k.hip", &text);
    program.run("k", [64; 2], &mut data).unwrap();
    data.split_off(1)
}

/// The cases that are off by more than `tolerance` of their right value.
fn check_hip(setting: &Setting, start: &str, tolerance: f64, cases: &[(&str, f64)]) -> Vec<String> {
    let expressions: Vec<_> = cases.iter().map(|case| case.0).collect();
    let found = hip_values(setting, start, &expressions);
    let mut wrong = Vec::new();
    for (&(expression, right), found) in cases.iter().zip(found) {
        if !(found == right || (found / right - 1.).abs() <= tolerance) {
            wrong.push(format!("{expression} is {found:e}, not {right:e}"));
        }
    }
    wrong
}

/// The special functions' values are SciPy's.
#[test]
fn hip_maths_is_stable_and_stays_in_range() {
    let start = "#include <hip/hip_bfloat16.h>
        #include <hip/hip_complex.h>
        #define COMPLEX(x, y) make_hipFloatComplex(x * one, y)
        template <class T> __device__ const T *sides(T unit, T (&&both)[2] = {}) {
            return both[0] = 3 * unit, both[1] = -4 * unit, both;
        }";
    let cases = [
        ("jnf(10, 1.5f * one)", 1.474326907804e-08),
        ("jnf(3, -20.5f * one)", 1.561188481821e-01),
        ("jn(20, 1.5 * one)", 1.268997218933e-21),
        ("jn(101, -100.5 * one)", -8.668534754588e-02),
        ("jn(-3, 2.0 * one)", -1.289432494744e-01),
        ("yn(-3, 2.0 * one)", 1.127783776840e+00),
        ("cyl_bessel_i1(-90.0 * one)", -5.110606815257e+37),
        ("cyl_bessel_i1f(-9 * one)", -1.030914722517e+03),
        ("tgammaf(-33.5f * one)", 6.227609042536e-38),
        ("1 / expm1f(-0.f * one)", f64::NEG_INFINITY),
        ("1 / expm1(-0. * one)", f64::NEG_INFINITY),
        ("1 / sinpif(one)", f64::INFINITY),
        (
            "({ double s, c; sincospi(one / 2., &s, &c); 1 / c; })",
            f64::INFINITY,
        ),
        ("__builtin_powif(-2 * one, 3 * one)", -8.),
        ("jn(2, one - 1.0)", 0.),
        ("hip_bfloat16(NAN * one) <= hip_bfloat16(1)", 0.),
        ("hip_bfloat16(NAN * one) >= hip_bfloat16(1)", 0.),
        ("yn(5, one - 1.0)", f64::NEG_INFINITY),
        ("ynf(40, 1e-20f * one)", f64::NEG_INFINITY),
        ("normf(2, sides(1e30f * one))", 5e30),
        ("rnorm(2, sides(1e-200 * one))", 2e199),
        ("std::scalbln(1.0, -(1l << 32) * one)", 0.),
        ("hipCabsf(COMPLEX(3e30f, 4e30f))", 5e30),
        ("hipCdivf(COMPLEX(1, 2), COMPLEX(3e-30f, 4e-30f)).y", 8e28),
        (
            "__fadd_rn(__fmul_rn(one + 0x1p-12f, one + 0x1p-12f), -1)",
            1. / 2048.,
        ),
        ("__frsqrt_rn(0x1p-140f * one)", 2f64.powi(70)),
    ];
    for_each_setting(&["gfx90c"], |setting| {
        check_hip(setting, start, 2e-7, &cases)
    });
}

/// The right values are those of C's `cabs` and its kin, through NumPy.
#[test]
fn complex_functions_keep_their_range_digits_and_branches() {
    let start = "#include <complex>\n#define Z(x, y) std::complex<float>(x * one, y)";
    let cases = [
        ("abs(Z(INFINITY, 1))", f64::INFINITY),
        (
            "abs(std::complex<double>(NAN, -INFINITY * one))",
            f64::INFINITY,
        ),
        ("log(Z(1, INFINITY)).real()", f64::INFINITY),
        ("abs(Z(3, 4))", 5.),
        ("sqrt(Z(-4, -0.f)).imag()", -2.00000000e+00),
        ("sqrt(Z(3e38f, 3e38f)).real()", 1.90297671e+19),
        ("tanh(Z(100, 0)).real()", 1.00000000e+00),
        ("tan(Z(1, 100)).imag()", 1.00000000e+00),
        ("exp(Z(89, 1)).real()", 2.42574816e+38),
        ("cos(Z(1, -89)).imag()", 1.88893946e+38),
        ("sinh(Z(0.5f, 2)).real()", -2.16852163e-01),
        ("log(Z(1, 0x1p-10f)).real()", 4.76836931e-07),
        ("asin(Z(-0.5f, 1e10f)).imag()", 2.37189981e+01),
        ("acos(Z(2, -0.f)).imag()", 1.31695790e+00),
        ("atan(Z(1e25f, 1)).real()", 1.57079633e+00),
        ("asinh(Z(-1e4f, 1)).real()", -9.90348756e+00),
        ("acosh(Z(-2, 0.5f)).imag()", 2.86383840e+00),
        ("atanh(Z(1e-8f, 0)).real()", 9.99999994e-09),
    ];
    for_each_clang(&["gfx90c"], |setting| {
        check_hip(setting, start, 1e-6, &cases)
    });
}

#[test]
fn hip_integers_and_masks_keep_all_their_bits() {
    let start = "#include <hip/hip_cooperative_groups.h>
        using namespace cooperative_groups;
        __device__ thread_group any(thread_group group) { return group; }
        __device__ int among_odd() {
            return threadIdx.x % 2 ? tiled_partition(coalesced_threads(), 8).shfl(int(threadIdx.x), 1) : 0;
        }";
    let cases = [
        ("__sad(2000000000 * one, -2000000000, 1)", 4_000_000_001.),
        ("__umul24(0x10000 * one, 0x8000)", 2_147_483_648.),
        (
            "({ __shared__ volatile char flag; extern __shared__ char rest[]; flag = 1; size_t(rest + one - flag) % 16; })",
            0.,
        ),
        ("__fns64(~0ull, 40 * one, 0)", 40.),
        ("__fns64(0xffffffff, 40 * one, 0)", -1.),
        ("__fns64(~0ull, 40 * one, -3)", 38.),
        ("__bitextract_u32(0xabcd0000, 24 * one, 16)", 171.),
        ("__bitextract_u64(0xabull << 56, 56 * one, 16)", 171.),
        ("__bitinsert_u32(0, ~0u, 0, 31 * one)", i32::MAX.into()),
        ("tiled_partition(coalesced_threads(), 8).size()", 8.),
        ("tiled_partition(coalesced_threads(), 8).thread_rank()", 1.),
        ("tiled_partition(any(coalesced_threads()), 16).size()", 16.),
        (
            "tiled_partition(any(coalesced_threads()), 16).thread_rank()",
            9.,
        ),
        (
            "tiled_partition(any(this_thread_block()), 4).thread_rank()",
            1.,
        ),
        ("any(coalesced_threads()).size() == warpSize", 1.),
        ("this_thread().thread_rank()", 0.),
        ("among_odd()", 51.),
    ];
    for_each_clang(&["gfx90c", "gfx1100"], |setting| {
        check_hip(setting, start, 0., &cases)
    });
}

#[test]
fn hip_narrows_once_and_saturates_on_every_gpu() {
    let start = "#include <hip/hip_bf16.h>
        #include <hip/hip_fp8.h>
        using Brain = __hip_bfloat16;
        #ifdef __gfx942__
        #define FP8(name) __hip_##name##_fnuz
        #else
        #define FP8(name) __hip_##name
        #endif";
    for (target, largest) in [("gfx942", 240.), ("gfx1100", 448.), ("gfx1201", 448.)] {
        let cases = [
            // Each is just above a tie, whose even side is below.
            ("float(Brain(1.00390625 + 1e-10 * one))", 1.0078125),
            ("float(Brain() = 0x1010001 * one)", 16_908_288.),
            (
                "float(__hfma(Brain(1.0625f * one), Brain(1.0625f), Brain(1e-20f)))",
                1.1328125,
            ),
            ("FP8(fp8_e4m3)(INFINITY * one)", largest),
            ("FP8(fp8_e5m2)(-INFINITY * one)", -57344.),
            ("isnan(float(FP8(fp8_e4m3)(NAN * one)))", 1.),
            (
                "float2(FP8(fp8x2_e4m3)(float2(1, -1e3f * one))).y",
                -largest,
            ),
            ("float2(FP8(fp8x2_e5m2)(float2(1e6f * one, 1))).x", 57344.),
            ("(unsigned short)FP8(fp8_e4m3)(-3 * one)", 0.),
            ("bool(FP8(fp8_e4m3)(0.25f * one))", 1.),
        ];
        let setting = Setting {
            toolchain: default_toolchain(),
            level: 3,
            target,
        };
        assert_eq!(check_hip(&setting, start, 0., &cases), [""; 0], "{target}");
    }
}

#[test]
fn hip_matches_bits_and_numbers_the_parts_of_a_group() {
    let start = "#include <hip/hip_cooperative_groups.h>
        using namespace cooperative_groups;
        #define SIXTEEN tiled_partition<16>(this_thread_block())";
    let cases = [
        ("__popcll(__match_any_sync(~0ull, NAN * one))", 64.),
        ("__popcll(__match_any(threadIdx.x % 4 ? 0.0 : -0.0))", 48.),
        (
            "tiled_partition(coalesced_threads(), 8).meta_group_rank()",
            7.,
        ),
        ("binary_partition(SIXTEEN, threadIdx.x % 4).size()", 12.),
        (
            "binary_partition(SIXTEEN, threadIdx.x % 4).meta_group_size()",
            2.,
        ),
        (
            "binary_partition(coalesced_threads(), threadIdx.x % 2).meta_group_rank()",
            1.,
        ),
    ];
    let setting = Setting {
        toolchain: default_toolchain(),
        level: 3,
        target: "gfx90c",
    };
    assert_eq!(check_hip(&setting, start, 0., &cases), [""; 0]);
}

#[test]
fn a_vote_in_a_branch_counts_only_its_lanes() {
    let start =
        "#define AGAIN(e) [] { int all = e; return all * 100 + (threadIdx.x % 2 ? e : 0); }()";
    let cases = [
        ("AGAIN(__popcll(__ballot(1)))", 6432.),
        ("AGAIN(__popcll(__ballot(threadIdx.x < 40)))", 4020.),
        (
            "AGAIN(__popcll(__builtin_amdgcn_fcmpf(threadIdx.x, 40, 4)))",
            4020.,
        ),
        ("AGAIN(__popcll(__builtin_amdgcn_read_exec()))", 6432.),
        (
            "AGAIN(__builtin_amdgcn_readfirstlane(int(threadIdx.x) + 1))",
            102.,
        ),
    ];
    for_each_setting(&["gfx90c"], |setting| check_hip(setting, start, 0., &cases));
}

#[test]
fn a_function_with_a_built_ins_name_is_the_programs_own() {
    let start = "__device__ float mad(float sum, float a, float b) { return sum + a * b; }
        __device__ float pown(float x, int n) { return x * n; }
        __device__ double rootn(double x, int n) { return x + n; }";
    let cases = [
        ("mad(2 * one, 3, 5)", 17.),
        ("mad(0, 3 * one, 5)", 15.),
        ("pown(5 * one, 2)", 10.),
        ("rootn(3 * one, 1)", 4.),
    ];
    for_each_clang(&["gfx90c"], |setting| check_hip(setting, start, 0., &cases));
}

/// A bfloat16 has 8 bits, so each integer is just past a tie, and its `float` is on it.
#[test]
fn bfloat16_and_sincos_built_ins_are_exact() {
    let start = "#define BF(x) float(__bf16(x))";
    let cases = [
        ("BF(0x1010001 * one)", f64::from(0x102_0000)),
        ("BF(-0x1010001 * one)", f64::from(-0x102_0000)),
        ("BF(0x1010000 * one)", f64::from(0x100_0000)),
        ("BF(0x80800001u * one)", f64::from(0x8100_0000u32)),
        (
            "BF(-0x4040000000000001l * one)",
            -0x4080_0000_0000_0000i64 as f64,
        ),
        ("BF(0x10100000001ul * one)", 0x102_0000_0000u64 as f64),
        ("BF(255 * one)", 255.),
        ("__builtin_tanf(one)", 1f64.tan()),
        (
            "float(__builtin_elementwise_pow(__bf16(-2 * one), __bf16(3 * one)))",
            -8.,
        ),
        (
            "({ float s, c; __builtin_sincosf(1e6f * one, &s, &c); s / c; })",
            1e6f64.tan(),
        ),
    ];
    with_default_clang("gfx1100", |setting| match setting.toolchain.version() {
        // These have no arithmetic on `__bf16`, or no `sincos`.
        ..20 => Vec::new(),
        _ => check_hip(setting, start, 1e-6, &cases),
    });
}

#[test]
fn a_block_counts_without_its_first_wave() {
    let text = "#include <hip/hip_runtime.h>
        extern \"C\" __global__ void k(int *p) {
            if (threadIdx.x < p[0]) return;
            int odd = __syncthreads_count(threadIdx.x % 2), any = __syncthreads_or(0), all = __syncthreads_and(1);
            if (threadIdx.x == 255) p[1] = odd, p[2] = any, p[3] = all;
        }";
    for_each_clang(&["gfx1100"], |setting| {
        let mut data = [64, -1, -1, -1];
        let run = Program::new(setting, "k.hip", text).run("k", [256; 2], &mut data);
        let is_wrong = run.is_err() || data != [64, 96, 0, 1];
        Vec::from_iter(is_wrong.then(|| format!("{run:?} {data:?}")))
    });
}

#[test]
fn atomic_additions_of_floats_happen_one_by_one() {
    let text = "#include <hip/hip_runtime.h>
        extern \"C\" __global__ void k(float *p) {
            __shared__ float sum;
            if (threadIdx.x == 0) sum = p[1];
            __syncthreads();
            if (threadIdx.x < 2) atomicAdd(p, 3e38f);
            atomicAdd(&sum, 1);
            __syncthreads();
            if (threadIdx.x == 0) p[1] = sum;
        }";
    for_each_clang(&["gfx90a"], |setting| {
        let mut data = [-3e38, 16_777_216f32];
        let run = Program::new(setting, "k.hip", text).run("k", [64; 2], &mut data);
        let is_wrong = run.is_err() || data != [3e38, 16_777_216.];
        Vec::from_iter(is_wrong.then(|| format!("{run:?} {data:?}")))
    });
}
