//! Launches that a GPU or a runtime would run only in part.

use std::path::Path;
use std::process::Command;

use amdgpu_launch::ErrorKind::{InvalidArgument, Unsupported};
use amdgpu_launch::sim::Simulator;
use amdgpu_launch::{Arg, Device, Grid, Result};
use amdgpu_object::{Bundle, CodeObject};
use launch_tests::refused;
use rmpv::Value;
use test_support::rocm::{Machine, Rocm, Runtime};
use test_support::succeeds;

use crate::{HIP, HSA, machines, on_each};

pub const BUNDLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/limits.hipfb"));

fn object(target: &str) -> Vec<u8> {
    let bundle = Bundle::parse(BUNDLE).unwrap();
    bundle
        .best_match(&target.parse().unwrap())
        .unwrap()
        .1
        .to_vec()
}

/// How many work-items ran, of a grid with one long axis.
fn items_run(gpu: &Device, object: &[u8], grid: Grid<'_>) -> Result<usize> {
    // Pinned memory takes no copy, whose kernel a GPU that only plays another could not run.
    let mut out = gpu.pinned::<u8>(grid.len() as usize)?;
    // SAFETY: each work-item writes the element at its position on the long axis.
    unsafe {
        gpu.load(object)?
            .kernel("mark")?
            .launch(grid, &mut [Arg::slice_mut(&mut out)])?
    };
    Ok(out.as_slice()?.iter().filter(|&&mark| mark == 1).count())
}

#[test]
fn gfx12_counts_65536_groups_in_y_and_z() {
    on_each(machines([Runtime::Sim, HIP, HSA], "gfx1201"), |gpu| {
        for (size, axis) in [([1, 70_000, 1], "along Y"), ([1, 1, 65_537], "along Z")] {
            let in_ones = gpu.grid(size).workgroup(1);
            refused(
                items_run(gpu, BUNDLE, in_ones),
                InvalidArgument,
                &["`mark`", axis, "65536"],
            );
            assert_eq!(
                items_run(gpu, BUNDLE, gpu.grid(size))?,
                size.iter().product::<usize>()
            );
        }
        assert_eq!(
            items_run(gpu, BUNDLE, gpu.grid([1, 65_536]).workgroup(1))?,
            65_536
        );
        assert_eq!(
            items_run(gpu, BUNDLE, gpu.grid(70_000).workgroup(1))?,
            70_000
        );
        Ok(())
    });
}

#[test]
fn gfx11_has_no_such_limit() -> Result<()> {
    let gpu = Simulator::new("gfx1100").open()?;
    assert_eq!(
        items_run(&gpu, BUNDLE, gpu.grid([1, 70_000]).workgroup(1))?,
        70_000
    );
    Ok(())
}

/// No runtime here knows gfx1250, so this shows which launches reach HIP, and not what it does.
#[test]
fn gfx1250_takes_only_whole_groups() {
    const MACHINE_AT: usize = 48;
    const GFX1250: u8 = 0x49;
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gfx1250");
    let real = Rocm::V6_3.libraries().unwrap();
    std::fs::create_dir_all(root.join("lib")).unwrap();
    succeeds(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-Wl,--no-as-needed", "-o"])
            .arg(root.join("lib/libamdhip64.so.7"))
            .arg("tests/launch/limits/as_gfx1250.c")
            .arg(real.join("libamdhip64.so.6"))
            .args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(&real),
    );
    on_each(
        [Machine::new(HIP, "gfx1201").env("ROCM_PATH", &root)],
        |gpu| {
            let mut object = object("gfx1201");
            object[MACHINE_AT] = GFX1250;
            let partial = gpu.grid(100).workgroup(64);
            refused(
                items_run(gpu, &object, partial),
                InvalidArgument,
                &["100x1x1", "full work-groups"],
            );
            let too_many = gpu.grid([1, 65_536]).workgroup(1);
            refused(
                items_run(gpu, &object, too_many),
                InvalidArgument,
                &["65535"],
            );
            // The default group divides the grid.
            assert!(gpu.load(&object)?.kernel("mark")?.info().full_workgroups);
            assert_eq!(items_run(gpu, &object, gpu.grid(1000))?, 1000);
            Ok(())
        },
    );
}

/// The object, with one key of its kernel's metadata set.
fn with_key(key: &str, value: Value) -> Vec<u8> {
    let sound = object("gfx1100");
    let sound = CodeObject::parse(&sound).unwrap();
    let document = sound.metadata_document().unwrap();
    let mut kernel = document["amdhsa.kernels"][0].as_map().unwrap().clone();
    kernel.retain(|(known, _)| known.as_str() != Some(key));
    kernel.push((key.into(), value));
    let kernels = Value::Array(vec![Value::Map(kernel)]);
    sound
        .with_metadata_document(&Value::Map(vec![("amdhsa.kernels".into(), kernels)]))
        .unwrap()
}

#[test]
fn clusters_and_unknown_hidden_arguments_are_refused() {
    on_each(machines([Runtime::Sim, HIP, HSA], "gfx1100"), |gpu| {
        let clusters = with_key(".cluster_dims", [2, 1, 1].into_iter().collect());
        refused(
            gpu.load(&clusters)?.kernel("mark"),
            Unsupported,
            &["`mark`", "clusters"],
        );
        let unknown = Value::Map(vec![
            (".value_kind".into(), "hidden_future".into()),
            (".size".into(), 8.into()),
        ]);
        let unknown = with_key(".args", Value::Array(vec![unknown]));
        refused(
            gpu.load(&unknown)?.kernel("mark"),
            Unsupported,
            &["`mark`", "hidden_future"],
        );
        Ok(())
    });
}
