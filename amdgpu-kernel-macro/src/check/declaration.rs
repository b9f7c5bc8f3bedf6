//! The verdict on one declaration, and the choice among overloads.

use std::collections::HashSet;

use quote::ToTokens;
use syn::{Error, Result};

use super::findings::{Deferred, Findings};
use super::{form, params};
use crate::resolve::{Function, Instance, Kernel, Target, ambiguous};
use crate::syntax::Declaration;

pub(crate) struct Checked<'a> {
    pub(crate) declaration: Declaration,
    pub(crate) body: Body<'a>,
    pub(crate) findings: Findings,
}

/// What the generated function does.
pub(crate) enum Body<'a> {
    Launch(Kernel<'a>),
    /// Launches one of a generic declaration's kernels, each of which has its choice of members.
    Select(Vec<(Vec<usize>, Checked<'a>)>),
    /// Returns an error: the kernel is `#[optional]`, and no target has it.
    Absent,
    /// Never runs: this is a documentation build, or the declaration has errors. The function
    /// exists all the same, so that its callers raise no more.
    StandIn,
}

impl<'a> Checked<'a> {
    /// The plain declarations that this stands for: its instances, or else itself.
    pub(crate) fn plain(&self) -> Vec<&Self> {
        match &self.body {
            Body::Select(instances) => instances.iter().map(|(_, checked)| checked).collect(),
            _ => vec![self],
        }
    }

    /// The kernel of a plain declaration.
    pub(crate) fn kernel(&self) -> Option<Kernel<'a>> {
        match self.body {
            Body::Launch(kernel) => Some(kernel),
            _ => None,
        }
    }
}

pub(crate) fn check(function: Function<'_>) -> Checked<'_> {
    let declaration = function.declaration;
    let outcome = match function.target {
        // Inferred types fit, but assembly on another target may want them elsewhere.
        Target::Inferred(kernel) if kernel.has_opaque_variant() => against(&declaration, kernel),
        Target::Inferred(kernel) => Ok((Body::Launch(kernel), Findings::default())),
        Target::Candidates(kernels) => choose(&declaration, &kernels),
        Target::Instances(instances) => Ok(each(instances)),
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
    // An instance has the form of its generic declaration, and has reported any fault in that.
    if findings.errors.is_empty() || declaration.generics.is_empty() {
        findings.errors.splice(..0, form::errors(&declaration));
    }
    if !findings.errors.is_empty() {
        body = Body::StandIn;
    }
    Checked {
        declaration,
        body,
        findings,
    }
}

/// Checks the instances up to the first with errors, which the others would mostly repeat.
fn each(instances: Vec<Instance<'_>>) -> (Body<'_>, Findings) {
    let mut all = Vec::new();
    let mut compared = HashSet::new();
    for Instance { choice, function } in instances {
        let mut checked = check(function);
        if !checked.findings.errors.is_empty() {
            return (Body::StandIn, checked.findings);
        }
        checked.findings.deferred.retain(|check| match check {
            Deferred::Type {
                host,
                device,
                linked,
                ..
            } => {
                let host = host.to_token_stream().to_string();
                compared.insert((host, device.clone(), linked.clone()))
            }
            _ => true,
        });
        all.push((choice, checked));
    }
    (Body::Select(all), Findings::default())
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
