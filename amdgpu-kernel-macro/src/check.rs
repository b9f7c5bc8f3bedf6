//! Comparing a declaration with the kernel's signature.

use amdgpu_object::internal::same_name;
use amdgpu_object::signature::{self as device, Access, Layout, ParamKind, Scalar, Signature};
use proc_macro2::Span;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, Type};

use crate::parse::{Head, Param, Params, Passing};
use crate::text::listed;
use amdgpu_object::internal::spelling::Speller;

/// What checking found.
#[derive(Default)]
pub(crate) struct Findings<'a> {
    pub(crate) errors: Vec<Error>,
    /// Checks of types that only the compiler can see into.
    pub(crate) deferred: Vec<Deferred<'a>>,
    /// The lines that end each message: the real signature, and a declaration to paste.
    pub(crate) help: String,
}

/// A check for a constant to make. Its message starts with `subject`.
pub(crate) enum Deferred<'a> {
    Type {
        host: &'a Type,
        device: device::Type,
        subject: String,
    },
    /// Arguments that assembly takes in C's layout must lie where its compiled twin has them.
    Offsets {
        params: &'a Params,
        offsets: Vec<u32>,
    },
    TotalSize {
        params: &'a Params,
        wanted: u32,
        subject: String,
    },
}

/// The real signature, and the declaration that fits it.
pub(crate) fn help(name: &str, signature: &Signature, speller: &Speller<'_>) -> String {
    format!(
        "\nthe kernel is: {signature}\ndeclare it as: {name}{}",
        speller.params(signature)
    )
}

/// Why no declaration of this kernel can work, if so.
pub(crate) fn unsupported(signature: &Signature) -> Option<String> {
    signature
        .params
        .iter()
        .enumerate()
        .find_map(|(index, param)| match &param.kind {
            ParamKind::Unsupported(kind) => Some(format!(
                "kernel `{}` takes a{} {kind} as its parameter {}, which is not supported; \
             pass the data in a buffer. The bundle's other kernels can be used",
                signature.display_name(),
                if kind.starts_with('i') { "n" } else { "" },
                label(param, index),
            )),
            _ => None,
        })
}

/// The faults of a declaration that do not depend on the kernel.
pub(crate) fn form(head: &Head, params: &Params) -> Vec<Error> {
    let mut errors = Vec::new();
    for param in &params.list {
        let borrowed = matches!(param.passing, Passing::Borrowed { .. });
        let raw = matches!(param.passing, Passing::DevicePtr | Passing::Raw { .. });
        let message = if param.names_container {
            "declare this as a slice, `&[T]` or `&mut [T]`; callers can then pass a buffer, a range of one, or a `Vec`"
        } else if param.nullable && !borrowed {
            "`Option` stands for a null pointer, so it must hold a slice or a reference"
        } else if param.derived.is_some() && borrowed {
            "only a value or a `Local` can be derived; remove the `= …`"
        } else if head.safe.is_some() && raw {
            "a safe function cannot take a raw device pointer; use a slice, or remove `#[unsafe(safe)]`"
        } else if param.passing == Passing::Value && matches!(param.element, Type::Infer(_)) {
            "write this parameter's type, or leave out the whole list to infer it"
        } else {
            continue;
        };
        errors.push(Error::new_spanned(&param.ty, message));
    }
    errors
}

