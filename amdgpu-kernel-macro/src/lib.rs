//! The procedural macros behind `amdgpu_launch::kernel!` and `#[derive(DeviceData)]`. Use them
//! through `amdgpu-launch`, which documents them.
//!
//! `kernel!` works in three passes: parse, check against the bundles that the build script
//! announced, expand. It never runs a compiler.
#![forbid(unsafe_code)]

mod catalog;
mod check;
mod conditions;
mod derive;
mod embed;
mod expand;
mod function;
mod manifest;
mod parse;
mod structs;
mod text;

use proc_macro::TokenStream;

#[doc(hidden)]
#[proc_macro]
pub fn expand_kernels(input: TokenStream) -> TokenStream {
    expand::kernels(&syn::parse_macro_input!(input as parse::Input)).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn expand_bundle(input: TokenStream) -> TokenStream {
    let parse::BundleInput { krate, name } = syn::parse_macro_input!(input);
    expand::bundle(&krate, &name)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Implements `DeviceData` for a `#[repr(C)]` struct or an enum with no fields, and `ReadBack`
/// for a struct whose fields all have it.
#[proc_macro_derive(DeviceData)]
pub fn derive_device_data(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    let krate = text::identifier(&manifest::launch_crate(), proc_macro2::Span::call_site());
    derive::expand(&quote::quote!(::#krate), &input)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
