//! One declaration for several kernels.

use amdgpu_launch::{Device, DeviceData, ErrorKind, ReadBack, Result, kernel};
use half::{bf16, f16};
use test_support::rocm::{self, Machine};

#[derive(Clone, Copy, DeviceData)]
#[repr(C)]
struct Span<T>(T, T);

#[derive(Clone, Copy, Debug)]
enum Op {
    Neg,
    ShiftLeft,
    Double,
    Square,
}

kernel! {
    pub trait Float: ReadBack + Default + Into<f32> in [f32, f16, bf16];

    scale<T: Float>(by: T, from: &[T], to: &mut [T], bias: Option<&f32>);
    #[symbol = "scale"]
    inferred_scale<T: Float>;
    #[optional]
    cast<S: Float, D: Float>;
    #[symbol = "math::add_up"]
    add_up<T: Float, const N: usize in [2, 4]>(values: &[T], total: &mut f32) where values.len() == N;

    // SAFETY: the kernel reads `count` values, and one work-item writes the total.
    #[unsafe(safe)]
    #[symbol = "add_up<{T}, {count}>"]
    add_up_some<let count: usize in [2, 4], T: Float>(values: &[T], total: &mut f32)
        where values.len() == count, grid.len() == 1;

    width<T in [i32, i64], let backwards: bool in [false, true]>(span: Span<T>, out: &mut T);
    #[symbol = "u{op}_{T}"]
    unary<T in [u32], let op: Op in [Op::Neg, Op::ShiftLeft, Op::Double => "shift_left"]>;
    format<let format: u8 in [2, 8], const STEP: i16 in [-1]>(out: &mut i32);
    swap<T in [f32, f16]>(pair: &mut [T; 2]);
}

/// Another block uses the same bound.
mod elsewhere {
    amdgpu_launch::kernel!(pub scale<T: super::Float in [f32, half::f16, half::bf16]>);
}

/// Five generic kernels, with one bound. Gives 3 × (3x + 1) × 3 for each of 1 to 4, added up.
fn layer<T: Float>(gpu: &Device) -> Result<f32> {
    let numbers = gpu.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
    let [mut a, mut b] = [gpu.alloc::<T>(4)?, gpu.alloc::<T>(4)?];
    let mut three = [T::default()];
    let mut total = 0.0;
    let grid = gpu.grid(4);
    // SAFETY: work-item i touches element i of each slice.
    unsafe {
        cast(gpu.grid(1), &[3.0f32], &mut three)?;
        cast(grid, &numbers, &mut a)?;
        scale(grid, three[0], &a, &mut b, Some(&1.0))?;
        inferred_scale(grid, three[0], &b, &mut a, &[0.0])?;
        elsewhere::scale(grid, three[0], &a, &mut b, &[0.0])?;
        add_up::<T, 4>(gpu.grid(1), &b, &mut total)?;
    }
    Ok(total)
}

fn types(gpu: &Device) -> Result<()> {
    let expected = (1..=4).map(|x| 9 * (3 * x + 1)).sum::<i32>() as f32;
    assert_eq!([layer::<f32>(gpu)?, layer::<f16>(gpu)?], [expected; 2]);
    let error = layer::<bf16>(gpu).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(
        error.to_string().contains("`S = f32`, `D = bf16`"),
        "{error}"
    );

    let one = gpu.grid(1);
    let mut product = [bf16::ZERO];
    let mut floats = [1.0f32, 2.0];
    let mut halves = floats.map(f16::from_f32);
    // SAFETY: each kernel touches one element of each argument.
    unsafe {
        scale(
            one,
            bf16::from_f32(1.5),
            &[bf16::from_f32(3.0)],
            &mut product,
            None,
        )?;
        swap(one, &mut floats)?;
        swap(one, &mut halves)?;
    }
    assert_eq!(product[0].to_f32(), 4.5);
    assert_eq!([floats, halves.map(f16::to_f32)], [[2.0, 1.0]; 2]);
    Ok(())
}

fn values(gpu: &Device) -> Result<()> {
    let one = gpu.grid(1);
    let numbers = [1.0, 2.0, 4.0, 8.0].map(bf16::from_f32);
    for (count, expected) in [(2, 3.0), (4, 15.0)] {
        let mut total = 0.0;
        add_up_some(one, count, &numbers[..count], &mut total)?;
        assert_eq!(total, expected);
    }
    let error = add_up_some(one, 3, &numbers[..3], &mut 0.0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(
        error.to_string().contains("`2` and `4`, and it is 3"),
        "{error}"
    );

    let mut narrow = 0;
    let mut wide = 0;
    let mut x = [5];
    // SAFETY: each kernel touches one element.
    unsafe {
        width(one, false, Span(3i32, 10), &mut narrow)?;
        width(one, true, Span(3i64, 1 << 40), &mut wide)?;
        for op in [Op::ShiftLeft, Op::Double, Op::Neg] {
            unary::<u32>(one, op, &mut x)?;
        }
        let error = unary::<u32>(one, Op::Square, &mut x).unwrap_err();
        assert!(error.to_string().contains("and it is Square"), "{error}");
    }
    let mut product = 0;
    // SAFETY: the kernel writes one value.
    unsafe { format::<-1>(one, 8, &mut product)? };
    assert_eq!(product, -8);
    assert_eq!((narrow, wide, x[0] as i32), (7, 3 - (1 << 40), -20));
    Ok(())
}

#[test]
fn each_member_launches_its_own_kernel() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        types(&gpu).unwrap();
        values(&gpu).unwrap();
    });
}
