//! A generic function's parameters, its choice of a kernel, and the trait for a set of types.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;

use crate::syntax::{Declaration, Generic, GenericKind, Head, Member, TypeSet};
use crate::text::listed;

/// The function's generic parameters, and the arguments that pick a kernel at run time.
pub(super) fn parameters(
    krate: &TokenStream,
    generics: &[Generic],
) -> (Vec<TokenStream>, Vec<TokenStream>) {
    let mut parameters = Vec::new();
    let mut inputs = Vec::new();
    for Generic { name, kind, .. } in generics {
        match kind {
            GenericKind::Type(bounds) => {
                parameters.push(quote!(#name: #krate::DeviceData #(+ #bounds)*));
            }
            GenericKind::Const(ty) => parameters.push(quote!(const #name: #ty)),
            GenericKind::Let(ty) => inputs.push(quote!(#name: #ty)),
        }
    }
    (parameters, inputs)
}

/// The expression for the kernel to launch. Each arm has a choice of members, and its kernel. Only
/// a `let` parameter leaves anything to do at run time.
pub(super) fn select(
    krate: &TokenStream,
    declaration: &Declaration,
    arms: impl Iterator<Item = (Vec<usize>, TokenStream)>,
) -> TokenStream {
    let label = declaration.head.name.unraw().to_string();
    let generics = &declaration.generics;
    let indices = generics.iter().map(|generic| index(krate, &label, generic));
    let arms = arms.map(|(choice, kernel)| quote!([#(#choice),*] => #kernel,));
    let names = generics.iter().map(|generic| generic.name.to_string());
    let labels = generics.iter().map(|generic| {
        let labels = generic.members.iter().map(Member::label);
        quote!(&[#(#labels),*])
    });
    let choice = Ident::new("choice", Span::mixed_site());
    quote! {
        match [#(#indices),*] {
            #(#arms)*
            #choice => return ::core::result::Result::Err(
                #krate::__private::no_instance(#label, &[#((#names, #labels)),*], &#choice),
            ),
        }
    }
}

/// The expression for the position of a parameter's argument among its members.
fn index(krate: &TokenStream, label: &str, generic: &Generic) -> TokenStream {
    let Generic { name, members, .. } = generic;
    let tokens: Vec<_> = members.iter().map(|member| &member.tokens).collect();
    let positions = 0..tokens.len();
    let refusal = format!(
        "kernel `{label}` is declared only where `{name}` is one of {}",
        listed(members.iter().map(Member::label))
    );
    let panic = quote_spanned!(name.span()=> ::core::panic!("{}", #refusal));
    // A misspelt constant would be a pattern that matches anything, so each is used as a value too.
    let position = |ty, otherwise| {
        quote!({
            let _: &[#ty] = &[#(#tokens),*];
            #[allow(unreachable_patterns)]
            match #name {
                #(#tokens => #positions,)*
                _ => #otherwise,
            }
        })
    };
    match &generic.kind {
        GenericKind::Type(_) => {
            let identities = identities(krate, members);
            let found = Ident::new("found", Span::mixed_site());
            quote!(const {
                match #krate::__private::position(<#name as #krate::DeviceData>::IDENTITY, #identities) {
                    ::core::option::Option::Some(#found) => #found,
                    ::core::option::Option::None => #panic,
                }
            })
        }
        GenericKind::Const(ty) => {
            let position = position(ty, panic);
            quote!(const #position)
        }
        GenericKind::Let(ty) => position(
            ty,
            quote!(return ::core::result::Result::Err(
                #krate::__private::no_member(#refusal, &#name),
            )),
        ),
    }
}

fn identities(krate: &TokenStream, members: &[Member]) -> TokenStream {
    let types = members.iter().map(|member| &member.tokens);
    quote!(&[#(<#types as #krate::DeviceData>::IDENTITY),*])
}

/// The constants that refuse members which a function could not tell apart.
pub(super) fn distinct(krate: &TokenStream, declaration: &Declaration) -> TokenStream {
    let mut out = TokenStream::new();
    for Generic {
        name,
        kind,
        members,
    } in &declaration.generics
    {
        if matches!(kind, GenericKind::Type(_)) && members.len() > 1 {
            let identities = identities(krate, members);
            let message = format!("two members of `{name}` are one type on the device; remove one");
            let panic = quote_spanned!(name.span()=> ::core::panic!("{}", #message));
            let check = quote!(
                const _: () = if #krate::__private::has_repeats(#identities) { #panic };
            );
            out.extend(declaration.head.conditional(check));
        }
    }
    out
}

pub(super) fn type_set(krate: &TokenStream, set: &TypeSet) -> TokenStream {
    let Head {
        attrs, vis, name, ..
    } = &set.head;
    let bounds = &set.bounds;
    let labels = listed(set.members.iter().map(Member::label));
    let docs = format!("\nThe types for which kernels are declared: {labels}.");
    let message = format!("no kernel is declared for `{{Self}}`, which is not a `{name}`");
    let note = format!("the members of `{name}` are {labels}").replace(['{', '}'], "");
    let mut out = quote! {
        #(#attrs)*
        #[doc = #docs]
        #[diagnostic::on_unimplemented(message = #message, note = #note)]
        #vis trait #name: #krate::DeviceData #(+ #bounds)* {}
    };
    for Member { tokens, .. } in &set.members {
        out.extend(set.head.conditional(quote!(impl #name for #tokens {})));
    }
    out
}
