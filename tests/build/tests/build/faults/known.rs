//! One kernel for each known fault. The right values follow from the OpenCL specification.

use amdgpu_build::Source;
use amdgpu_launch::Arg;

use super::{Program, Setting, TARGETS, for_each_setting, with_default_clang};
use crate::project::{Project, clang_15, clang_22, object};

/// A kernel's body, the words in `p` before it runs, and those that start `p` afterwards.
pub(super) type Case<'a> = (&'a str, &'a [u32], &'a [u32]);

/// Runs each case in one group of `size` work-items. `i` is the global ID, and `n` is `p[0]`.
pub(super) fn check(
    setting: &Setting,
    file_name: &str,
    size: u32,
    cases: &[Case<'_>],
) -> Vec<String> {
    let mut text = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n".to_owned();
    text += "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";
    for (number, (body, ..)) in cases.iter().enumerate() {
        text += &format!(
            "static void body{number}(global uint *p, size_t i, uint n) {{ {body} }}
            kernel void k{number}(global uint *p) {{ body{number}(p, get_global_id(0), p[0]); }}\n"
        );
    }
    let program = Program::new(setting, file_name, &text);
    let mut wrong = Vec::new();
    for (number, (body, before, after)) in cases.iter().enumerate() {
        let mut data = before.to_vec();
        let result = program.run(&format!("k{number}"), [size; 2], &mut data);
        if result.is_err() || !data.starts_with(after) {
            wrong.push(format!("{result:?} {data:x?}, not {after:x?}: {body}"));
        }
    }
    wrong
}

pub(super) fn disassembly(setting: &Setting, text: &str) -> String {
    let project = Project::new();
    let output = setting
        .build(&project)
        .source(Source::string("k.cl", text))
        .compile("kernels");
    let path = project.file("k.co", object(&output, setting.target));
    let mut objdump = std::process::Command::new("llvm-objdump-22");
    test_support::succeeds(objdump.arg("-d").arg(path))
}

#[test]
fn narrow_operands_divide_rightly() {
    let alone: [Case<'_>; 8] = [
        (
            "global char *c = (global char *)p; *(global long *)p = c[i] / c[i + 1];",
            &[0xff80, 7],
            &[128, 0],
        ),
        (
            "global short *s = (global short *)p; *(global long *)p = s[i] / s[i + 1];",
            &[0xffff_8000, 7],
            &[32768, 0],
        ),
        (
            "*(global long *)p = (long)(int)p[i] / (int)p[i + 1];",
            &[1 << 31, u32::MAX],
            &[1 << 31, 0],
        ),
        ("p[0] = (~2u) % ((p[0] & 255) + 1u);", &[6], &[1]),
        (
            "p[i] = (p[i] | ~(uint)(ushort)p[i + 1]) % (uchar)p[i + 2];",
            &[0, 1, 7],
            &[2],
        ),
        (
            "*(global ulong *)p = (ulong)(long)(int)p[i] / 10;",
            &[u32::MAX, 0],
            &[0x9999_9999, 0x1999_9999],
        ),
        ("p[i] = (p[i] >> 8) % 3;", &[0xffff_fe00], &[2]),
        (
            "typedef unsigned _BitInt(24) U; p[i] = (U)p[i] % (U)p[i + 1];",
            &[0xff_fffe, 3],
            &[2],
        ),
    ];
    let in_threes: [Case<'_>; 2] = [
        (
            "p[i] = (p[i] >> 8) % get_local_size(0);",
            &[0xffff_fe00; 3],
            &[2; 3],
        ),
        (
            "p[i] = (get_local_id(0) - 1) % get_local_size(0);",
            &[9; 3],
            &[0, 0, 1],
        ),
    ];
    for_each_setting(&TARGETS, |setting| {
        [
            check(setting, "k.cl", 1, &alone),
            check(setting, "k.cl", 3, &in_threes),
        ]
        .concat()
    });
}

/// Some faults of the division in `float` need a reciprocal that is as inexact as hardware's. The
/// simulator's is exact, so this looks for that division's `v_trunc_f32` instead.
#[test]
fn numerators_of_23_bits_are_not_divided_in_float() {
    let text = "kernel void k(global uint *p) {
        size_t i = get_local_id(0);
        p[i] = (p[i] >> 9) / (p[i + 64] & 255);
        p[i + 128] = ((int)p[i + 128] >> 8) % ((int)p[i + 192] >> 20);
    }";
    for_each_setting(&["gfx90c"], |setting| {
        let code = disassembly(setting, text);
        assert!(code.contains("v_rcp_"), "{code}");
        let faulty = code.lines().filter(|line| line.contains("v_trunc_f32"));
        faulty.map(str::to_owned).collect()
    });
}