/// Checks the parameters of the declaration `name` against `signature`.
pub(crate) fn params<'a>(
    name: &str,
    params: &'a Params,
    signature: &Signature,
    speller: &Speller<'_>,
) -> Findings<'a> {
    let mut findings = Findings::default();
    let kernel = signature.display_name();
    if let Some(wanted) = signature.opaque {
        let subject =
            format!("kernel `{kernel}` takes {wanted} bytes of arguments, and these take ");
        findings.deferred.push(Deferred::TotalSize {
            params,
            wanted,
            subject,
        });
        findings.help =
            "\nthe assembly does not describe its arguments, so list them here in its order"
                .to_owned();
        return findings;
    }

    let mut problems = Vec::new();
    let (declared, real) = (&params.list, &signature.params);
    let counts = format!(
        "kernel `{kernel}` takes {}, and this declares {}",
        count(real.len()),
        declared.len()
    );
    let swapped = swapped(declared, real);
    let mut missing = Vec::new();
    for pair in pair_up(declared, real) {
        match pair {
            Pair::Missing(index) => missing.push(label(&real[index], index)),
            Pair::Extra(param) => {
                let message = format!("{counts}: remove `{}`", param.name.unraw());
                problems.push(Error::new(param.name.span(), message));
            }
            Pair::Both(param, index) if swapped.get(index) == Some(&true) => {
                let message = format!(
                    "`{}` is in the wrong place: kernel `{kernel}` has {} here",
                    param.name.unraw(),
                    label(&real[index], index)
                );
                problems.push(Error::new(param.name.span(), message));
            }
            Pair::Both(param, index) => {
                let subject = format!(
                    "parameter {} of kernel `{kernel}`",
                    label(&real[index], index)
                );
                match element_type(param, &real[index]) {
                    Ok(device) => match (primitive(&param.element), &param.element) {
                        (Some(scalar), host) => {
                            problems.extend(device.difference(&Layout::scalar(scalar)).map(|how| {
                                Error::new_spanned(host, format!("wrong type for {subject}: {how}"))
                            }))
                        }
                        (None, Type::Infer(_))
                            if device.size() == 0 || param.passing == Passing::Value => {}
                        (None, host @ Type::Infer(_)) => {
                            let message =
                                format!("`_` is for `void*`, and {subject} points to `{device}`");
                            problems.push(Error::new_spanned(host, message));
                        }
                        (None, host) => findings.deferred.push(Deferred::Type {
                            host,
                            device: device.clone(),
                            subject: format!("wrong type for {subject}: "),
                        }),
                    },
                    Err(fact) => {
                        let fix = speller.param_type(&real[index]);
                        problems.push(Error::new_spanned(
                            &param.ty,
                            format!("{subject} {fact}; write `{fix}`"),
                        ));
                    }
                }
                problems.extend(write_through_shared(param, &real[index], &subject));
            }
        }
    }
    if !missing.is_empty() {
        let names = listed(missing.iter().map(|label| label.trim_matches('`')));
        problems.push(Error::new(params.close, format!("{counts}: add {names}")));
    }

    if !problems.is_empty() || !findings.deferred.is_empty() {
        findings.help = help(name, signature, speller);
    }
    findings.errors = problems
        .iter()
        .map(|problem| with_help(problem, &findings.help))
        .collect();
    findings
}

/// The same error, over the same tokens, with more text.
fn with_help(error: &Error, help: &str) -> Error {
    // An error's first and last tokens carry the two ends of its span.
    Error::new_spanned(error.to_compile_error(), format!("{error}{help}"))
}

fn count(params: usize) -> String {
    format!("{params} argument{}", if params == 1 { "" } else { "s" })
}

fn label(param: &device::Param, index: usize) -> String {
    param
        .name
        .as_ref()
        .map_or_else(|| format!("#{}", index + 1), |name| format!("`{name}`"))
}

/// The scalar that a type names without help from the compiler.
pub(crate) fn primitive(ty: &Type) -> Option<Scalar> {
    let Type::Path(path) = ty else { return None };
    let name = path.path.get_ident()?.to_string();
    Scalar::all().find(|scalar| *scalar != Scalar::F16 && scalar.rust_name() == name)
}

