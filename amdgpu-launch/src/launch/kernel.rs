//! What is worked out once for a loaded kernel, so that each launch only fills in values.

use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

use amdgpu_object::signature::{Layout, Signature, Type};
use amdgpu_object::{
    CodeObject, Hidden, Hostcall, KernelDescriptor, KernelMetadata, Metadata, SpecialLaunch,
};

use super::info::KernelInfo;
use super::printf::Printing;
use crate::backend::capabilities::Capabilities;
use crate::backend::context::Context;
use crate::backend::dispatch::{KERNARG_ALIGN, MAX_KERNARG_BYTES};
use crate::backend::raw::{RawKernel, RawModule};
use crate::error::{Error, Result, bail};

/// Some bytes of the argument segment.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub offset: usize,
    pub size: usize,
    /// For a pointer, the alignment of what it points to. It is a power of two.
    pub pointee_align: usize,
}

pub(crate) struct LoadedKernel {
    pub context: Arc<Context>,
    pub raw: RawKernel,
    pub info: KernelInfo,
    pub descriptor: KernelDescriptor,
    pub signature: Signature,
    pub kernarg_size: usize,
    /// Each explicit argument, or one slot for them all if `opaque`.
    pub slots: Vec<Slot>,
    pub opaque: bool,
    /// For each parameter, the last `&'static Layout` that was found to fit it.
    pub fitting: Vec<AtomicPtr<Layout>>,
    /// The hidden arguments that every command has values for.
    pub hidden: Vec<(Hidden, Slot)>,
    /// The hidden arguments that depend on the stream, and so are written at submission.
    pub queue_slots: Vec<(Hidden, Slot)>,
    /// Each axis's hidden global offset, which few launches need to write.
    pub offsets: Vec<(u8, Slot)>,
    pub printing: Option<Arc<Printing>>,
    /// Whether it may reach a writable variable of its module, which no argument shows.
    pub uses_variables: bool,
}

impl LoadedKernel {
    /// Prepares a kernel of `object`, which `module` has loaded and `all` describes.
    pub fn new(
        context: &Arc<Context>,
        module: &dyn RawModule,
        object: &CodeObject<'_>,
        all: &Metadata,
        metadata: &KernelMetadata,
        signature: Signature,
        printing: Option<&Arc<Printing>>,
    ) -> Result<Self> {
        refuse_unmet_needs(&context.capabilities, object, all, metadata)?;
        let descriptor = object.descriptor(&metadata.symbol)?;
        let mut slots = Vec::new();
        let mut hidden = Vec::new();
        let mut queue_slots = Vec::new();
        let mut offsets = Vec::new();
        let mut kernarg_size = metadata.kernarg_segment_size.max(descriptor.kernarg_size) as usize;
        for arg in &metadata.args {
            let param = signature.params.get(slots.len());
            let pointee = param.and_then(|param| param.kind.element());
            let align = u64::from(arg.pointee_align.unwrap_or(1));
            let align = align.max(pointee.map_or(1, known_align));
            let align = align.max(param.and_then(|param| param.pointee_align).unwrap_or(1));
            let slot = Slot {
                offset: arg.offset as usize,
                size: arg.size as usize,
                pointee_align: 1 << align.ilog2(),
            };
            kernarg_size = kernarg_size.max(slot.offset.saturating_add(slot.size));
            match object.hidden(arg) {
                Some(Hidden::GlobalOffset(axis)) => offsets.push((axis, slot)),
                Some(kind @ (Hidden::QueuePtr | Hidden::SharedBase | Hidden::PrivateBase)) => {
                    queue_slots.push((kind, slot))
                }
                Some(kind) => hidden.push((kind, slot)),
                None if arg.is_hidden() => {}
                None => slots.push(slot),
            }
        }
        if kernarg_size > MAX_KERNARG_BYTES {
            bail!(
                Unsupported,
                "it takes {kernarg_size} bytes of arguments, over the limit of \
                 {MAX_KERNARG_BYTES}; \
                 pass large values in a buffer"
            );
        }
        if metadata.kernarg_segment_align as usize > KERNARG_ALIGN {
            bail!(
                Unsupported,
                "its arguments must be aligned to {} bytes, over the limit of {KERNARG_ALIGN}; \
                 pass such values in a buffer",
                metadata.kernarg_segment_align
            );
        }
        let prints = hidden.iter().any(|&(kind, _)| kind == Hidden::PrintfBuffer)
            && !all.printf.is_empty()
            || object.calls_hip_printf(metadata)?;
        Ok(Self {
            context: context.clone(),
            raw: module.kernel(object, metadata, &signature)?,
            info: KernelInfo::new(object, metadata, &signature, context)?,
            opaque: Signature::from_metadata(metadata).opaque.is_some()
                || signature.opaque.is_some(),
            fitting: signature
                .params
                .iter()
                .map(|_| AtomicPtr::default())
                .collect(),
            descriptor,
            signature,
            kernarg_size,
            slots,
            hidden,
            queue_slots,
            offsets,
            printing: if prints { printing.cloned() } else { None },
            uses_variables: object.uses_variables(metadata)?,
        })
    }

