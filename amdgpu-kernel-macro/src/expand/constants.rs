//! The constants that make deferred checks, and fail to compile at the user's token.

use amdgpu_object::internal::{Node, NodeKind, nodes};
use amdgpu_object::signature::Scalar;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use crate::check::{Checked, Deferred};
use crate::syntax::{Declaration, Passing};

pub(super) fn expand(krate: &TokenStream, checked: &Checked<'_>, check: &Deferred) -> TokenStream {
    let private = quote!(#krate::__private);
    let declaration = &checked.declaration;
    let help = &checked.findings.help;
    let error = match check {
        Deferred::Type {
            host,
            device,
            linked,
            subject,
        } => {
            let layout = layout(krate, host);
            let nodes = nodes(device, linked);
            let nodes = nodes.iter().map(|part| node(&private, part));
            quote!(#private::type_error(&#layout, &[#(#nodes),*], #subject, #help))
        }
        Deferred::TotalSize { wanted, subject } => {
            let sizes = c_sizes(krate, declaration);
            quote!(#private::size_error(#sizes, #wanted, #subject, #help))
        }
        Deferred::Offsets(offsets) => {
            let sizes = c_sizes(krate, declaration);
            quote!(#private::offset_error(#sizes, &[#(#offsets),*]))
        }
    };
    let (first, last) = match (check, &declaration.params) {
        (Deferred::Type { host, .. }, _) => ends(host),
        (_, Some(params)) => (params.close, params.close),
        (_, None) => ends(&declaration.head.name),
    };
    let message = Ident::new("message", Span::mixed_site());
    let mut arguments = Group::new(Delimiter::Parenthesis, quote!("{}", #message.as_str()));
    arguments.set_span(last);
    let panic = quote_spanned!(first=> ::core::panic! #arguments);
    quote! {
        const _: () = if let ::core::option::Option::Some(#message) = #error { #panic };
    }
}

/// The two ends of a message about the whole of `tokens`.
fn ends(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens
        .into_token_stream()
        .into_iter()
        .map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// The size and alignment of each argument, as a launch lays them out for assembly.
fn c_sizes(krate: &TokenStream, declaration: &Declaration) -> TokenStream {
    let sizes = declaration
        .param_list()
        .iter()
        .map(|param| match param.passing {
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
        generated,
        kind,
    } = node;
    let generated = match generated {
        Some(identity) => quote!(Some(#identity)),
        None => quote!(None),
    };
    let scalar = |scalar: &Scalar| {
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
        NodeKind::Overlay(name) => quote!(Overlay(#name)),
        NodeKind::Linked(index) => quote!(Linked(#index)),
        NodeKind::Scalar(lane) => {
            let lane = scalar(lane);
            quote!(Scalar(#lane))
        }
        NodeKind::Vector(lane, lanes) => {
            let lane = scalar(lane);
            quote!(Vector(#lane, #lanes))
        }
    };
    quote! {
        #private::Node {
            name: #name,
            offset: #offset,
            size: #size,
            span: #span,
            generated: ::core::option::Option::#generated,
            kind: #private::NodeKind::#kind,
        }
    }
}
