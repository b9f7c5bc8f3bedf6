//! Comparing a list of parameters with the kernel's.

use amdgpu_object::signature::{self as device, Access, ParamKind, Signature};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, Ident, Type};

use super::findings::{Deferred, Findings};
use super::pairing::{Pair, element_type, pair_up, scalar_difference};
use crate::resolve::Kernel;
use crate::syntax::{Param, Params, Passing, primitive};
use crate::text::{listed, param_label};

/// Checks the parameters of the declaration `name` against `signature`, which is `kernel`'s.
pub(super) fn compare(
    name: &Ident,
    params: &Params,
    kernel: Kernel<'_>,
    signature: &Signature,
) -> Findings {
    if let Some(wanted) = signature.opaque {
        return total_size(signature, wanted);
    }
    let mut comparison = Comparison {
        kernel,
        signature,
        findings: Findings::default(),
    };
    comparison.list(params);

    let mut findings = comparison.findings;
    if params.list.iter().any(|param| param.instance.is_some()) {
        findings.help = format!("\nthe kernel is: {signature}");
    } else if !findings.errors.is_empty() || !findings.deferred.is_empty() {
        findings.help = kernel.help(&name.to_string(), signature);
    }
    for error in &mut findings.errors {
        // An error's first and last tokens carry the two ends of its span.
        let message = format!("{error}{}", findings.help);
        *error = Error::new_spanned(error.to_compile_error(), message);
    }
    if findings.errors.is_empty() && kernel.has_opaque_variant() {
        let offsets = signature.params.iter().map(|param| param.offset);
        findings.deferred.push(Deferred::Offsets(offsets.collect()));
    }
    findings
}

fn total_size(signature: &Signature, wanted: u32) -> Findings {
    let kernel = signature.display_name();
    let subject = format!("kernel `{kernel}` takes {wanted} bytes of arguments, and these take ");
    let help = "\nthe assembly does not describe its arguments, so list them here in its order";
    Findings {
        errors: Vec::new(),
        deferred: vec![Deferred::TotalSize { wanted, subject }],
        help: help.to_owned(),
    }
}

struct Comparison<'a> {
    kernel: Kernel<'a>,
    signature: &'a Signature,
    findings: Findings,
}

impl Comparison<'_> {
    fn refuse(&mut self, place: impl ToTokens, message: String) {
        self.findings
            .errors
            .push(Error::new_spanned(place, message));
    }

    fn list(&mut self, params: &Params) {
        let kernel = self.signature.display_name();
        let real = &self.signature.params;
        let label = |index: usize| param_label(&real[index], index);
        let counts = format!(
            "kernel `{kernel}` takes {} argument{}, and this declares {}",
            real.len(),
            if real.len() == 1 { "" } else { "s" },
            params.list.len()
        );
        let mut missing = Vec::new();
        for pair in pair_up(&params.list, real) {
            match pair {
                Pair::Both(param, index) => {
                    let subject = format!("parameter {} of kernel `{kernel}`", label(index));
                    self.param(param, &real[index], &subject);
                }
                Pair::Swapped(param, index) => {
                    let message = format!(
                        "`{}` is in the wrong place: kernel `{kernel}` has {} here",
                        param.name.unraw(),
                        label(index)
                    );
                    self.refuse(&param.name, message);
                }
                Pair::Extra(param) => {
                    let message = format!("{counts}: remove `{}`", param.name.unraw());
                    self.refuse(&param.name, message);
                }
                Pair::Missing(index) => missing.push(label(index)),
            }
        }
        if !missing.is_empty() {
            let names = listed(missing.iter().map(|label| label.trim_matches('`')));
            let error = Error::new(params.close, format!("{counts}: add {names}"));
            self.findings.errors.push(error);
        }
    }

    fn param(&mut self, param: &Param, real: &device::Param, subject: &str) {
        let Some(device) = element_type(param, real) else {
            let fact = match &real.kind {
                ParamKind::Value(ty) => format!("is a `{ty}`, passed by value"),
                ParamKind::Local { pointee } => format!("points to local memory of `{pointee}`"),
                ParamKind::Global { pointee, .. } => {
                    format!("points to global memory of `{pointee}`")
                }
                _ => format!("is a `{real}`"),
            };
            let fix = self.kernel.speller().param_type(self.signature, real);
            return self.refuse(&param.ty, format!("{subject} {fact}; write `{fix}`"));
        };
        self.element(param, device, subject);
        if let ParamKind::Global {
            access: Access::Written,
            ..
        } = real.kind
            && let Some(fix) = mutable_form(param)
        {
            self.refuse(
                &param.ty,
                format!("{subject} is written to, so it must be `{fix}`"),
            );
        }
    }

    fn element(&mut self, param: &Param, device: &device::Type, subject: &str) {
        let host = param.compared();
        if let Some(scalar) = primitive(host) {
            if let Some(how) = scalar_difference(scalar, device) {
                self.refuse(host, format!("wrong type for {subject}: {how}"));
            }
        } else if !matches!(host, Type::Infer(_)) {
            self.findings.deferred.push(Deferred::Type {
                host: Box::new(host.clone()),
                device: device.clone(),
                linked: self.signature.linked.clone(),
                subject: format!("wrong type for {subject}: "),
            });
        } else if device.size() != 0 && param.passing != Passing::Value {
            self.refuse(
                host,
                format!("`_` is for `void*`, and {subject} points to `{device}`"),
            );
        }
    }
}

/// The type that allows writes, if the parameter's own does not.
fn mutable_form(param: &Param) -> Option<String> {
    let element = param.element.to_token_stream();
    match param.passing {
        Passing::Borrowed { mutable: true, .. } | Passing::Raw { mutable: true } => None,
        Passing::Borrowed { slice: true, .. } => Some(format!("&mut [{element}]")),
        Passing::Borrowed { slice: false, .. } => Some(format!("&mut {element}")),
        Passing::Raw { .. } => Some(format!("*mut {element}")),
        Passing::Value | Passing::Local | Passing::DevicePtr => None,
    }
}
