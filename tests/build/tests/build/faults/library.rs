//! Functions that ROCm's library gets wrong.

use amdgpu_launch::Arg;

use super::{Program, Setting, for_each_setting};

const SIZE: [u32; 3] = [13, 7, 3];
const GROUP: [u32; 3] = [8, 5, 4];
const RESULTS: usize = 5;

/// What a work-item must write, by the OpenCL specification's definitions.
fn expected(global: [u32; 3], lanes: u32) -> [u32; RESULTS] {
    let [x, y, z] = [0, 1, 2].map(|axis| global[axis] % GROUP[axis]);
    let [width, height, depth] = [0, 1, 2].map(|axis| {
        let start = global[axis] / GROUP[axis] * GROUP[axis];
        GROUP[axis].min(SIZE[axis] - start)
    });
    let id = (z * height + y) * width + x;
    let count = width * height * depth;
    let wave = id / lanes;
    [id, 2 * id, count, wave, lanes.min(count - wave * lanes)]
}

#[test]
fn partial_groups_number_their_work_items_without_gaps() {
    let text = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable
    kernel void k(global uint *p) {
        p += 5 * get_global_linear_id();
        p[0] = get_local_linear_id();
        p[1] = work_group_scan_exclusive_add(2u);
        p[2] = work_group_reduce_add(1u);
        p[3] = get_sub_group_id();
        p[4] = get_sub_group_size();
    }";
    for_each_setting(&["gfx803", "gfx1100"], |setting| {
        let lanes = if setting.target == "gfx803" { 64 } else { 32 };
        let [width, height, depth] = SIZE;
        let items = 0..width * height * depth;
        let places = items.map(|i| [i % width, i / width % height, i / width / height]);
        let right: Vec<_> = places.flat_map(|place| expected(place, lanes)).collect();

        let program = Program::new(setting, "k.cl", text);
        let kernel = program.module.kernel("k").unwrap();
        let mut data = vec![0; right.len()];
        let grid = program.gpu.grid(SIZE).workgroup(GROUP);
        // SAFETY: the simulator checks every access.
        let run = unsafe { kernel.launch(grid, &mut [Arg::slice_mut(&mut data)]) };
        let is_wrong = run.is_err() || data != right;
        Vec::from_iter(is_wrong.then(|| format!("{run:?} {data:?}")))
    });
}

/// The right values are SciPy's.
#[test]
fn gamma_reaches_the_least_floats() {
    let text = "kernel void k(global float *p) { vstore4(tgamma(vload4(0, p)), 0, p); p[4] = tgamma(p[4]); }";
    let right: [f64; 5] = [
        6.227609043e-38,
        -6.203678516e-39,
        -2.135797444e-33,
        1.163172840e+01,
        2.952327990e+38,
    ];
    for_each_setting(&["gfx90c"], |setting| {
        let mut data = [-33.5, -34.25, -30.5, 4.5, 35.0f32];
        let run = Program::new(setting, "k.cl", text).run("k", [1; 2], &mut data);
        let is_near = |(found, right): (&f32, f64)| (f64::from(*found) / right - 1.).abs() < 2e-7;
        let is_wrong = run.is_err() || !data.iter().zip(right).all(is_near);
        Vec::from_iter(is_wrong.then(|| format!("{run:?} {data:?}")))
    });
}

/// The cases that do not give exactly their right value. `one` is a `float` that is not constant.
fn check_values(setting: &Setting, cases: &[(String, f32)]) -> Vec<String> {
    let mut text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global float *p) { float one = *p;"
        .to_owned();
    for (expression, _) in cases {
        text += &format!("*++p = {expression};\n");
    }
    let mut data = vec![1f32; cases.len() + 1];
    let program = Program::new(setting, "k.cl", &(text + "}"));
    program.run("k", [1; 2], &mut data).unwrap();
    let pairs = cases.iter().zip(&data[1..]);
    let wrong = pairs.filter(|((_, right), found)| right.to_bits() != found.to_bits());
    wrong
        .map(|((expression, right), found)| format!("{expression} is {found:?}, not {right:?}"))
        .collect()
}

