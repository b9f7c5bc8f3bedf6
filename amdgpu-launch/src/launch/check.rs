//! Refusing arguments that a kernel cannot take.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use amdgpu_object::internal::{self, CLayout};
use amdgpu_object::signature::{Access, Layout, Param, ParamKind, Signature, Type};

use super::arg::{Arg, ArgKind};
use super::kernel::LoadedKernel;
use super::pack;
use crate::error::{Result, bail, error};

/// Refuses memory that the launch cannot use, before anything is recorded on it.
#[inline]
pub(super) fn memory(kernel: &LoadedKernel, args: &[Arg<'_>]) -> Result<()> {
    for (index, arg) in args.iter().enumerate() {
        let checked = match &arg.kind {
            ArgKind::Memory(access) => access.span.check_device(&kernel.context),
            ArgKind::Missing => Err(error!(
                InvalidArgument,
                "one element is needed, and the memory is empty"
            )),
            _ => Ok(()),
        };
        checked.map_err(|cause| cause.within(kernel.describe_arg(index)))?;
    }
    Ok(())
}

/// Checks arguments against the signature at run time, as `kernel!` does at compile time.
pub(crate) fn arguments(kernel: &LoadedKernel, args: &[Arg<'_>]) -> Result<()> {
    let signature = &kernel.signature;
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
        if let Some(problem) = problem(signature, param, arg, &kernel.fitting[index]) {
            bail!(
                InvalidArgument,
                "{}: {problem}: {signature}",
                kernel.describe_arg(index)
            );
        }
    }
    Ok(())
}

/// Why `arg` cannot be passed for a parameter, if it cannot.
fn problem(
    signature: &Signature,
    param: &Param,
    arg: &Arg<'_>,
    fitting: &AtomicPtr<Layout>,
) -> Option<String> {
    let size = param.size as usize;
    // Comparing types allocates, so a warm launch does not.
    let type_difference = |device: &Type| {
        let layout = arg.layout?;
        if ptr::eq(layout, fitting.load(Relaxed)) {
            return None;
        }
        let difference = internal::type_difference(layout, device, signature);
        if difference.is_none() {
            fitting.store(ptr::from_ref(layout).cast_mut(), Relaxed);
        }
        difference.map(|how| how.to_string())
    };
    let wanted = match (&param.kind, arg.kind) {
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
        ) if arg.is_read_only() => "`Arg::slice_mut`, because the kernel writes there",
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
