//! What a kernel uses. The build, launches and the command line all report these figures.

use super::code_object::CodeObject;
use crate::error::Result;
use crate::metadata::KernelMetadata;
use crate::target::TargetId;

/// What one kernel uses on one target, as a launch provides it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelResources {
    /// The kernel's name, as its source writes it.
    pub name: String,
    /// The target of its code object.
    pub target: TargetId,
    /// Lanes in a wave: 32 or 64. It can differ from the device's default.
    pub wave_size: u32,
    /// Vector registers.
    pub vgprs: u32,
    /// Accumulation registers.
    pub agprs: u32,
    /// Scalar registers.
    pub sgprs: u32,
    /// Bytes of LDS in each group, before `local` arguments and dynamic LDS.
    pub lds_bytes: u32,
    /// Bytes of scratch for each work-item, before a dynamic stack.
    pub scratch_bytes: u32,
    /// Whether a launch adds a stack to that scratch. In code object v4 the compiler has added it.
    pub dynamic_stack: bool,
    /// Vector registers spilled.
    pub vgpr_spills: u32,
    /// Scalar registers spilled.
    pub sgpr_spills: u32,
    /// The only work-group size allowed, from `reqd_work_group_size`.
    pub required_workgroup: Option<[u32; 3]>,
}

impl KernelResources {
    /// Registers of both kinds spilled.
    pub fn spills(&self) -> u32 {
        self.vgpr_spills.saturating_add(self.sgpr_spills)
    }
}

impl CodeObject<'_> {
    /// What `kernel`, which its source calls `name`, uses.
    ///
    /// In assembly the metadata and the descriptor can disagree. The wave size is the descriptor's,
    /// which the hardware reads, and a size in bytes is the larger of the two.
    pub fn resources(&self, kernel: &KernelMetadata, name: &str) -> Result<KernelResources> {
        let descriptor = self.descriptor(&kernel.symbol)?;
        Ok(KernelResources {
            name: name.to_owned(),
            target: self.target(),
            wave_size: descriptor.wave_size(),
            vgprs: kernel.vgpr_count,
            agprs: kernel.agpr_count,
            sgprs: kernel.sgpr_count,
            lds_bytes: kernel
                .group_segment_fixed_size
                .max(descriptor.group_segment_fixed_size),
            scratch_bytes: kernel
                .private_segment_fixed_size
                .max(descriptor.private_segment_fixed_size),
            dynamic_stack: kernel.needs_stack(self.version()),
            vgpr_spills: kernel.vgpr_spill_count,
            sgpr_spills: kernel.sgpr_spill_count,
            required_workgroup: kernel.reqd_workgroup_size.filter(|size| !size.contains(&0)),
        })
    }
}
