//! Functions that ROCm's library gets wrong.

use amdgpu_launch::Arg;

use super::{Program, for_each_setting};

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

#[test]
fn expm1_keeps_the_sign_of_zero() {
    let text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global float *p) {
            vstore3(expm1(vload3(0, p)), 0, p);
            p[3] = expm1((double)p[3]);
            p[4] = expm1((half)p[4]);
        }";
    for_each_setting(&["gfx90c"], |setting| {
        let mut data = [-0., 0., -100., -0., -0f32];
        let run = Program::new(setting, "k.cl", text).run("k", [1; 2], &mut data);
        let right = [-0., 0., -1., -0., -0f32];
        let is_wrong = run.is_err() || data.map(f32::to_bits) != right.map(f32::to_bits);
        Vec::from_iter(is_wrong.then(|| format!("{run:?} {data:?}")))
    });
}
