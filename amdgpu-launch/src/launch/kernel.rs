//! What is worked out once for a loaded kernel, so that each launch only fills in values.

use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

use amdgpu_object::signature::{Layout, Signature};
use amdgpu_object::{CodeObject, Hidden, Hostcall, KernelMetadata, KernelResources};

use crate::backend::{Entry, KERNARG_ALIGN, MAX_KERNARG_BYTES};
use crate::error::bail;
use crate::launch::printf::Printing;
use crate::{Backend, Properties, Result};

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

/// Some bytes of the argument segment.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub offset: usize,
    pub size: usize,
    /// For a `local` pointer, the alignment of what it points to.
    pub lds_align: usize,
}

pub(crate) struct Plan {
    pub info: KernelInfo,
    pub signature: Signature,
    pub entry: Entry,
    pub kernarg_size: usize,
    /// Each explicit argument, or one slot for them all if `opaque`.
    pub slots: Vec<Slot>,
    pub opaque: bool,
    /// For each parameter, the last `&'static Layout` that was found to fit it.
    pub fitting: Vec<AtomicPtr<Layout>>,
    pub hidden: Vec<(Hidden, Slot)>,
    /// Each axis's hidden global offset, which few launches need to write.
    pub offsets: Vec<(u8, Slot)>,
    pub printing: Option<Arc<Printing>>,
}

impl Plan {
    pub fn new(
        object: &CodeObject<'_>,
        kernel: &KernelMetadata,
        signature: Signature,
        entry: Entry,
        printing: Option<&Arc<Printing>>,
        device: &Properties,
    ) -> Result<Self> {
        // Where it is in doubt, the simulator can safely find out.
        let is_refused = match object.hostcall(kernel) {
            Hostcall::No => false,
            Hostcall::Maybe => device.backend == Backend::Hsa,
            Hostcall::Yes => device.backend != Backend::Hip,
        };
        if is_refused {
            bail!(
                Unsupported,
                "it can call the host, as HIP's printf, assert and malloc do, and only the HIP back \
                 end answers such calls; set AMDGPU_BACKEND=hip, or take those calls out"
            );
        }
        let descriptor = object.descriptor(&kernel.symbol)?;
        let (mut slots, mut hidden, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        let mut kernarg_size = kernel.kernarg_segment_size.max(descriptor.kernarg_size) as usize;
        for arg in &kernel.args {
            let lds_align = arg.pointee_align.unwrap_or(1).max(1) as usize;
            let slot = Slot {
                offset: arg.offset as usize,
                size: arg.size as usize,
                lds_align,
            };
            kernarg_size = kernarg_size.max(slot.offset.saturating_add(slot.size));
            match arg.hidden() {
                Some(Hidden::GlobalOffset(axis)) => offsets.push((axis, slot)),
                Some(kind) => hidden.push((kind, slot)),
                None if arg.is_hidden() => {}
                None => slots.push(slot),
            }
        }
        if kernarg_size > MAX_KERNARG_BYTES {
            bail!(
                Unsupported,
                "it takes {kernarg_size} bytes of arguments, over the limit of {MAX_KERNARG_BYTES}; \
                 pass large values in a buffer"
            );
        }
        if kernel.kernarg_segment_align as usize > KERNARG_ALIGN {
            bail!(
                Unsupported,
                "its arguments must be aligned to {} bytes, over the limit of {KERNARG_ALIGN}; pass such values in a buffer",
                kernel.kernarg_segment_align
            );
        }
        let max_workgroup = match kernel.max_flat_workgroup_size {
            0 => device.max_workgroup,
            stated => stated.min(device.max_workgroup),
        };
        let is_size = |size: &[u32; 3]| !size.contains(&0);
        let fits =
            |size: &[u32; 3]| size.iter().copied().fold(1, u32::saturating_mul) <= max_workgroup;
        let resources = object.resources(kernel, signature.display_name())?;
        let info = KernelInfo {
            max_workgroup,
            workgroup_hint: kernel.workgroup_size_hint.filter(is_size).filter(fits),
            full_workgroups: signature.uniform_workgroups
                || kernel.uniform_work_group_size == Some(1),
            lds: resources.lds_bytes,
            scratch: resources.scratch_bytes,
            resources,
        };
        let prints = hidden.iter().any(|&(kind, _)| kind == Hidden::PrintfBuffer);
        Ok(Self {
            info,
            opaque: Signature::from_metadata(kernel).opaque.is_some() || signature.opaque.is_some(),
            fitting: signature
                .params
                .iter()
                .map(|_| AtomicPtr::default())
                .collect(),
            signature,
            entry,
            kernarg_size,
            slots,
            hidden,
            offsets,
            printing: printing.filter(|_| prints).cloned(),
        })
    }

    /// What messages call the argument at this position.
    pub fn arg_name(&self, index: usize) -> &str {
        self.signature
            .params
            .get(index)
            .and_then(|param| param.name.as_deref())
            .unwrap_or_default()
    }

    /// An error's words for the argument at this position.
    pub fn describe_arg(&self, index: usize) -> String {
        match self.arg_name(index) {
            "" => format!("argument {}", index + 1),
            name => format!("argument `{name}`"),
        }
    }
}
