//! HIP's small floats and packed types. The bits are from the formats' definitions.

use amdgpu_launch::vector::{BFloat16x2, Float4, Fp8E4M3x4, Fp8E5M2x2, Half2, Int2};
use amdgpu_launch::{
    Arg, BFloat16, Device, DeviceData, Fp8E4M3, Fp8E4M3Fnuz, Fp8E5M2, Fp8E5M2Fnuz, Half, Result,
    bundle, kernel,
};
use float8::{F8E4M3, F8E5M2};
use test_support::rocm::{self, Machine};

kernel! {
    widen<T in [Half, BFloat16, Fp8E4M3, Fp8E5M2, Fp8E4M3Fnuz, Fp8E5M2Fnuz]>;
    last_lanes;
}

fn widened<T: DeviceData>(gpu: &Device, a: T, b: T) -> Result<[f32; 2]> {
    let mut out = [0.0; 2];
    // SAFETY: the kernel reads the second element, and writes two.
    unsafe { widen(gpu.grid(1), a, &[a, b], &mut out)? };
    Ok(out)
}

fn scalars(gpu: &Device) -> Result<()> {
    for found in [
        widened(gpu, Half(0x3e00), Half(0xc000))?,
        widened(gpu, BFloat16(0x3fc0), BFloat16(0xc000))?,
        widened(gpu, Fp8E4M3(0x3c), Fp8E4M3(0xc0))?,
        widened(gpu, Fp8E5M2(0x3e), Fp8E5M2(0xc0))?,
        widened(gpu, Fp8E4M3Fnuz(0x44), Fp8E4M3Fnuz(0xc8))?,
        widened(gpu, Fp8E5M2Fnuz(0x42), Fp8E5M2Fnuz(0xc4))?,
        widened(gpu, F8E4M3::from_f32(1.5), F8E4M3::from_f32(-2.0))?,
        widened(gpu, F8E5M2::from_f32(1.5), F8E5M2::from_f32(-2.0))?,
    ] {
        assert_eq!(found, [1.5, -2.0]);
    }

    let module = gpu.module(bundle!("floats"))?;
    let kernel = module.kernel("widen<__hip_fp8_e4m3_fnuz>")?;
    let args = &mut [Arg::value(&Fp8E4M3(0)), Arg::null(), Arg::null()];
    // SAFETY: the grid is empty.
    let error = unsafe { kernel.launch(gpu.grid(0), args) }.unwrap_err();
    let words = "(`Fp8E4M3Fnuz`), Rust has `Fp8E4M3`";
    assert!(error.to_string().contains(words), "{error}");
    Ok(())
}

fn packed(gpu: &Device) -> Result<()> {
    let packed = last_lanes::Packed {
        tag: 0,
        two: Fp8E5M2x2::from([0, 0x3c].map(Fp8E5M2)),
        four: Fp8E4M3x4::from([0, 0, 0, 0x40].map(Fp8E4M3)),
        pair: BFloat16x2::from([0, 0x4040].map(BFloat16)),
        halves: Half2::from([0, 0x4400].map(Half)),
        counts: Int2::new(0, 5),
    };
    let quad = [Float4::new(0.0, 0.0, 0.0, 6.0)];
    let size = last_lanes::dim3 { x: 0, y: 0, z: 7 };
    let mut out = [0.0; 7];
    // SAFETY: the kernel reads one vector, and writes seven values.
    unsafe { last_lanes(gpu.grid(1), packed, &quad, size, &mut out)? };
    assert_eq!(out, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    Ok(())
}

#[test]
fn each_format_keeps_its_value() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        scalars(&gpu).unwrap();
        packed(&gpu).unwrap();
    });
}