/// The device type to compare the element with, or else what the parameter really is.
fn element_type<'a>(param: &Param, real: &'a device::Param) -> Result<&'a device::Type, String> {
    use Passing::{Borrowed, DevicePtr, Local, Raw, Value};
    match (param.passing, &real.kind) {
        (Value, ParamKind::Value(ty))
        | (Local, ParamKind::Local { pointee: ty })
        | (Borrowed { .. } | DevicePtr | Raw { .. }, ParamKind::Global { pointee: ty, .. }) => {
            Ok(ty)
        }
        (_, ParamKind::Value(ty)) => Err(format!("is a `{ty}`, passed by value")),
        (_, ParamKind::Local { pointee }) => Err(format!("points to local memory of `{pointee}`")),
        (_, ParamKind::Global { pointee, .. }) => {
            Err(format!("points to global memory of `{pointee}`"))
        }
        _ => Err(format!("is a `{real}`")),
    }
}

fn write_through_shared(param: &Param, real: &device::Param, subject: &str) -> Option<Error> {
    let element = param.element.to_token_stream();
    let fix = match (param.passing, &real.kind) {
        (_, ParamKind::Global { access, .. }) if *access != Access::Written => return None,
        (
            Passing::Borrowed {
                mutable: false,
                slice: true,
            },
            ParamKind::Global { .. },
        ) => format!("&mut [{element}]"),
        (
            Passing::Borrowed {
                mutable: false,
                slice: false,
            },
            ParamKind::Global { .. },
        ) => format!("&mut {element}"),
        (Passing::Raw { mutable: false }, ParamKind::Global { .. }) => format!("*mut {element}"),
        _ => return None,
    };
    Some(Error::new_spanned(
        &param.ty,
        format!("{subject} is written to, so it must be `{fix}`"),
    ))
}

/// The kernel's parameter that has this name.
fn namesake(param: &Param, real: &[device::Param]) -> Option<usize> {
    let name = param.name.unraw().to_string();
    let names = || real.iter().map(|real| real.name.as_deref());
    names()
        .position(|real| real == Some(&name))
        .or_else(|| names().position(|real| real.is_some_and(|real| same_name(real, &name))))
}

/// For each place, whether the declaration has exchanged its name with other places'.
fn swapped(declared: &[Param], real: &[device::Param]) -> Vec<bool> {
    if declared.len() != real.len() {
        return Vec::new();
    }
    let homes: Vec<_> = declared.iter().map(|param| namesake(param, real)).collect();
    let in_cycle = |start: usize| {
        let mut walk = std::iter::successors(homes[start], |&place| homes[place]).take(homes.len());
        homes[start] != Some(start) && walk.any(|place| place == start)
    };
    (0..homes.len()).map(in_cycle).collect()
}

enum Pair<'a> {
    Both(&'a Param, usize),
    Extra(&'a Param),
    Missing(usize),
}

/// Pairs parameters in order. Where the counts differ, names and kinds show which to pass over,
/// so that one omission is one error.
fn pair_up<'a>(declared: &'a [Param], real: &[device::Param]) -> Vec<Pair<'a>> {
    let fits = |param: &Param, index: usize| match namesake(param, real) {
        Some(home) => home == index,
        None => {
            let claimed = declared
                .iter()
                .any(|other| namesake(other, real) == Some(index));
            let scalar = primitive(&param.element).map(Layout::scalar);
            let same = |ty: &device::Type| scalar.is_none_or(|host| ty.difference(&host).is_none());
            !claimed && element_type(param, &real[index]).is_ok_and(same)
        }
    };
    let (mut pairs, mut rest, mut index) = (Vec::new(), declared, 0);
    while let [param, after @ ..] = rest {
        let left = real.len() - index;
        if left == rest.len() || (left > 0 && fits(param, index)) {
            pairs.push(Pair::Both(param, index));
            (rest, index) = (after, index + 1);
        } else if left > rest.len() {
            pairs.push(Pair::Missing(index));
            index += 1;
        } else {
            pairs.push(Pair::Extra(param));
            rest = after;
        }
    }
    pairs.extend((index..real.len()).map(Pair::Missing));
    pairs
}

/// Where a message about the whole of `tokens` points.
pub(crate) fn ends(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens
        .into_token_stream()
        .into_iter()
        .map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}
