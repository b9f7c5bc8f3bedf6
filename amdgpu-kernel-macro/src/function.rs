//! The function that one declaration becomes.

use amdgpu_object::internal::{Node, NodeKind};
use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Type};

use crate::check::{Deferred, ends};
use crate::conditions::Guards;
use crate::parse::{Head, Param, Params, Passing};

/// What a generated function does.
pub(crate) enum Body<'a> {
    /// Launches the kernel of this name in this `EmbeddedBundle`.
    Launch {
        bundle: TokenStream,
        kernel: &'a str,
    },
    /// Returns an error: the kernel is `#[optional]`, and no target has it.
    Absent,
    /// Never runs: the declaration has errors, or this is a documentation build.
    StandIn,
}

pub(crate) struct Function<'a> {
    pub(crate) krate: &'a TokenStream,
    pub(crate) head: &'a Head,
    pub(crate) params: &'a [Param],
    pub(crate) conditions: &'a [Expr],
    /// A paragraph of documentation on the kernel.
    pub(crate) about: String,
    pub(crate) body: Body<'a>,
}

impl Function<'_> {
    pub(crate) fn expand(&self) -> TokenStream {
        let Self { krate, head, .. } = self;
        let Head {
            attrs, vis, name, ..
        } = head;
        let private = quote!(#krate::__private);
        // Conditions see the grid by name, unless the kernel has a parameter of that name.
        let taken = self.params.iter().any(|param| param.name == "grid");
        let grid = Ident::new(if taken { "launch_grid" } else { "grid" }, name.span());
        let label = name.unraw().to_string();
        let guards = Guards {
            private: &private,
            kernel: &label,
        };

        let (mut generics, mut inputs, mut derived, mut args) = (vec![], vec![], vec![], vec![]);
        for param in self.params {
            let element = match &param.element {
                Type::Infer(_) => {
                    let any = format_ident!("Any{}", generics.len());
                    generics.push(quote!(#any: #krate::DeviceData));
                    any.into_token_stream()
                }
                element => element.to_token_stream(),
            };
            let (ty, arg) = type_and_argument(krate, param, &element);
            let name = &param.name;
            match &param.derived {
                Some(value) => derived.push(guards.derive(param, &ty, value)),
                None => inputs.push(quote!(#name: #ty)),
            }
            args.push(arg);
        }
        let conditions = self
            .conditions
            .iter()
            .map(|condition| guards.require(condition));

        // A safe function's `unsafe` is the user's own token, so that `forbid(unsafe_code)` sees it.
        let keyword = Ident::new("unsafe", Span::call_site());
        let (qualifier, unused) = (
            head.safe.is_none().then_some(&keyword),
            quote!(#[allow(unused_variables)]),
        );
        let promise = head.safe.map(|span| quote_spanned!(span=> #[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)] unsafe {};));
        let (lints, body) = match &self.body {
            Body::Launch { bundle, kernel } => (
                None,
                quote! {
                    static __KERNEL: #private::EmbeddedKernel = #private::EmbeddedKernel::new(#bundle, #kernel);
                    #promise
                    #(#derived)*
                    #(#conditions)*
                    unsafe { __KERNEL.launch(#grid, &mut [#(#args),*]) }
                },
            ),
            Body::Absent => (
                Some(unused),
                quote! {
                    ::core::result::Result::Err(#private::condition_failed(
                        #label,
                        "the kernel is built",
                        "no target that build.rs compiled for has it".into(),
                    ))
                },
            ),
            Body::StandIn => (Some(unused), quote!(#private::stand_in())),
        };
        let docs = self.documentation();
        quote! {
            #(#attrs)*
            #[doc = #docs]
            #[allow(non_snake_case, clippy::too_many_arguments, clippy::just_underscores_and_digits)]
            #lints
            #vis #qualifier fn #name<#(#generics),*>(#grid: #krate::Grid<'_>, #(#inputs),*) -> #krate::Result<()> {
                #body
            }
        }
    }

    fn documentation(&self) -> String {
        let mut docs = format!("\n{}", self.about);
        if !self.conditions.is_empty() {
            docs += "\n\n# Errors\n\nThe launch is refused unless these hold:\n\n```text\n";
            docs.extend(
                self.conditions
                    .iter()
                    .map(|condition| format!("{}\n", condition.to_token_stream())),
            );
            docs += "```";
        }
        if self.head.safe.is_none() {
            docs += "\n\n# Safety\n\nOn this grid, the kernel must stay inside its arguments, and its \
                     work-items must not race.";
        }
        docs
    }
}

/// The type that callers pass, and the expression that turns it into an `Arg`.
fn type_and_argument(
    krate: &TokenStream,
    param: &Param,
    element: &TokenStream,
) -> (TokenStream, TokenStream) {
    let name = &param.name;
    let arg = quote!(#krate::Arg);
    match param.passing {
        Passing::Value => (
            element.clone(),
            quote_spanned!(param.ty.span()=> #arg::value::<#element>(&#name)),
        ),
        Passing::Local => (
            own_path(param, quote!(#krate::Local<#element>)),
            quote!(#arg::local(#name)),
        ),
        Passing::DevicePtr => (
            own_path(param, quote!(#krate::DevicePtr<#element>)),
            quote!(#arg::pointer(#name)),
        ),
        Passing::Raw { mutable } => (
            if mutable {
                quote!(*mut #element)
            } else {
                quote!(*const #element)
            },
            quote!(#arg::pointer(#krate::DevicePtr::from_raw(#name as *mut #element))),
        ),
        Passing::Borrowed { slice, mutable } => {
            let (bound, make) = match (slice, mutable) {
                (true, false) => (quote!(SliceArg), quote!(slice)),
                (true, true) => (quote!(SliceMutArg), quote!(slice_mut)),
                (false, false) => (quote!(RefArg), quote!(reference)),
                (false, true) => (quote!(RefMutArg), quote!(reference_mut)),
            };
            if !param.nullable {
                return (
                    quote!(impl #krate::#bound<#element>),
                    quote!(#arg::#make(#name)),
                );
            }
            let mutability = mutable.then(|| quote!(mut));
            (
                quote!(::core::option::Option<&#mutability dyn #krate::#bound<#element, #krate::__private::Referent>>),
                quote!(#name.map_or_else(#arg::null, #arg::#make)),
            )
        }
    }
}

/// The type as the user wrote it, so that their import is used, unless it has a `_` to fill.
fn own_path(param: &Param, ours: TokenStream) -> TokenStream {
    if param.nullable || matches!(param.element, Type::Infer(_)) {
        ours
    } else {
        param.ty.to_token_stream()
    }
}

/// A constant that fails to compile, at the user's token, if the check fails.
pub(crate) fn deferred_check(krate: &TokenStream, check: &Deferred<'_>, help: &str) -> TokenStream {
    let private = quote!(#krate::__private);
    let (error, (first, last)) = match check {
        Deferred::Type {
            host,
            device,
            subject,
        } => {
            let nodes = device
                .nodes()
                .iter()
                .map(|part| node(&private, part))
                .collect::<Vec<_>>();
            let layout = layout(krate, host);
            (
                quote!(#private::type_error(&#layout, &[#(#nodes),*], #subject, #help)),
                ends(host),
            )
        }
        Deferred::TotalSize {
            params,
            wanted,
            subject,
        } => {
            let sizes = c_sizes(krate, params);
            (
                quote!(#private::size_error(#sizes, #wanted, #subject, #help)),
                (params.close, params.close),
            )
        }
        Deferred::Offsets { params, offsets } => {
            let sizes = c_sizes(krate, params);
            (
                quote!(#private::offset_error(#sizes, &[#(#offsets),*])),
                (params.close, params.close),
            )
        }
    };
    let message = Ident::new("message", Span::mixed_site());
    let mut arguments = Group::new(
        proc_macro2::Delimiter::Parenthesis,
        quote!("{}", #message.as_str()),
    );
    arguments.set_span(last);
    let panic = quote_spanned!(first=> ::core::panic! #arguments);
    quote! {
        const _: () = if let ::core::option::Option::Some(#message) = #error { #panic };
    }
}

/// The size and alignment of each argument, as a launch lays them out for assembly.
fn c_sizes(krate: &TokenStream, params: &Params) -> TokenStream {
    let sizes = params.list.iter().map(|param| match param.passing {
        Passing::Value => {
            let layout = layout(krate, &param.element);
            quote!((#layout.size as _, #layout.align as _))
        }
        Passing::Local => quote!(#krate::__private::CLayout::LOCAL_POINTER),
        _ => quote!(#krate::__private::CLayout::GLOBAL_POINTER),
    });
    quote!(&[#(#sizes),*])
}

fn layout(krate: &TokenStream, ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as #krate::DeviceData>::LAYOUT)
}

fn node(private: &TokenStream, node: &Node<'_>) -> TokenStream {
    let Node {
        name,
        offset,
        size,
        span,
        kind,
    } = node;
    let scalar = |scalar| {
        let name = format_ident!("{scalar:?}");
        quote!(#private::Scalar::#name)
    };
    let kind = match kind {
        NodeKind::Any => quote!(Any),
        NodeKind::Opaque => quote!(Opaque),
        NodeKind::Enum => quote!(Enum),
        NodeKind::Pointer => quote!(Pointer),
        NodeKind::Array(len) => quote!(Array(#len)),
        NodeKind::Constant(value) => quote!(Constant(#value)),
        NodeKind::Struct(name) => quote!(Struct(#name)),
        NodeKind::Scalar(lane) => {
            let lane = scalar(lane);
            quote!(Scalar(#lane))
        }
        NodeKind::Vector(lane, lanes) => {
            let lane = scalar(lane);
            quote!(Vector(#lane, #lanes))
        }
    };
    quote!(#private::Node { name: #name, offset: #offset, size: #size, span: #span, kind: #private::NodeKind::#kind })
}
