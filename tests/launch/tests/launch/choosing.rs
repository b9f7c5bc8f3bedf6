//! Which back end, which device, and which object.

use std::thread;

use amdgpu_launch::ErrorKind::{
    Config, InvalidArgument, InvalidObject, NoDevice, NoMatchingObject,
};
use amdgpu_launch::sim::Simulator;
use amdgpu_launch::{Arg, Backend, Device, Result, bundle};
use launch_tests::kernels::*;
use launch_tests::refused;
use test_support::rocm::{self, Machine, Rocm, Runtime};

use crate::{ALL, HIP, HSA, OLD_HIP, OLD_HSA, REAL, machines, on_each};

fn processors() -> Result<Vec<String>> {
    let processor = |target: &str| target.split(':').next().unwrap().to_owned();
    Ok(Device::list()?
        .iter()
        .map(|device| processor(&device.target))
        .collect())
}

#[test]
fn two_different_gpus_work_at_once() {
    let pairs = machines([Runtime::Sim, HIP, HSA], "gfx90c,gfx1100")
        .into_iter()
        .chain(machines([OLD_HIP, OLD_HSA], "gfx90c,gfx1030"));
    on_each(pairs, |first| {
        let gpus = [Device::open_index(0)?, Device::open_index(1)?];
        assert!(gpus[0] == *first && gpus[1] != *first);
        refused(Device::open_index(2), NoDevice, &["no device 2", "gfx90c"]);
        assert_eq!(
            gpus.each_ref().map(|gpu| gpu.properties().wave_size),
            [64, 32]
        );
        for properties in Device::list()? {
            assert_eq!((properties.max_workgroup, properties.lds), (1024, 65536));
            assert!(properties.memory > 15 << 30 && properties.compute_units > 0);
        }

        // Each thread uses both devices in turn. One load on each shows as one shared counter.
        thread::scope(|scope| {
            for start in 0..4 {
                let gpus = &gpus;
                scope.spawn(move || {
                    for gpu in gpus.iter().cycle().skip(start).take(6) {
                        let (mut lanes, mut out) = (0, [0.0; 4]);
                        wave_size(gpu.grid(1), &mut lanes).unwrap();
                        // SAFETY: work-item i writes element i, and the counter is atomic.
                        unsafe { count_and_weigh(gpu.grid(4), &mut out).unwrap() };
                        assert_eq!(
                            (lanes, out),
                            (gpu.properties().wave_size, [1.0, 2.0, 3.0, 4.0])
                        );
                    }
                });
            }
        });
        for gpu in &gpus {
            assert_eq!(
                gpu.module(bundle!("kernels"))?
                    .global::<u32>("counter")?
                    .get()?,
                7 + 4 * 3 * 4
            );
        }

        let [a, b] = &gpus;
        let (mut on_a, mut on_b) = (a.upload(&[1u32, 2])?, b.zeros::<u32>(2)?);
        refused(
            add(b.grid(2), 1, &mut on_a),
            InvalidArgument,
            &["`data`", "device 0", "device 1"],
        );
        refused(
            add(b.grid(2), 1, &mut a.pinned::<u32>(2)?),
            InvalidArgument,
            &["another device"],
        );
        refused(b.fill(&mut on_a, 0), InvalidArgument, &["another device"]);
        let kernel = a.module(bundle!("kernels"))?.kernel("add")?;
        // SAFETY: work-item i would touch element i.
        let elsewhere = unsafe {
            kernel.launch(
                b.grid(2),
                &mut [Arg::value(&1u32), Arg::slice_mut(&mut on_b)],
            )
        };
        refused(elsewhere, InvalidArgument, &["another device"]);
        refused(
            b.record()?.elapsed_since(&a.record()?),
            InvalidArgument,
            &["clock"],
        );

        add(a.grid(2), 10, &mut on_a)?;
        b.wait(&a.record()?)?;
        b.copy(&mut on_b, &on_a)?;
        add(b.grid(2), 100, &mut on_b)?;
        assert_eq!(on_b.to_vec()?, [111, 112]);

        // Any stream reads any device's memory, after that device's work on it.
        let mut host = [0; 2];
        add(b.grid(2), 1, &mut on_b)?;
        a.copy(&mut host, &on_b)?;
        assert_eq!(host, [112, 113]);
        let mut pinned_on_b = b.pinned::<u32>(2)?;
        add(b.grid(2), 5, &mut pinned_on_b)?;
        a.copy(&mut host, &pinned_on_b)?;
        assert_eq!(host, [5, 5]);
        Ok(())
    });
}

#[test]
fn a_supported_card_is_preferred_to_an_unsupported_one() {
    on_each(machines(ALL, "gfx902,gfx1030"), |gpu| {
        assert_eq!(
            (gpu.properties().index, gpu.target().to_string()),
            (1, "gfx1030".to_owned())
        );
        nothing(gpu.grid(1))?;
        let line = r#".targets(["gfx90c", "gfx1030", "gfx1100", "gfx902"])"#;
        let error = refused(
            nothing(Device::open_index(0)?.grid(1)),
            NoMatchingObject,
            &["bundle `kernels`", "gfx902:xnack-", "build.rs"],
        );
        assert!(error.to_string().ends_with(line), "{error}");
        Ok(())
    });
}

