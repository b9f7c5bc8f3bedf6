//! Writing a launch's explicit and hidden arguments, for every back end.

use std::sync::Arc;

use amdgpu_object::Hidden;
use amdgpu_object::internal::CLayout;

use crate::backend::context::Context;
use crate::backend::{Geometry, Place, QueueFacts};
use crate::error::{bail, error};
use crate::launch::arg::ArgKind;
use crate::launch::kernel::{Plan, Slot};
use crate::launch::shape::Shape;
use crate::memory::allocation::Access;
use crate::{Arg, Result};

/// Enough for `ds_read_b128`, where nothing says what a `local` pointer points to.
const UNKNOWN_LDS_ALIGN: usize = 16;

/// What the arguments add up to.
pub(crate) struct Packed {
    /// Bytes of LDS for each group.
    pub lds: u32,
    pub uses_pinned: bool,
}

/// Refuses memory that the launch cannot use, before anything is recorded on it.
#[inline]
pub(crate) fn check_memory(plan: &Plan, args: &[Arg<'_>], context: &Arc<Context>) -> Result<()> {
    args.iter().enumerate().try_for_each(|(index, arg)| {
        let checked = match &arg.kind {
            ArgKind::Memory(access) => access.span.check_device(context),
            ArgKind::Missing => Err(error!(
                InvalidArgument,
                "one element is needed, and the memory is empty"
            )),
            _ => Ok(()),
        };
        checked
            .map_err(|cause| cause.reword(|cause| format!("{}: {cause}", plan.describe_arg(index))))
    })
}

/// The size and alignment that C gives an argument.
pub(crate) fn c_size(arg: &Arg<'_>) -> (u64, u64) {
    match (arg.kind, arg.layout) {
        (ArgKind::Value(value), Some(layout)) => (value.len as u64, layout.align as u64),
        (ArgKind::Value(value), None) => (value.len as u64, 1 << value.len.trailing_zeros().min(3)),
        (ArgKind::Local(_), _) => CLayout::LOCAL_POINTER,
        _ => CLayout::GLOBAL_POINTER,
    }
}

/// Writes the explicit arguments into `out`, which is the zeroed segment. None is host memory.
#[inline]
pub(crate) fn explicit(
    plan: &Plan,
    shape: &Shape,
    args: &[Arg<'_>],
    lds_limit: u32,
    out: &mut [u8],
) -> Result<Packed> {
    // An `extern __shared__` array starts where the fixed part ends, so `Local`s come after it.
    let mut lds = shape.dynamic_lds.saturating_add(plan.info.lds as usize);
    let (mut uses_pinned, mut c_layout) = (false, CLayout::new());
    for (index, arg) in args.iter().enumerate() {
        let slot = if plan.opaque {
            let (size, align) = c_size(arg);
            let offset = c_layout.place(size, align) as usize;
            Some(Slot {
                offset,
                size: size as usize,
                lds_align: UNKNOWN_LDS_ALIGN,
            })
        } else {
            plan.slots.get(index).copied()
        };
        let place =
            slot.and_then(|slot| Some((slot, out.get_mut(slot.offset..slot.offset + slot.size)?)));
        match (arg.kind, place) {
            (ArgKind::Value(value), Some((slot, out))) if slot.size == value.len => {
                value.store(out)
            }
            (ArgKind::Memory(Access { span, .. }), Some((_, out))) => {
                uses_pinned |= span.start().place == Place::Pinned;
                store_integer(span.start().address, out);
            }
            (ArgKind::Address(address), Some((_, out))) => store_integer(address, out),
            (ArgKind::Local(bytes), Some((slot, out))) => {
                let align = slot
                    .lds_align
                    .max(arg.layout.map_or(UNKNOWN_LDS_ALIGN, |layout| layout.align));
                let start = lds.checked_next_multiple_of(align).unwrap_or(usize::MAX);
                store_integer(start as u64, out);
                lds = start.saturating_add(bytes);
            }
            _ => bail!(
                InvalidObject,
                "{} does not fit the kernel's metadata; build the bundle again",
                plan.describe_arg(index)
            ),
        }
    }
    if lds > lds_limit as usize {
        bail!(
            InvalidArgument,
            "each work-group needs {lds} bytes of LDS, of which the kernel declares {}, and the \
             device has {lds_limit}; ask for smaller `Local`s or less dynamic LDS",
            plan.info.lds
        );
    }
    Ok(Packed {
        lds: lds as u32,
        uses_pinned,
    })
}

/// What the hidden arguments are made from.
pub(crate) struct Implicit<'a> {
    pub geometry: &'a Geometry,
    pub dynamic_lds: u32,
    pub printf_buffer: u64,
    pub queue: &'a QueueFacts,
}

/// Writes the hidden arguments that the kernel lists, but for the [`offset`].
#[inline]
pub(crate) fn hidden(plan: &Plan, launch: &Implicit<'_>, out: &mut [u8]) {
    let grid = |axis: u8| launch.geometry.grid[usize::from(axis)];
    let group = |axis: u8| launch.geometry.workgroup[usize::from(axis)];
    for &(kind, slot) in &plan.hidden {
        let value = match kind {
            Hidden::BlockCount(axis) => (grid(axis) / group(axis)).into(),
            Hidden::GroupSize(axis) => group(axis).into(),
            Hidden::Remainder(axis) => (grid(axis) % group(axis)).into(),
            Hidden::GridDims => launch.geometry.dimensions.into(),
            Hidden::PrintfBuffer => launch.printf_buffer,
            Hidden::DynamicLdsSize => launch.dynamic_lds.into(),
            Hidden::PrivateBase => launch.queue.private_base.into(),
            Hidden::SharedBase => launch.queue.shared_base.into(),
            Hidden::QueuePtr => launch.queue.address,
            _ => 0,
        };
        store_integer(value, &mut out[slot.offset..][..slot.size]);
    }
}

/// Writes the hidden arguments for a grid that does not start at zero.
#[cold]
pub(crate) fn offset(plan: &Plan, offset: &[i64; 3], out: &mut [u8]) -> Result<()> {
    if offset.iter().any(|&offset| offset < 0) {
        bail!(
            InvalidArgument,
            "the offset is {offset:?}, and must not be negative"
        );
    }
    if plan.offsets.is_empty() {
        bail!(
            InvalidArgument,
            "it takes no global offset; leave `.offset(…)` out, or pass the offset as an argument"
        );
    }
    for &(axis, slot) in &plan.offsets {
        store_integer(
            offset[usize::from(axis)] as u64,
            &mut out[slot.offset..][..slot.size],
        );
    }
    Ok(())
}

/// Writes as many of the low bytes as fit.
#[inline]
fn store_integer(value: u64, out: &mut [u8]) {
    let bytes = value.to_le_bytes();
    match out.len() {
        8.. => out[..8].copy_from_slice(&bytes),
        4.. => out[..4].copy_from_slice(&bytes[..4]),
        2.. => out[..2].copy_from_slice(&bytes[..2]),
        len => out.copy_from_slice(&bytes[..len]),
    }
}
