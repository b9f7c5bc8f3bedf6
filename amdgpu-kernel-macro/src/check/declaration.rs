//! The verdict on one declaration, and the choice among overloads.

use syn::{Error, Result};

use super::findings::Findings;
use super::{form, params};
use crate::resolve::{Function, Kernel, Target, ambiguous};
use crate::syntax::Declaration;

pub(crate) struct Checked<'a> {
    pub(crate) declaration: Declaration,
    pub(crate) body: Body<'a>,
    pub(crate) findings: Findings,
}

/// What the generated function does.
#[derive(Clone, Copy)]
pub(crate) enum Body<'a> {
    Launch(Kernel<'a>),
    /// Returns an error: the kernel is `#[optional]`, and no target has it.
    Absent,
    /// Never runs: this is a documentation build, or the declaration has errors. The function
    /// exists all the same, so that its callers raise no more.
    StandIn,
}

pub(crate) fn check(function: Function<'_>) -> Checked<'_> {
    let declaration = function.declaration;
    let outcome = match function.target {
        // Inferred types fit, but assembly on another target may want them elsewhere.
        Target::Inferred(kernel) if kernel.has_opaque_variant() => against(&declaration, kernel),
        Target::Inferred(kernel) => Ok((Body::Launch(kernel), Findings::default())),
        Target::Candidates(kernels) => choose(&declaration, &kernels),
        Target::Absent => Ok((Body::Absent, Findings::default())),
        Target::Uncompiled => Ok((Body::StandIn, Findings::default())),
        Target::Failed(error) => Err(error),
    };
    let (mut body, mut findings) = outcome.unwrap_or_else(|error| {
        let findings = Findings {
            errors: vec![error],
            ..Findings::default()
        };
        (Body::StandIn, findings)
    });
    findings.errors.splice(..0, form::errors(&declaration));
    if !findings.errors.is_empty() {
        body = Body::StandIn;
    }
    Checked {
        declaration,
        body,
        findings,
    }
}

/// The only candidate, or else the only one that the parameters fit.
fn choose<'a>(declaration: &Declaration, kernels: &[Kernel<'a>]) -> Result<(Body<'a>, Findings)> {
    if let [kernel] = kernels {
        return against(declaration, *kernel);
    }
    let mut fitting = Vec::new();
    for &kernel in kernels {
        if let Ok((body, findings)) = against(declaration, kernel)
            && findings.errors.is_empty()
        {
            fitting.push((body, findings));
        }
    }
    match fitting.pop() {
        Some(only) if fitting.is_empty() => Ok(only),
        _ => Err(ambiguous(&declaration.head, kernels)),
    }
}

fn against<'a>(declaration: &Declaration, kernel: Kernel<'a>) -> Result<(Body<'a>, Findings)> {
    let head = &declaration.head;
    let signature = kernel
        .signature()
        .map_err(|message| Error::new(head.device_name().1, message))?;
    let findings = match &declaration.params {
        Some(list) => params::compare(&head.name, list, kernel, &signature),
        None => Findings::default(),
    };
    Ok((Body::Launch(kernel), findings))
}
