//! A kernel in a bundle, and its one signature across targets.

use amdgpu_object::TargetId;
use amdgpu_object::internal::spelling::Speller;
use amdgpu_object::signature::{ParamKind, Signature, Variant};
use syn::Error;

use super::bundle::Bundle;
use crate::syntax::Head;
use crate::text::{listed, param_label};

#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    pub(crate) bundle: &'a Bundle,
    pub(crate) symbol: &'a str,
    /// Its signatures, of which there is at least one.
    variants: &'a [Variant],
}

impl<'a> Kernel<'a> {
    pub(super) fn all(bundle: &'a Bundle) -> impl Iterator<Item = Self> {
        let kernels = bundle.signatures.kernels();
        kernels.filter_map(|(symbol, _)| Self::with_symbol(bundle, symbol))
    }

    fn with_symbol(bundle: &'a Bundle, symbol: &str) -> Option<Self> {
        let variants = bundle.signatures.variants(symbol);
        Some(Self {
            bundle,
            symbol: &variants.first()?.signature.name,
            variants,
        })
    }

    /// The kernel with this symbol, or else all for which this is the C++ name or a short form of it.
    pub(super) fn called(bundle: &'a Bundle, name: &str) -> Vec<Self> {
        if let Some(kernel) = Self::with_symbol(bundle, name) {
            return vec![kernel];
        }
        let symbols = bundle.cpp_names.symbols(name).iter();
        symbols
            .filter_map(|symbol| Self::with_symbol(bundle, symbol))
            .collect()
    }

    /// The most readable name that fits this kernel alone.
    fn unique_name(&self) -> String {
        let name = self.display_name();
        for name in [name.to_owned(), format!("::{name}")] {
            if matches!(Self::called(self.bundle, &name)[..], [only] if only.symbol == self.symbol)
            {
                return name;
            }
        }
        self.symbol.to_owned()
    }

    pub(crate) fn display_name(&self) -> &'a str {
        self.variants[0].signature.display_name()
    }

    /// The kernel as its source would declare it, for a message.
    pub(super) fn declaration(&self) -> String {
        self.variants[0].signature.to_string()
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &'a TargetId> {
        self.variants.iter().flat_map(|variant| &variant.targets)
    }

    /// Whether on some target it is assembly that does not describe its arguments.
    pub(crate) fn has_opaque_variant(&self) -> bool {
        self.variants
            .iter()
            .any(|variant| variant.signature.opaque.is_some())
    }

    /// The one signature that holds on all targets, or else why no declaration can work.
    pub(crate) fn signature(&self) -> Result<Signature, String> {
        let signature = self.merged_signature()?;
        for (index, param) in signature.params.iter().enumerate() {
            if let ParamKind::Unsupported(kind) = &param.kind {
                let article = if kind.starts_with('i') { "an" } else { "a" };
                return Err(format!(
                    "kernel `{}` takes {article} {kind} as its parameter {}, which is not \
                     supported; pass the data in a buffer. The bundle's other kernels can be used",
                    signature.display_name(),
                    param_label(param, index),
                ));
            }
        }
        Ok(signature)
    }

    fn merged_signature(&self) -> Result<Signature, String> {
        let mut merged = self.variants[0].signature.clone();
        for (index, variant) in self.variants.iter().enumerate().skip(1) {
            merged = merged.merged(&variant.signature).ok_or_else(|| {
                let earlier = &self.variants[..index];
                let clash = earlier
                    .iter()
                    .find(|other| !other.signature.is_compatible(&variant.signature));
                self.conflict([clash.unwrap_or(&earlier[0]), variant])
            })?;
        }
        Ok(merged)
    }

    fn conflict(&self, pair: [&Variant; 2]) -> String {
        let [a, b] = pair.map(|variant| listed(variant.targets.iter().take(1)));
        let [first, second] = pair.map(|variant| variant.signature.to_string());
        let inside = if first == second {
            "\nThey differ inside a struct or an enum."
        } else {
            ""
        };
        format!(
            "kernel `{}` has different signatures on {a} and {b}, so no declaration fits both\n\
             on {a}: {first}\non {b}: {second}{inside}\n\
             Make them agree, or build the targets as separate bundles",
            self.display_name()
        )
    }

    pub(crate) fn speller(&self) -> Speller<'a> {
        Speller::for_message(self.bundle.structs())
    }

    /// The lines that end a message: the real signature, and the declaration `name` that fits it.
    pub(crate) fn help(&self, name: &str, signature: &Signature) -> String {
        let params = self.speller().params(signature);
        format!("\nthe kernel is: {signature}\ndeclare it as: {name}{params}")
    }
}

/// The error for a declaration that does not single out one of `overloads`.
pub(crate) fn ambiguous(head: &Head, overloads: &[Kernel<'_>]) -> Error {
    let (name, span) = head.device_name();
    let mut message = format!("`{name}` names several kernels; choose one:");
    for kernel in overloads {
        let symbol = kernel.unique_name();
        message += &format!("\n#[symbol = {symbol:?}] for {}", kernel.declaration());
    }
    Error::new(span, message)
}
