//! The kernels of `kernels/`. Those that stay in bounds under simple conditions are safe functions.
#![allow(missing_docs, reason = "the kernels' sources say what they do")]

use amdgpu_launch::{DeviceData, DevicePtr, kernel};

/// 200 bytes, with padding after `tag` and after `tail`.
#[derive(Clone, Copy, Debug, PartialEq, DeviceData)]
#[repr(C)]
pub struct Wide {
    pub tag: u8,
    pub values: [f64; 23],
    pub tail: u16,
}

#[derive(Clone, Copy, Debug, DeviceData)]
#[repr(C)]
pub struct Link {
    pub target: DevicePtr<u32>,
}

kernel! {
    #[bundle = "kernels"]
    pub saxpy(a: f32, x: &[f32], y: &mut [f32]);

    // SAFETY: work-item i touches element i only.
    #[unsafe(safe)]
    pub add(amount: u32, data: &mut [u32]) where grid.len() <= data.len();

    // SAFETY: as above.
    #[unsafe(safe)]
    pub accumulate(from: &[u32], to: &mut [u32]) where grid.len() <= from.len(), grid.len() <= to.len();

    // SAFETY: one work-item touches one element.
    #[unsafe(safe)]
    pub mix_in(value: u32, state: &mut u32) where grid.len() == 1;

    // SAFETY: as above.
    #[unsafe(safe)]
    pub spin(rounds: u32, state: &mut u32) where grid.len() == 1;

    // SAFETY: as above.
    #[unsafe(safe)]
    pub first_or(maybe: Option<&u32>, fallback: u32, out: &mut u32) where grid.len() == 1;

    // SAFETY: as above.
    #[unsafe(safe)]
    pub wave_size(out: &mut u32) where grid.len() == 1;

    // SAFETY: it touches no memory.
    #[unsafe(safe)]
    pub nothing();

    // SAFETY: they only print.
    #[unsafe(safe)]
    pub greet(n: i32, f: f32, d: f64);

    // SAFETY: as above.
    #[unsafe(safe)]
    pub roll_call();

    // SAFETY: as above.
    #[unsafe(safe)]
    pub quote(n: i32);

    pub trap();
    pub store_at(index: u64, value: u8, data: &mut [u8]);
    pub follow(link: &Link, out: &mut u32);
    pub follow_halves(low: u32, high: u32, out: &mut u32);
    pub echo(c: i8, d: f64, wide: Wide, s: i16, out: &mut [u8]);
    pub bytes_of(values: &[Wide], out: &mut [u8]);
    pub count_and_weigh(out: &mut [f32]);
    pub first_of_row(row: &[[u16; 8]], out: &mut [u16]);
    pub widen_quad(quad: &[[u8; 4]], out: &mut [[f32; 4]]);
    pub fixed_group(out: &mut [u32]);
    pub hinted_group(out: &mut [u32]);
    pub large_group(out: &mut [u32]);
    pub read_constructions(out: &mut u32);
    pub reverse(data: &mut [u32]);
    pub add_below(limit: u32, data: &mut [u32]);
    pub rotate_checked(data: &mut [u32]);
    pub abort_at(item: u32);
    pub complain(value: i32);
    pub format(text: &[i8], width: i32, number: f64, results: &mut [i32]);
    pub count_aloud();
    pub repeat(text: &[i8], results: &mut [i32]);
    pub call_the_host(value: i32);
    pub store_sum(a: u8, out: &mut u32, b: u32);
}