#[test]
fn gfx8_saturates() {
    let cases: [Case<'_>; 7] = [
        ("p[i] = p[i] > 1000 ? p[i] - 1000 : 0;", &[3], &[0]),
        ("p[i] = add_sat(p[i], 1000u);", &[!3], &[u32::MAX]),
        (
            "uint m = max(p[i], 1000u); p[1] = m; p[0] = m - 1000;",
            &[3, 0],
            &[0, 1000],
        ),
        (
            "uint m = min(p[i], 1000u); p[1] = m; p[0] = 1000 - m;",
            &[5000, 0],
            &[0, 1000],
        ),
        ("p[i] = (p[i] ^ 0x80000000) & (int)p[i] >> 31;", &[3], &[0]),
        ("p[0] = clz((ulong)as_float(n));", &[0], &[64]),
        ("p[0] = ctz((ulong)as_float(n));", &[0], &[64]),
    ];
    for_each_setting(&["gfx803"], |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn aligned_triples_of_halves_leave_the_fourth_alone() {
    const OLD: u32 = 0xaaaa_aaaa;
    // 1, 2 and 3 as halves. Rounding up gives the half that is just above 1.
    const STORED: &[u32] = &[OLD, OLD, 0x4000_3c00, 0xaaaa_4200];
    const ROUNDED_UP: &[u32] = &[OLD, OLD, 0x4000_3c01, 0xaaaa_4200];
    let mut bodies = Vec::new();
    for ty in ["float3", "double3"] {
        for rounding in ["", "_rte", "_rtz", "_rtn", "_rtp"] {
            let store = format!("vstorea_half3{rounding}(({ty})(1.0001f, 2, 3), 1,");
            let expected = if rounding == "_rtp" {
                ROUNDED_UP
            } else {
                STORED
            };
            bodies.push((format!("{store} (global half *)p);"), expected));
            let private = format!(
                "uint4 t = *(global uint4 *)p; {store} (private half *)&t); *(global uint4 *)p = t;"
            );
            bodies.push((private, expected));
        }
    }
    let cases = bodies
        .iter()
        .map(|(body, after)| (&**body, &[OLD; 4][..], *after));
    let cases: Vec<_> = cases.collect();
    // The buffer ends with the third half, so the simulator reports a fourth.
    let text = "kernel void k(global half *p) {
        local ulong t[2];
        vstorea_half3(vloada_half3(1, p) * 2, 1, (local half *)t);
        vstorea_half3(vloada_half3(1, (local half *)t) + vload_half3(0, p), 1, p);
    }";
    for_each_setting(&["gfx90c"], |setting| {
        let mut wrong = check(setting, "k.cl", 1, &cases);
        let mut halves = [0, 0, 0, 0, 0x3c00, 0x4000, 0x4200u16];
        let result = Program::new(setting, "k.cl", text).run("k", [1; 2], &mut halves);
        if result.is_err() || halves[4..] != [0x4000, 0x4400, 0x4600] {
            wrong.push(format!("{result:?} {halves:x?}"));
        }
        wrong
    });
}

#[test]
fn a_lane_keeps_the_values_with_which_it_left_a_loop() {
    let text = "
        #define START uint id = get_local_id(0), x = in[id];
        kernel void copied(global uint *out, constant uint *in, uint n) {
            START
            float2 v = n;
            for (uint i = 0; i < n; i++) {
                v = (float2)(as_float(in[(uint)v.y & 63] & 0xfffff | 0x40000000), v.x + i);
                if (i == x % 11) { out[64 + id] = i; break; }
            }
            uint r = as_uint(v.x);
            for (uint j = 0; j < x % 4; j++) r = r * in[j] + 1;
            out[id] = r;
        }
        kernel void sunk(global uint *out, constant uint *in, uint n) {
            START
            float f = n;
            uint r = 0;
            for (uint i = 0; i < n; i++) {
                r = (ushort)((as_uint(f) >> 20) + i);
                float next = popcount(r * 77 + i);
                if ((x >> i & 3) == 0) break;
                f = next;
            }
            if (x & 64) { out[64 + id] = 1; r = in[x & 63]; }
            out[id] = r;
        }";
    const N: u32 = 9;
    let input: [u32; 64] = std::array::from_fn(|i| (i as u32 + 1).wrapping_mul(0x9e37_79b1) >> 7);
    let copied = |x: u32| {
        let mut v = [N as f32; 2];
        for i in 0..N {
            let bits = input[v[1] as usize & 63] & 0xfffff | 0x4000_0000;
            v = [f32::from_bits(bits), v[0] + i as f32];
            if i == x % 11 {
                break;
            }
        }
        let factors = &input[..x as usize % 4];
        (factors.iter()).fold(v[0].to_bits(), |r, by| r.wrapping_mul(*by).wrapping_add(1))
    };
    let sunk = |x: u32| {
        let mut f = N as f32;
        let mut r = 0;
        for i in 0..N {
            r = (f.to_bits() >> 20) + i;
            if x >> i & 3 == 0 {
                break;
            }
            f = (r * 77 + i).count_ones() as f32;
        }
        if x & 64 == 0 {
            r
        } else {
            input[x as usize & 63]
        }
    };
    let kernels = [("copied", input.map(copied)), ("sunk", input.map(sunk))];
    for_each_setting(&["gfx90c"], |setting| {
        let program = Program::new(setting, "k.cl", text);
        let mut wrong = Vec::new();
        for (name, expected) in &kernels {
            let mut out = [0u32; 128];
            let kernel = program.module.kernel(name).unwrap();
            let grid = program.gpu.grid(64).workgroup(64);
            let args = &mut [Arg::slice_mut(&mut out), Arg::slice(&input), Arg::value(&N)];
            // SAFETY: the simulator checks every access.
            unsafe { kernel.launch(grid, args) }.unwrap();
            if !out.starts_with(expected) {
                wrong.push(format!("{name}: {out:x?}"));
            }
        }
        wrong
    });
}

#[test]
fn a_wave_may_span_the_rows_of_a_partial_group() {
    let text = "__attribute__((reqd_work_group_size(64, 4, 1))) kernel void k(global uint *p) {
        uint x = get_local_id(0), y = get_local_id(1);
        p += 3 * (y * 40 + x);
        p[0] = work_group_scan_exclusive_add(1u);
        p[1] = __builtin_amdgcn_readfirstlane(y);
        p[2] = __builtin_amdgcn_readfirstlane(x >> 5);
    }";
    // Waves of 32 take the work-items in order.
    let first = |item: u32| item / 32 * 32;
    let expected = (0..120).flat_map(|i| [i, first(i) / 40, (first(i) % 40) >> 5]);
    let expected: Vec<u32> = expected.collect();
    for_each_setting(&["gfx1100"], |setting| {
        let program = Program::new(setting, "k.cl", text);
        let kernel = program.module.kernel("k").unwrap();
        let mut data = [0u32; 360];
        let grid = program.gpu.grid([40, 3]);
        // SAFETY: the simulator checks every access.
        let result = unsafe { kernel.launch(grid, &mut [Arg::slice_mut(&mut data)]) };
        if result.is_ok() && data[..] == expected {
            return Vec::new();
        }
        vec![format!("{result:?} {data:?}")]
    });
}

