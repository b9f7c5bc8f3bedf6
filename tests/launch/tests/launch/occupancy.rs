//! Occupancy and suggested work-groups, against HIP's own functions.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;

use amdgpu_launch::ErrorKind::InvalidArgument;
use amdgpu_launch::{Backend, Kernel, Result};
use launch_tests::refused;
use test_support::rocm::{Machine, Runtime};

use crate::interop::{Raw, library_of};
use crate::{HIP, on_each};

const BUNDLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/occupancy.hipfb"));

#[test]
fn occupancy_is_what_hip_works_out() {
    let machines = ["gfx90a", "gfx1100"].map(|target| Machine::new(HIP, target));
    on_each(machines, |gpu| {
        let hip = library_of(gpu);
        let mut module: Raw = null_mut();
        hip!(hip, hipModuleLoadData(&mut module => *mut Raw, BUNDLE.as_ptr() => *const u8));
        for device in [gpu, &Backend::Hsa.open(0)?] {
            for name in ["light", "heavy"] {
                let kernel = device.load(BUNDLE)?.kernel(name)?;
                let (mut function, symbol): (Raw, _) = (null_mut(), CString::new(name).unwrap());
                hip!(hip, hipModuleGetFunction(&mut function => *mut Raw, module => Raw, symbol.as_ptr() => *const c_char));
                for size in [1, 64, 65, 200, 256, 320, kernel.info().max_workgroup] {
                    for lds in [0, 2048, 10 << 10, 32 << 10] {
                        let mut groups = 0u32;
                        hip!(hip, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                            &mut groups => *mut u32, function => Raw, size => u32, lds => usize
                        ));
                        let ours = kernel.occupancy(size, lds)?;
                        assert_eq!(ours.groups_per_unit, groups, "{name}, {size}, {lds}");
                    }
                }

                let (mut groups, mut size) = (0u32, 0u32);
                hip!(hip, hipModuleOccupancyMaxPotentialBlockSize(
                    &mut groups => *mut u32, &mut size => *mut u32, function => Raw, 0 => usize, 0 => c_int
                ));
                let best = kernel.suggest_workgroup(|_| 0)?;
                assert_eq!((best.workgroup_size, best.groups), (size, groups), "{name}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_suggestion_keeps_to_the_kernels_limits() {
    on_each([Machine::new(Runtime::Sim, "gfx90a")], |gpu| {
        let module = gpu.load(BUNDLE)?;
        let size = |kernel: &Kernel, lds_for_each: usize| -> Result<u32> {
            let best = kernel.suggest_workgroup(|size| size as usize * lds_for_each)?;
            Ok(best.workgroup_size)
        };
        let (light, tiled) = (module.kernel("light")?, module.kernel("tiled")?);
        let fixed = module.kernel("fixed")?;
        assert_eq!(size(&tiled, 0)?, 256);
        assert_eq!(size(&fixed, 0)?, 96);
        // 64 KiB hold 256 bytes for each of 256 work-items, or for 240 beside one tile.
        assert_eq!(size(&light, 256)?, 256);
        assert_eq!(size(&tiled, 256)?, 192);
        let full = tiled.occupancy(256, 12 << 10)?;
        assert_eq!((full.waves, full.max_waves), (4, 8));
        assert_eq!(full.limited_by, Some("LDS"));

        refused(
            size(&light, 2000),
            InvalidArgument,
            &["`light`", "128000 bytes"],
        );
        refused(
            tiled.occupancy(64, usize::MAX),
            InvalidArgument,
            &["4096", "65536"],
        );
        refused(fixed.occupancy(64, 0), InvalidArgument, &["96", "not 64"]);
        for size in [0, 257] {
            refused(tiled.occupancy(size, 0), InvalidArgument, &["1 to 256"]);
        }
        Ok(())
    });
}
