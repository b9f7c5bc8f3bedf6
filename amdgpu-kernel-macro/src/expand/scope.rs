//! The items of a whole `kernel!`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use super::{constants, embed, function, generics, structs};
use crate::check::Checked;
use crate::resolve::{Bundle, Import, Module, Scope};
use crate::syntax::Head;

pub(crate) fn block(krate: &TokenStream, scope: &Scope<'_, Checked<'_>>) -> TokenStream {
    let mut launched = Vec::new();
    let mut out = items(krate, scope, None, &mut launched);
    for bundle in &scope.bundles {
        out.extend(embed::dependency(bundle));
        if launched.iter().any(|used| used.name == bundle.name) {
            out.extend(embed::definition(krate, bundle));
        }
    }
    out
}

/// Also adds the bundle of each kernel that a function launches to `launched`.
fn items<'a>(
    krate: &TokenStream,
    scope: &Scope<'a, Checked<'a>>,
    shared: Option<&Ident>,
    launched: &mut Vec<&'a Bundle>,
) -> TokenStream {
    let mut out = TokenStream::new();
    for (head, error) in &scope.errors {
        out.extend(head.conditional(error.to_compile_error()));
    }
    for item in &scope.structs {
        out.extend(structs::expand(krate, item).unwrap_or_else(syn::Error::into_compile_error));
    }
    for set in &scope.sets {
        out.extend(generics::type_set(krate, set));
    }
    for checked in &scope.functions {
        let head = &checked.declaration.head;
        for plain in checked.plain() {
            for check in &plain.findings.deferred {
                out.extend(head.conditional(constants::expand(krate, plain, check)));
            }
            launched.extend(plain.kernel().map(|kernel| kernel.bundle));
        }
        out.extend(generics::distinct(krate, &checked.declaration));
        for error in &checked.findings.errors {
            out.extend(head.conditional(error.to_compile_error()));
        }
        out.extend(function::expand(krate, checked, shared));
    }
    for (name, reason) in &scope.unusable {
        out.extend(quote! {
            /// This name launches no kernel.
            #[deprecated = #reason]
            pub fn #name(_: #krate::__private::KernelNotSupported) {}
        });
    }
    for Import { head, path } in &scope.imports {
        let Head {
            attrs, vis, name, ..
        } = head;
        out.extend(quote! {
            #(#attrs)*
            #[allow(deprecated, unused_imports)]
            #vis use #(#path)::* as #name;
        });
    }
    if scope.sees_parent {
        out.extend(quote!(
            #[allow(unused_imports)]
            use super::*;
        ));
    }
    for Module { head, about, scope } in &scope.modules {
        let Head {
            attrs, vis, name, ..
        } = head;
        let docs = format!("\n{about}");
        let shared = Ident::new("__AMDGPU_BUNDLE", Span::call_site());
        let before = launched.len();
        let mut items = items(krate, scope, Some(&shared), launched);
        // A module's kernels are all from one bundle.
        if let Some(bundle) = launched.get(before)
            && !scope.functions.is_empty()
        {
            let value = embed::value(krate, bundle);
            items.extend(quote!(static #shared: #krate::EmbeddedBundle = #value;));
        }
        out.extend(quote! {
            #(#attrs)*
            #[doc = #docs]
            #[allow(dead_code, non_snake_case, unreachable_pub)]
            #vis mod #name { #items }
        });
    }
    out
}
