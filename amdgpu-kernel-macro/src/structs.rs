//! Rust structs generated from the device's.

use std::collections::{BTreeSet, HashSet};

use amdgpu_object::internal::closest;
use amdgpu_object::internal::spelling::{Speller, collect_structs};
use amdgpu_object::signature::Struct;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, Result, Visibility};

use crate::catalog::{Bundle, Catalog, single_bundle};
use crate::parse::Head;
use crate::text::{identifier, listed, tokens};
use crate::{derive, embed};

/// The structs of one scope. Bundles that agree on a struct share it.
pub(crate) struct Structs<'a> {
    krate: &'a TokenStream,
    defined: HashSet<(String, Struct)>,
}

fn key(bundle: &Bundle, layout: &Struct) -> (String, Struct) {
    (bundle.structs().name(layout).to_owned(), layout.clone())
}

impl<'a> Structs<'a> {
    pub(crate) fn new(krate: &'a TokenStream) -> Self {
        Self {
            krate,
            defined: HashSet::new(),
        }
    }

    pub(crate) fn has(&self, bundle: &Bundle, layout: &Struct) -> bool {
        self.defined.contains(&key(bundle, layout))
    }

    /// The items for `struct Name;` declarations, and for the structs inside those.
    pub(crate) fn declare(&mut self, catalog: &Catalog, heads: &[&Head]) -> TokenStream {
        if catalog.stand_in {
            let items = heads.iter().map(|head| self.item(head, "C", ""));
            return items
                .map(|item| item.unwrap_or_else(Error::into_compile_error))
                .collect();
        }
        let found: Vec<_> = heads.iter().map(|head| find(catalog, head)).collect();
        self.defined.extend(
            found
                .iter()
                .flatten()
                .map(|(bundle, layout)| key(bundle, layout)),
        );
        let items = heads.iter().zip(found).map(|(head, found)| {
            let item = found.and_then(|(bundle, layout)| {
                let mut inner = Vec::new();
                layout
                    .fields
                    .iter()
                    .for_each(|field| collect_structs(&field.ty, &mut inner));
                let inner = self.add(bundle, inner, &head.vis, head.name.span())?;
                let (own, dependency) = (
                    self.define(head, bundle, layout)?,
                    embed::dependency(bundle),
                );
                Ok(quote!(#inner #own #dependency))
            });
            item.unwrap_or_else(|error| head.conditional(error.into_compile_error()))
        });
        items.collect()
    }

    /// The items for those of `layouts` that the scope lacks.
    pub(crate) fn add<'s>(
        &mut self,
        bundle: &Bundle,
        layouts: impl IntoIterator<Item = &'s Struct>,
        vis: &Visibility,
        span: Span,
    ) -> Result<TokenStream> {
        let mut items = TokenStream::new();
        for layout in layouts {
            if self.defined.insert(key(bundle, layout)) {
                let name = identifier(bundle.structs().name(layout), span);
                items.extend(self.define(&Head::new(vis.clone(), name), bundle, layout)?);
            }
        }
        Ok(items)
    }

    fn define(&self, head: &Head, bundle: &Bundle, layout: &Struct) -> Result<TokenStream> {
        let (repr, fields) = Speller::for_code(bundle.structs(), None).definition(layout);
        self.item(head, &repr, &fields)
    }

    fn item(&self, head: &Head, repr: &str, fields: &str) -> Result<TokenStream> {
        let (
            krate,
            Head {
                attrs, vis, name, ..
            },
        ) = (self.krate, head);
        let (repr, fields) = (
            tokens(repr, krate, name.span())?,
            tokens(fields, krate, name.span())?,
        );
        let item = quote! {
            #(#attrs)*
            ///
            /// A struct with the device's layout. Its default has every byte zero.
            #[allow(non_camel_case_types, non_snake_case, clippy::upper_case_acronyms)]
            #[derive(Clone, Copy, Debug, PartialEq)]
            #[repr(#repr)]
            #vis struct #name { #fields }
        };
        let device_data = derive::expand(krate, &syn::parse2(item.clone())?)?;
        let traits = head.conditional(quote! {
            const _: () = {
                #device_data
                impl ::core::default::Default for #name {
                    fn default() -> Self {
                        #krate::__private::zeroed()
                    }
                }
            };
        });
        Ok(quote!(#item #traits))
    }
}

fn find<'a>(catalog: &'a Catalog, head: &Head) -> Result<(&'a Bundle, &'a Struct)> {
    let (name, span) = (head.name.unraw().to_string(), head.name.span());
    if let Some(symbol) = &head.symbol {
        return Err(Error::new(
            symbol.span(),
            "a struct keeps its name; for another, write `type New = Old;`",
        ));
    }
    let bundles = catalog.candidates(head)?;
    let found: Vec<_> = bundles
        .iter()
        .filter_map(|&bundle| Some((bundle, bundle.structs().by_name.get(&name)?)))
        .collect();
    // Bundles often share a header, and then any of them will do.
    if found.iter().any(|(_, layout)| *layout != found[0].1) {
        single_bundle(
            found.iter().map(|(bundle, _)| *bundle),
            &format!("struct `{name}`"),
            span,
        )?;
    }
    found.first().copied().ok_or_else(|| {
        let names: BTreeSet<_> = bundles
            .iter()
            .flat_map(|bundle| bundle.structs().by_name.keys().map(String::as_str))
            .collect();
        let hint = match closest(&name, names.iter().copied()) {
            Some(guess) => format!("did you mean `{guess}`?"),
            None => format!("those that kernels take are {}", listed(names)),
        };
        Error::new(span, format!("no kernel takes a struct `{name}`; {hint}"))
    })
}
