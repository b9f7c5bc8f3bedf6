//! How many of a kernel's waves fit on a GPU at once.

use super::raw::KernelDescriptor;
use crate::target::{Family, Processor};

/// The most work-items that any group may have.
const MAX_WORKGROUP_SIZE: u32 = 1024;

/// Waves of one kernel that a SIMD holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// How many it holds of this kernel.
    pub waves: u32,
    /// How many it holds of a kernel that needs nothing.
    pub max_waves: u32,
    /// `"VGPRs"`, `"SGPRs"` or `"LDS"`, if one of them keeps `waves` below `max_waves`.
    pub limited_by: Option<&'static str>,
    /// How many whole groups fit on `simds` SIMDs. They may fill fewer than `waves` on each.
    pub groups: u32,
    /// The SIMDs that a group may spread over: those of a compute unit, or of a pair of them.
    pub simds: u32,
}

impl KernelDescriptor {
    /// The occupancy with groups of `workgroup_size` work-items and no dynamic LDS.
    ///
    /// `sgprs` is the metadata's count, which is finer than the descriptor's.
    pub fn occupancy(&self, processor: Processor, sgprs: u32, workgroup_size: u32) -> Occupancy {
        let max_waves = match processor.version() {
            _ if processor.has_unified_vgprs() => 8,
            [..=9, _, _] => 10,
            [10, 1, _] => 20,
            _ => 16,
        };
        let by_sgprs = match sgprs {
            _ if processor.family() >= Family::Gfx10 => max_waves,
            ..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        };
        let (simds, lds_bytes) = self.compute_unit(processor);
        let group_waves = workgroup_size.div_ceil(self.wave_size()).max(1);
        let lds_groups = lds_bytes / self.group_segment_fixed_size.max(1);
        let by_lds = lds_groups.saturating_mul(group_waves).div_ceil(simds);
        // LDS wins a tie, because clang raises the register count to the limit that LDS sets.
        let limits = [
            (max_waves, None),
            (by_lds, Some("LDS")),
            (self.waves_by_vgprs(processor), Some("VGPRs")),
            (by_sgprs, Some("SGPRs")),
        ];
        let tightest = limits.into_iter().min_by_key(|limit| limit.0);
        let (waves, limited_by) = tightest.unwrap_or(limits[0]);
        // Each group of several waves takes a barrier.
        let barriers = match group_waves {
            1 => u32::MAX,
            _ if self.spans_two_units(processor) => 32,
            _ => 16,
        };
        Occupancy {
            waves,
            max_waves,
            limited_by,
            groups: (waves * simds / group_waves).min(lds_groups).min(barriers),
            simds,
        }
    }

    /// The largest work-group whose vector registers fit in one compute unit.
    pub fn max_workgroup_size(&self, processor: Processor) -> u32 {
        let waves = self.waves_by_vgprs(processor) * self.compute_unit(processor).0;
        MAX_WORKGROUP_SIZE.min(waves * self.wave_size())
    }

    /// The SIMDs that one work-group may spread over, and the bytes of LDS that they share.
    fn compute_unit(&self, processor: Processor) -> (u32, u32) {
        let lds = processor.max_lds_bytes();
        match processor.version() {
            [..=9, _, _] | [12, 5, _] => (4, lds),
            _ if self.spans_two_units(processor) => (4, 2 * lds),
            _ => (2, lds),
        }
    }

    fn spans_two_units(&self, processor: Processor) -> bool {
        processor.family() >= Family::Gfx10 && self.field("workgroup_processor_mode") == 1
    }

    fn waves_by_vgprs(&self, processor: Processor) -> u32 {
        // Registers in a SIMD and the unit of allocation, for waves of 64.
        let (total, granule) = match processor.version() {
            _ if processor.has_unified_vgprs() => (512, 8),
            [..=9, _, _] => (256, 4),
            [10, 1, _] => (512, 4),
            [11, 0, 0 | 1] | [11, 5, 1] | [12, 0, _] if !processor.is_generic() => (768, 12),
            [13, _, _] => (768, 12),
            _ => (512, 8),
        };
        let scale = 64 / self.wave_size();
        (total * scale / self.vgprs(processor).next_multiple_of(granule * scale)).max(1)
    }
}
