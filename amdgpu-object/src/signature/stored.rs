//! All the signatures of a bundle, and the form in which it stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Signature;
use crate::error::error;
use crate::{Result, TargetId, metadata};

const MAGIC: &[u8] = b"AMDGPUSIG";
/// Bundles outlive releases: any change to the serialised types needs a new number and a reader
/// for the old one.
const FORMAT: u8 = 1;

/// Each kernel's signature on each target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signatures(BTreeMap<String, Vec<Variant>>);

/// A signature, and the targets on which a kernel has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// The targets.
    pub targets: Vec<TargetId>,
    /// The signature.
    pub signature: Signature,
}

impl Signatures {
    /// Records a kernel's signature on `target`.
    pub fn insert(&mut self, target: TargetId, signature: Signature) {
        let variants = self.0.entry(signature.name.clone()).or_default();
        match variants
            .iter_mut()
            .find(|variant| variant.signature == signature)
        {
            Some(variant) => variant.targets.push(target),
            None => variants.push(Variant {
                targets: vec![target],
                signature,
            }),
        }
    }

    /// Each kernel's name and variants, by name.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &[Variant])> {
        self.0
            .iter()
            .map(|(name, variants)| (name.as_str(), variants.as_slice()))
    }

    /// The variants of the kernel called `name`; none if there is no such kernel.
    pub fn variants(&self, name: &str) -> &[Variant] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The signature of the kernel called `name` in the object for `target`.
    pub fn get(&self, name: &str, target: &TargetId) -> Option<&Signature> {
        let variant = self
            .variants(name)
            .iter()
            .find(|variant| variant.targets.contains(target));
        variant.map(|variant| &variant.signature)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let document = rmp_serde::to_vec(self).expect("plain data encodes into memory");
        [MAGIC, &[FORMAT], &document].concat()
    }

    /// `None` if `bytes` are something else.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Result<Self>> {
        let (&format, document) = bytes.strip_prefix(MAGIC)?.split_first()?;
        Some(match format {
            FORMAT => metadata::decode(document).map_err(|cause| {
                error!("the bundle's signatures are damaged ({cause}); build it again")
            }),
            _ => Err(error!(
                "the bundle's signatures have format {format}, and this release reads format \
                 {FORMAT}; update the amdgpu crates"
            )),
        })
    }
}
