//! What declarations add to `cargo check`.

use std::time::Instant;

use test_support::{Consumer, succeeds};

const MOST: usize = 2000;

/// The least of five checks after an edit, in seconds. Consumers are not incremental.
fn check_time(consumer: &Consumer, source: &str) -> f64 {
    let times = (0..5).map(|edit| {
        consumer.file("src/lib.rs", format!("// {edit}\n{source}"));
        let start = Instant::now();
        succeeds(&mut consumer.cargo("check"));
        start.elapsed().as_secs_f64()
    });
    times.fold(f64::INFINITY, f64::min)
}

fn main() {
    let kernels: String = (0..MOST)
        .map(|i| format!("kernel void k{i}(uint n, float a, global float *x, global float *y) {{ y[n] = a * x[{i}]; }}\n"))
        .collect();
    let consumer = Consumer::new("declarations");
    consumer.file("k.cl", kernels);
    consumer
        .build_script(r#"Build::new().targets(["gfx90c", "gfx1100"]).file("k.cl").compile("k");"#);
    let empty = check_time(&consumer, "");
    println!(
        "cargo check of an empty crate: {empty:.3} s. Added, with a bundle of {MOST} kernels:"
    );
    for count in [1, 200, 1000, MOST] {
        let source: String = (0..count)
            .map(|i| {
                format!(
                    "amdgpu_launch::kernel!(pub k{i}(n: u32, a: f32, x: &[f32], y: &mut [f32]));\n"
                )
            })
            .collect();
        println!(
            "{count:>6} declarations: {:.3} s",
            check_time(&consumer, &source) - empty
        );
    }
    println!(
        "  the whole bundle: {:.3} s",
        check_time(&consumer, "amdgpu_launch::kernel!(pub mod k);") - empty
    );
}
