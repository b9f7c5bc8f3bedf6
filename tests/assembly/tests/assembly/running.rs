//! Assembly kernels give right results on the simulator, and through real HIP and ROCr.

use amdgpu_launch::{Device, Grid, Result, kernel};
use test_support::rocm::{self, Machine, Rocm, Runtime};

kernel! {
    scale(y: &mut [u32], n: u32);
    bare(y: &mut [u32], n: u32);
    plain(y: &mut [u32], n: u32);
    biased4(y: &mut [u32], n: u32);
    biased5(y: &mut [u32], n: u32);
    described(y: &mut [u32], n: u32);
    measuring(y: &mut [u32], n: u32);
}

/// Every kernel computes `y[i] * n + bias`, in groups of 64.
macro_rules! check {
    ($gpu:expr, $($kernel:ident: $bias:expr),*) => {$({
        let mut y: Vec<u32> = (0..200).collect();
        let grid: Grid = $gpu.grid(150).workgroup(64);
        // SAFETY: work-item i touches y[i] only.
        let launched: Result<()> = unsafe { $kernel(grid, &mut y, 7) };
        launched.unwrap();
        let expected: Vec<u32> = (0..200).map(|i| if i < 150 { i * 7 + $bias } else { i }).collect();
        assert_eq!(y, expected, stringify!($kernel));
    })*};
}

#[test]
fn modern_kernels_run_everywhere() {
    let mut machines = Machine::all();
    machines.push(Machine::new(Runtime::Sim, "gfx803"));
    rocm::on_each(machines, |_| {
        let gpu = Device::open().unwrap();
        check!(gpu, scale: 9, bare: 2);
    });
}

#[test]
fn legacy_kernels_run_on_gfx803_and_gfx900() {
    let real = Rocm::tested()
        .into_iter()
        .flat_map(|rocm| [Runtime::Hip(rocm), Runtime::Hsa(rocm)]);
    let mut machines: Vec<_> = real
        .chain([Runtime::Sim])
        .map(|runtime| Machine::new(runtime, "gfx900"))
        .collect();
    machines.push(Machine::new(Runtime::Sim, "gfx803"));
    rocm::on_each(machines, |_| {
        let gpu = Device::open().unwrap();
        check!(gpu, plain: 3, biased4: 4, biased5: 5, described: 6, measuring: 256);
    });
}
