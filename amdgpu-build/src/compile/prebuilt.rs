//! Code objects and bundles that were built elsewhere.

use std::path::Path;

use amdgpu_object::signature::{Signature, Signatures};
use amdgpu_object::{Bundle, CodeObject, TargetId};

use crate::error::{Result, bail, error};

pub(crate) struct Prebuilt {
    bundle: Bundle<'static>,
    is_linked: bool,
    signatures: Signatures,
}

impl Prebuilt {
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let unusable = |cause: amdgpu_object::Error| {
            error!(Config, "{} cannot be used: {cause}", path.display())
        };
        let bundle = Bundle::parse(bytes).map_err(unusable)?.into_owned();
        let mut is_linked = true;
        for (target, object) in bundle.objects() {
            let object = CodeObject::parse(object).map_err(unusable)?;
            if object.target() != target {
                bail!(
                    Config,
                    "the {target} entry of {} holds code for {}; build it again",
                    path.display(),
                    object.target()
                );
            }
            is_linked &= object.is_linked();
        }
        if bundle.targets().next().is_none() {
            bail!(
                Config,
                "{} holds no code object for an AMD GPU; build it again",
                path.display()
            );
        }
        // An object of helper functions has no metadata.
        let signatures = match bundle.signatures() {
            Err(_) if !is_linked => Signatures::default(),
            signatures => signatures.map_err(unusable)?,
        };
        Ok(Self {
            bundle,
            is_linked,
            signatures,
        })
    }

    pub fn is_linked(&self) -> bool {
        self.is_linked
    }

    /// The signatures of the kernels in the object for exactly `target`.
    pub fn signatures(&self, target: &TargetId) -> Vec<Signature> {
        self.signatures
            .kernels()
            .filter_map(|(name, _)| self.signatures.get(name, target))
            .cloned()
            .collect()
    }

    /// Whether each variable is `const`, where the bundle says.
    pub fn constness(&self) -> Vec<(String, bool)> {
        let variables = self.signatures.variables();
        variables
            .map(|(symbol, is_const)| (symbol.to_owned(), is_const))
            .collect()
    }

    pub fn targets(&self) -> impl Iterator<Item = TargetId> {
        self.bundle.targets()
    }

    /// The object that runs wherever code for `target` would, with its own target.
    pub fn object_for(&self, target: &TargetId) -> Option<(TargetId, &[u8])> {
        self.bundle
            .best_match(target)
            .filter(|(own, _)| self.is_linked() || own == target)
    }
}
