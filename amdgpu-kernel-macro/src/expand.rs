//! From the items of one `kernel!` to Rust items and errors.

use std::collections::{BTreeMap, BTreeSet};

use amdgpu_object::closest;
use amdgpu_object::signature::names::{Unique, sanitized};
use amdgpu_object::signature::rust::{Speller, collect_structs, structs_of};
use amdgpu_object::signature::{Signature, Struct};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Result, Visibility, parse_quote};

use crate::catalog::{Bundle, Catalog, Kernel, single_bundle};
use crate::check::{self, Findings};
use crate::function::{Body, Function, deferred_check};
use crate::parse::{Declaration, Head, Input, Item, Params};
use crate::text::{identifier, listed, tokens};
use crate::{derive, embed};

const UNCOMPILED: &str = "The kernels were not compiled for this documentation.";

pub(crate) fn kernels(input: &Input) -> TokenStream {
    let (catalog, mut out) = match Catalog::from_environment() {
        Ok(catalog) => (catalog, TokenStream::new()),
        Err(message) => (
            Catalog::stand_in(),
            Error::new(Span::call_site(), message).into_compile_error(),
        ),
    };
    let mut block = Block {
        krate: &input.krate,
        catalog: &catalog,
        embedded: Vec::new(),
        structs: BTreeSet::new(),
    };
    let heads: Vec<_> = input
        .items
        .iter()
        .filter_map(|item| {
            if let Item::Struct(head) = item {
                Some(head)
            } else {
                None
            }
        })
        .collect();
    // Structs first: inferred signatures use them.
    out.extend(block.structs(&heads));
    for item in &input.items {
        match item {
            Item::Kernel(declaration) => out.extend(block.declaration(declaration)),
            Item::Module(head) => {
                out.extend(block.module(head).unwrap_or_else(Error::into_compile_error))
            }
            Item::Struct(_) => {}
        }
    }
    out.extend(
        block
            .embedded
            .iter()
            .map(|bundle| embed::definition(&input.krate, bundle)),
    );
    out
}

