//! Checking arguments at run time, as `kernel!` does at compile time.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use amdgpu_object::internal::CLayout;
use amdgpu_object::signature::{Access, Layout, ParamKind, Type};

use crate::error::bail;
use crate::launch::arg::ArgKind;
use crate::launch::kernel::Plan;
use crate::launch::pack;
use crate::{Arg, Result};

pub(crate) fn arguments(plan: &Plan, args: &[Arg<'_>]) -> Result<()> {
    let signature = &plan.signature;
    if let Some(size) = signature.opaque {
        let mut layout = CLayout::new();
        for (size, align) in args.iter().map(pack::c_size) {
            layout.place(size, align);
        }
        if !layout.fills(size) {
            bail!(
                InvalidArgument,
                "it takes {size} bytes of arguments, and those given take {}",
                layout.end()
            );
        }
        return Ok(());
    }
    if args.len() != signature.params.len() {
        bail!(
            InvalidArgument,
            "it takes {} arguments, and {} were given: {signature}",
            signature.params.len(),
            args.len()
        );
    }
    for (index, (param, arg)) in signature.params.iter().zip(args).enumerate() {
        if let Some(problem) = problem(&param.kind, param.size as usize, arg, &plan.fitting[index])
        {
            bail!(
                InvalidArgument,
                "{}: {problem}: {signature}",
                plan.describe_arg(index)
            );
        }
    }
    Ok(())
}

fn problem(
    param: &ParamKind,
    size: usize,
    arg: &Arg<'_>,
    fitting: &AtomicPtr<Layout>,
) -> Option<String> {
    // Comparing types allocates, so a warm launch does not.
    let type_difference = |device: &Type| {
        let layout = arg
            .layout
            .filter(|&layout| !ptr::eq(layout, fitting.load(Relaxed)))?;
        let difference = device.difference(layout);
        if difference.is_none() {
            fitting.store(ptr::from_ref(layout).cast_mut(), Relaxed);
        }
        difference.map(|how| how.to_string())
    };
    let read_only = match arg.kind {
        ArgKind::Memory(access) => !access.writes,
        ArgKind::Host(values) => values.destination().is_none(),
        _ => false,
    };
    let wanted = match (param, arg.kind) {
        (ParamKind::Value(ty), ArgKind::Value(value)) => {
            let wrong_size = || format!("expected {size} bytes, found {}", value.len);
            return type_difference(ty).or_else(|| (value.len != size).then(wrong_size));
        }
        (ParamKind::Local { pointee }, ArgKind::Local(_)) => return type_difference(pointee),
        (ParamKind::Global { .. }, ArgKind::Value(_) | ArgKind::Local(_)) => {
            "a pointer, such as `Arg::slice`"
        }
        (
            ParamKind::Global {
                access: Access::Written,
                ..
            },
            _,
        ) if read_only => "`Arg::slice_mut`, because the kernel writes there",
        (ParamKind::Global { pointee, .. }, _) => return type_difference(pointee),
        (ParamKind::Value(_), _) => "`Arg::value`",
        (ParamKind::Local { .. }, _) => "`Arg::local`",
        (ParamKind::Unsupported(kind), _) => {
            return Some(format!("{kind} parameters are not supported"));
        }
        _ => "another kind of argument",
    };
    Some(format!("expected {wanted}, found {arg:?}"))
}