#[test]
fn visibility_variables_mean_the_same_on_hip_and_hsa() {
    let cases: [(&str, &str, &[&str]); 7] = [
        ("CUDA_VISIBLE_DEVICES", "", &[]),
        ("HIP_VISIBLE_DEVICES", "2,0,2", &["gfx90a", "gfx90c"]),
        ("HIP_VISIBLE_DEVICES", "1,x,0", &["gfx1030"]),
        ("HIP_VISIBLE_DEVICES", "-1", &[]),
        ("CUDA_VISIBLE_DEVICES", "1", &["gfx1030"]),
        ("ROCR_VISIBLE_DEVICES", "2,1", &["gfx90a", "gfx1030"]),
        ("ROCR_VISIBLE_DEVICES", "7", &[]),
    ];
    for (variable, value, expected) in cases {
        let machines = machines([HIP, HSA], "gfx90c,gfx1030,gfx90a");
        rocm::on_each(
            machines.map(|machine| machine.env(variable, value)),
            |_| match expected {
                [] => drop(refused(Device::open(), NoDevice, &[variable])),
                _ => assert_eq!(processors().unwrap(), expected),
            },
        );
    }
}

#[test]
fn hip_comes_first_and_a_broken_gpu_is_no_reason_to_simulate() {
    let unchosen = || Machine::new(HIP, "gfx90c").env("AMDGPU_BACKEND", "");
    on_each([unchosen()], |gpu| {
        assert_eq!(gpu.properties().backend, Backend::Hip);
        let simulated = Backend::Sim.open(0)?;
        for gpu in [gpu, &Backend::Hsa.open(0)?, &simulated] {
            let mut data = [1];
            add(gpu.grid(1), 1, &mut data)?;
            assert_eq!(data, [2]);
        }
        Ok(())
    });
    rocm::on_each([unchosen().env("ROCR_VISIBLE_DEVICES", "7")], |_| {
        refused(
            Device::open(),
            NoDevice,
            &["hip: ", "hsa: ", "has an AMD GPU", "AMDGPU_BACKEND=sim"],
        );
    });
}

#[test]
fn variables_are_read_as_people_type_them() {
    let sim = |targets| Machine::new(Runtime::Sim, targets);
    rocm::on_each(
        [sim(" Fiji; GFX90A:XNACK+ gfx11-generic\r").env("AMDGPU_BACKEND", " SIM\r")],
        |_| {
            let targets: Vec<_> = Device::list()
                .unwrap()
                .into_iter()
                .map(|device| device.target)
                .collect();
            assert_eq!(targets, ["gfx803", "gfx90a:sramecc+:xnack+", "gfx1153"]);
        },
    );
    rocm::on_each([sim("gfx110O")], |_| {
        drop(refused(
            Device::open(),
            Config,
            &["AMDGPU_SIM_TARGET", "gfx1100"],
        ))
    });
    rocm::on_each([sim("").env("AMDGPU_BACKEND", "cuda")], |_| {
        refused(
            Device::open(),
            Config,
            &["AMDGPU_BACKEND", "`cuda`", "hip, hsa, sim"],
        );
    });
}

#[test]
fn a_generic_object_serves_its_family_and_a_sibling_never_does() -> Result<()> {
    runs_only_the_generic_object(&Simulator::new("gfx1150").open()?)
}

#[test]
#[ignore = "needs ROCm 6.4, which `./dev runtimes` installs"]
fn a_generic_object_runs_on_rocm_6_4() {
    let runtimes = [Runtime::Hip(Rocm::V6_4), Runtime::Hsa(Rocm::V6_4)];
    on_each(machines(runtimes, "gfx1150"), runs_only_the_generic_object);
}

fn runs_only_the_generic_object(gpu: &Device) -> Result<()> {
    refused(
        nothing(gpu.grid(1)),
        NoMatchingObject,
        &["gfx1150", "gfx1100"],
    );
    let module = gpu.load(include_bytes!(concat!(env!("OUT_DIR"), "/generic.hipfb")))?;
    assert_eq!(module.target().to_string(), "gfx11-generic");
    let (x, mut y) = ([3.0f32], [10.0f32]);
    // SAFETY: one work-item touches one element of each.
    unsafe {
        module.kernel("saxpy")?.launch(
            gpu.grid(1),
            &mut [Arg::value(&2.0f32), Arg::slice(&x), Arg::slice_mut(&mut y)],
        )?
    };
    assert_eq!(y, [4.0]);
    Ok(())
}

#[test]
fn errors_name_xnack_the_version_and_the_override() {
    let generic = include_bytes!(concat!(env!("OUT_DIR"), "/generic.hipfb"));
    on_each(machines(ALL, "gfx90a"), |gpu| {
        refused(
            gpu.load(generic),
            NoMatchingObject,
            &["setting of xnack", r#""gfx90a:xnack-"]"#],
        );
        Ok(())
    });
    on_each(machines([OLD_HIP, OLD_HSA], "gfx90c"), |gpu| {
        assert!(
            refused(
                gpu.load(generic),
                InvalidObject,
                &["v6", "code_object_version"]
            )
            .code()
            .is_some()
        );
        nothing(gpu.grid(1))
    });
    let overridden =
        machines(REAL, "gfx90c").map(|machine| machine.env("HSA_OVERRIDE_GFX_VERSION", "9.0.0"));
    on_each(overridden, |gpu| {
        refused(
            nothing(gpu.grid(1)),
            NoMatchingObject,
            &["gfx900", "HSA_OVERRIDE_GFX_VERSION", "9.0.0"],
        );
        Ok(())
    });
}
