//! A Rust struct with the layout of one of the device's.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Result;

use super::derive;
use crate::resolve::Struct;
use crate::syntax::Head;
use crate::text::tokens;

pub(super) fn expand(krate: &TokenStream, item: &Struct) -> Result<TokenStream> {
    let Head {
        attrs, vis, name, ..
    } = &item.head;
    let repr = tokens(&item.repr, krate, name.span())?;
    let fields = tokens(&item.fields, krate, name.span())?;
    let definition = quote! {
        #(#attrs)*
        ///
        /// A struct with the device's layout. Its default has every byte zero.
        #[allow(non_camel_case_types, non_snake_case, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(#repr)]
        #vis struct #name { #fields }
    };
    let id = item.identity.map(|(id, _)| id);
    let device_data = derive::device_data(krate, &syn::parse2(definition.clone())?, id)?;
    let traits = item.head.conditional(quote! {
        const _: () = {
            #device_data
            impl ::core::default::Default for #name {
                fn default() -> Self {
                    #krate::__private::zeroed()
                }
            }
        };
    });
    Ok(quote!(#definition #traits))
}
