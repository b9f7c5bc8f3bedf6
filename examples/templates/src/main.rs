//! C++ templates in a kernel, with the signatures inferred.

use amdgpu_launch::{Device, Result, kernel};

kernel!(mod kernels);

fn run(gpu: &Device) -> Result<()> {
    let inputs = [-3, -1, 0, 2, 10];
    let (mut integers, mut doubles) = (inputs, inputs.map(f64::from));
    // SAFETY: work-item i touches element i only.
    unsafe {
        kernels::cubic_int(gpu.grid(inputs.len()), &mut integers)?;
        kernels::cubic_double(gpu.grid(inputs.len()), &mut doubles)?;
    }

    let expected = inputs.map(|x| 1 - 2 * x + 3 * x * x * x);
    assert_eq!((integers, doubles), (expected, expected.map(f64::from)));
    println!("{gpu}: 1 − 2x + 3x³ at {inputs:?} is {integers:?}, verified");
    Ok(())
}

fn main() -> Result<()> {
    run(&Device::open()?)
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(run);
}
