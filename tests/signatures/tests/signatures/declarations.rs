//! Each form of declaration, launched on each runtime.

use amdgpu_launch::vector::Float3;
use amdgpu_launch::{Device, DeviceData, DevicePtr, Local, kernel};
use half::f16;
use test_support::rocm::{self, Machine};

type Real = f32;
type Index = u64;

#[derive(Clone, Copy, DeviceData)]
#[repr(u32)]
enum Mode {
    Add,
    Scale = 5,
}

#[derive(Clone, Copy, DeviceData)]
#[repr(C)]
struct Padded {
    a: i8,
    b: f64,
    c: i16,
}

#[derive(Clone, Copy, DeviceData)]
#[repr(C)]
struct Pair<T> {
    first: T,
    second: T,
}

kernel! {
    apply(mode: Mode, by: Real, in: &[Real], out: &mut [Real]);
    maybe(extra: Option<&i32>, copy: Option<&mut [i32]>, out: &mut i32);
    bytes(to: &mut [_], from: &[_]);
    #[symbol = "bytes"]
    raw_bytes(to: DevicePtr<u32>, from: *const u32);
    reverse(data: &mut [f16], tmp: Local<f16> = Local::new(data.len()));
    expose(value: Padded, out: &mut [u8]);
    expose_stored(stored: &[Padded], out: &mut [u8]);
    add_pair(pair: Pair<i32>, out: &mut i32);

    struct Segment;
    span;
    #[symbol = "span"]
    declared_span(segment: Segment, out: &mut Point);

    // SAFETY: one work-item reads `n` rows.
    #[unsafe(safe)]
    total(n: u32 = rows.len(), rows: &[[f32; 2]], sum: &mut f32) where grid.len() == 1;
    // SAFETY: work-item (x, y) writes pixel y * width + x.
    #[unsafe(safe)]
    paint(width: u32, height: u32, count: u8 = pixels.len() as _, pixels: &mut [u32])
        where (width * height) as Index <= pixels.len(), grid.size()[0] == width, grid.size()[1] == height;

    #[bundle = "twin"]
    which(out: &mut i32);
    rdna_only(out: &mut i32);
    #[optional]
    never_built(out: &mut i32);
    #[cfg(any())]
    switched_off(out: &mut i32);

    mod types;
}

fn values_and_pointers(gpu: &Device) -> amdgpu_launch::Result<()> {
    let input = gpu.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let mut out = [0.0; 2];
    // SAFETY: work-item i touches element i.
    unsafe { apply(gpu.grid(2), Mode::Scale, 3.0, input.slice(2..), &mut out)? };
    assert_eq!(out, [9.0, 12.0]);
    // SAFETY: as above.
    unsafe { apply(gpu.grid(2), Mode::Add, 3.0, &vec![1.0, 2.0], &mut out)? };
    assert_eq!(out, [4.0, 5.0]);

    let (mut copy, mut out) = (gpu.zeros::<i32>(1)?, 0);
    // SAFETY: one work-item touches one element of each.
    unsafe { maybe(gpu.grid(1), None, None, &mut out)? };
    assert_eq!(out, -1);
    // SAFETY: as above.
    unsafe { maybe(gpu.grid(1), Some(&7), Some(&mut copy), &mut out)? };
    assert_eq!((out, copy.to_vec()?), (7, vec![7]));

    let mut word = [0u32];
    // SAFETY: both hold 4 bytes.
    unsafe { bytes(gpu.grid(4), &mut word, &[1u8, 2, 3, 4])? };
    assert_eq!(word, [0x0403_0201]);
    let (to, from) = (gpu.zeros::<u32>(1)?, gpu.upload(&word)?);
    // SAFETY: both hold 4 bytes, and live until the read below has waited.
    unsafe { raw_bytes(gpu.grid(4), to.as_ptr(), from.as_ptr().as_raw())? };
    gpu.synchronize()?;
    assert_eq!(to.to_vec()?, word);

    let mut halves = [1.0, 2.0, 3.0].map(f16::from_f32);
    // SAFETY: one group covers the data.
    unsafe { reverse(gpu.grid(3).workgroup(3), &mut halves)? };
    assert_eq!(halves.map(f16::to_f32), [3.0, 2.0, 1.0]);
    Ok(())
}

