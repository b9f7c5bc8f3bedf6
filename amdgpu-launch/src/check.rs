//! Checking arguments at run time, as `kernel!` does at compile time.

use amdgpu_object::signature::{Access, CLayout, ParamKind, Type};

use crate::arg::ArgKind;
use crate::error::bail;
use crate::plan::Plan;
use crate::{Arg, Result, pack};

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
        if let Some(problem) = problem(&param.kind, param.size as usize, arg) {
            bail!(
                InvalidArgument,
                "{}: {problem}: {signature}",
                plan.describe_arg(index)
            );
        }
    }
    Ok(())
}

fn problem(param: &ParamKind, size: usize, arg: &Arg<'_>) -> Option<String> {
    let read_only = match arg.kind {
        ArgKind::Memory(access) => !access.writes,
        ArgKind::Host(values) => values.destination().is_none(),
        _ => false,
    };
    let wanted = match (param, arg.kind) {
        (ParamKind::Value(ty), ArgKind::Value(value)) => {
            let wrong_size = || format!("expected {size} bytes, found {}", value.len);
            return type_difference(ty, arg).or_else(|| (value.len != size).then(wrong_size));
        }
        (ParamKind::Local { pointee }, ArgKind::Local(_)) => return type_difference(pointee, arg),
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
        (ParamKind::Global { pointee, .. }, _) => return type_difference(pointee, arg),
        (ParamKind::Value(_), _) => "`Arg::value`",
        (ParamKind::Local { .. }, _) => "`Arg::local`",
        (ParamKind::Unsupported(kind), _) => {
            return Some(format!("{kind} parameters are not supported"));
        }
    };
    Some(format!("expected {wanted}, found {arg:?}"))
}

fn type_difference(device: &Type, arg: &Arg<'_>) -> Option<String> {
    device.difference(arg.layout?).map(|how| how.to_string())
}