    /// An error's words for the argument at this position.
    pub fn describe_arg(&self, index: usize) -> String {
        let param = self.signature.params.get(index);
        match param.and_then(|param| param.name.as_deref()) {
            None | Some("") => format!("argument {}", index + 1),
            Some(name) => format!("argument `{name}`"),
        }
    }
}

/// The alignment that a kernel's code may count on, as far as the type tells.
fn known_align(ty: &Type) -> u64 {
    match ty {
        Type::Opaque { .. } => 1,
        Type::Array { element, .. } => known_align(element),
        _ => ty.align(),
    }
}

/// Refuses a kernel that needs something that this crate or the back end lacks.
fn refuse_unmet_needs(
    capabilities: &Capabilities,
    object: &CodeObject<'_>,
    all: &Metadata,
    metadata: &KernelMetadata,
) -> Result<()> {
    match object.special_launch(all, metadata)? {
        None => {}
        Some(SpecialLaunch::Cooperative) => bail!(
            Unsupported,
            "it synchronises the whole grid, as `this_grid().sync()` does, and cooperative \
             launches are not supported; split it into two kernels there"
        ),
        Some(SpecialLaunch::DeviceEnqueue) => bail!(
            Unsupported,
            "it calls `enqueue_kernel`, and device-side queues are not supported; launch that \
             work from the host"
        ),
        Some(SpecialLaunch::Clusters) => bail!(
            Unsupported,
            "it runs in clusters of work-groups, which are not supported; take out its \
             `cluster_dims`"
        ),
        Some(other) => bail!(Unsupported, "it needs a launch of the kind {other:?}"),
    }
    if let Some(arg) = metadata.args.iter().find(|arg| arg.is_unknown_hidden()) {
        bail!(
            Unsupported,
            "it takes the argument `{}`, which this release cannot supply; update amdgpu-launch",
            arg.value_kind
        );
    }
    let is_refused = match object.hostcall(metadata) {
        Hostcall::No => false,
        // A back end that checks bounds can safely find out.
        Hostcall::Maybe => !capabilities.answers_host_calls && !capabilities.checks_bounds,
        Hostcall::Yes => !capabilities.answers_host_calls,
    };
    if is_refused {
        bail!(
            Unsupported,
            "it can call the host, as HIP's malloc does, and its printf and assert unless \
             amdgpu-build compiled them, and only the HIP back end answers such calls; set \
             AMDGPU_BACKEND=hip, or take those calls out"
        );
    }
    Ok(())
}

/// The same error, after the kernel's name unless it starts with that.
#[cold]
pub(crate) fn in_kernel(name: &str, cause: Error) -> Error {
    let subject = format!("kernel `{name}`");
    if cause.to_string().starts_with(&subject) {
        cause
    } else {
        cause.within(subject)
    }
}
