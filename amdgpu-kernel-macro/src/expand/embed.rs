//! The tokens that put a bundle into the program. `amdgpu-launch` has the macros that they call.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::resolve::Bundle;

/// The expression that `bundle!` becomes.
pub(crate) fn bundle(krate: &TokenStream, bundle: &Bundle) -> TokenStream {
    let definition = definition(krate, bundle);
    let value = value(krate, bundle);
    quote!({
        #definition
        static BUNDLE: #krate::EmbeddedBundle = #value;
        BUNDLE
    })
}

/// What `bundle!` becomes in a documentation build with no compiler.
pub(crate) fn bundle_stand_in(krate: &TokenStream) -> TokenStream {
    quote!(#krate::__private::stand_in::<#krate::EmbeddedBundle>())
}

fn symbol(bundle: &Bundle) -> String {
    format!("__amdgpu_bundle_{:032x}", bundle.file.hash)
}

/// An item that makes the bundle's hash one of rustc's inputs, which is all that sccache looks at.
pub(crate) fn dependency(bundle: &Bundle) -> TokenStream {
    let variable = &bundle.variable;
    quote!(
        const _: &::core::primitive::str = ::core::env!(#variable);
    )
}

/// An item that defines the bundle's bytes, and lists its targets for `Device::open`.
pub(crate) fn definition(krate: &TokenStream, bundle: &Bundle) -> TokenStream {
    let (symbol, path) = (symbol(bundle), assembler_string(&bundle.file.path));
    let targets = bundle
        .targets
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(" ");
    let dependency = dependency(bundle);
    quote! {
        #dependency
        const _: () = {
            #krate::__define_bundle!(#symbol, #path);
            #krate::__private::submit!(#krate::__private::DeclaredTargets(#targets));
        };
    }
}

/// The `EmbeddedBundle`, for the initialiser of a `static`.
pub(crate) fn value(krate: &TokenStream, bundle: &Bundle) -> TokenStream {
    let (name, hash, path) = (&bundle.name, bundle.file.hash, &bundle.file.path);
    let (symbol, len) = (symbol(bundle), Literal::usize_unsuffixed(bundle.len));
    quote! {
        #krate::__private::EmbeddedBundle {
            name: #name,
            hash: #hash,
            bytes: #krate::__bundle_bytes!(#symbol, #len, #path),
        }
    }
}

/// Quotes any text for the assembler, with octal escapes.
fn assembler_string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'/' | b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
