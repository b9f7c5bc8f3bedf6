//! Writing a launch's explicit and hidden arguments, for every back end.

use amdgpu_object::Hidden;
use amdgpu_object::internal::CLayout;

use super::arg::{Arg, ArgKind};
use super::kernel::{LoadedKernel, Slot};
use super::shape::Shape;
use crate::backend::dispatch::{Dispatch, QueueArguments, Region};
use crate::error::{Error, Result, bail, error};
use crate::memory::allocation::Access;

/// Enough for `ds_read_b128`, where nothing says what a `local` pointer points to.
const UNKNOWN_LDS_ALIGN: usize = 16;

/// The most scratch that the hardware's size field can give one work-item.
const MAX_SCRATCH: u32 = (128 << 10) - 16;

/// What the compiler itself reserves for a dynamic stack in code object v4.
const DEFAULT_STACK: u32 = 16 << 10;
/// HIP's own default, below which ours does not shrink to fit a back end's limit.
const LEAST_DEFAULT_STACK: u32 = 1 << 10;

/// The alignment of host slices that share one block of device memory.
pub(super) const SLICE_ALIGN: usize = 16;

/// Fills in all of `dispatch` but its geometry, which is set. Host slices will be on the device one
/// after another from the address `slices`, each aligned to [`SLICE_ALIGN`].
#[inline]
pub(super) fn dispatch(
    kernel: &LoadedKernel,
    shape: &Shape,
    args: &[Arg<'_>],
    slices: u64,
    dispatch: &mut Dispatch,
) -> Result<()> {
    dispatch.scratch = scratch(kernel, shape)?;
    dispatch.kernarg.clear();
    dispatch.kernarg.resize(kernel.kernarg_size, 0);
    explicit(kernel, shape, args, slices, dispatch)?;
    hidden(kernel, shape, dispatch);
    if let Some(start) = &shape.offset {
        offset(kernel, start, &shape.size, &mut dispatch.kernarg)?;
    }
    dispatch.regions.clear();
    if kernel.context.capabilities.checks_bounds {
        regions(kernel, args, &mut dispatch.regions);
    }
    Ok(())
}

/// The most scratch that a work-item with a dynamic stack may have.
#[inline]
fn stack_limit(kernel: &LoadedKernel) -> u32 {
    let capabilities = &kernel.context.capabilities;
    capabilities.max_dynamic_stack.unwrap_or(MAX_SCRATCH)
}

/// The bytes of stack that a work-item gets unless the grid says otherwise.
#[inline]
pub(crate) fn default_stack(kernel: &LoadedKernel) -> u32 {
    let room = stack_limit(kernel).saturating_sub(kernel.info.scratch);
    room.clamp(LEAST_DEFAULT_STACK, DEFAULT_STACK)
}

/// The bytes of scratch for each work-item.
#[inline]
fn scratch(kernel: &LoadedKernel, shape: &Shape) -> Result<u32> {
    let mut scratch = kernel.info.scratch;
    let mut limit = MAX_SCRATCH;
    if kernel.info.dynamic_stack {
        limit = stack_limit(kernel);
        scratch = scratch.saturating_add(shape.stack.unwrap_or(default_stack(kernel)));
    }
    if scratch > limit {
        bail!(
            InvalidArgument,
            "each work-item needs {scratch} bytes of scratch, of which the kernel declares {}, and \
             this back end gives it at most {limit}; lower `Grid::stack`, or use smaller arrays",
            kernel.info.scratch
        );
    }
    Ok(scratch)
}

/// The size and alignment that C gives an argument.
pub(super) fn c_size(arg: &Arg<'_>) -> (u64, u64) {
    match (arg.kind, arg.layout) {
        (ArgKind::Value(value), Some(layout)) => (value.len as u64, layout.align as u64),
        (ArgKind::Value(value), None) => (value.len as u64, 1 << value.len.trailing_zeros().min(3)),
        (ArgKind::Local(_), _) => CLayout::LOCAL_POINTER,
        _ => CLayout::GLOBAL_POINTER,
    }
}

/// Writes the explicit arguments into the zeroed segment, and what they add up to.
#[inline]
fn explicit(
    kernel: &LoadedKernel,
    shape: &Shape,
    args: &[Arg<'_>],
    mut slices: u64,
    dispatch: &mut Dispatch,
) -> Result<()> {
    let out = &mut dispatch.kernarg[..];
    // An `extern __shared__` array starts where the fixed part ends, so `Local`s come after it.
    let mut lds = shape.dynamic_lds.saturating_add(kernel.info.lds as usize);
    let mut uses_pinned = false;
    let mut c_layout = CLayout::new();
    for (index, arg) in args.iter().enumerate() {
        let slot = if kernel.opaque {
            let (size, align) = c_size(arg);
            let offset = c_layout.place(size, align) as usize;
            Some(Slot {
                offset,
                size: size as usize,
                pointee_align: match arg.kind {
                    ArgKind::Local(_) => UNKNOWN_LDS_ALIGN,
                    _ => 1,
                },
            })
        } else {
            kernel.slots.get(index).copied()
        };
        let place =
            slot.and_then(|slot| Some((slot, out.get_mut(slot.offset..slot.offset + slot.size)?)));
        match (arg.kind, place) {
            (ArgKind::Value(value), Some((slot, out))) if slot.size == value.len => {
                value.store(out)
            }
            (ArgKind::Memory(Access { span, .. }), Some((slot, out))) => {
                uses_pinned |= span.is_pinned();
                store_integer(aligned(kernel, index, slot, span.start().address)?, out);
            }
            (ArgKind::Address(address), Some((slot, out))) => {
                store_integer(aligned(kernel, index, slot, address)?, out);
            }
            (ArgKind::Host(values), Some((_, out))) => {
                store_integer(slices, out);
                slices += values.len.next_multiple_of(SLICE_ALIGN) as u64;
            }
            (ArgKind::Local(bytes), Some((slot, out))) => {
                let align = slot
                    .pointee_align
                    .max(arg.layout.map_or(UNKNOWN_LDS_ALIGN, |layout| layout.align));
                let start = lds.checked_next_multiple_of(align).unwrap_or(usize::MAX);
                store_integer(start as u64, out);
                lds = start.saturating_add(bytes);
            }
            _ => bail!(
                InvalidObject,
                "{} does not fit the kernel's metadata; build the bundle again",
                kernel.describe_arg(index)
            ),
        }
    }
    let lds_limit = kernel.context.properties.lds;
    if lds > lds_limit as usize {
        bail!(
            InvalidArgument,
            "each work-group needs {lds} bytes of LDS, of which the kernel declares {}, and the \
             device has {lds_limit}; ask for smaller `Local`s or less dynamic LDS",
            kernel.info.lds
        );
    }
    dispatch.lds = lds as u32;
    dispatch.uses_pinned = uses_pinned;
    Ok(())
}

/// Refuses an address that is less aligned than the kernel's type, as that of a Rust type which fits
/// it can be. A scalar load ignores the low bits, and so would read outside the argument.
#[inline]
fn aligned(kernel: &LoadedKernel, index: usize, slot: Slot, address: u64) -> Result<u64> {
    if address & (slot.pointee_align as u64 - 1) == 0 {
        return Ok(address);
    }
    Err(misaligned(kernel, index, slot.pointee_align, address))
}

#[cold]
fn misaligned(kernel: &LoadedKernel, index: usize, align: usize, address: u64) -> Error {
    error!(
        InvalidArgument,
        "{}: the kernel's type is aligned to {align} bytes, and this memory starts {} past a \
         multiple of that; start the range at such a multiple, or copy it to a buffer of its own",
        kernel.describe_arg(index),
        address % align as u64
    )
}

/// Writes the hidden arguments that the kernel lists, but for the [`offset`] and the
/// [`queue_arguments`].
#[inline]
fn hidden(kernel: &LoadedKernel, shape: &Shape, dispatch: &mut Dispatch) {
    let geometry = &dispatch.geometry;
    let grid = |axis: u8| geometry.grid[usize::from(axis)];
    let group = |axis: u8| match &shape.workgroup {
        Some(chosen) => chosen[usize::from(axis)] as u32,
        None => geometry.workgroup[usize::from(axis)],
    };
    for &(kind, slot) in &kernel.hidden {
        let value = match kind {
            Hidden::BlockCount(axis) => (grid(axis) / group(axis)).into(),
            Hidden::GroupSize(axis) => group(axis).into(),
            Hidden::Remainder(axis) => (grid(axis) % group(axis)).into(),
            Hidden::GridDims => geometry.dimensions.into(),
            Hidden::AxesAndGroupSize => {
                let [x, y, z] = [0, 1, 2].map(|axis| u64::from(group(axis)));
                u64::from(geometry.dimensions) | x << 16 | y << 32 | z << 48
            }
            Hidden::DynamicLdsSize => (dispatch.lds - kernel.info.lds).into(),
            Hidden::PrintfBuffer => match &kernel.printing {
                Some(printing) => printing.buffer().span.start().address,
                None => 0,
            },
            _ => continue,
        };
        store_integer(value, &mut dispatch.kernarg[slot.offset..][..slot.size]);
    }
}

/// Writes the hidden arguments that depend on the stream.
pub(super) fn queue_arguments(kernel: &LoadedKernel, queue: &QueueArguments, out: &mut [u8]) {
    for &(kind, slot) in &kernel.queue_slots {
        let value = match kind {
            Hidden::PrivateBase => queue.private_base.into(),
            Hidden::SharedBase => queue.shared_base.into(),
            Hidden::QueuePtr => queue.address,
            _ => continue,
        };
        store_integer(value, &mut out[slot.offset..][..slot.size]);
    }
}

/// Lists the memory that the kernel may touch.
fn regions(kernel: &LoadedKernel, args: &[Arg<'_>], out: &mut Vec<Region>) {
    let region = |access: Access<'_>, argument| Region {
        address: access.span.start().address,
        len: access.span.len,
        writable: access.writes,
        argument,
    };
    for (index, arg) in args.iter().enumerate() {
        if let Some(access) = arg.access() {
            out.push(region(access, Some(index)));
        }
    }
    if let Some(printing) = &kernel.printing {
        out.push(region(printing.buffer(), None));
    }
}

/// Writes the hidden arguments for a grid that does not start at zero.
#[cold]
fn offset(kernel: &LoadedKernel, offset: &[i64; 3], size: &[i64; 3], out: &mut [u8]) -> Result<()> {
    if offset.iter().any(|&offset| offset < 0) {
        bail!(
            InvalidArgument,
            "the offset is {offset:?}, and must not be negative"
        );
    }
    // An offset that no `i64` holds arrives as `i64::MAX`, so this refuses it too.
    if (0..3).any(|axis| offset[axis].checked_add(size[axis]).is_none()) {
        bail!(
            InvalidArgument,
            "the offset is too large; on each axis, it and the grid's size may add up to {}",
            i64::MAX
        );
    }
    if kernel.offsets.is_empty() {
        bail!(
            InvalidArgument,
            "it takes no global offset; leave `.offset(…)` out, or pass the offset as an argument"
        );
    }
    for &(axis, slot) in &kernel.offsets {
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
