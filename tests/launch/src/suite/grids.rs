//! Grids, work-groups, LDS and scratch.

use amdgpu_launch::ErrorKind::{InvalidArgument, InvalidObject};
use amdgpu_launch::vector::Uint4;
use amdgpu_launch::{Arg, Backend, Device, EmbeddedBundle, Grid, Local, Module, Result, bundle};

use crate::kernels::*;
use crate::refused;

checks![
    grids_are_exact,
    empty_grids_do_nothing,
    work_items_know_their_place,
    kernels_know_how_many_axes_there_are,
    a_group_may_be_larger_than_its_grid,
    default_groups_follow_the_kernel,
    bad_shapes_are_refused,
    local_arguments_do_not_overlap,
    dynamic_lds_follows_the_fixed_part,
    scratch_works,
    recursion_has_a_stack,
    kernels_report_their_own_wave_size,
];

/// A module of code object v5, unless the runtime is too old and says so.
fn v5(gpu: &Device, bundle: EmbeddedBundle) -> Result<Option<Module>> {
    let module = gpu.module(bundle);
    if module.is_ok() || !gpu.properties().runtime.ends_with("libamdhip64.so.5") {
        return module.map(Some);
    }
    assert!(
        refused(
            module,
            InvalidObject,
            &["code object v5", "code_object_version"]
        )
        .code()
        .is_some()
    );
    Ok(None)
}

/// `shapes.cl` in each form that the runtime can load.
fn shapes(gpu: &Device) -> Result<Vec<Module>> {
    let mut modules = vec![
        gpu.module(bundle!("shapes_v4"))?,
        gpu.module(bundle!("shapes_unoptimised"))?,
    ];
    modules.extend(v5(gpu, bundle!("shapes_v5"))?);
    Ok(modules)
}

fn grids_are_exact(gpu: &Device) -> Result<()> {
    for len in [1, 1000, 1_000_003] {
        let x: Vec<f32> = (0..len + 300).map(|i| (i % 1024) as f32).collect();
        let mut y = gpu.upload(&vec![0.5f32; x.len()])?;
        // SAFETY: work-item i touches element i.
        unsafe { saxpy(gpu.grid(len), 2.0, &gpu.upload(&x)?, &mut y)? };
        let expected = x
            .iter()
            .enumerate()
            .map(|(i, x)| if i < len { 2.0 * x + 0.5 } else { 0.5 });
        assert!(
            y.to_vec()?.into_iter().eq(expected),
            "wrong for {len} work-items"
        );
    }
    Ok(())
}

fn empty_grids_do_nothing(gpu: &Device) -> Result<()> {
    let mut data = gpu.upload(&[5u32])?;
    add(gpu.grid(0), 1, &mut data)?;
    add(gpu.grid([7, 0]).workgroup(7), 1, &mut data)?;
    add(gpu.grid(0), 1, &mut gpu.zeros::<u32>(0)?)?;
    assert_eq!(data.to_vec()?, [5]);
    Ok(())
}

fn work_items_know_their_place(gpu: &Device) -> Result<()> {
    let cases: [[[u32; 3]; 3]; 4] = [
        [[131, 1, 1], [64, 1, 1], [0, 0, 0]],
        [[13, 7, 1], [4, 3, 1], [0, 0, 0]],
        [[5, 7, 11], [2, 3, 4], [100, 2000, 30000]],
        [[3, 1, 2], [8, 8, 4], [0, 1, 0]],
    ];
    for module in shapes(gpu)? {
        let describe = module.kernel("describe")?;
        for [size, group, offset] in cases {
            let mut expected = Vec::new();
            for i in 0..size.iter().product() {
                let place = [i % size[0], i / size[0] % size[1], i / size[0] / size[1]];
                for axis in 0..3 {
                    let (at, group, size) = (place[axis], group[axis], size[axis]);
                    let own_size = group.min(size - at / group * group);
                    expected.extend([
                        at + offset[axis],
                        at / group,
                        at % group,
                        own_size,
                        size.div_ceil(group),
                    ]);
                }
            }
            let mut out = gpu.zeros::<u32>(expected.len())?;
            let grid = gpu.grid(size).workgroup(group).offset(offset);
            // SAFETY: each work-item has 15 elements of its own.
            unsafe { describe.launch(grid, &mut [Arg::slice_mut(&mut out)])? };
            assert_eq!(
                out.to_vec()?,
                expected,
                "{size:?} by {group:?} in {module:?}"
            );
        }
    }
    Ok(())
}

fn kernels_know_how_many_axes_there_are(gpu: &Device) -> Result<()> {
    for module in shapes(gpu)? {
        for (grid, axes) in [
            (gpu.grid(1), 1),
            (gpu.grid([1, 1]), 2),
            (gpu.grid([1, 1, 1]), 3),
        ] {
            let mut seen = 0u32;
            // SAFETY: one work-item writes one element.
            unsafe {
                module
                    .kernel("dimensions")?
                    .launch(grid, &mut [Arg::reference_mut::<u32>(&mut seen)])?
            };
            assert_eq!(seen, axes, "{module:?}");
        }
    }
    Ok(())
}

