//! What a whole-bundle module calls each kernel.
//!
//! A kernel has a short name and a long one, and each comes from that kernel alone. A short name
//! that several kernels want goes to none of them, so it never comes to mean another.

use std::collections::BTreeMap;

use amdgpu_object::internal::names::{kernel_name, long_kernel_name};
use amdgpu_object::signature::Signature;
use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, Result};

use super::bundle::Bundle;
use super::kernel::Kernel;
use crate::syntax::Declaration;

pub(super) struct Named<'a> {
    pub(super) kernel: Kernel<'a>,
    pub(super) name: String,
    /// The long name of a C++ kernel that has its short one, for code from when it had a namesake.
    pub(super) alias: Option<String>,
}

/// The kernels with their names, and the short names that none gets, each with the reason.
pub(super) fn of_kernels(bundle: &Bundle) -> (Vec<Named<'_>>, Vec<(String, String)>) {
    let mut named = Vec::new();
    let mut by_short_name: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for kernel in Kernel::all(bundle) {
        if let Some(short) = kernel_name(kernel.display_name()) {
            by_short_name.entry(short).or_default().push(kernel);
        }
    }

    let mut contested = Vec::new();
    for (short, kernels) in by_short_name {
        if let [kernel] = kernels[..] {
            let alias = (short != kernel.symbol).then(|| long_kernel_name(&short, kernel.symbol));
            named.push(Named {
                kernel,
                name: short,
                alias,
            });
            continue;
        }
        let mut reason = format!("`{short}` would name several kernels; choose one:");
        for kernel in kernels {
            let name = long_kernel_name(&short, kernel.symbol);
            reason += &format!("\n`{name}` for {}", kernel.declaration());
            named.push(Named {
                kernel,
                name,
                alias: None,
            });
        }
        contested.push((short, reason));
    }
    (named, contested)
}

/// Refuses a condition that has the name of one of the kernel's parameters, if inference gave that
/// parameter another. It would mean some other parameter, or a constant.
pub(super) fn refuse_renamed(declaration: &Declaration, signature: &Signature) -> Result<()> {
    let mut tokens = Vec::new();
    for condition in &declaration.conditions {
        tokens.extend(condition.to_token_stream());
    }
    while let Some(token) = tokens.pop() {
        let word = match token {
            TokenTree::Ident(word) => word.unraw(),
            TokenTree::Group(group) => {
                tokens.extend(group.stream());
                continue;
            }
            _ => continue,
        };
        for (real, param) in signature.params.iter().zip(declaration.param_list()) {
            if real.name.as_ref().is_some_and(|name| word == name) && param.name.unraw() != word {
                let message = format!(
                    "the kernel's `{word}` is `{}` in an inferred signature; use that name, or list \
                     the parameters",
                    param.name
                );
                return Err(Error::new(word.span(), message));
            }
        }
    }
    Ok(())
}
