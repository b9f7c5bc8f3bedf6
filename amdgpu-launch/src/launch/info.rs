//! What a loaded kernel takes and uses, as users see it.

use amdgpu_object::signature::Signature;
use amdgpu_object::{CodeObject, KernelMetadata, KernelResources};

use crate::backend::context::Context;
use crate::error::Result;

/// A loaded kernel's limits on its device. It dereferences to the kernel's [`KernelResources`], so
/// `info.wave_size` and `info.vgprs` work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    resources: KernelResources,
    /// The most work-items in a group.
    pub max_workgroup: u32,
    /// The default work-group size, from `work_group_size_hint`.
    pub workgroup_hint: Option<[u32; 3]>,
    /// Whether the grid must be a multiple of the work-group.
    pub full_workgroups: bool,
    /// The most work-groups along the Y axis, and along the Z axis.
    pub max_groups_yz: u32,
    /// Short for [`lds_bytes`](KernelResources::lds_bytes).
    pub lds: u32,
    /// Short for [`scratch_bytes`](KernelResources::scratch_bytes).
    pub scratch: u32,
}

impl std::ops::Deref for KernelInfo {
    type Target = KernelResources;

    #[inline]
    fn deref(&self) -> &KernelResources {
        &self.resources
    }
}

impl KernelInfo {
    pub(crate) fn new(
        object: &CodeObject<'_>,
        metadata: &KernelMetadata,
        signature: &Signature,
        context: &Context,
    ) -> Result<Self> {
        let device = &context.properties;
        // From gfx12, the IDs of a group in Y and Z share one register. On gfx12.5 HIP states a
        // grid as 16-bit counts of whole groups, and the other back ends keep to the same limits.
        let (max_groups_yz, has_partial_groups) = match context.target.processor().version() {
            [..12, _, _] => (u32::MAX, true),
            [12, 0, _] => (1 << 16, true),
            _ => (u16::MAX.into(), false),
        };
        let max_workgroup = match metadata.max_flat_workgroup_size {
            0 => device.max_workgroup,
            stated => stated.min(device.max_workgroup),
        };
        let is_size = |size: &[u32; 3]| !size.contains(&0);
        let fits =
            |size: &[u32; 3]| size.iter().copied().fold(1, u32::saturating_mul) <= max_workgroup;
        let resources = object.resources(metadata, signature.display_name())?;
        Ok(Self {
            max_workgroup,
            workgroup_hint: metadata.workgroup_size_hint.filter(is_size).filter(fits),
            full_workgroups: signature.uniform_workgroups
                || metadata.uniform_work_group_size == Some(1)
                || !has_partial_groups,
            max_groups_yz,
            lds: resources.lds_bytes,
            scratch: resources.scratch_bytes,
            resources,
        })
    }
}