fn a_group_may_be_larger_than_its_grid(gpu: &Device) -> Result<()> {
    for module in shapes(gpu)? {
        let enqueued = module.kernel("enqueued")?;
        let mut seen = [0u32; 5];
        let grid = gpu.grid([1, 1, 1]).workgroup([20, 3, 2]);
        // SAFETY: one work-item writes five elements.
        unsafe { enqueued.launch(grid, &mut [Arg::slice_mut(&mut seen)])? };
        let waves = 120u32.div_ceil(enqueued.info().wave_size);
        assert_eq!(seen, [20, 3, 2, 1, waves], "{module:?}");
    }
    // A HIP kernel has full groups only.
    let grid = gpu.grid(10).workgroup(100).dynamic_lds(400);
    // SAFETY: each work-item of a full group would have an element.
    let launched = unsafe { reverse(grid, &mut [0u32; 100]) };
    refused(launched, InvalidArgument, &["10x1x1", "100x1x1"]);
    Ok(())
}

fn default_groups_follow_the_kernel(gpu: &Device) -> Result<()> {
    // Each work-item's local size is its element 3, 8 or 13.
    let describe = gpu.module(bundle!("shapes_v4"))?.kernel("describe")?;
    for (size, group) in [
        ([1009, 1, 1], [256, 1, 1]),
        ([67, 9, 1], [64, 4, 1]),
        ([1, 300, 1], [1, 256, 1]),
        ([300, 2, 1], [128, 2, 1]),
    ] {
        let mut out = vec![0u32; 15 * size.iter().product::<usize>()];
        // SAFETY: each work-item has 15 elements of its own.
        unsafe { describe.launch(gpu.grid(size), &mut [Arg::slice_mut(&mut out)])? };
        assert_eq!([out[3], out[8], out[13]], group);
    }

    let mut out = [0u32; 70];
    // SAFETY: work-item i writes element i.
    unsafe { hinted_group(gpu.grid(70), &mut out)? };
    assert_eq!([out[0], out[63], out[64]], [32, 32, 6]);

    let mut large = [0u32; 1500];
    // SAFETY: work-item i writes element i.
    unsafe { large_group(gpu.grid(1500).workgroup(1024), &mut large)? };
    assert_eq!([large[1023], large[1024]], [1024, 476]);

    // SAFETY: each work-item writes its own of 70 elements.
    unsafe { fixed_group(gpu.grid([10, 7]), &mut out)? };
    assert!(
        out.into_iter()
            .eq((0..70).map(|i| i / 10 % 4 * 100 + i % 10 % 8))
    );
    Ok(())
}

fn bad_shapes_are_refused(gpu: &Device) -> Result<()> {
    // These are launched by name, because a safe function refuses some shapes by itself.
    let module = gpu.module(bundle!("kernels"))?;
    let nothing = module.kernel("nothing")?;
    // SAFETY: it touches no memory.
    let launch = |grid| unsafe { nothing.launch(grid, &mut []) };
    let bad = |grid, words: &[&str]| refused(launch(grid), InvalidArgument, words);
    bad(
        gpu.grid(1024).workgroup(512),
        &["`nothing`", "256", "amdgpu_flat_work_group_size(1, 512)"],
    );
    bad(gpu.grid(1).workgroup([32, 32]), &["32x32x1", "1024", "256"]);
    bad(gpu.grid(8).workgroup(2048), &["2048", "over 1024"]);
    bad(gpu.grid(8).workgroup(0), &["0x1x1"]);
    bad(gpu.grid(8).workgroup([-1, -1]), &["-1x-1x1"]);
    bad(gpu.grid(-3), &["-3x1x1"]);
    bad(gpu.grid([1, 1u64 << 32]), &["4294967296", "4294967295"]);
    bad(
        gpu.grid(1).dynamic_lds(1 << 20),
        &["1048576", &gpu.properties().lds.to_string()],
    );
    bad(gpu.grid(1).dynamic_lds(usize::MAX), &["LDS"]);
    bad(gpu.grid(1).offset(1), &["no global offset"]);
    let mut out = gpu.zeros::<u32>(64)?;
    let args = &mut [Arg::value(&1u32), Arg::slice_mut(&mut out)];
    // SAFETY: the offset is refused before anything runs.
    let negative = unsafe { module.kernel("add")?.launch(gpu.grid(1).offset(-1), args) };
    refused(negative, InvalidArgument, &["negative"]);
    for offset in [u64::MAX - 1, 1 << 63, (1 << 63) - 2] {
        bad(gpu.grid(3).offset(offset), &["offset is too large"]);
    }
    // SAFETY: each work-item would write its own element.
    refused(
        unsafe { fixed_group(gpu.grid([8, 8]).workgroup([4, 8]), &mut out) },
        InvalidArgument,
        &["4x8x1", "8x4x1"],
    );
    assert_eq!(out.to_vec()?, [0; 64]);
    Ok(())
}