fn structs(gpu: &Device) -> amdgpu_launch::Result<()> {
    let point = |x| Point {
        tag: 0,
        at: Float3::new(x, 2.0 * x, 3.0 * x),
    };
    let segment = Segment {
        from: point(1.0),
        to: point(3.0),
        weights: [8, 9],
    };
    let (mut inferred, mut declared, mut sum) = ([Point::default()], Point::default(), 0);
    // SAFETY: each writes one value.
    unsafe {
        span(gpu.grid(1), segment, &mut inferred)?;
        declared_span(gpu.grid(1), segment, &mut declared)?;
        add_pair(
            gpu.grid(1),
            Pair {
                first: 40,
                second: 2,
            },
            &mut sum,
        )?;
    }
    assert_eq!(
        [inferred[0], declared],
        [Point {
            tag: 9,
            ..point(2.0)
        }; 2]
    );
    assert_eq!(sum, 42);
    Ok(())
}

fn padding_arrives_as_zeros(gpu: &Device) -> amdgpu_launch::Result<()> {
    let dirty = [u64::MAX; 3];
    // SAFETY: the size and alignment are the same, and any bytes are a `Padded`.
    let stored: &[Padded; 1] = unsafe { &*dirty.as_ptr().cast() };
    let clean = [
        [255, 0, 0, 0, 0, 0, 0, 0],
        [255; 8],
        [255, 255, 0, 0, 0, 0, 0, 0],
    ]
    .concat();
    let mut seen = [[1; 24]; 3];
    // SAFETY: each reads one struct and writes its bytes.
    unsafe {
        expose(gpu.grid(1), stored[0], &mut seen[0])?;
        expose_stored(gpu.grid(1), stored, &mut seen[1])?;
        expose_stored(gpu.grid(1), &gpu.upload(stored)?, &mut seen[2])?;
    }
    assert_eq!(seen.concat(), clean.repeat(3));
    Ok(())
}

#[track_caller]
fn assert_refused(result: amdgpu_launch::Result<()>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn safe_wrappers(gpu: &Device) -> amdgpu_launch::Result<()> {
    let mut sum = 0.5;
    total(gpu.grid(1), &[[1.0, 2.0], [3.0, 4.0]], &mut sum)?;
    assert_eq!(sum, 14.5);
    assert_refused(
        total(gpu.grid(2), &[[1.0; 2]], &mut sum),
        &["total", "grid.len() == 1", "left side is 2"],
    );

    let mut pixels = vec![0; 6];
    paint(gpu.grid([3, 2]), 3, 2, &mut pixels)?;
    assert_eq!(pixels, [8; 6]);
    // In `u32`, this product would wrap to 0.
    assert_refused(
        paint(gpu.grid([65536, 65536]), 65536, 65536, &mut pixels),
        &["4294967296", "is 6"],
    );
    assert_refused(
        paint(gpu.grid([1, 1]), 1, 1, &mut [0; 256]),
        &["count: u8 = pixels.len() as _", "does not fit"],
    );
    Ok(())
}

fn choosing_kernels(gpu: &Device, machine: &Machine) -> amdgpu_launch::Result<()> {
    let (mut first, mut second) = ([0], 0);
    // SAFETY: each writes one value.
    let (rdna, never) = unsafe {
        types::which(gpu.grid(1), &mut first)?;
        which(gpu.grid(1), &mut second)?;
        assert_eq!((first[0], second), (1, 2));
        (
            rdna_only(gpu.grid(1), &mut second),
            never_built(gpu.grid(1), &mut first[0]),
        )
    };
    assert_refused(never, &["never_built", "no target"]);
    if machine.targets == "gfx1100" {
        assert_eq!(rdna.map(|()| second)?, 11);
    } else {
        assert_refused(rdna, &["rdna_only", "gfx90c", "gfx1100"]);
    }
    Ok(())
}

#[test]
fn every_form_passes_the_right_bytes() {
    rocm::on_each(Machine::all(), |machine| {
        let gpu = Device::open().unwrap();
        values_and_pointers(&gpu).unwrap();
        structs(&gpu).unwrap();
        padding_arrives_as_zeros(&gpu).unwrap();
        safe_wrappers(&gpu).unwrap();
        choosing_kernels(&gpu, machine).unwrap();
    });
}
