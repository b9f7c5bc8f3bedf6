//! A launch that runs now: one command, and device copies of any host memory that it takes.

use super::arg::{Arg, ArgKind};
use super::command::Command;
use super::kernel::{LoadedKernel, in_kernel};
use super::pack::SLICE_ALIGN;
use super::shape::Shape;
use crate::backend::location::Place;
use crate::backend::raw::Queued;
use crate::error::Result;
use crate::memory::allocation::Access;
use crate::memory::allocator::Allocator;
use crate::memory::kernels::{self, Kernels, MOST_WRITTEN};
use crate::memory::lane::Lane;
use crate::memory::owned::{HasAllocator, Owned};
use crate::memory::transfer::Transfers;
use crate::sync::uses::begin;

/// Launches a kernel that was loaded on the lane's device.
///
/// # Safety
/// The arguments match its signature, and it is sound to run with them in this shape.
pub(crate) unsafe fn launch(
    kernel: &LoadedKernel,
    lane: &Lane,
    shape: &Shape,
    args: &[Arg<'_>],
) -> Result<()> {
    let context = &kernel.context;
    context.assertions.known()?;
    // SAFETY: the caller's promise.
    let launched = unsafe {
        if args.iter().any(|arg| arg.host_values().is_some()) {
            with_host_memory(kernel, lane, shape, args)
        } else {
            submit_once(kernel, lane, shape, args)
        }
    };
    if launched.is_err() || context.capabilities.is_immediate {
        context.assertions.check()?;
    }
    launched.map_err(|cause| in_kernel(&kernel.info.name, cause))
}

/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe fn with_host_memory(
    kernel: &LoadedKernel,
    lane: &Lane,
    shape: &Shape,
    args: &[Arg<'_>],
) -> Result<()> {
    if let Some(len) = short_slices(kernel, args)
        && let Some(kernels) = lane.supplies.kernels()?
    {
        // SAFETY: the caller's promise.
        return unsafe { after_one_write(kernel, lane, shape, args, kernels, len) };
    }
    if shape.resolve(&kernel.info)?.is_none() {
        return Ok(());
    }
    let allocator: &Allocator = &lane.supplies.allocator;
    let copies = copy_host_memory(allocator, lane, args)?;
    // SAFETY: the copies stand in for the originals.
    unsafe { submit_once(kernel, lane, shape, &with_copies(args, &copies))? };
    for (index, copy) in &copies {
        if let Some(values) = args[*index].host_values() {
            lane.read_into(values, copy.span())?;
        }
    }
    Ok(())
}

/// A copy on the device of each host argument, with its position.
pub(crate) fn copy_host_memory<A: HasAllocator + Clone>(
    keeper: A,
    lane: &Lane,
    args: &[Arg<'_>],
) -> Result<Vec<(usize, Owned<A>)>> {
    let mut copies = Vec::new();
    for (index, arg) in args.iter().enumerate() {
        if let Some(values) = arg.host_values() {
            let copy = Owned::new(keeper.clone(), &lane.timeline, values.len, Place::Device)?;
            lane.write(copy.span(), &values.bytes()?)?;
            copies.push((index, copy));
        }
    }
    Ok(copies)
}

/// The arguments, with those copies in place of the originals.
pub(crate) fn with_copies<'a, A: HasAllocator>(
    args: &[Arg<'a>],
    copies: &'a [(usize, Owned<A>)],
) -> Vec<Arg<'a>> {
    let mut on_device: Vec<_> = args.iter().map(|arg| Arg { ..*arg }).collect();
    for (index, copy) in copies {
        on_device[*index].kind = ArgKind::Memory(Access {
            span: copy.span(),
            writes: !args[*index].is_read_only(),
        });
    }
    on_device
}

/// The bytes that the host slices take together, if [`after_one_write`] can serve the launch.
#[inline]
fn short_slices(kernel: &LoadedKernel, args: &[Arg<'_>]) -> Option<usize> {
    if kernel.printing.is_some() || kernel.context.trace || kernel.opaque {
        return None;
    }
    let mut len = 0;
    for (arg, slot) in args.iter().zip(&kernel.slots) {
        if let Some(values) = arg.host_values() {
            let align = slot
                .pointee_align
                .max(arg.layout.map_or(1, |layout| layout.align));
            if !arg.is_read_only()
                || align > SLICE_ALIGN
                || !(1..=MOST_WRITTEN).contains(&values.len)
            {
                return None;
            }
            len += values.len.next_multiple_of(SLICE_ALIGN);
        }
    }
    (1..=MOST_WRITTEN).contains(&len).then_some(len)
}

/// Submits one write of all host slices to the lane's own block, and the launch with it.
///
/// # Safety
/// As for [`launch`]. `len` is from [`short_slices`].
#[inline]
unsafe fn after_one_write(
    kernel: &LoadedKernel,
    lane: &Lane,
    shape: &Shape,
    args: &[Arg<'_>],
    kernels: &Kernels,
    len: usize,
) -> Result<()> {
    let slices = lane.slices()?;
    let Some(mut command) = Command::with_slices(kernel, shape, args, slices.address)? else {
        return Ok(());
    };
    kernels::with_spare(|write| {
        let which = kernels::pack_write(write, slices, len, |out| {
            let mut at = 0;
            for values in args.iter().filter_map(Arg::host_values) {
                values.store(&mut out[at..][..values.len]);
                at += values.len.next_multiple_of(SLICE_ALIGN);
            }
        });
        let uses = args.iter().filter_map(Arg::access).map(Access::to_use);
        let mut state = begin(&lane.timeline, uses)?;
        command.aim_at(&*state.raw);
        let queued = |kernel, dispatch| Queued {
            kernel,
            dispatch,
            waits: true,
        };
        let both = [
            queued(kernels.get(which), &*write),
            queued(&kernel.raw, command.dispatch()),
        ];
        // SAFETY: the write waits for the block's last reader, and the lock keeps other writes away
        // until the launch is queued. The rest is the caller's promise.
        unsafe { state.raw.dispatch_all(&mut both.into_iter()) }
    })?;
    command.recycle();
    Ok(())
}

/// # Safety
/// As for [`launch`]. No argument is host memory.
#[inline]
unsafe fn submit_once(
    kernel: &LoadedKernel,
    lane: &Lane,
    shape: &Shape,
    args: &[Arg<'_>],
) -> Result<()> {
    let Some(mut command) = Command::new(kernel, shape, args)? else {
        return Ok(());
    };
    // SAFETY: these are the accesses that were packed; the rest is the caller's promise.
    let submitted = unsafe { command.submit(&lane.timeline, args.iter().filter_map(Arg::access)) };
    command.recycle();
    submitted
}