/// The right values are those of the OpenCL specification's "Edge Case Behavior", and of C's.
#[test]
fn zeros_have_their_prescribed_signs_and_nans_saturate_to_zero() {
    let odd =
        "asin asinh asinpi atan atanh atanpi cbrt erf expm1 log1p sin sinh sinpi tan tanh tanpi";
    let mut cases = Vec::new();
    for ty in ["half", "float", "double"] {
        let mut add = |name: &str, x: &str, right| {
            cases.push((format!("{name}(({ty})({x} * one))"), right));
        };
        odd.split(' ').for_each(|name| add(name, "-0.f", -0.));
        add("round", "-0.25f", -0.);
        add("sinpi", "1", 0.);
        add("sinpi", "-3", -0.);
        add("cospi", "0.5f", 0.);
        add("cospi", "-1.5f", 0.);
        add("convert_char_sat", "NAN", 0.);
        add("convert_long_sat_rtp", "NAN", 0.);
        add("convert_short_sat", "-1e9f", -32768.);
        cases.push((format!("convert_int3_sat(({ty}3)(NAN * one)).z"), 0.));
        cases.push((format!("expm1(({ty}3)(-0.f * one)).z"), -0.));
        cases.push((
            format!("({{ {ty} i; fract(({ty})(-0.f * one), &i); }})"),
            -0.,
        ));
        cases.push((
            format!("({{ {ty} i; fract(({ty})(-INFINITY * one), &i); }})"),
            -0.,
        ));
    }
    for_each_setting(&["gfx90c"], |setting| check_values(setting, &cases));
}

/// The right values are NumPy's and SciPy's, rounded to half.
#[test]
fn functions_of_halves_are_within_their_bounds() {
    let cases = [
        ("sin((half2)one).y", 1723. / 2048.),
        // This needs the function of `float` that the one above is given.
        ("(half)__builtin_sinf(one)", 1723. / 2048.),
        ("tan((half)(19360 * one))", 1975. / 128.),
        (
            "atan2pi((half)(2.865234375f * one), 15.5390625h)",
            1902. / 32768.,
        ),
        ("convert_half_rtn((short)(-4097 * one))", -4100.),
        ("convert_half_rtz((int)(-70000 * one))", -65504.),
        ("convert_half_rtz(70000 * (ulong)one)", 65504.),
        ("convert_half3_rtp((long3)(70000 * one)).z", f32::INFINITY),
        ("tgamma((half)(-170.75f * one))", -0.),
    ];
    let cases = cases.map(|(text, right)| (text.to_owned(), right));
    for_each_setting(&["gfx90c"], |setting| check_values(setting, &cases));
}

#[test]
fn short_vectors_of_halves_have_a_length() {
    let v = "((half2)(3, 4) * (half)(one / 1024))";
    let cases = [
        (format!("length({v})"), 5. / 1024.),
        (format!("length((half4)({v}, 0, 0))"), 5. / 1024.),
        (
            format!("distance((half3)({v}, 1), (half3)(0, 0, 1))"),
            5. / 1024.,
        ),
        (format!("normalize((half4)({v}.y)).x"), 0.5),
        ("length((float2)(0, one))".to_owned(), 1.),
    ];
    for_each_setting(&["gfx90c"], |setting| check_values(setting, &cases));
}

#[test]
fn a_constant_argument_changes_no_result() {
    let cases = [
        ("pow(one, 0x1p31f)", 1.),
        ("pown(one, (int)one)", 1.),
        ("isnan(fma(INFINITY * one, 0.f, one))", 1.),
    ];
    let cases = cases.map(|(text, right)| (text.to_owned(), right));
    for_each_setting(&["gfx90c"], |setting| check_values(setting, &cases));
}
