//! The tokens that put a bundle into the program once, however many declarations use it.
//!
//! Declarations cannot share a Rust `static` by name, and linkers do not merge large constants. So
//! the first declaration in each crate includes the bytes, and points to them from a COMDAT section
//! that is named by their hash. Every declaration goes through that pointer. The linker keeps one
//! such section, and drops the other crates' bytes as unused.
//!
//! The bytes are included by rustc and not by the assembler, which under LTO would read the file at
//! the final link, when it may have moved or changed. None of this goes through a macro of
//! `amdgpu-launch`, because safe code could call such a macro with other bytes.

use std::sync::atomic::Ordering;

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::resolve::Bundle;

/// The expression that `bundle!` becomes.
pub(crate) fn bundle(krate: &TokenStream, bundle: &Bundle) -> TokenStream {
    let dependency = dependency(bundle);
    let definition = definition(krate, bundle);
    let value = value(krate, bundle);
    quote!({
        #dependency
        #definition
        static BUNDLE: #krate::EmbeddedBundle = #value;
        BUNDLE
    })
}

/// What `bundle!` becomes in a documentation build with no compiler.
pub(crate) fn bundle_stand_in(krate: &TokenStream) -> TokenStream {
    quote!(#krate::__private::stand_in::<#krate::EmbeddedBundle>())
}

/// An item that makes the bundle's hash one of rustc's inputs, which is all that sccache looks at.
pub(super) fn dependency(bundle: &Bundle) -> TokenStream {
    let variable = &bundle.variable;
    quote!(
        const _: &::core::primitive::str = ::core::env!(#variable);
    )
}

/// An item that defines the bundle's bytes, and lists its targets for `Device::open`. It is empty
/// if this crate has them already: one run of rustc compiles one crate.
pub(super) fn definition(krate: &TokenStream, bundle: &Bundle) -> TokenStream {
    if bundle.is_defined.swap(true, Ordering::Relaxed) {
        return TokenStream::new();
    }
    let targets: Vec<_> = bundle.targets.iter().map(ToString::to_string).collect();
    let targets = targets.join(" ");
    let has_assembler = has_assembler();
    let bytes = bytes(bundle);
    let symbol = symbol(bundle);
    let elf = pointer_in(
        &symbol,
        &format!(
            ".section .data.rel.ro.{symbol},\"awG\",%progbits,{symbol},comdat\n\
         .weak {symbol}\n.hidden {symbol}"
        ),
    );
    let coff = pointer_in(
        &symbol,
        &format!(".section .rdata,\"dr\",discard,{symbol}\n.globl {symbol}"),
    );
    let mach_o = pointer_in(
        &symbol,
        &format!(".const_data\n.private_extern {symbol}\n.weak_definition {symbol}"),
    );
    // A module, because the declaration may stand inside a function.
    quote! {
        const _: () = {
            #[cfg(#has_assembler)]
            mod bundle {
                static BYTES: &[::core::primitive::u8] = #bytes;
                #[cfg(not(any(windows, target_vendor = "apple")))]
                ::core::arch::global_asm!(#elf, sym BYTES);
                #[cfg(windows)]
                ::core::arch::global_asm!(#coff, sym BYTES);
                #[cfg(target_vendor = "apple")]
                ::core::arch::global_asm!(#mach_o, sym BYTES);
            }
            #krate::__private::submit!(#krate::__private::DeclaredTargets(#targets));
        };
    }
}

/// The assembly that defines `symbol`, after the directives in `section`, as a pointer to its operand.
fn pointer_in(symbol: &str, section: &str) -> String {
    // Fat LTO joins the assembly of all crates, so the symbol may be defined already.
    format!(".ifndef {symbol}\n{section}\n.balign 8\n{symbol}:\n.quad {{}}\n.text\n.endif")
}

/// The `EmbeddedBundle`, for the initialiser of a `static`.
pub(super) fn value(krate: &TokenStream, bundle: &Bundle) -> TokenStream {
    let name = &bundle.name;
    let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(std::env::var);
    let package = package.map(Result::unwrap_or_default).join(" ");
    let hash = bundle.file.hash;
    let has_assembler = has_assembler();
    let bytes = bytes(bundle);
    // The first byte keeps LLVM from adding a platform's prefix to the name.
    let link_name = format!("\u{1}{}", symbol(bundle));
    quote!({
        #[cfg(#has_assembler)]
        unsafe extern "C" {
            #[link_name = #link_name]
            static BYTES: &'static &'static [::core::primitive::u8];
        }
        #[cfg(not(#has_assembler))]
        static BYTES: &&[::core::primitive::u8] = &#bytes;
        unsafe { #krate::EmbeddedBundle::from_build(#name, #package, #hash, &BYTES) }
    })
}

/// The hosts on which `global_asm!` is stable and runs. Elsewhere each declaration has the bytes.
fn has_assembler() -> TokenStream {
    quote!(all(
        not(miri),
        target_pointer_width = "64",
        any(
            target_arch = "x86_64",
            target_arch = "aarch64",
            target_arch = "riscv64"
        )
    ))
}

fn symbol(bundle: &Bundle) -> String {
    format!("__amdgpu_bundle_{:032x}", bundle.file.hash)
}

/// The bundle's bytes as a constant slice, aligned for the runtimes' readers.
fn bytes(bundle: &Bundle) -> TokenStream {
    let path = &bundle.file.path;
    let len = Literal::usize_unsuffixed(bundle.len);
    quote!({
        #[repr(C, align(64))]
        struct Aligned([::core::primitive::u8; #len]);
        static ALIGNED: Aligned = Aligned(*::core::include_bytes!(#path));
        &ALIGNED.0 as &[_]
    })
}