/// Clang 15 takes the headers of HIP 5.2.
#[test]
fn hip_halves_sums_and_rounds_as_asked() {
    let text = r#"#include <hip/hip_runtime.h>
        #define EACH_WAY(name, x) *p++ = name##_rd(x); *p++ = name##_ru(x); *p++ = name##_rz(x);
        extern "C" __global__ void k(double *p) {
            int one = p[0], most = 0x7fffffff * one;
            *p++ = __hadd(10 * one, -21);
            *p++ = __rhadd(most, most - 1);
            *p++ = __uhadd(-one, -3u);
            *p++ = __urhadd(-one, -2u);
            EACH_WAY(__double2float, -16777217.0 * one)
            EACH_WAY(__int2float, -16777217 * one)
            EACH_WAY(__ll2float, -16777217ll * one)
            EACH_WAY(__uint2float, 16777219u * one)
            EACH_WAY(__ull2float, 16777219ull * one)
            EACH_WAY(__ll2double, -9007199254740993ll * one)
            EACH_WAY(__ull2double, 9007199254740995ull * one)
            EACH_WAY(__ull2float, ~0ull * one)
            EACH_WAY(__double2float, 1e300 * one)
            EACH_WAY(__int2float, 3 * one)
        }"#;
    // Past these, floats and doubles are 2 apart.
    let [float, double] = [24, 53].map(|bits| (1u64 << bits) as f64);
    let negative = |edge: f64| [-edge - 2., -edge, -edge];
    let positive = |edge: f64| [edge + 2., edge + 4., edge + 2.];
    let mut expected = vec![-6., 2147483647., 4294967294., 4294967295.];
    expected.extend([negative(float); 3].concat());
    expected.extend([positive(float); 2].concat());
    expected.extend([negative(double), positive(double)].concat());
    let below = |x: f32| f64::from(x.next_down());
    let top = u64::MAX as f32;
    expected.extend([below(top), top.into(), below(top)]);
    expected.extend([f32::MAX, f32::INFINITY, f32::MAX, 3., 3., 3.].map(f64::from));
    for toolchain in [clang_15(), clang_22()] {
        let setting = Setting {
            toolchain,
            level: 3,
            target: "gfx90c",
        };
        let mut data = [1f64; 34];
        let program = Program::new(&setting, "k.hip", text);
        program.run("k", [1; 2], &mut data).unwrap();
        assert_eq!(data[..], expected, "{}", setting.toolchain);
    }
}

