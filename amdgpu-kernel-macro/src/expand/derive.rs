//! `#[derive(DeviceData)]`.

use std::hash::{DefaultHasher, Hasher};

use amdgpu_object::signature::Scalar;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Meta, Result, Token, parse_quote};

/// `generated` is the ID of the device's struct that `input` was written from, if it was.
pub(crate) fn device_data(
    krate: &TokenStream,
    input: &DeriveInput,
    generated: Option<u64>,
) -> Result<TokenStream> {
    let mut reprs = Vec::new();
    for attr in input
        .attrs
        .iter()
        .filter(|attr| attr.path().is_ident("repr"))
    {
        let list = attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        reprs.extend(
            list.iter()
                .filter_map(|repr| Some(repr.path().get_ident()?.to_string())),
        );
    }
    match &input.data {
        Data::Struct(data) => expand_struct(krate, input, &data.fields, &reprs, generated),
        Data::Enum(data) => expand_enum(krate, input, data, &reprs),
        Data::Union(data) => Err(Error::new(
            data.union_token.span,
            "a union may hold uninitialised bytes, so it cannot be `DeviceData`; \
             use its largest member, or an array of the same size",
        )),
    }
}

fn expand_struct(
    krate: &TokenStream,
    input: &DeriveInput,
    fields: &Fields,
    reprs: &[String],
    generated: Option<u64>,
) -> Result<TokenStream> {
    let name = &input.ident;
    let label = name.unraw().to_string();
    let transparent = reprs.iter().any(|repr| repr == "transparent");
    if !transparent && !reprs.iter().any(|repr| repr == "C") {
        let message =
            format!("Rust may reorder the fields of `{label}`; add `#[repr(C)]` above it");
        return Err(Error::new(name.span(), message));
    }
    let private = quote!(#krate::__private);
    let members: Vec<_> = fields.members().collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let data: Vec<_> = types
        .iter()
        .map(|ty| quote_spanned!(ty.span()=> <#ty as #krate::DeviceData>))
        .collect();
    let depth = quote!(__AmdgpuDepth);
    let mut offsets = Vec::new();
    let mut layouts = Vec::new();
    let mut labels = Vec::new();
    for (member, data) in members.iter().zip(&data) {
        offsets.push(quote!(::core::mem::offset_of!(Self, #member)));
        layouts.push(quote!(#private::layout_named(#data::layouts::<#depth>)));
        labels.push(match member {
            syn::Member::Named(name) => name.unraw().to_string(),
            syn::Member::Unnamed(index) => index.index.to_string(),
        });
    }
    let shape = match &layouts[..] {
        [only] if transparent => quote!(#only.shape),
        _ => quote! {
            #private::Shape::Struct(#label, const {
                &[#(#private::FieldLayout::new(#labels, #offsets, #layouts)),*]
            })
        },
    };

    let identity = match generated {
        Some(id) => quote!(#id),
        None => identity(krate, input),
    };
    let mut generics = input.generics.clone();
    for param in input.generics.type_params() {
        let param = &param.ident;
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(#param: #krate::DeviceData));
    }
    let mut with_depth = generics.clone();
    with_depth
        .params
        .push(parse_quote!(#depth: #private::Depth));
    let depth_params = with_depth.split_for_impl().0;
    let (params, args, bounds) = generics.split_for_impl();
    let bounds = bounds.iter().flat_map(|clause| &clause.predicates);
    let bounds = quote!(where #(#bounds,)*);
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #params #krate::DeviceData for #name #args #bounds {
            const LAYOUT: #private::Layout = <Self as #private::LayoutAt<#private::Deepest>>::AT;
            const IDENTITY: ::core::primitive::u64 = #identity;
            const PADDED: ::core::primitive::bool =
                ::core::mem::size_of::<Self>() != 0 #(+ ::core::mem::size_of::<#types>())*
                    #(|| #data::PADDED)*;

            fn layouts<#depth: #private::Depth>()
                -> ::core::marker::PhantomData<impl #private::LayoutAt<#depth>>
            {
                ::core::marker::PhantomData::<Self>
            }

            #[inline]
            fn store(&self, __out: &mut [::core::primitive::u8]) {
                // The braces copy the field, which in a packed struct cannot be borrowed.
                #(#private::store_at::<#types>(&{ self.#members }, __out, #offsets);)*
            }
        }

        #[automatically_derived]
        impl #depth_params #private::LayoutAt<#depth> for #name #args #bounds {
            const AT: #private::Layout =
                #private::Layout::identified::<Self>(#shape, <Self as #krate::DeviceData>::IDENTITY);
        }

        // With `for<'_>`, a bound that does not hold leaves the trait out and is no error.
        #[automatically_derived]
        unsafe impl #params #krate::ReadBack for #name #args
            #bounds #(for<'__any> #types: #krate::ReadBack,)*
        {}
    })
}

/// A hash of a struct's definition, its place and its generic arguments.
fn identity(krate: &TokenStream, input: &DeriveInput) -> TokenStream {
    let mut hasher = DefaultHasher::new();
    hasher.write(input.to_token_stream().to_string().as_bytes());
    let definition = hasher.finish();
    let types = input.generics.type_params().map(|param| &param.ident);
    let constants = input.generics.const_params().map(|param| &param.ident);
    quote! {
        #krate::__private::Identity(#definition)
            .text(::core::module_path!())
            .number(::core::line!() as _)
            .number(::core::column!() as _)
            #(.number(<#types as #krate::DeviceData>::IDENTITY))*
            #(.number(#constants as _))*
            .0
    }
}

fn expand_enum(
    krate: &TokenStream,
    input: &DeriveInput,
    data: &DataEnum,
    reprs: &[String],
) -> Result<TokenStream> {
    let name = &input.ident;
    let label = name.unraw().to_string();
    if let Some(variant) = data
        .variants
        .iter()
        .find(|variant| !matches!(variant.fields, Fields::Unit))
    {
        let message = "a C enum has no fields, so this one cannot be `DeviceData`; use a struct";
        return Err(Error::new_spanned(&variant.fields, message));
    }
    let scalar = reprs.iter().find_map(|repr| match repr.as_str() {
        "C" => Some(Scalar::I32),
        repr => Scalar::all().find(|scalar| scalar.rust_name() == repr),
    });
    let Some(scalar) = scalar else {
        let message =
            format!("`{label}` has no fixed size; add `#[repr(u32)]`, the size of a C enum");
        return Err(Error::new(name.span(), message));
    };
    let private = quote!(#krate::__private);
    let integer = format_ident!("{}", scalar.rust_name());
    let variants = data.variants.iter().map(|variant| &variant.ident);
    let wide = Vec::from_iter(variants.clone().filter(|_| scalar.size() > 8));
    let scalar = format_ident!("{scalar:?}");
    let labels = variants.clone().map(|name| name.unraw().to_string());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #krate::DeviceData for #name {
            const LAYOUT: #private::Layout = {
                ::core::assert!(
                    ::core::mem::size_of::<Self>() == ::core::mem::size_of::<#integer>(),
                    "this enum is larger than its integer; give it a plain `repr`, such as `u64`",
                );
                #(::core::assert!(
                    Self::#wide as #integer == Self::#wide as ::core::primitive::i64 as #integer,
                    "each discriminant must fit 64 bits",
                );)*
                #private::Layout::of::<Self>(#private::Shape::Enum(
                    #label,
                    #private::Scalar::#scalar,
                    &[#((#labels, Self::#variants as ::core::primitive::i64)),*],
                ))
            };
            const PADDED: ::core::primitive::bool =
                ::core::mem::size_of::<Self>() != ::core::mem::size_of::<#integer>();

            #[inline]
            fn store(&self, __out: &mut [::core::primitive::u8]) {
                #private::store_at(&(*self as #integer), __out, 0);
            }
        }
    })
}
