//! A launch that runs now: one command, and device copies of any host memory that it takes.

use std::sync::Arc;

use super::arg::{Arg, ArgKind};
use super::command::Command;
use super::kernel::{LoadedKernel, in_kernel};
use super::shape::Shape;
use crate::backend::location::Place;
use crate::error::Result;
use crate::memory::allocation::{Access, Allocation};
use crate::memory::allocator::Allocator;
use crate::memory::transfer;
use crate::sync::timeline::Timeline;

/// Launches a kernel that was loaded on the device of `timeline` and `allocator`.
///
/// # Safety
/// The arguments match its signature, and it is sound to run with them in this shape.
pub(crate) unsafe fn launch(
    kernel: &LoadedKernel,
    timeline: &Arc<Timeline>,
    allocator: &Allocator,
    shape: &Shape,
    args: &[Arg<'_>],
) -> Result<()> {
    let context = &kernel.context;
    context.assertions.known()?;
    // SAFETY: the caller's promise.
    let launched = unsafe {
        if args.iter().any(|arg| matches!(arg.kind, ArgKind::Host(_))) {
            let mut copies = Vec::new();
            let launched = with_copies(kernel, timeline, allocator, shape, args, &mut copies);
            for (_, copy) in copies {
                allocator.retire(copy);
            }
            launched
        } else {
            submit_once(kernel, timeline, shape, args)
        }
    };
    if launched.is_err() || context.capabilities.is_immediate {
        context.assertions.check()?;
    }
    launched.map_err(|cause| in_kernel(&kernel.info.name, cause))
}

/// Copies host arguments to the device, launches, and copies back those that may be written.
/// `copies` gets each argument's position and its copy, for the caller to retire.
///
/// # Safety
/// As for [`launch`].
#[cold]
unsafe fn with_copies(
    kernel: &LoadedKernel,
    timeline: &Arc<Timeline>,
    allocator: &Allocator,
    shape: &Shape,
    args: &[Arg<'_>],
    copies: &mut Vec<(usize, Allocation)>,
) -> Result<()> {
    if shape.resolve(&kernel.info)?.is_none() {
        return Ok(());
    }
    for (index, arg) in args.iter().enumerate() {
        if let ArgKind::Host(values) = arg.kind {
            let copy = allocator.allocate(values.len, Place::Device)?;
            transfer::write(timeline, copy.span(), &values.bytes()?)?;
            copies.push((index, copy));
        }
    }
    let mut on_device: Vec<_> = args.iter().map(|arg| Arg { ..*arg }).collect();
    for (index, copy) in &*copies {
        on_device[*index].kind = ArgKind::Memory(Access {
            span: copy.span(),
            writes: !args[*index].is_read_only(),
        });
    }
    // SAFETY: the copies stand in for the originals.
    unsafe { submit_once(kernel, timeline, shape, &on_device)? };
    for (index, copy) in &*copies {
        if let ArgKind::Host(values) = args[*index].kind {
            transfer::read_into(timeline, values, copy.span())?;
        }
    }
    Ok(())
}

/// # Safety
/// As for [`launch`]. No argument is host memory.
#[inline]
unsafe fn submit_once(
    kernel: &LoadedKernel,
    timeline: &Arc<Timeline>,
    shape: &Shape,
    args: &[Arg<'_>],
) -> Result<()> {
    let Some(mut command) = Command::new(kernel, shape, args)? else {
        return Ok(());
    };
    // SAFETY: these are the accesses that were packed; the rest is the caller's promise.
    let submitted = unsafe { command.submit(timeline, args.iter().filter_map(Arg::access)) };
    command.recycle();
    submitted
}
