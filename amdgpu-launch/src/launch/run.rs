//! The one path from a kernel, a grid and arguments to a queue.

use std::sync::Arc;

use crate::backend::{Dispatch, Geometry, Place};
use crate::error::bail;
use crate::launch::arg::ArgKind;
use crate::launch::kernel::Plan;
use crate::launch::pack;
use crate::launch::shape::{Shape, Sizes};
use crate::memory::allocation::Span;
use crate::memory::retired::Owned;
use crate::memory::transfer;
use crate::sync::timeline::Timeline;
use crate::{Arg, Error, Grid, Result, Stream};

/// The most scratch that the hardware's size field can give one work-item.
const MAX_SCRATCH: u32 = (128 << 10) - 16;

/// What the compiler itself reserves for a dynamic stack in code object v4.
const DEFAULT_STACK: u32 = 16 << 10;
/// HIP's own default, below which ours does not shrink to fit a back end's limit.
const LEAST_DEFAULT_STACK: u32 = 1 << 10;

/// Launches a kernel that was loaded on the grid's device.
///
/// # Safety
/// The arguments match its signature, and it is sound to run with them on this grid.
pub(crate) unsafe fn launch(plan: &Plan, grid: &Grid<'_>, args: &[Arg<'_>]) -> Result<()> {
    // SAFETY: the caller's promise.
    let launched = unsafe {
        if args.iter().any(|arg| matches!(arg.kind, ArgKind::Host(_))) {
            with_host_memory(plan, grid.stream, &grid.shape, args)
        } else {
            on_timeline(plan, &grid.stream.timeline, &grid.shape, args)
        }
    };
    launched.map_err(|cause| in_kernel(&plan.info.name, cause))
}

#[cold]
pub(crate) fn in_kernel(name: &str, cause: Error) -> Error {
    cause.reword(
        |cause| match cause.starts_with(&format!("kernel `{name}`")) {
            true => cause.to_owned(),
            false => format!("kernel `{name}`: {cause}"),
        },
    )
}

/// Copies host arguments to the device, launches, and copies those that may be written back.
///
/// # Safety
/// As for [`launch`].
#[cold]
unsafe fn with_host_memory(
    plan: &Plan,
    stream: &Stream,
    shape: &Shape,
    args: &[Arg<'_>],
) -> Result<()> {
    if shape.resolve(&plan.info)?.is_none() {
        return Ok(());
    }
    let stage = |arg: &Arg<'_>| {
        let ArgKind::Host(values) = arg.kind else {
            return Ok(None);
        };
        let copy = Owned::new::<u8>(stream.device(), values.len, Place::Device)?;
        transfer::write(&stream.timeline, copy.span(), &values.bytes()?)?;
        Ok(Some(copy))
    };
    let copies = args.iter().map(stage).collect::<Result<Vec<_>>>()?;
    let on_device = args.iter().zip(&copies).map(|(arg, copy)| {
        let kind = match (arg.kind, copy) {
            (ArgKind::Host(values), Some(copy)) if values.destination().is_some() => {
                ArgKind::Memory(copy.span().write())
            }
            (_, Some(copy)) => ArgKind::Memory(copy.span().read()),
            (kind, None) => kind,
        };
        Arg {
            kind,
            layout: arg.layout,
        }
    });
    // SAFETY: the copies stand in for the originals.
    unsafe {
        on_timeline(
            plan,
            &stream.timeline,
            shape,
            &on_device.collect::<Vec<_>>(),
        )?
    };
    for (arg, copy) in args.iter().zip(&copies) {
        if let (ArgKind::Host(values), Some(copy)) = (arg.kind, copy) {
            transfer::read_into(&stream.timeline, values, copy.span())?;
        }
    }
    Ok(())
}