#[test]
fn each_lane_picks_its_own_element_of_a_shared_vector() {
    let text = "kernel void loaded(global int *o, global const int8 *w, int8 v) { o[get_local_id(0)] = (*w)[o[get_local_id(0)]]; }
        kernel void passed(global int *o, global const int8 *w, int8 v) { o[get_local_id(0)] = v[o[get_local_id(0)]]; }
        kernel void floats(global int *o, global const int8 *w, int8 v) {
            o[get_local_id(0)] = as_int(as_float8(*w)[o[get_local_id(0)]]);
        }
        kernel void stored(global int *o, global const int8 *w, int8 v) {
            int a[8];
            vstore8(*w, 0, a);
            o[get_local_id(0)] = a[o[get_local_id(0)]];
        }";
    let values = [10, 11, 12, 13, 14, 15, 16, 17i32];
    with_default_clang("gfx1100", |setting| {
        let program = Program::new(setting, "k.cl", text);
        let mut wrong = Vec::new();
        for name in ["loaded", "passed", "floats", "stored"] {
            let mut data = [7, 0, 2, 5i32];
            let args = &mut [
                Arg::slice_mut(&mut data),
                Arg::slice(&values).untyped(),
                Arg::value(&values),
            ];
            let kernel = program.module.kernel(name).unwrap();
            // SAFETY: the simulator checks every access.
            unsafe { kernel.launch(program.gpu.grid(4), args) }.unwrap();
            if data != [17, 10, 12, 15] {
                wrong.push(format!("{name}: {data:?}"));
            }
        }
        wrong
    });
}
