//! From the items of one `kernel!` to Rust items and errors.

use amdgpu_object::internal::names::{Unique, sanitized};
use amdgpu_object::internal::spelling::{Speller, structs_of};
use amdgpu_object::signature::Signature;
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, Result, parse_quote};

use crate::catalog::{Bundle, Catalog, Kernel};
use crate::check::{self, Deferred, Findings};
use crate::embed;
use crate::function::{Body, Function, deferred_check};
use crate::parse::{Declaration, Head, Input, Item, Params};
use crate::structs::Structs;
use crate::text::{identifier, tokens};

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
        structs: Structs::new(&input.krate),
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
    out.extend(block.structs.declare(&catalog, &heads));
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
    structs: Structs<'a>,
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
            Ok(None) => {
                function.body = Body::Absent;
                out.extend(
                    self.catalog
                        .candidates(head)
                        .into_iter()
                        .flatten()
                        .map(embed::dependency),
                );
            }
            Ok(Some((kernel, signature))) => {
                inferred = params
                    .is_none()
                    .then(|| self.infer(head, kernel, &signature))
                    .transpose();
                let mut checked = params.as_ref();
                match &inferred {
                    Ok(None) => {}
                    Ok(Some((params, structs))) => {
                        function.params = &params.list;
                        out.extend(structs.clone());
                        checked = kernel.has_opaque_variant().then_some(params);
                    }
                    Err(error) => errors.push(error.clone()),
                }
                if let Some(params) = checked {
                    let findings = findings(head, params, kernel, &signature);
                    for check in &findings.deferred {
                        out.extend(head.conditional(deferred_check(
                            self.krate,
                            check,
                            &findings.help,
                        )));
                    }
                    errors.extend(findings.errors);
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
                .map(|error| head.conditional(error.into_compile_error())),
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

    /// The kernel's parameters, and the structs that they need. Those join the block's own if it
    /// declares any of them, and else go in a module of the kernel's name.
    fn infer(
        &mut self,
        head: &Head,
        kernel: Kernel<'a>,
        signature: &Signature,
    ) -> Result<(Params, TokenStream)> {
        let Head { vis, name, .. } = head;
        if signature.opaque.is_some() {
            return Err(Error::new(name.span(), undescribed(kernel)));
        }
        let (bundle, needed) = (kernel.bundle, structs_of(signature));
        if needed.is_empty() || needed.iter().any(|layout| self.structs.has(bundle, layout)) {
            let structs = self.structs.add(bundle, needed, vis, name.span())?;
            return Ok((
                self.inferred_params(bundle, signature, None, name.span())?,
                structs,
            ));
        }
        let structs =
            Structs::new(self.krate).add(bundle, needed, &parse_quote!(pub), name.span())?;
        let module = quote! {
            /// The structs that the kernel of the same name takes.
            #[allow(non_snake_case)]
            #vis mod #name { #structs }
        };
        let params = self.inferred_params(bundle, signature, Some(name), name.span())?;
        Ok((params, head.conditional(module)))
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
        let all = bundle.structs().by_name.values();
        let mut items = Structs::new(self.krate).add(bundle, all, &parse_quote!(pub), span)?;
        items.extend(embed::dependency(bundle));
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
            pub fn #name(_: #krate::__private::KernelNotSupported) {}
        }
    }
}

fn findings<'a>(
    head: &Head,
    params: &'a Params,
    kernel: Kernel<'_>,
    signature: &Signature,
) -> Findings<'a> {
    let speller = Speller::for_message(kernel.bundle.structs());
    let mut findings = check::params(&head.name.to_string(), params, signature, &speller);
    if findings.errors.is_empty() && signature.opaque.is_none() && kernel.has_opaque_variant() {
        let offsets = signature.params.iter().map(|param| param.offset).collect();
        findings
            .deferred
            .push(Deferred::Offsets { params, offsets });
    }
    findings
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
