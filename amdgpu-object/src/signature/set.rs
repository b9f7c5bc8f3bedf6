//! All the signatures of a bundle.

use std::collections::BTreeMap;

use super::kernel::Signature;
use crate::internal::cpp::demangled;
use crate::target::TargetId;

/// Each kernel's signature on each target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signatures {
    kernels: BTreeMap<String, Vec<Variant>>,
    /// Whether each variable is a constant. An object cannot tell one from HIP's `__constant__`.
    pub(crate) constness: BTreeMap<String, bool>,
}

/// A signature, and the targets on which a kernel has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variant {
    /// The targets.
    pub targets: Vec<TargetId>,
    /// The signature.
    pub signature: Signature,
}

impl Signatures {
    /// Records a kernel's signature on `target`.
    pub fn insert(&mut self, target: TargetId, signature: Signature) {
        self.insert_variant(vec![target], signature);
    }

    pub(crate) fn insert_variant(&mut self, targets: Vec<TargetId>, mut signature: Signature) {
        if signature.source_name.is_none() {
            signature.source_name = demangled(&signature.name);
        }
        let variants = self.kernels.entry(signature.name.clone()).or_default();
        match variants
            .iter_mut()
            .find(|variant| variant.signature == signature)
        {
            Some(variant) => variant.targets.extend(targets),
            None => variants.push(Variant { targets, signature }),
        }
    }

    /// Records whether a source declares the variable with this symbol `const`, on one target.
    pub fn insert_variable(&mut self, symbol: &str, is_const: bool) {
        *self.constness.entry(symbol.to_owned()).or_default() |= is_const;
    }

    /// Whether a variable is `const` on any target, if that was recorded.
    pub fn is_const(&self, symbol: &str) -> Option<bool> {
        self.constness.get(symbol).copied()
    }

    /// Each recorded variable's symbol, and whether it is `const`.
    pub fn variables(&self) -> impl Iterator<Item = (&str, bool)> {
        let variables = self.constness.iter();
        variables.map(|(symbol, &is_const)| (symbol.as_str(), is_const))
    }

    /// Each kernel's name and variants, by name.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &[Variant])> {
        self.kernels
            .iter()
            .map(|(name, variants)| (name.as_str(), variants.as_slice()))
    }

    /// The variants of the kernel called `name`; none if there is no such kernel.
    pub fn variants(&self, name: &str) -> &[Variant] {
        self.kernels.get(name).map_or(&[], Vec::as_slice)
    }

    /// The signature of the kernel called `name` in the object for `target`.
    pub fn get(&self, name: &str, target: &TargetId) -> Option<&Signature> {
        let variant = self
            .variants(name)
            .iter()
            .find(|variant| variant.targets.contains(target));
        variant.map(|variant| &variant.signature)
    }
}