fn local_arguments_do_not_overlap(gpu: &Device) -> Result<()> {
    for module in shapes(gpu)? {
        let mirror = module.kernel("mirror")?;
        assert_eq!(mirror.info().lds, 256);
        let mut out = gpu.zeros::<u64>(2 * 61)?;
        let mut launch = |quads| {
            let (bytes, longs) = (
                Arg::local(Local::<u8>::new(61)),
                Arg::local(Local::<u64>::new(61)),
            );
            let args = &mut [
                bytes,
                longs,
                Arg::slice_mut(&mut out),
                Arg::local(Local::<Uint4>::new(quads)),
            ];
            // SAFETY: each array has an element for each work-item of a group.
            unsafe { mirror.launch(gpu.grid(2 * 61).workgroup(61), args) }
        };
        launch(61)?;
        refused(launch(1 << 20), InvalidArgument, &["LDS", "Local"]);
        refused(launch(usize::MAX), InvalidArgument, &["LDS"]);
        let expected: Vec<u64> = (0..2 * 61)
            .map(|i| (60 - i % 61) * 0x01_0101_0101)
            .collect();
        assert_eq!(out.to_vec()?, expected, "{module:?}");
    }
    Ok(())
}

fn dynamic_lds_follows_the_fixed_part(gpu: &Device) -> Result<()> {
    let mut data: Vec<u32> = (0..200).collect();
    // SAFETY: each work-item has an element, and 4 bytes of the dynamic array.
    unsafe { reverse(gpu.grid(200).workgroup(100).dynamic_lds(400), &mut data)? };
    assert!(
        data.iter()
            .copied()
            .eq((0..200).map(|i| (i / 100 * 100 + 99 - i % 100) * 10 + i % 5))
    );
    Ok(())
}

fn scratch_works(gpu: &Device) -> Result<()> {
    for module in shapes(gpu)? {
        let permute = module.kernel("permute")?;
        assert!(permute.info().scratch >= 1200);
        let mut data: Vec<u32> = (0..70).map(|i| i * 7).collect();
        // SAFETY: work-item i touches element i.
        unsafe { permute.launch(gpu.grid(70), &mut [Arg::slice_mut(&mut data)])? };
        assert!(
            data.iter()
                .copied()
                .eq((0..70u32).map(|i| (i * 7 % 300).pow(2) + i)),
            "{module:?}"
        );
    }
    Ok(())
}

fn recursion_has_a_stack(gpu: &Device) -> Result<()> {
    for module in [gpu.module(bundle!("recursive_v4"))?]
        .into_iter()
        .chain(v5(gpu, bundle!("recursive_v5"))?)
    {
        let recurse = module.kernel("recurse")?;
        let sums = |grid: Grid<'_>, step: u32| {
            let mut data: Vec<u32> = (0..70).map(|i| i * step).collect();
            // SAFETY: work-item i touches element i, and each caller gives stack enough.
            unsafe { recurse.launch(grid.workgroup(70), &mut [Arg::slice_mut(&mut data)])? };
            assert!(
                data.into_iter().eq((0..70).map(|i| (0..=i * step).sum())),
                "{module:?}"
            );
            Ok(())
        };
        // Deeper than the 1 KiB that HIP gives by default.
        sums(gpu.grid(70), 2)?;
        if recurse.info().dynamic_stack {
            // Less than the kernel's fixed part, to which it is added.
            sums(gpu.grid(70).stack(3500), 1)?;
            refused(
                sums(gpu.grid(70).stack(1 << 20), 1),
                InvalidArgument,
                &["scratch", "Grid::stack"],
            );
            match sums(gpu.grid(70).stack(60_000), 16) {
                deep if gpu.properties().backend == Backend::Hip => {
                    drop(refused(deep, InvalidArgument, &["16384"]))
                }
                deep => deep?,
            }
        }
    }
    Ok(())
}

fn kernels_report_their_own_wave_size(gpu: &Device) -> Result<()> {
    let info = gpu
        .module(bundle!("kernels"))?
        .kernel("wave_size")?
        .info()
        .clone();
    let mut seen = 0;
    wave_size(gpu.grid(1), &mut seen)?;
    assert_eq!(info.wave_size, seen);
    assert!(info.vgprs > 0 && info.sgprs > 0);
    assert_eq!(
        (info.max_workgroup, info.scratch, info.vgpr_spills),
        (256, 0, 0)
    );
    Ok(())
}
