//! The function that one declaration becomes.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Type;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::conditions::Guards;
use super::{embed, generics, grid};
use crate::check::{Body, Checked};
use crate::resolve::{Kernel, UNCOMPILED};
use crate::syntax::{Declaration, Head, Param, Passing, primitive};
use crate::text::listed;

/// One parameter, as the function has it.
struct Argument<'a> {
    param: &'a Param,
    /// The type that callers pass.
    ty: TokenStream,
    /// The expression that makes an `Arg` of it.
    arg: TokenStream,
}

/// `shared` names a `static` that holds the kernel's bundle, if the scope has one.
pub(super) fn expand(
    krate: &TokenStream,
    checked: &Checked<'_>,
    shared: Option<&Ident>,
) -> TokenStream {
    let declaration = &checked.declaration;
    let Head {
        attrs, vis, name, ..
    } = &declaration.head;
    let (mut generics, mut inputs) = generics::parameters(krate, &declaration.generics);
    let mut arguments = Vec::new();
    for param in declaration.param_list() {
        let mut element = param.element.to_token_stream();
        if let Type::Infer(_) = param.element {
            element = format_ident!("__AmdgpuAny{}", generics.len()).into_token_stream();
            // What a kernel writes through `void*` may be no `bool` or enum.
            let is_written = matches!(param.passing, Passing::Borrowed { mutable: true, .. });
            generics.push(match declaration.head.safe {
                Some(_) if is_written => quote!(#element: #krate::ReadBack),
                _ => quote!(#element: #krate::DeviceData),
            });
        }
        let argument = Argument::new(krate, param, &element, declaration.head.safe.is_some());
        if param.derived.is_none() {
            let name = &param.name;
            let ty = &argument.ty;
            inputs.push(quote!(#name: #ty));
        }
        arguments.push(argument);
    }

    let grid = grid::name(declaration);
    let unused = quote!(#[allow(unused_variables)]);
    let launch = |kernel| launch(krate, declaration, &kernel, &grid, &arguments);
    let (lints, body) = match &checked.body {
        Body::Launch(kernel) => (None, launch(embedded(krate, *kernel, shared))),
        Body::Select(instances) => {
            let arms = instances.iter().filter_map(|(choice, instance)| {
                Some((choice.clone(), embedded(krate, instance.kernel()?, shared)))
            });
            (None, launch(generics::select(krate, declaration, arms)))
        }
        Body::Absent => (Some(unused), absent(krate, name)),
        Body::StandIn => (Some(unused), quote!(#krate::__private::stand_in())),
    };
    let qualifier = match declaration.head.safe {
        Some(_) => None,
        None => Some(quote!(unsafe)),
    };
    let docs = documentation(checked);
    let primitives = true_primitives(checked);
    quote! {
        #(#attrs)*
        #[doc = #docs]
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::just_underscores_and_digits)]
        #lints
        #vis #qualifier fn #name<#(#generics),*>(
            #grid: #krate::Grid<'_>,
            #(#inputs),*
        ) -> #krate::Result<()> {
            #(#primitives)*
            #body
        }
    }
}

/// Statements that compile only if each type that was checked by its name, such as `f64`, is no alias
/// of another.
fn true_primitives(checked: &Checked<'_>) -> Vec<TokenStream> {
    let mut seen = HashSet::new();
    let plain = checked.plain().into_iter();
    let params = plain.flat_map(|each| each.declaration.param_list());
    let types = params.map(Param::compared);
    types
        .filter(|ty| primitive(ty).is_some_and(|scalar| seen.insert(scalar)))
        .map(|ty| quote_spanned!(ty.span()=> let _: ::core::option::Option<::core::primitive::#ty> = ::core::option::Option::<#ty>::None;))
        .collect()
}

/// The expression for a kernel's `static`. It has a block of its own, because macros give no hygiene
/// to the names of items.
fn embedded(krate: &TokenStream, kernel: Kernel<'_>, shared: Option<&Ident>) -> TokenStream {
    let bundle = match shared {
        Some(name) => name.to_token_stream(),
        None => embed::value(krate, kernel.bundle),
    };
    let symbol = kernel.symbol;
    let ty = quote!(#krate::__private::EmbeddedKernel);
    quote!({
        static KERNEL: #ty = #ty::new(#bundle, #symbol);
        &KERNEL
    })
}

fn launch(
    krate: &TokenStream,
    declaration: &Declaration,
    kernel: &TokenStream,
    grid: &Ident,
    arguments: &[Argument<'_>],
) -> TokenStream {
    let private = quote!(#krate::__private);
    let label = declaration.head.name.unraw().to_string();
    let guards = Guards {
        private: &private,
        kernel: &label,
    };
    let mut statements = TokenStream::new();
    // A safe function's `unsafe` is the user's own token, so that `forbid(unsafe_code)` sees it.
    if let Some(span) = declaration.head.safe {
        statements.extend(quote_spanned! {span=>
            #[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)]
            unsafe {};
        });
    }
    let embedded = Ident::new("__kernel", Span::mixed_site());
    statements.extend(grid::prepare(&private, declaration, &embedded, grid));
    for argument in arguments {
        if let Some(value) = &argument.param.derived {
            statements.extend(guards.derive(argument.param, &argument.ty, value));
        }
    }
    for condition in &declaration.conditions {
        statements.extend(guards.require(condition));
    }

    let args = arguments.iter().map(|argument| &argument.arg);
    quote! {
        let #embedded: &#private::EmbeddedKernel = #kernel;
        #statements
        unsafe { #embedded.launch(#grid, &mut [#(#args),*]) }
    }
}

fn absent(krate: &TokenStream, name: &Ident) -> TokenStream {
    let label = name.unraw().to_string();
    quote! {
        ::core::result::Result::Err(#krate::__private::condition_failed(
            #label,
            "the kernel is built",
            "no target that build.rs compiled for has it".into(),
        ))
    }
}

fn documentation(checked: &Checked<'_>) -> String {
    let mut docs = match &checked.body {
        Body::Launch(kernel) => {
            let targets: Vec<_> = kernel.targets().map(ToString::to_string).collect();
            let name = kernel.display_name();
            format!(
                "\nLaunches the kernel `{name}`, built for {}.",
                targets.join(", ")
            )
        }
        Body::Select(_) => {
            let kernels = checked.plain().into_iter().filter_map(Checked::kernel);
            let names = listed(kernels.map(|kernel| kernel.display_name()));
            format!("\nLaunches one of the kernels {names}.")
        }
        Body::Absent | Body::StandIn => format!("\n{UNCOMPILED}"),
    };
    let Declaration {
        head, conditions, ..
    } = &checked.declaration;
    if !conditions.is_empty() {
        docs += "\n\n# Errors\n\nThe launch is refused unless these hold:\n\n```text\n";
        for condition in conditions {
            docs += &format!("{}\n", condition.to_token_stream());
        }
        docs += "```";
    }
    if head.safe.is_none() {
        docs += "\n\n# Safety\n\nOn this grid, the kernel must stay inside its arguments, and its \
                 work-items must not race. Each `bool` and enum that it writes must get a value of \
                 the Rust type.";
    }
    docs
}

impl<'a> Argument<'a> {
    fn new(krate: &TokenStream, param: &'a Param, element: &TokenStream, is_safe: bool) -> Self {
        let name = &param.name;
        let arg = quote!(#krate::Arg);
        let argument = |ty, arg| Self { param, ty, arg };
        match param.passing {
            Passing::Value => argument(
                element.clone(),
                quote_spanned!(param.ty.span()=> #arg::value::<#element>(&#name)),
            ),
            Passing::Local => argument(
                own_path(param, quote!(#krate::Local<#element>)),
                quote!(#arg::local(#name)),
            ),
            Passing::DevicePtr => argument(
                own_path(param, quote!(#krate::DevicePtr<#element>)),
                quote!(#arg::pointer(#name)),
            ),
            Passing::Raw { mutable } => {
                let mutability = if mutable { quote!(mut) } else { quote!(const) };
                argument(
                    quote!(*#mutability #element),
                    quote!(#arg::pointer(#krate::DevicePtr::from_raw(#name as *mut #element))),
                )
            }
            Passing::Borrowed { slice, mutable } => {
                // A safe function's promise did not allow for null, or for arguments that overlap.
                // What an `Option` holds is a reference, which is neither.
                let is_exclusive = is_safe && !param.nullable;
                let (bound, make) = match (slice, mutable) {
                    (true, false) if is_exclusive => (quote!(SliceArg), quote!(slice)),
                    (true, true) if is_exclusive => (quote!(SliceMutArg), quote!(slice_mut)),
                    (true, false) => (quote!(PointerArg), quote!(slice)),
                    (true, true) => (quote!(PointerMutArg), quote!(slice_mut)),
                    (false, false) => (quote!(RefArg), quote!(reference)),
                    (false, true) => (quote!(RefMutArg), quote!(reference_mut)),
                };
                if !param.nullable {
                    return argument(
                        quote!(impl #krate::#bound<#element>),
                        quote!(#arg::#make(#name)),
                    );
                }
                let borrow = if mutable { quote!(&mut) } else { quote!(&) };
                let referent = quote!(dyn #krate::#bound<#element, #krate::__private::Referent>);
                argument(
                    quote!(::core::option::Option<#borrow #referent>),
                    quote!(#name.map_or_else(#arg::null, #arg::#make)),
                )
            }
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
