//! The edges of the approximate instructions' error, against Rust's functions in double precision.

use std::f64::consts::TAU;

use amdgpu_sim::Approximations;

use crate::assembly::Kernels;

/// An instruction's name without its type, and what it approximates.
type Function = (&'static str, fn(f64) -> f64);

const FUNCTIONS: [Function; 7] = [
    ("rcp", f64::recip),
    ("sqrt", f64::sqrt),
    ("rsq", |x| x.sqrt().recip()),
    ("exp", f64::exp2),
    ("log", f64::log2),
    ("sin", |x| (x * TAU).sin()),
    ("cos", |x| (x * TAU).cos()),
];

/// Each lane's result from each body, at the low and at the high edge.
fn edges(bodies: &[String]) -> Vec<[[u32; 64]; 2]> {
    let mut kernels = Kernels::new(
        "gfx1100",
        &Vec::from_iter(bodies.iter().map(String::as_str)),
    );
    let mut results = vec![[[0; 64]; 2]; bodies.len()];
    for (edge, setting) in [Approximations::Low, Approximations::High]
        .into_iter()
        .enumerate()
    {
        kernels.gpu = kernels.gpu.approximations(setting);
        kernels.module = kernels.gpu.load(&kernels.elf).unwrap();
        for (index, results) in results.iter_mut().enumerate() {
            results[edge] = kernels.run(index).unwrap();
        }
    }
    results
}

#[test]
fn singles_are_the_two_neighbours_of_the_true_value() {
    let input = "v_cvt_f32_u32 v2, v0 | v_add_f32 v2, 1.0, v2 | v_mul_f32 v2, 0x3d800000, v2";
    let bodies = FUNCTIONS.map(|(name, _)| format!("{input} | v_{name}_f32 v1, v2"));
    for ((name, function), [low, high]) in FUNCTIONS.into_iter().zip(edges(&bodies)) {
        for lane in 0..64 {
            let exact = function((lane + 1) as f64 / 16.0).abs();
            let [low, high] = [low, high].map(|row| f32::from_bits(row[lane]).abs());
            // The tolerance is for the rounding of Rust's pi.
            if (exact - f64::from(exact as f32)).abs() < 1e-14 {
                assert!(
                    low == high && (f64::from(low) - exact).abs() < 1e-14,
                    "{name}, {lane}"
                );
            } else {
                assert!(
                    f64::from(low) < exact && exact < high.into(),
                    "{name}, {lane}"
                );
                assert_eq!(low.next_up(), high, "{name}, {lane}");
            }
        }
    }
}

#[test]
fn doubles_are_wrong_by_two_to_the_29_units() {
    let input = "v_cvt_f64_u32 v[2:3], v0 | v_add_f64 v[2:3], 1.0, v[2:3]";
    for (name, function) in &FUNCTIONS[..3] {
        let words =
            [4, 5].map(|at| format!("{input} | v_{name}_f64 v[4:5], v[2:3] | v_mov_b32 v1, v{at}"));
        let words = edges(&words);
        for (lane, input) in (1..=64).enumerate() {
            let exact = function(input.into());
            let errors = [0, 1].map(|edge| {
                let bits = i64::from(words[0][edge][lane]) | i64::from(words[1][edge][lane]) << 32;
                bits - exact.to_bits() as i64
            });
            let limit = if exact == (exact as f32).into() {
                0
            } else {
                (1 << 29) - 1
            };
            assert_eq!(errors, [-limit, limit], "{name}, {lane}");
        }
    }
}

#[test]
fn halves_move_only_near_a_tie() {
    // The halves from 1 up to 2, whose reciprocals are multiples of 2^-11.
    let bodies = Vec::from_iter((0..16).map(|part| {
        let first = 0x3c00 + 64 * part;
        format!("v_add_nc_u32 v2, {first}, v0 | v_mov_b32 v1, 0 | v_rcp_f16 v1, v2")
    }));
    let mut moved = 0;
    for (part, [low, high]) in edges(&bodies).into_iter().enumerate() {
        for lane in 0..64 {
            let exact = 2048.0 / (1.0 + (64 * part + lane) as f64 / 1024.0);
            let steps = [low, high].map(|row| f64::from(row[lane] - 0x3400));
            assert_eq!(steps, [(exact - 0.51).ceil(), (exact + 0.51).floor()]);
            moved += usize::from(low[lane] != high[lane]);
        }
    }
    assert!(moved > 10, "{moved}");
}
