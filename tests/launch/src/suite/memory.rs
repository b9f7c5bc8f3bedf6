//! Buffers, ranges, copies and fills.

use std::ops::Range;

use amdgpu_launch::ErrorKind::{InvalidArgument, OutOfMemory};
use amdgpu_launch::{Backend, Buffer, Device, DeviceData, Result};

use crate::kernels::*;
use crate::refused;

checks![
    copies_go_between_all_kinds_of_memory,
    long_copies_keep_every_byte,
    fills_stay_in_their_range,
    every_short_range_is_filled,
    every_short_range_is_copied,
    ranges_and_splits_are_disjoint,
    empty_memory_works,
    new_memory_holds_valid_bools_and_enums,
    kernels_use_pinned_memory,
    buffers_exceed_4_gib,
    running_out_is_an_error,
    borrowed_memory_is_not_freed,
];

fn copies_go_between_all_kinds_of_memory(gpu: &Device) -> Result<()> {
    let values: Vec<u16> = (1..=101).collect();
    let (mut a, mut b) = (gpu.zeros::<u16>(103)?, gpu.zeros::<u16>(104)?);
    let (mut p, mut q) = (gpu.pinned::<u16>(102)?, gpu.pinned::<u16>(101)?);
    let mut back = vec![0; 101];
    gpu.copy(p.slice_mut(1..), &values)?;
    gpu.copy(a.slice_mut(1..102), p.slice(1..))?;
    gpu.copy(b.slice_mut(3..), a.slice(1..=101))?;
    gpu.copy(&mut q, b.slice(3..))?;
    gpu.copy(p.slice_mut(..101), &q)?;
    gpu.copy(&mut back, p.slice(..101))?;
    assert_eq!(back, values);
    assert_eq!(a.to_vec()?, [&[0], &values[..], &[0]].concat());
    gpu.copy(b.slice_mut(..2), &[8, 9])?;
    gpu.copy(&mut back[..4], b.slice(..4))?;
    assert_eq!(back[..5], [8, 9, 0, 1, 5]);
    refused(gpu.copy(&mut a, &b), InvalidArgument, &["104", "103"]);
    refused(
        gpu.copy(&mut back, &values),
        InvalidArgument,
        &["copy_from_slice"],
    );
    Ok(())
}

fn long_copies_keep_every_byte(gpu: &Device) -> Result<()> {
    // More than two of the HSA back end's pieces, and no multiple of anything.
    let words = (0..(9u64 << 17) + 1).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let words: Vec<u64> = words.collect();
    assert!(gpu.upload(&words)?.to_vec()? == words);
    Ok(())
}

fn fills_stay_in_their_range(gpu: &Device) -> Result<()> {
    let len = 300_001;
    let (mut buffer, mut pinned) = (gpu.zeros::<[u8; 3]>(len)?, gpu.pinned::<[u8; 3]>(len)?);
    let mut expected = vec![[0; 3]; len];
    for (range, value) in [
        (1..len - 1, [1, 2, 3]),
        (5..70_000, [9; 3]),
        (7..8, [4, 5, 6]),
        (9..9, [7; 3]),
    ] {
        gpu.fill(buffer.slice_mut(range.clone()), value)?;
        gpu.fill(pinned.slice_mut(range.clone()), value)?;
        expected[range].fill(value);
    }
    assert!(buffer.to_vec()? == expected && pinned.as_slice()? == expected);
    Ok(())
}

/// The longest of the short ranges, and the greatest of their offsets.
const SHORT: usize = 17;
/// Room for one short range, with bytes on both sides that must not change. It keeps the alignment.
const CELL: usize = 64;

/// Every offset and length up to [`SHORT`] that suits elements of `size` bytes, each in a cell of
/// its own. The ranges count elements.
fn short_ranges(size: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for offset in 0..=SHORT / size {
        for len in 0..=SHORT / size {
            let start = ranges.len() * CELL + offset;
            ranges.push(start..start + len);
        }
    }
    ranges
}

