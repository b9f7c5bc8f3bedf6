//! Single expressions whose value the optimiser or the back end changes when it rewrites them.

use super::known::{Case, check, disassembly};
use super::{Program, for_each_setting, with_default_clang};
use crate::project::Project;

#[test]
fn a_source_still_finds_the_built_ins_of_its_target() {
    let cases: [Case<'_>; 2] = [
        (
            "\n#if __has_builtin(__builtin_amdgcn_udot4)\n p[0] = 1;\n#endif\n",
            &[0],
            &[1],
        ),
        (
            r#"__asm("v_dot4_u32_u8 %0, %1, %1, 0" : "=v"(p[i]) : "v"(n));"#,
            &[0x0102_0304],
            &[1 + 4 + 9 + 16],
        ),
    ];
    for_each_setting(&["gfx906"], |setting| {
        cases
            .map(|case| check(setting, "k.cl", 1, &[case]))
            .concat()
    });
}

/// The values are those of the OpenCL specification's section on edge cases.
#[test]
fn powers_and_roots_keep_their_edge_cases() {
    let [minus_zero, minus_two, minus_infinity] = [-0.0, -2.0, f32::NEG_INFINITY].map(f32::to_bits);
    let [one, infinity] = [1.0, f32::INFINITY].map(f32::to_bits);
    let cases: [Case<'_>; 10] = [
        ("p[0] = isnan(powr(as_float(n), 2.0f));", &[minus_two], &[1]),
        ("p[0] = isnan(powr(as_float(n), 0.0f));", &[0], &[1]),
        (
            "float y = 1; p[0] = isnan(powr(as_float(n), y));",
            &[minus_two],
            &[1],
        ),
        (
            "p[0] = isnan(powr((float2)as_float(n), (float2)-1).y);",
            &[minus_two],
            &[1],
        ),
        (
            "p[0] = as_uint(rootn(as_float(n), 2));",
            &[minus_zero],
            &[0],
        ),
        (
            "p[0] = as_uint(rootn(as_float(n), -2));",
            &[minus_zero],
            &[infinity],
        ),
        (
            "p[0] = as_uint(pow(as_float(n), 0.5f));",
            &[minus_infinity],
            &[infinity],
        ),
        (
            "p[0] = as_uint(pow(as_float(n), -0.5f));",
            &[minus_zero],
            &[infinity],
        ),
        (
            "p[0] = as_uint(pow(fabs(as_float(n)), as_float(p[1])));",
            &[0, 0],
            &[one],
        ),
        // The optimiser calls only those functions that the module has.
        (
            "p[0] = as_uint(sqrt(as_float(n)) * rsqrt(as_float(p[1])));",
            &[0, one],
            &[0],
        ),
    ];
    for_each_setting(&["gfx90c"], |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn masks_carries_and_zeros_survive_merging() {
    let [a, b, c] = [0xff12_3456_u32, 0xee65_4321, 0xffff_fffe];
    let wide = |x: u32, y: u32| {
        let sum = u64::from(x) * u64::from(y) + u64::from(c);
        [sum as u32, (sum >> 32) as u32]
    };
    let inputs = [a, b, c, 7];
    let start = "p += i; uint a = p[0], b = p[1], c = p[2], d = p[3], k, out;";
    let cases = [
        (
            "*(global ulong *)p = (ulong)(a & 0xffffff) * (b & 0xffffff) + c;",
            wide(a & 0xff_ffff, b & 0xff_ffff),
        ),
        (
            "*(global ulong *)p = (ulong)((uint)(ushort)a << 8) * 1000003 + c;",
            wide((a & 0xffff) << 8, 1_000_003),
        ),
        (
            "k = c + d < c; p[1] = c + d; p[0] = a + b + k < a + b;",
            [
                a.wrapping_add(b).overflowing_add(1).1.into(),
                c.wrapping_add(7),
            ],
        ),
        (
            "p[1] = __builtin_subc(d, c, 0, &k); __builtin_subc(b - a, 0, k, &out); p[0] = out;",
            [
                b.wrapping_sub(a).overflowing_sub(1).1.into(),
                7_u32.wrapping_sub(c),
            ],
        ),
        (
            "p[0] = as_uint((0 - as_float(a & 1)) * d); p[1] = signbit((0 - (double)(c & 1)) * d);",
            [(0.0_f32 * 7.0).to_bits(), 0],
        ),
        (
            "*(global float2 *)p = ((float2)(0, 1) - as_float2((uint2)(a, c) & 1)) * (float)d;",
            [0.0, 7.0].map(f32::to_bits),
        ),
    ];
    let bodies = cases.map(|(body, _)| format!("{start} {body}"));
    let case = |index: usize| (&*bodies[index], &inputs[..], &cases[index].1[..]);
    let cases: Vec<Case<'_>> = (0..cases.len()).map(case).collect();
    for_each_setting(&["gfx90c"], |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn constant_elements_and_choices_are_kept() {
    let product = [(77_u32 * 3).wrapping_neg()];
    let cases: [Case<'_>; 4] = [
        (
            "uint2 v = (uint2)(p[i + 1], 77) * (uint2)(0, p[i + 1]); p[i] = v.x - v.y;",
            &[0, 3],
            &product,
        ),
        (
            "uint2 v = (uint2)(p[i], ~0u) | (uint2)(255, p[i]); p[i] = v.x - v.y;",
            &[0x1200],
            &[0x12ff_u32.wrapping_sub(!0)],
        ),
        (
            "((global uint2 *)p)[i] |= (uint2)(6, ~0u);",
            &[1, 1],
            &[7, !0],
        ),
        (
            "float x = as_float(p[i]), y = as_float(p[i + 1]);
            p[i] = as_uint(__builtin_islessgreater(x, 2.7f) ? y : 2.7f);",
            &[f32::NAN.to_bits(), 0],
            &[2.7_f32.to_bits()],
        ),
    ];
    with_default_clang("gfx90c", |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn a_word_with_all_bits_set_keeps_them_in_another_block() {
    let in_loop = |value: &str, statement: &str| {
        format!(
            "{value}; p[7] = p[i + 6];
            _Pragma(\"nounroll\") for (uint k = 0; k < n; k++) {{ {statement} }}"
        )
    };
    let wide = "((global ulong *)p)[i + k + 1] |= w;";
    let bodies = [
        in_loop("ulong w = ~(ulong)p[i + 1]", wide),
        in_loop("ulong w = as_ulong((uint2)(~p[i + 1], ~0u))", wide),
        in_loop("ulong w = ~p[i + 1] - 0x100000000", wide),
        in_loop(
            "uint2 w = ~(uint2)(p[i + 1], 0)",
            "((global uint2 *)p)[i + k + 1] |= w;",
        ),
        in_loop(
            "ushort4 w = (ushort4)(~p[i + 1], ~0, ~0, ~0)",
            "((global ushort4 *)p)[i + k + 1] |= w;",
        ),
        in_loop(
            "uint4 w = (uint4)(~p[i + 1], ~0u, p[i + 4], p[i + 5])",
            "vstore4(vload4(k, p + i + 2) | w, k, p + i + 2);",
        ),
    ];
    let (before, after) = ([1, 1, 4, 4, 0, 0, 0, 0], [1, 1, !1, !0]);
    let cases = Vec::from_iter(bodies.iter().map(|body| (&**body, &before[..], &after[..])));
    with_default_clang("gfx90c", |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn a_widened_byte_is_an_unsigned_half_word() {
    let word = |low: i8, high: i8, rule: fn(u16) -> u16| {
        [u32::from(rule(low as u16)) | u32::from(rule(high as u16)) << 16]
    };
    let widened = "((global ushort2 *)p)[i] = convert_ushort2(((global char2 *)p)[i])";
    let bodies =
        ["% (ushort)7", "/ (ushort)11", "^ (ushort)1000"].map(|end| format!("{widened} {end};"));
    let rules: [fn(u16) -> u16; 3] = [|x| x % 7, |x| x / 11, |x| x ^ 1000];
    let right = rules.map(|rule| word(-3, -127, rule));
    let cases = bodies.iter().zip(&right);
    let cases = Vec::from_iter(cases.map(|(body, right)| (&**body, &[0x81fd][..], &right[..])));
    for_each_setting(&["gfx803", "gfx90c"], |setting| {
        check(setting, "k.cl", 1, &cases)
    });
}

#[test]
fn wide_values_that_the_lanes_share_in_part_are_right() {
    // After a store, the shared values are loaded into vector registers.
    let shared =
        "global ulong *q = (global ulong *)p; q[i + 3] = 0; barrier(CLK_GLOBAL_MEM_FENCE);";
    let bodies = [
        "q[i] = q[1] ^ ~q[2];",
        "q[i] = ~(q[1] ^ q[2]);",
        "__uint128_t x = ((__uint128_t)q[i] << 64 | n) - ((__uint128_t)n << 64 | n + 1);
        q[i] = (x >> 64) + 9; q[i + 3] = x;",
    ];
    let bodies = bodies.map(|body| format!("{shared} {body}"));
    let right = [[!(5 ^ 6), !0], [!(5 ^ 6), !0], [8, 0]];
    let before = [9, 0, 5, 0, 6, 0, 0, 0];
    let cases = bodies.iter().zip(&right);
    let cases = Vec::from_iter(cases.map(|(body, right)| (&**body, &before[..], &right[..])));
    with_default_clang("gfx90c", |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn two_corrections_of_one_value_do_not_cancel() {
    let cases: [Case<'_>; 2] = [
        (
            "global char *c = (global char *)p; p[i] = c[i] / c[i + 1];",
            &[0xff80],
            &[128],
        ),
        (
            "((global ulong *)p)[i] = (ulong)(short)p[i] / ((p[i + 1] & 126ul ^ 126) + 2);",
            &[0xfff0, 120],
            &[!1, !0 >> 3],
        ),
    ];
    with_default_clang("gfx90c", |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn narrow_counts_halves_and_overlapping_words_are_right() {
    let packed = |ty: &str, at: u32| {
        format!(
            "((global struct __attribute__((packed)) {{ {ty} v; }} *)((global char *)p + 64 * i + {at}))->v"
        )
    };
    let (third, last, all) = (packed("uint", 3), packed("uint", 24), packed("uint8", 0));
    let loads = format!(
        "uint a = {third}, b = {last}; uint8 all = {all};
        p[i] = a; p[i + 1] = b; vstore8(all, 1, p + i);"
    );
    let stores = format!("{all} = (uint8)n; {third} = 0; {last} = ~0u;");
    let words = (0..16).map(|word| u32::from_le_bytes([0, 1, 2, 3].map(|byte| 4 * word + byte)));
    let words: Vec<_> = words.collect();
    let n = words[0];
    let cases: [Case<'_>; 5] = [
        (
            "uchar c = p[i]; p[i] = (uchar)(c ? clz(c) : 255);",
            &[16],
            &[3],
        ),
        (
            "ushort c = p[i]; p[i] = (ushort)(c ? clz(c) : 0xffff);",
            &[16],
            &[11],
        ),
        (
            "global short *s = (global short *)p; short u = s[3], d = s[i];
            if (d & 1) d = s[i + 1] * d >> 8;
            ((global short2 *)p)[i] = (short2)(u, d);",
            &[101 | 102 << 16, 115 << 16],
            &[115 | 40 << 16],
        ),
        (&loads, &words, &[0x0605_0403, 0x1b1a_1918]),
        (
            &stores,
            &words,
            &[n & 0xff_ffff, n & 0xff00_0000, n, n, n, n, !0, n],
        ),
    ];
    with_default_clang("gfx1100", |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn zeros_keep_their_signs_and_built_ins_their_precision() {
    let negative = (-0.0_f32).to_bits();
    let numbers = [1e10_f32, 3.0, -2.0].map(f32::to_bits);
    let right = [(1e10_f32 % 3.0).to_bits(), (-8.0_f32).to_bits()];
    let sine = [(1e10_f64.sin() * -1000.0) as u32];
    let cases: [Case<'_>; 7] = [
        (
            "global half4 *h = (global half4 *)p + i; half4 v = *h; v.xzyw = -(half4)(v.x * v.x, 0, 1, -v.w); *h = v;",
            &[0x4000, 0x4000_0000],
            &[0xbc00_c400, 0x4000_8000],
        ),
        (
            "float x = as_float(p[i]); p[i] = as_uint(x < 0.0f ? x : 0.0f);",
            &[negative],
            &[0],
        ),
        (
            "half2 v = (half2)(as_half((ushort)p[i]), -0.0h); p[i] = as_uint(v * as_half2(p[i + 1]));",
            &[0x3c00, 0x3c00_3c00],
            &[0x8000_3c00],
        ),
        (
            "float2 x = as_float(p[i]); ((global float2 *)p)[i] = -x - ((float2)(x.x, 0.0f) - x);",
            &[0, 0],
            &[negative, negative],
        ),
        (
            "global float *f = (global float *)p + i;
            f[0] = __builtin_fmodf(f[0], f[1]); f[1] = __builtin_powf(f[2], f[1]);",
            &numbers,
            &right,
        ),
        (
            "p[i] = __builtin_sinf(as_float(p[i])) * -1000;",
            &numbers,
            &sine,
        ),
        (
            "\n#if __has_builtin(__builtin_elementwise_fmod)
            float2 v = __builtin_elementwise_fmod(((global float2 *)p)[i], (float2)(3, 5));
            p[i] = as_uint(v.x);\n#else\np[i] = as_uint(1.0f);\n#endif\n",
            &numbers,
            &right[..1],
        ),
    ];
    for target in ["gfx90c", "gfx1100"] {
        with_default_clang(target, |setting| check(setting, "k.cl", 1, &cases));
    }
}

#[test]
fn idle_lanes_straddling_floats_and_shared_indices_change_nothing() {
    let [one, two, three] = [1.0_f32, 2.0, 3.0].map(f32::to_bits);
    let cases: [Case<'_>; 4] = [
        (
            "bool a = as_float(p[1]) > 0, b = p[2] != 1; p[i] = n + (a != b);",
            &[7, one, 0],
            &[7],
        ),
        (
            "global ulong *q = (global ulong *)p + i; ulong w = q[1] = q[0];
            *q = as_ulong(as_float((uint)(w >> 16)) + (float2)(1.0f, 2.0f));",
            &[one << 16, one >> 16, 0, 0],
            &[two, three],
        ),
        (
            "ulong2 v = 0; v[n & 1] = p[1]; ((global ulong2 *)p)[i] = v;",
            &[0, 5, 9, 9],
            &[5, 0, 0, 0],
        ),
        (
            "float3 v = -as_float(p[i]) + (float3)(0, 0, -1); p[i] = as_uint(floor(v).y);",
            &[0],
            &[0],
        ),
    ];
    with_default_clang("gfx90a", |setting| check(setting, "k.cl", 1, &cases));
}

/// OpenCL defines `clamp` by `fmax` and then `fmin`, which ignore a NaN.
#[test]
fn a_negated_clamp_of_nan_is_the_lower_bound() {
    let inputs = [f32::NAN, 3.0].map(f32::to_bits);
    let right = [(-2.0_f32).to_bits()];
    let cases = [
        "p[i] = as_uint(-clamp(as_float(p[i]), 2.0f, 4.0f));",
        "p[i] = as_uint(-fmin(fmax(as_float(p[i]) * 3, 2.0f), 4.0f));",
        "p[i] = as_uint(-clamp(as_float(p[i]), 2.0f, as_float(p[i + 1])));",
        "*(global float2 *)p = -fmin(fmax(((global float2 *)p)[i] * 3, 2.0f), 4.0f);",
    ];
    let cases = cases.map(|body| (body, &inputs[..], &right[..]));
    for_each_setting(&["gfx90c"], |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn each_lane_masks_its_own_id() {
    let text = "__attribute__((reqd_work_group_size(128, 1, 1))) kernel void k(global uint *p) {
        uint id = get_local_id(0);
        p[128 + id] = p[(id & p[id] << 6) >> 6];
    }";
    for_each_setting(&["gfx90c"], |setting| {
        let mut data: Vec<u32> = (0..256).collect();
        let run = Program::new(setting, "k.cl", text).run("k", [128; 2], &mut data);
        let right: Vec<_> = (0..128).map(|id| (id & id << 6) >> 6).collect();
        let is_wrong = run.is_err() || data[128..] != right;
        Vec::from_iter(is_wrong.then(|| format!("{run:?} {data:?}")))
    });
}

/// The simulator's `v_dot2` keeps denormals, so this looks for the instruction.
#[test]
fn products_of_halves_are_not_summed_by_an_instruction_that_flushes() {
    let text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global float *sum, global half2 *p) {
            #pragma clang fp contract(fast)
            half2 a = p[get_local_id(0)], b = p[64];
            *sum = (float)a.x * (float)b.x + ((float)a.y * (float)b.y + *sum);
        }";
    let own_uses = [
        ("", 0),
        (
            "*p = as_uint(__builtin_amdgcn_fdot2(as_half2(p[1]), as_half2(p[2]), 0, 0));",
            1,
        ),
        ("*p = __builtin_amdgcn_udot4(p[1], p[2], 0, 0);", 0),
    ];
    for_each_setting(&["gfx906"], |setting| {
        let wrong = own_uses.iter().filter_map(|(own_use, count)| {
            let text = format!("{text} kernel void own(global uint *p) {{ {own_use} }}");
            let code = disassembly(setting, &text);
            (code.matches("v_dot2").count() != *count).then_some(code)
        });
        wrong.collect()
    });
}

/// IEEE 754 gives a product the sign of its factors, and a conversion keeps it.
#[test]
fn a_narrowed_product_keeps_the_sign_of_zero() {
    let inputs = [0.0, -3.0, -0.0, 5.0].map(f32::to_bits);
    let start = "\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        float4 v = ((global float4 *)p)[i]; p[0] = 0; global half *h = (global half *)p;";
    let cases = [
        ("vstore_half(v.x * v.y, 0, h);", [0x8000]),
        ("*h = v.z / 2;", [0x8000]),
        ("*h = -(v.x * v.w);", [0x8000]),
        ("*h = native_divide(v.x, v.y);", [0x8000]),
        ("*h = fma(v.x, v.y, -0.0f);", [0x8000]),
        ("*h = (v.xz * v.yw).y;", [0x8000]),
        ("p[0] = as_uint(convert_half2(v.xz * v.yw));", [0x8000_8000]),
        ("p[0] = as_uint(convert_half2(v.yz * v.wy));", [0xcb80]),
    ];
    let bodies = cases.map(|(body, _)| format!("{start} {body}"));
    let case = |index: usize| (&*bodies[index], &inputs[..], &cases[index].1[..]);
    let cases: Vec<Case<'_>> = (0..cases.len()).map(case).collect();
    with_default_clang("gfx906", |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn narrowed_vectors_keep_their_signs_and_are_rounded_once() {
    let words = |numbers: [f64; 2]| {
        let bits = numbers.map(f64::to_bits);
        [bits[0], bits[0] >> 32, bits[1], bits[1] >> 32].map(|word| word as u32)
    };
    // This is just above the middle of 1 and the next half, and a `float` holds only the middle.
    let above_middle = 1.0 + 0.5_f64.powi(11) + 0.5_f64.powi(40);
    let start = "\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        half2 h = __builtin_convertvector(((global double2 *)p)[i], half2);";
    let rounds = format!("{start} p[0] = as_uint(h);");
    let signs = format!("{start} p[0] = as_uint(copysign(as_half2(n + 0x3c003c00), h));");
    let cases: [Case<'_>; 2] = [
        (
            &rounds,
            &words([above_middle, -above_middle]),
            &[0xbc01_3c01],
        ),
        (&signs, &words([-1.0, 1.0]), &[0x3c00_bc00]),
    ];
    with_default_clang("gfx950", |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn a_wave_sums_a_constant_over_its_lanes() {
    let body = "\n#if __has_builtin(__builtin_amdgcn_wave_reduce_add_u32)
        p[0] = __builtin_amdgcn_wave_reduce_add_u32(5, 0);
        p[1] = __builtin_amdgcn_wave_reduce_sub_u32(5, 0);
        p[2] = __builtin_amdgcn_wave_reduce_xor_b32(5, 0);
        #endif\n";
    for_each_setting(&["gfx90c"], |setting| {
        let right = match setting.toolchain.version() {
            ..22 => [7; 3],
            _ => [50, 50_u32.wrapping_neg(), 0],
        };
        check(setting, "k.cl", 10, &[(body, &[7; 3], &right)])
    });
}

/// The library's `pow` works on pairs of floats, some with one element undefined.
#[test]
fn a_hidden_pair_with_an_undefined_element_passes_llvms_verifier() {
    let text = "kernel void k(global float *p) {
        p += __builtin_amdgcn_workitem_id_x();
        for (int i = 0; i < p[3]; i++) p[0] = pow(p[0], p[1]);
    }";
    with_default_clang("gfx90a", |setting| {
        let project = Project::new();
        let output = setting
            .build(&project)
            .flags(["-mllvm", "-verify-machineinstrs"])
            .file(project.file("k.cl", text))
            .try_compile("kernels");
        Vec::from_iter(output.err().map(|error| error.to_string()))
    });
}
