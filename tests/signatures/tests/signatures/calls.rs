//! Calls as engines make them: in place, with null, over other types' bytes, and in blocks.

use std::time::Duration;

use amdgpu_launch::vector::{Float2, Float4};
use amdgpu_launch::{Device, ErrorKind, Null, Result, kernel};
use test_support::rocm::{self, Machine};

kernel! {
    mod generic;
    #[symbol = "scale_f32"]
    scale;
}

fn null(gpu: &Device) -> Result<()> {
    let bias = gpu.upload(&[0.5f32])?;
    let one = gpu.grid(1);
    let mut out = [[0.0]; 4];
    // SAFETY: the kernel touches one element of each slice, and tests `bias` for null.
    unsafe {
        generic::scale_f32(one, 2.0, &[1.0], &mut out[0], Null)?;
        scale(one, 2.0, &[2.0], &mut out[1], Null)?;
        for (out, bias) in out[2..].iter_mut().zip([Some(&bias), None]) {
            scale(one, 2.0, &[3.0], out, bias)?;
        }
    }
    assert_eq!(out, [[2.0], [4.0], [6.5], [6.0]]);
    Ok(())
}

fn casts(gpu: &Device) -> Result<()> {
    let mut floats = gpu.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let pair = floats.slice_mut(2..4).cast_mut::<Float2>()?;
    // SAFETY: the kernel touches one pair.
    unsafe { generic::swap_f32(gpu.grid(1), pair)? };
    assert_eq!(floats.to_vec()?, [1.0, 2.0, 4.0, 3.0, 5.0, 6.0]);
    assert_eq!(floats.cast::<u8>()?.to_vec()?[..4], 1.0f32.to_le_bytes());
    gpu.fill(floats.cast_mut::<u64>()?.slice_mut(2..), 0)?;
    assert_eq!(floats.to_vec()?[3..], [3.0, 0.0, 0.0]);
    assert_eq!(floats.slice(..0).cast::<Float4>()?.len(), 0);
    assert_eq!(gpu.upload(&[true])?.cast::<u8>()?.to_vec()?, [1]);

    for (range, words) in [
        (0..6, "24 bytes are not a multiple of its 16"),
        (1..5, "aligned to 16 bytes: the range starts 4 past"),
    ] {
        let error = floats.slice(range).cast::<Float4>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains(words), "{error}");
    }
    Ok(())
}

fn blocks(gpu: &Device) -> Result<()> {
    let shape = |grid: amdgpu_launch::Grid<'_>| {
        let mut out = [0; 6];
        // SAFETY: one work-item writes six values, and the fourth word of LDS.
        unsafe { generic::shape(grid.dynamic_lds(16), &mut out) }.map(|()| out)
    };
    assert_eq!(shape(gpu.blocks(3, 96))?, [3, 1, 1, 96, 1, 1]);
    assert_eq!(shape(gpu.blocks([3, 2], 5))?, [3, 2, 1, 5, 1, 1]);
    assert_eq!(shape(gpu.blocks(2, (4, 3, 2)))?, [2, 1, 1, 4, 3, 2]);
    assert_eq!(shape(gpu.blocks((1, 2, 3), [4, 5, 6]))?, [1, 2, 3, 4, 5, 6]);
    assert_eq!(shape(gpu.blocks(0, 64))?, [0; 6]);
    for (grid, words) in [
        (gpu.blocks(1u32 << 24, 256), "4294967296x1x1 work-items"),
        (gpu.blocks(1u64 << 56, 256), "each axis must be from 0"),
        (gpu.blocks(-1, -64), "each axis must be from 0"),
        (gpu.blocks(4, 0), "make each axis at least 1"),
        (gpu.blocks(1, 2048), "no AMD GPU takes over 1024"),
    ] {
        let error = shape(grid).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    Ok(())
}

#[test]
fn null_casts_and_blocks_reach_the_kernel() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        null(&gpu).unwrap();
        casts(&gpu).unwrap();
        blocks(&gpu).unwrap();
    });
}

fn in_place(gpu: &Device) -> Result<()> {
    let streams = [gpu.stream()?, gpu.stream()?];
    let mut data = gpu.upload(&[1.0f32, 2.0, 3.0])?;
    let mut before = gpu.zeros::<f32>(3)?;
    // SAFETY: work-item i reads element i and the bias, and then writes element i.
    unsafe {
        scale(streams[1].grid(3), 1.0, &data, &mut before, Null)?;
        let x = data.in_place();
        scale(streams[0].grid(3), 2.0, x, x, Null)?;
        let front = x.slice(..2);
        scale(streams[1].grid(2), 10.0, front, front, x.slice(2..))?;
    }
    assert_eq!(data.to_vec()?, [26.0, 46.0, 6.0]);
    assert_eq!(before.to_vec()?, [1.0, 2.0, 3.0]);
    Ok(())
}

#[test]
fn a_launch_in_place_is_ordered_as_a_write() {
    let slow = |machine: Machine| machine.delay(Duration::from_millis(5));
    rocm::on_each(Machine::all().into_iter().map(slow), |_| {
        in_place(&Device::open().unwrap()).unwrap();
    });
}