fn fills_short_ranges<const N: usize>(gpu: &Device, value: [u8; N]) -> Result<()> {
    let ranges = short_ranges(N);
    let mut expected = vec![[0xee; N]; ranges.len() * CELL];
    let mut buffer = gpu.upload(&expected)?;
    let mut pinned = gpu.pinned(expected.len())?;
    gpu.copy(&mut pinned, &expected)?;
    for range in ranges {
        gpu.fill(buffer.slice_mut(range.clone()), value)?;
        gpu.fill(pinned.slice_mut(range.clone()), value)?;
        expected[range].fill(value);
    }
    assert!(buffer.to_vec()? == expected, "{value:?} on the device");
    assert!(pinned.as_slice()? == expected, "{value:?} in pinned memory");
    Ok(())
}

fn every_short_range_is_filled(gpu: &Device) -> Result<()> {
    fills_short_ranges(gpu, [0])?;
    fills_short_ranges(gpu, [7; 2])?;
    fills_short_ranges(gpu, [1, 2, 3])?;
    fills_short_ranges(gpu, [9; 4])
}

fn every_short_range_is_copied(gpu: &Device) -> Result<()> {
    let ranges = short_ranges(1);
    let len = ranges.len() * CELL;
    let source: Vec<u8> = (0..len).map(|i| (i % 199 + 1) as u8).collect();
    let device_source = gpu.upload(&source)?;
    let mut pinned_source = gpu.pinned(len)?;
    gpu.copy(&mut pinned_source, &source)?;

    let mut expected = vec![0; len];
    let mut device_to_host = vec![0; len];
    let mut device_to_pinned = gpu.pinned::<u8>(len)?;
    let mut host_to_device = gpu.zeros::<u8>(len)?;
    let mut pinned_to_device = gpu.zeros::<u8>(len)?;
    let mut device_to_device = gpu.zeros::<u8>(len)?;
    for (index, to) in ranges.into_iter().enumerate() {
        // Each length meets every offset on this side too, in another order.
        let start = index * CELL + (5 * (to.start % CELL) + to.len()) % (SHORT + 1);
        let from = start..start + to.len();
        expected[to.clone()].copy_from_slice(&source[from.clone()]);
        let on_device = device_source.slice(from.clone());
        gpu.copy(&mut device_to_host[to.clone()], on_device)?;
        gpu.copy(device_to_pinned.slice_mut(to.clone()), on_device)?;
        gpu.copy(device_to_device.slice_mut(to.clone()), on_device)?;
        gpu.copy(host_to_device.slice_mut(to.clone()), &source[from.clone()])?;
        gpu.copy(pinned_to_device.slice_mut(to), pinned_source.slice(from))?;
    }
    assert!(device_to_host == expected);
    assert!(device_to_pinned.as_slice()? == expected);
    assert!(device_to_device.to_vec()? == expected);
    assert!(host_to_device.to_vec()? == expected);
    assert!(pinned_to_device.to_vec()? == expected);
    Ok(())
}

fn ranges_and_splits_are_disjoint(gpu: &Device) -> Result<()> {
    let mut data = gpu.upload(&[1u32, 2, 3, 4, 5, 6, 7])?;
    let (left, mut right) = data.split_at_mut(3);
    accumulate(gpu.grid(3), &left, right.slice_mut(1..))?;
    gpu.copy(right.slice_mut(..1), left.slice(2..))?;
    for (chunk, amount) in data.chunks_mut(3).zip([100, 200, 300]) {
        add(gpu.grid(chunk.len()), amount, chunk)?;
    }
    assert_eq!(data.to_vec()?, [101, 102, 103, 203, 206, 208, 310]);
    assert_eq!(data.slice(2..).slice(1..3).to_vec()?, [203, 206]);
    Ok(())
}

fn new_memory_holds_valid_bools_and_enums(gpu: &Device) -> Result<()> {
    #[derive(Clone, Copy, DeviceData)]
    #[repr(i16)]
    enum Side {
        Left = -2,
        Right = 1,
    }

    #[derive(Clone, Copy, DeviceData)]
    #[repr(C)]
    struct Turns {
        is_last: bool,
        sides: [Side; 2],
    }

    // The pool hands this memory out again.
    drop(gpu.upload(&[0xa5u8; 600])?);
    assert_eq!(gpu.alloc::<bool>(600)?.cast::<u8>()?.to_vec()?, [0; 600]);
    let turns = gpu.alloc::<Turns>(100)?;
    assert_eq!(turns.cast::<[i16; 3]>()?.to_vec()?, [[0, -2, -2]; 100]);
    let mut kept = None;
    gpu.capture(|stream| stream.alloc::<Side>(2).map(|sides| kept = Some(sides)))?;
    assert_eq!(kept.unwrap().cast::<i16>()?.to_vec()?, [-2; 2]);
    refused(gpu.zeros::<Turns>(1), InvalidArgument, &["`Side`", "fill"]);
    assert_eq!(gpu.zeros::<bool>(2)?.cast::<u8>()?.to_vec()?, [0; 2]);
    Ok(())
}