/// `bundle!("name")`.
pub(crate) fn bundle(krate: &TokenStream, name: &syn::LitStr) -> Result<TokenStream> {
    let catalog =
        Catalog::from_environment().map_err(|message| Error::new(name.span(), message))?;
    if catalog.stand_in {
        return Ok(quote!(#krate::__private::stand_in::<#krate::__private::EmbeddedBundle>()));
    }
    let bundle = catalog.bundle(&name.value(), name.span())?;
    let (definition, value) = (
        embed::definition(krate, bundle),
        embed::value(krate, bundle),
    );
    Ok(quote!({
        #definition
        static __BUNDLE: #krate::__private::EmbeddedBundle = #value;
        __BUNDLE
    }))
}

struct Block<'a> {
    krate: &'a TokenStream,
    catalog: &'a Catalog,
    embedded: Vec<&'a Bundle>,
    /// The structs that this block generates, by bundle and name.
    structs: BTreeSet<(&'a str, &'a str)>,
}

impl<'a> Block<'a> {
    fn declaration(&mut self, declaration: &Declaration) -> TokenStream {
        let Declaration {
            head,
            params,
            conditions,
        } = declaration;
        let mut errors = params
            .iter()
            .flat_map(|params| check::form(head, params))
            .collect::<Vec<_>>();
        let mut out = TokenStream::new();
        let mut function = Function {
            krate: self.krate,
            head,
            params: params.as_ref().map_or(&[], |params| &params.list),
            conditions,
            about: UNCOMPILED.to_owned(),
            body: Body::StandIn,
        };
        let inferred;
        match self.resolve(declaration) {
            Ok(None) if self.catalog.stand_in => {}
            Ok(None) => function.body = Body::Absent,
            Ok(Some((kernel, signature))) => {
                match params {
                    Some(params) => {
                        let findings = findings(head, params, kernel, &signature);
                        for check in &findings.deferred {
                            out.extend(conditional(
                                head,
                                deferred_check(self.krate, check, &findings.help),
                            ));
                        }
                        errors.extend(findings.errors);
                    }
                    None => match self.infer(head, kernel, &signature) {
                        Ok((params, types)) => {
                            inferred = params;
                            function.params = &inferred.list;
                            out.extend(conditional(head, types));
                        }
                        Err(error) => errors.push(error),
                    },
                }
                if errors.is_empty() {
                    function.about = about(kernel);
                    function.body = self.launch(kernel);
                }
            }
            Err(error) => errors.extend(error),
        }
        out.extend(
            errors
                .into_iter()
                .map(|error| conditional(head, error.into_compile_error())),
        );
        // Even with errors the function exists, so that its callers raise no more.
        out.extend(function.expand());
        out
    }

    /// The kernel that a declaration means. `None` if there is nothing to check it against.
    fn resolve(&self, declaration: &Declaration) -> Result<Option<(Kernel<'a>, Signature)>> {
        let Declaration { head, params, .. } = declaration;
        if self.catalog.stand_in {
            return Ok(None);
        }
        let (name, span) = head.device_name();
        let mut found = self.catalog.kernels(head)?;
        let overloads = found.clone();
        if let (Some(params), 2..) = (params, found.len()) {
            found.retain(|&kernel| {
                kernel
                    .signature()
                    .is_ok_and(|real| findings(head, params, kernel, &real).errors.is_empty())
            });
        }
        let kernel = match (&found[..], &overloads[..]) {
            ([kernel], _) => *kernel,
            (_, []) if head.optional.is_some() && params.is_some() => return Ok(None),
            (_, []) => {
                let (mut message, guess) = self.catalog.unknown_kernel(head);
                if let Some((guess, Ok(signature))) = guess.map(|guess| (guess, guess.signature()))
                {
                    let name = match head.symbol {
                        Some(_) => head.name.to_string(),
                        None => sanitized(guess.display_name()),
                    };
                    message += &check::help(
                        &name,
                        &signature,
                        &Speller::for_message(guess.bundle.structs()),
                    );
                }
                return Err(Error::new(span, message));
            }
            _ => {
                let choices = overloads.iter().map(|kernel| {
                    let twins = overloads
                        .iter()
                        .filter(|other| other.display_name() == kernel.display_name());
                    let symbol = if twins.count() == 1 {
                        kernel.display_name()
                    } else {
                        kernel.name
                    };
                    format!(
                        "\n#[symbol = {symbol:?}] for {}",
                        kernel.variants[0].signature
                    )
                });
                let message = format!(
                    "`{name}` names several kernels; choose one:{}",
                    choices.collect::<String>()
                );
                return Err(Error::new(span, message));
            }
        };
        let signature = usable_signature(kernel).map_err(|message| Error::new(span, message))?;
        Ok(Some((kernel, signature)))
    }

    fn launch(&mut self, kernel: Kernel<'a>) -> Body<'a> {
        if !self
            .embedded
            .iter()
            .any(|bundle| bundle.name == kernel.bundle.name)
        {
            self.embedded.push(kernel.bundle);
        }
        Body::Launch {
            bundle: embed::value(self.krate, kernel.bundle),
            kernel: kernel.name,
        }
    }

    /// The kernel's parameters, and a module of its name with the structs that the block lacks.
    fn infer(
        &self,
        head: &Head,
        kernel: Kernel<'a>,
        signature: &Signature,
    ) -> Result<(Params, TokenStream)> {
        let Head { vis, name, .. } = head;
        if signature.opaque.is_some() {
            return Err(Error::new(name.span(), undescribed(kernel)));
        }
        let (bundle, needed) = (kernel.bundle, structs_of(signature));
        let is_declared = |layout: &&Struct| {
            self.structs
                .contains(&(&bundle.name, bundle.structs().name(layout)))
        };
        if needed.iter().all(is_declared) {
            return Ok((
                self.inferred_params(bundle, signature, None, name.span())?,
                TokenStream::new(),
            ));
        }
        let needed: BTreeMap<_, _> = needed
            .into_iter()
            .map(|layout| (bundle.structs().name(layout), layout))
            .collect();
        let structs = self.public_structs(bundle, needed.into_values(), name.span())?;
        let module = quote! {
            /// The structs that the kernel of the same name takes.
            #[allow(non_snake_case)]
            #vis mod #name { #structs }
        };
        Ok((
            self.inferred_params(bundle, signature, Some(name), name.span())?,
            module,
        ))
    }

    fn inferred_params(
        &self,
        bundle: &Bundle,
        signature: &Signature,
        module: Option<&Ident>,
        span: Span,
    ) -> Result<Params> {
        let module = module.map(Ident::to_string);
        let text = Speller::for_code(bundle.structs(), module.as_deref()).params(signature);
        syn::parse2(tokens(&text, self.krate, span)?)
    }

    /// `mod name;`: every kernel and struct of a bundle.
    fn module(&mut self, head: &Head) -> Result<TokenStream> {
        let Head {
            attrs, vis, name, ..
        } = head;
        if self.catalog.stand_in {
            return Ok(quote!(#(#attrs)* #[doc = #UNCOMPILED] #vis mod #name {}));
        }
        let span = name.span();
        let bundle = match &head.bundle {
            Some(bundle) => self.catalog.bundle(&bundle.value(), bundle.span())?,
            None => self.catalog.bundle(&name.unraw().to_string(), span)?,
        };
        let mut items = self.public_structs(bundle, bundle.structs().by_name.values(), span)?;
        let mut unique = Unique::default();
        for kernel in bundle.kernels() {
            let name = identifier(&unique.claim(kernel.display_name(), "kernel"), span);
            let signature = usable_signature(kernel).and_then(|signature| {
                if signature.opaque.is_some() {
                    Err(undescribed(kernel))
                } else {
                    Ok(signature)
                }
            });
            items.extend(match signature {
                Ok(signature) => Function {
                    krate: self.krate,
                    head: &Head::new(parse_quote!(pub), name),
                    params: &self.inferred_params(bundle, &signature, None, span)?.list,
                    conditions: &[],
                    about: about(kernel),
                    body: self.launch(kernel),
                }
                .expand(),
                Err(reason) => self.placeholder(&name, &reason),
            });
        }
        let docs = format!("\nThe kernels of the bundle `{}`.", bundle.name);
        Ok(quote! {
            #(#attrs)*
            #[doc = #docs]
            #[allow(dead_code, non_snake_case, unreachable_pub)]
            #vis mod #name { #items }
        })
    }

    /// Stands for a kernel that cannot be launched, and gives the reason to whoever uses it.
    fn placeholder(&self, name: &Ident, reason: &str) -> TokenStream {
        let krate = self.krate;
        quote! {
            /// This kernel cannot be launched.
            #[deprecated = #reason]
            #[allow(non_upper_case_globals)]
            pub static #name: #krate::__private::KernelNotSupported = #krate::__private::KernelNotSupported;
        }
    }

    /// `struct Name;` items, with the structs inside them that the block does not name.
    fn structs(&mut self, heads: &[&Head]) -> TokenStream {
        let mut out = TokenStream::new();
        if self.catalog.stand_in {
            out.extend(heads.iter().map(|head| {
                self.struct_item(&head.attrs, &head.vis, &head.name, "C", "")
                    .unwrap_or_else(Error::into_compile_error)
            }));
            return out;
        }
        let mut found = Vec::new();
        for head in heads {
            match self.find_struct(head) {
                Ok((bundle, layout)) => {
                    self.structs
                        .insert((&bundle.name, bundle.structs().name(layout)));
                    found.push((head, bundle, layout));
                }
                Err(error) => out.extend(conditional(head, error.into_compile_error())),
            }
        }
        for (head, bundle, layout) in found {
            let mut inner = Vec::new();
            layout
                .fields
                .iter()
                .for_each(|field| collect_structs(&field.ty, &mut inner));
            inner.retain(|layout| {
                self.structs
                    .insert((&bundle.name, bundle.structs().name(layout)))
            });
            let own = self.device_struct(&head.attrs, &head.vis, bundle, layout, head.name.span());
            let inner = inner
                .into_iter()
                .map(|layout| self.device_struct(&[], &head.vis, bundle, layout, head.name.span()));
            out.extend(
                inner
                    .chain([own])
                    .map(|item| item.unwrap_or_else(Error::into_compile_error)),
            );
        }
        out
    }

    fn find_struct(&self, head: &Head) -> Result<(&'a Bundle, &'a Struct)> {
        let (name, span) = (head.name.unraw().to_string(), head.name.span());
        if let Some(symbol) = &head.symbol {
            return Err(Error::new(
                symbol.span(),
                "a struct keeps its name; for another, write `type New = Old;`",
            ));
        }
        let bundles = self.catalog.candidates(head)?;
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

    fn public_structs<'s>(
        &self,
        bundle: &Bundle,
        layouts: impl Iterator<Item = &'s Struct>,
        span: Span,
    ) -> Result<TokenStream> {
        layouts
            .map(|layout| self.device_struct(&[], &parse_quote!(pub), bundle, layout, span))
            .collect()
    }

    fn device_struct(
        &self,
        attrs: &[Attribute],
        vis: &Visibility,
        bundle: &Bundle,
        layout: &Struct,
        span: Span,
    ) -> Result<TokenStream> {
        let (repr, fields) = Speller::for_code(bundle.structs(), None).definition(layout);
        self.struct_item(
            attrs,
            vis,
            &identifier(bundle.structs().name(layout), span),
            &repr,
            &fields,
        )
    }

    fn struct_item(
        &self,
        attrs: &[Attribute],
        vis: &Visibility,
        name: &Ident,
        repr: &str,
        fields: &str,
    ) -> Result<TokenStream> {
        let krate = self.krate;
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
        let conditions = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
        Ok(quote! {
            #item
            #(#conditions)*
            const _: () = {
                #device_data
                impl ::core::default::Default for #name {
                    fn default() -> Self {
                        #krate::__private::zeroed()
                    }
                }
            };
        })
    }
}

fn findings<'a>(
    head: &Head,
    params: &'a Params,
    kernel: Kernel<'_>,
    signature: &Signature,
) -> Findings<'a> {
    check::params(
        &head.name.to_string(),
        params,
        signature,
        &Speller::for_message(kernel.bundle.structs()),
    )
}

fn usable_signature(kernel: Kernel<'_>) -> std::result::Result<Signature, String> {
    let signature = kernel.signature()?;
    check::unsupported(&signature).map_or(Ok(signature), Err)
}

fn undescribed(kernel: Kernel<'_>) -> String {
    let name = kernel.display_name();
    format!(
        "the assembly of `{name}` does not describe its arguments; list them, as in `{name}(n: u32, data: &mut [f32])`"
    )
}

fn about(kernel: Kernel<'_>) -> String {
    let targets: Vec<_> = kernel.targets().map(ToString::to_string).collect();
    format!(
        "Launches the kernel `{}`, built for {}.",
        kernel.display_name(),
        targets.join(", ")
    )
}

/// `item` under the declaration's `#[cfg]`s, so that one which is switched off raises no error.
fn conditional(head: &Head, item: TokenStream) -> TokenStream {
    let conditions = head.attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
    if item.is_empty() {
        item
    } else {
        quote!(#(#conditions)* #item)
    }
}
