//! The bytes that a kernel gets, and what it prints.

use std::mem::MaybeUninit;
use std::sync::mpsc;

use amdgpu_launch::ErrorKind::{InvalidArgument, Unsupported};
use amdgpu_launch::{Arg, Backend, Device, Local, Result, bundle};

use crate::kernels::*;
use crate::refused;

checks![
    arguments_land_at_their_offsets,
    padding_in_memory_is_zeroed,
    host_values_go_there_and_back,
    null_and_raw_pointers_work,
    memory_is_aligned_as_the_kernels_type,
    undescribed_arguments_are_in_c_order,
    launches_by_name_are_checked,
    printf_prints,
    hostcall_needs_hip,
];

/// A value whose padding held 0xff, and the bytes that the device must get.
fn wide() -> (Box<Wide>, Vec<u8>) {
    let mut wide = Box::new(MaybeUninit::<Wide>::uninit());
    // SAFETY: all bytes are set, and any are valid for numbers.
    let mut wide = unsafe {
        wide.as_mut_ptr().write_bytes(0xff, 1);
        wide.assume_init()
    };
    (wide.tag, wide.values, wide.tail) = (0x11, std::array::from_fn(|i| i as f64 + 0.1), 0x2233);
    let mut bytes = vec![0x11, 0, 0, 0, 0, 0, 0, 0];
    bytes.extend(wide.values.iter().flat_map(|value| value.to_le_bytes()));
    bytes.extend([0x33, 0x22, 0, 0, 0, 0, 0, 0]);
    (wide, bytes)
}