fn empty_memory_works(gpu: &Device) -> Result<()> {
    let (mut buffer, mut pinned) = (gpu.upload::<f64>(&[])?, gpu.pinned::<f64>(0)?);
    gpu.fill(&mut buffer, 1.0)?;
    gpu.copy(&mut pinned, &buffer)?;
    gpu.copy(&mut buffer, &[])?;
    assert!(buffer.is_empty() && buffer.to_vec()?.is_empty() && pinned.as_mut_slice()?.is_empty());
    assert!(gpu.zeros::<u8>(4)?.slice(4..).to_vec()?.is_empty());
    Ok(())
}

fn kernels_use_pinned_memory(gpu: &Device) -> Result<()> {
    let (mut input, mut sum) = (gpu.pinned::<u32>(100)?, gpu.pinned::<u32>(100)?);
    for round in 1..=4 {
        input.as_mut_slice()?.fill(round);
        accumulate(gpu.grid(100), &input, &mut sum)?;
    }
    assert_eq!(sum.as_slice()?, [10; 100]);
    Ok(())
}

fn buffers_exceed_4_gib(gpu: &Device) -> Result<()> {
    const FAR: usize = (4 << 30) + 4096;
    let allocated = gpu.alloc::<u8>(FAR + 4);
    if gpu.properties().memory < 2 * FAR as u64 && allocated.is_err() {
        refused(allocated, OutOfMemory, &[]);
        return Ok(());
    }
    let mut data = allocated?;
    // An offset cut to 32 bits would land on these.
    gpu.copy(data.slice_mut(4096..4100), &[1, 2, 3, 4])?;
    gpu.fill(data.slice_mut(FAR..), 7)?;
    let (near, mut far) = data.split_at_mut(FAR);
    gpu.copy(far.slice_mut(1..2), near.slice(4099..4100))?;
    // SAFETY: one work-item writes one element, which exists.
    unsafe { store_at(gpu.grid(1), FAR as u64 + 2, 9, &mut data)? };
    assert_eq!(data.slice(FAR..).to_vec()?, [7, 4, 9, 7]);
    assert_eq!(data.slice(4096..4100).to_vec()?, [1, 2, 3, 4]);
    Ok(())
}

fn running_out_is_an_error(gpu: &Device) -> Result<()> {
    let error = refused(
        gpu.zeros::<u8>(1 << 46),
        OutOfMemory,
        &["70368744177664 bytes"],
    );
    assert_eq!(
        error.code().is_some(),
        gpu.properties().backend != Backend::Sim
    );
    refused(gpu.pinned::<u8>(1 << 46), OutOfMemory, &["pinned"]);
    refused(gpu.alloc::<u8>(isize::MAX as usize), OutOfMemory, &[]);
    refused(gpu.zeros::<f64>(usize::MAX / 4), OutOfMemory, &["8 bytes"]);
    assert_eq!(gpu.zeros::<u8>(3)?.to_vec()?, [0; 3]);
    Ok(())
}

fn borrowed_memory_is_not_freed(gpu: &Device) -> Result<()> {
    let owner = gpu.upload(&[1u32, 2, 3])?;
    gpu.synchronize()?;
    // SAFETY: the owner outlives the view, and is not used meanwhile.
    let mut view = unsafe { Buffer::from_raw_parts(gpu, owner.as_ptr(), 2)? };
    let stream = gpu.stream()?;
    add(stream.grid(2), 10, &mut view)?;
    drop(view);
    let _may_reuse_freed_memory = gpu.zeros::<u32>(3)?;
    assert_eq!(owner.to_vec()?, [11, 12, 3]);
    Ok(())
}
