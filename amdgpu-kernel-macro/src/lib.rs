//! The procedural macros behind `amdgpu_launch::kernel!` and `#[derive(DeviceData)]`. Use them
//! through `amdgpu-launch`, which documents them.
//!
//! `kernel!` works in four passes, with a folder each: `syntax`, `resolve`, `check` and `expand`.
//! It reads the bundles that the build script announced, and never runs a compiler.
#![forbid(unsafe_code)]

mod check;
mod expand;
mod manifest;
mod resolve;
mod syntax;
mod text;

use proc_macro::TokenStream;
use proc_macro2::Span;
use syn::{Error, parse_macro_input};

use crate::resolve::Catalog;

#[doc(hidden)]
#[proc_macro]
pub fn expand_kernels(input: TokenStream) -> TokenStream {
    let syntax::Input { krate, items } = parse_macro_input!(input);
    let (catalog, mut out) = match Catalog::from_environment(Span::call_site()) {
        Ok(catalog) => (catalog, proc_macro2::TokenStream::new()),
        Err(error) => (Catalog::stand_in(), error.into_compile_error()),
    };
    let resolved = resolve::resolve(&krate, &catalog, items);
    let checked = resolved.map(check::check);
    out.extend(expand::block(&krate, &checked));
    out.into()
}

#[doc(hidden)]
#[proc_macro]
pub fn expand_bundle(input: TokenStream) -> TokenStream {
    let syntax::BundleInput { krate, name } = parse_macro_input!(input);
    let expanded = Catalog::from_environment(name.span()).and_then(|catalog| {
        if catalog.stand_in {
            return Ok(expand::bundle_stand_in(&krate));
        }
        let bundle = catalog.bundle(&name.value(), name.span())?;
        Ok(expand::bundle(&krate, bundle))
    });
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

/// Implements `DeviceData` for a `#[repr(C)]` struct or an enum with no fields, and `ReadBack`
/// for a struct whose fields all have it.
#[proc_macro_derive(DeviceData)]
pub fn derive_device_data(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as syn::DeriveInput);
    let krate = text::identifier(&manifest::launch_crate(), Span::call_site());
    let expanded = expand::device_data(&quote::quote!(::#krate), &input, None);
    expanded.unwrap_or_else(Error::into_compile_error).into()
}