fn arguments_land_at_their_offsets(gpu: &Device) -> Result<()> {
    let (wide, wide_bytes) = wide();
    let mut out = gpu.zeros::<u8>(232)?;
    let mut expected = vec![0xfe, 0, 0, 0, 0, 0, 0, 0];
    expected.extend(1.5f64.to_le_bytes());
    expected.extend(wide_bytes);
    expected.extend([0x01, 0x02, 0, 0, 0, 0, 0, 0]);
    expected.extend(out.as_ptr().address().to_le_bytes());
    // SAFETY: work-item i copies byte i of the 232.
    unsafe { echo(gpu.grid(232), -2, 1.5, *wide, 0x0201, &mut out)? };
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

fn padding_in_memory_is_zeroed(gpu: &Device) -> Result<()> {
    let (wide, bytes) = wide();
    let host = std::slice::from_ref(&*wide);
    let (mut filled, mut pinned) = (gpu.alloc::<Wide>(1)?, gpu.pinned::<Wide>(1)?);
    gpu.fill(&mut filled, *wide)?;
    gpu.copy(&mut pinned, host)?;
    let mut out = [[0xaau8; 200]; 4];
    // SAFETY: work-item i copies byte i of the 200.
    unsafe {
        bytes_of(gpu.grid(200), host, &mut out[0])?;
        bytes_of(gpu.grid(200), &gpu.upload(host)?, &mut out[1])?;
        bytes_of(gpu.grid(200), &filled, &mut out[2])?;
        bytes_of(gpu.grid(200), &pinned, &mut out[3])?;
    }
    assert_eq!(out.concat(), bytes.repeat(4));
    Ok(())
}

fn host_values_go_there_and_back(gpu: &Device) -> Result<()> {
    let (mut vector, mut array, mut one) = (vec![1u32, 2, 3], [10u32, 20, 30, 40], 2u32);
    accumulate(gpu.grid(3), &vector, &mut array[1..])?;
    accumulate(gpu.grid(3), &gpu.upload(&array)?, &mut vector)?;
    mix_in(gpu.grid(1), 5, &mut one)?;
    assert_eq!(
        (vector, array, one),
        (vec![11, 23, 35], [10, 21, 32, 43], 67)
    );
    refused(
        mix_in(gpu.grid(1), 5, &mut gpu.zeros::<u32>(0)?),
        InvalidArgument,
        &["`state`", "empty"],
    );
    Ok(())
}

fn null_and_raw_pointers_work(gpu: &Device) -> Result<()> {
    let (data, mut out) = (gpu.upload(&[4u32, 5, 6])?, [0; 3]);
    first_or(gpu.grid(1), None, 9, &mut out[0])?;
    first_or(gpu.grid(1), Some(&data), 9, &mut out[1])?;
    let link = Link {
        target: data.as_ptr().wrapping_add(2),
    };
    // SAFETY: the link points into `data`, which nothing writes.
    unsafe { follow(gpu.grid(1), &link, &mut out[2])? };
    assert_eq!(out, [9, 4, 6]);
    Ok(())
}

fn memory_is_aligned_as_the_kernels_type(gpu: &Device) -> Result<()> {
    let bytes = gpu.upload(&[0u8, 1, 2, 3, 4, 5, 6, 7])?;
    let mut floats = gpu.zeros::<f32>(8)?;
    let mut widen = |from: usize, to: usize| {
        let quad = bytes.slice(from..from + 4).cast::<[u8; 4]>()?;
        let out = floats.slice_mut(to..to + 4);
        // SAFETY: it touches one element of each.
        unsafe { widen_quad(gpu.grid(1), quad, &mut out.cast_mut::<[f32; 4]>()?) }
    };
    refused(
        widen(1, 0),
        InvalidArgument,
        &["`quad`", "4 bytes", "1 past"],
    );
    refused(
        widen(0, 2),
        InvalidArgument,
        &["`out`", "16 bytes", "8 past"],
    );
    widen(4, 4)?;
    assert_eq!(floats.to_vec()?, [0., 0., 0., 0., 4., 5., 6., 7.]);

    // A typedef can raise the alignment.
    let shorts = gpu.upload(&Vec::from_iter(0..16u16))?;
    let first = |from: usize| {
        let row = shorts.slice(from..from + 8).cast::<[u16; 8]>()?;
        let mut out = [0];
        // SAFETY: it touches one element of each.
        unsafe { first_of_row(gpu.grid(1), row, &mut out) }.map(|()| out)
    };
    refused(first(1), InvalidArgument, &["`row`", "16 bytes", "2 past"]);
    assert_eq!(first(8)?, [8]);

    // Host memory may start anywhere, since the kernel gets a copy.
    let host = [0u8, 1, 2, 3, 4, 5, 6, 7];
    for from in 0..4 {
        let mut out = [[0f32; 4]];
        // SAFETY: as above.
        unsafe { widen_quad(gpu.grid(1), host[from..].as_chunks().0, &mut out)? };
        assert_eq!(out[0], [0, 1, 2, 3].map(|lane| (from + lane) as f32));
    }

    let by_name = gpu.module(bundle!("kernels"))?.kernel("widen_quad")?;
    let odd = bytes.slice(3..7);
    let args = &mut [
        Arg::slice(odd).untyped(),
        Arg::slice_mut(&mut floats).untyped(),
    ];
    // SAFETY: as above.
    let launched = unsafe { by_name.launch(gpu.grid(1), args) };
    refused(launched, InvalidArgument, &["`quad`", "3 past"]);
    Ok(())
}

fn undescribed_arguments_are_in_c_order(gpu: &Device) -> Result<()> {
    let by_name = gpu.module(bundle!("opaque"))?.kernel("store_sum")?;
    let (mut typed, mut named) = (0, gpu.zeros::<u32>(1)?);
    // SAFETY: one work-item writes one element.
    unsafe {
        store_sum(gpu.grid(1), 200, &mut typed, 1000)?;
        by_name.launch(
            gpu.grid(1),
            &mut [
                Arg::value(&3u8),
                Arg::slice_mut(&mut named),
                Arg::value(&40u32),
            ],
        )?;
        refused(
            by_name.launch(gpu.grid(1), &mut [Arg::value(&3u8)]),
            InvalidArgument,
            &["20 bytes", "take 1"],
        );
    }
    assert_eq!((typed, named.to_vec()?), (1200, vec![43]));
    Ok(())
}

fn launches_by_name_are_checked(gpu: &Device) -> Result<()> {
    let kernel = gpu.module(bundle!("kernels"))?.kernel("saxpy")?;
    let (x, mut y, ints) = (
        gpu.upload(&[3.0f32])?,
        gpu.zeros::<f32>(1)?,
        gpu.zeros::<i32>(1)?,
    );
    // SAFETY: one work-item touches one element of each.
    let launch = |args: &mut [Arg<'_>]| unsafe { kernel.launch(gpu.grid(1), args) };
    let bad = |args: &mut [Arg<'_>], words: &[&str]| refused(launch(args), InvalidArgument, words);
    let (a, x_arg) = (|| Arg::value(&2.0f32), || Arg::slice(&x));
    bad(
        &mut [a(), x_arg()],
        &["3 arguments", "2 were given", "saxpy(float a"],
    );
    bad(
        &mut [Arg::value(&2.0f64), x_arg(), Arg::slice_mut(&mut y)],
        &["`a`", "float", "f64"],
    );
    bad(
        &mut [Arg::bytes(&[0; 8]), x_arg(), Arg::slice_mut(&mut y)],
        &["`a`", "4 bytes", "8"],
    );
    bad(
        &mut [a(), Arg::slice(&ints), Arg::slice_mut(&mut y)],
        &["`x`", "float", "i32"],
    );
    bad(&mut [a(), x_arg(), Arg::slice(&y)], &["`y`", "writes"]);
    bad(
        &mut [a(), x_arg(), Arg::slice(&[0.0f32])],
        &["`y`", "writes"],
    );
    bad(
        &mut [a(), Arg::value(&0u64), Arg::slice_mut(&mut y)],
        &["`x`", "pointer"],
    );
    bad(
        &mut [
            a(),
            Arg::local(Local::<f32>::new(1)),
            Arg::slice_mut(&mut y),
        ],
        &["`x`", "pointer"],
    );
    bad(
        &mut [x_arg(), x_arg(), Arg::slice_mut(&mut y)],
        &["`a`", "Arg::value"],
    );

    launch(&mut [a(), x_arg(), Arg::slice_mut(&mut y)])?;
    let (a, x) = (10f32.to_le_bytes(), 5f32.to_le_bytes());
    launch(&mut [
        Arg::bytes(&a),
        Arg::slice(&x).untyped(),
        Arg::slice_mut(&mut y),
    ])?;
    assert_eq!(y.to_vec()?, [56.0]);
    Ok(())
}

fn printf_prints(gpu: &Device) -> Result<()> {
    let (sender, printed) = mpsc::channel();
    gpu.on_printf(move |text| _ = sender.send(text.to_owned()));
    greet(gpu.grid(1), -7, 2.5, 12345.678)?;
    assert_eq!(
        printed.try_iter().collect::<String>(),
        "n: -7,  2.50|text    |q|1.234568e+04|0xff|1099511627776 100%\n-7,2,3 -7,4 2.5,2.5,2.5,2.5 []\n"
    );
    quote(gpu.grid(1), 65)?;
    assert_eq!(
        printed.try_iter().collect::<String>(),
        "four q seven.. eight... 65 last|hello 65,65,65|four 0 65,65,65"
    );
    roll_call(gpu.stream()?.grid(100))?;
    let text: String = printed.try_iter().collect();
    let mut items: Vec<_> = text
        .lines()
        .map(|line| line.strip_prefix("item ")?.parse().ok())
        .collect();
    items.sort();
    assert!(items.into_iter().eq((0..100).map(Some)), "{text}");
    Ok(())
}

fn hostcall_needs_hip(gpu: &Device) -> Result<()> {
    // SAFETY: the grid is empty.
    let prepared = unsafe { call_the_host(gpu.grid(0), 1) };
    if gpu.properties().backend == Backend::Hip {
        return prepared;
    }
    refused(
        prepared,
        Unsupported,
        &["`call_the_host`", "AMDGPU_BACKEND=hip"],
    );
    Ok(())
}
