//! Code objects and bundles that were built elsewhere.

use std::path::Path;

use amdgpu_object::signature::Signatures;
use amdgpu_object::{Bundle, CodeObject, TargetId};

use crate::Result;
use crate::error::{bail, error};

pub(crate) struct Prebuilt {
    bundle: Bundle<'static>,
    /// Only a linked file has them.
    pub signatures: Option<Signatures>,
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
        let signatures = is_linked
            .then(|| bundle.signatures())
            .transpose()
            .map_err(unusable)?;
        Ok(Self { bundle, signatures })
    }

    pub fn is_linked(&self) -> bool {
        self.signatures.is_some()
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
