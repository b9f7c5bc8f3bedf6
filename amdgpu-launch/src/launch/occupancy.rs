//! How much of a device a kernel fills, and the work-group that fills the most.

use super::kernel::LoadedKernel;
use crate::error::{Result, bail};

/// How much of a kernel runs at once, with groups of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Work-items in each group.
    pub workgroup_size: u32,
    /// The groups that run at once on the whole device. A smaller grid leaves some of it idle.
    pub groups: u32,
    /// Those on one compute unit, or on one pair of them where a group may span both, as is the
    /// default from gfx10.
    pub groups_per_unit: u32,
    /// Their waves on the fullest SIMD.
    pub waves: u32,
    /// The most waves that a SIMD holds of any kernel.
    pub max_waves: u32,
    /// `"VGPRs"`, `"SGPRs"` or `"LDS"`, if one of them keeps `waves` below `max_waves`.
    pub limited_by: Option<&'static str>,
}

impl Occupancy {
    pub(crate) fn of(kernel: &LoadedKernel, size: u32, dynamic_lds: usize) -> Result<Self> {
        let info = &kernel.info;
        let device = &kernel.context.properties;
        let processor = kernel.context.target.processor();
        if let Some(required) = required_size(kernel)
            && size != required
        {
            bail!(
                InvalidArgument,
                "it requires work-groups of {required} work-items, not {size}"
            );
        }
        let largest = largest_size(kernel);
        if !(1..=largest).contains(&size) {
            bail!(
                InvalidArgument,
                "its work-groups have 1 to {largest} work-items, not {size}"
            );
        }
        let lds = dynamic_lds.saturating_add(info.lds as usize);
        if lds > device.lds as usize {
            bail!(
                InvalidArgument,
                "a work-group of {size} needs {lds} bytes of LDS, of which the kernel declares {}, \
                 and the device has {}; ask for less dynamic LDS",
                info.lds,
                device.lds
            );
        }
        let mut descriptor = kernel.descriptor;
        descriptor.group_segment_fixed_size = lds as u32;
        let unit = descriptor.occupancy(processor, info.sgprs, size);
        let units = (device.simds(processor) / unit.simds).max(1);
        Ok(Self {
            workgroup_size: size,
            groups: unit.groups.saturating_mul(units),
            groups_per_unit: unit.groups,
            waves: (unit.groups * size.div_ceil(info.wave_size)).div_ceil(unit.simds),
            max_waves: unit.max_waves,
            limited_by: unit.limited_by,
        })
    }

    pub(crate) fn best(kernel: &LoadedKernel, dynamic_lds: &dyn Fn(u32) -> usize) -> Result<Self> {
        let with = |size| Self::of(kernel, size, dynamic_lds(size));
        if let Some(required) = required_size(kernel) {
            return with(required);
        }
        let largest = largest_size(kernel);
        let wave = kernel.info.wave_size;
        let sizes = (1..=largest.div_ceil(wave)).map(|waves| largest.min(waves * wave));
        let fitting = sizes.filter_map(|size| with(size).ok());
        // The last of equals wins, which is the largest.
        match fitting.max_by_key(|each| each.groups_per_unit * each.workgroup_size) {
            Some(best) => Ok(best),
            None => with(largest.min(wave)),
        }
    }
}

fn required_size(kernel: &LoadedKernel) -> Option<u32> {
    let size = kernel.info.required_workgroup?;
    Some(size.into_iter().fold(1, u32::saturating_mul))
}

fn largest_size(kernel: &LoadedKernel) -> u32 {
    let processor = kernel.context.target.processor();
    let by_registers = kernel.descriptor.max_workgroup_size(processor);
    kernel.info.max_workgroup.min(by_registers)
}