/// # Safety
/// As for [`launch`]. No argument is host memory.
#[inline]
pub(crate) unsafe fn on_timeline(
    plan: &Plan,
    timeline: &Arc<Timeline>,
    shape: &Shape,
    args: &[Arg<'_>],
) -> Result<()> {
    pack::check_memory(plan, args, &timeline.context)?;
    let Some(geometry) = shape.resolve(&plan.info)? else {
        return Ok(());
    };
    // SAFETY: the caller's promise.
    let run = |printf_buffer: Option<Span<'_>>| unsafe {
        dispatch(plan, timeline, shape, &geometry, args, printf_buffer)
    };
    match &plan.printing {
        None => run(None),
        Some(printing) => printing.around(timeline, &mut |buffer| run(Some(buffer))),
    }
}

/// # Safety
/// As for [`on_timeline`], whose checks have passed.
unsafe fn dispatch(
    plan: &Plan,
    timeline: &Arc<Timeline>,
    shape: &Shape,
    geometry: &Geometry,
    args: &[Arg<'_>],
    printf_buffer: Option<Span<'_>>,
) -> Result<()> {
    let context = &timeline.context;

    let printf_access = printf_buffer.map(Span::write);
    let state = &mut *timeline.begin(args.iter().filter_map(Arg::access).chain(printf_access))?;
    let scratch = scratch(plan, shape, state.facts.stack_limit)?;
    state.kernarg.clear();
    state.kernarg.resize(plan.kernarg_size, 0);
    let packed = pack::explicit(
        plan,
        shape,
        args,
        context.properties.lds,
        &mut state.kernarg,
    )?;
    let implicit = pack::Implicit {
        geometry,

        dynamic_lds: packed.lds - plan.info.lds,
        printf_buffer: printf_buffer.map_or(0, |buffer| buffer.start().address),
        queue: &state.facts,
    };
    pack::hidden(plan, &implicit, &mut state.kernarg);
    if let Some(offset) = &shape.offset {
        pack::offset(plan, offset, &mut state.kernarg)?;
    }
    let mut dispatch = Dispatch {
        entry: &plan.entry,
        geometry,
        lds: packed.lds,
        scratch,
        kernarg: &state.kernarg,
        uses_pinned: packed.uses_pinned,
        #[cfg(feature = "sim")]
        regions: &mut (args.iter().enumerate())
            .filter_map(|(index, arg)| Some((arg.access()?, plan.arg_name(index))))
            .chain(printf_access.map(|access| (access, "the printf buffer")))
            .map(|(access, name)| {
                let (address, len) = (access.span.start().address, access.span.len as u64);
                crate::backend::sim::region(address, len, access.writes, name)
            }),
    };
    if context.trace {
        trace(plan, timeline, &dispatch, args);
    }
    // SAFETY: `begin` orders the launch and keeps its memory alive; the rest is the caller's promise.
    unsafe { state.queue.dispatch(&mut dispatch) }
}

/// The bytes of scratch for each work-item.
#[inline]
fn scratch(plan: &Plan, shape: &Shape, stack_limit: Option<u32>) -> Result<u32> {
    let (mut scratch, mut limit) = (plan.info.scratch, MAX_SCRATCH);
    if plan.info.dynamic_stack {
        limit = stack_limit.unwrap_or(limit);
        let default = limit
            .saturating_sub(scratch)
            .clamp(LEAST_DEFAULT_STACK, DEFAULT_STACK);
        scratch = scratch.saturating_add(shape.stack.unwrap_or(default));
    }
    if scratch > limit {
        bail!(
            InvalidArgument,
            "each work-item needs {scratch} bytes of scratch, of which the kernel declares {}, and \
             this back end gives it at most {limit}; lower `Grid::stack`, or use smaller arrays",
            plan.info.scratch
        );
    }
    Ok(scratch)
}

#[cold]
fn trace(plan: &Plan, timeline: &Timeline, dispatch: &Dispatch<'_>, args: &[Arg<'_>]) {
    timeline.context.note(format_args!(
        "launch {} grid {} workgroup {} lds {} scratch {} stream {timeline:p} args {args:?}",
        plan.info.name,
        Sizes(dispatch.geometry.grid),
        Sizes(dispatch.geometry.workgroup),
        dispatch.lds,
        dispatch.scratch,
    ));
}
