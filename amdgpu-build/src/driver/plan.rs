//! From a [`Build`] to the work that it asks for.

use std::collections::BTreeSet;
use std::path::Path;

use amdgpu_object::TargetId;

use crate::compile::{Input, Prebuilt};
use crate::config::{Build, DEFAULT_TARGETS, Source, targets};
use crate::error::{Result, bail, error, list};
use crate::sys::env;
use crate::toolchain::Toolchain;

/// One bundle to make.
pub(crate) struct Plan<'a> {
    pub name: String,
    pub inputs: Vec<Input<'a>>,
    pub targets: Vec<TargetId>,
}

/// The bundles of a build by name, each with its sources: one called `name`, or else one for each
/// source.
pub(crate) fn group<'a>(
    build: &'a Build,
    name: Option<&str>,
) -> Result<Vec<(String, Vec<&'a Source>)>> {
    if build.sources.is_empty() {
        bail!(
            Config,
            "there is nothing to build; add a source with `.file(\"kernels/name.cl\")`"
        );
    }
    let mut groups: Vec<(String, Vec<&Source>)> = Vec::new();
    // Some file systems ignore letter case.
    let mut by_file_name = std::collections::HashMap::new();
    for source in &build.sources {
        let stem = source
            .path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let given = name.or(source.bundle_name.as_deref());
        let bundle = given.unwrap_or(&stem);
        if bundle.is_empty() || bundle.contains(|c: char| c.is_control() || "/\\:".contains(c)) {
            bail!(
                Config,
                "{bundle:?} cannot name a bundle; give a plain file name with no extension, such \
                 as \"kernels\""
            );
        }
        let index = *by_file_name
            .entry(bundle.to_lowercase())
            .or_insert(groups.len());
        match groups.get_mut(index) {
            None => groups.push((bundle.to_owned(), vec![source])),
            Some((known, sources))
                if known == bundle
                    && (name.is_some()
                        || source.bundle_name.is_some() && sources[0].bundle_name.is_some()) =>
            {
                sources.push(source)
            }
            Some((_, sources)) => bail!(
                Config,
                "{} and {} would both make the bundle `{bundle}`; give them names with \
                 `Source::file(..).bundle_name(..)`, the same one to link them together",
                sources[0].path.display(),
                source.path.display()
            ),
        }
    }
    Ok(groups)
}

/// The list in `AMDGPU_TARGETS`, if it takes the place of the build's.
pub(crate) fn overriding_targets(build: &Build) -> Option<String> {
    let yields = env::is_build_script() || build.is_for_cargo() || build.targets.is_none();
    env::text("AMDGPU_TARGETS").filter(|_| yields)
}

/// The targets that the user named, if any.
pub(crate) fn named_targets(build: &Build) -> Result<Option<Vec<TargetId>>> {
    match overriding_targets(build) {
        Some(list) => targets::parse(&list)
            .map(Some)
            .map_err(|cause| error!(Config, "AMDGPU_TARGETS: {cause}")),
        None => build.targets.as_deref().map(targets::parse).transpose(),
    }
}

impl<'a> Plan<'a> {
    /// `whole` says that the bundle is the whole build, so that it must have every named target.
    pub fn new(
        name: String,
        sources: &[&'a Source],
        named: Option<&[TargetId]>,
        whole: bool,
        out_dir: &Path,
    ) -> Result<Self> {
        let inputs: Vec<_> = sources
            .iter()
            .map(|source| Input::load(source, out_dir))
            .collect::<Result<_>>()?;
        let wanted = match named {
            Some(named) => named.to_vec(),
            None if inputs.iter().all(|input| input.prebuilt.is_some()) => {
                let prebuilt = inputs.iter().flat_map(|input| &input.prebuilt);
                let held = prebuilt.flat_map(Prebuilt::targets);
                let held = Vec::from_iter(BTreeSet::from_iter(held));
                TargetId::check_compatible(&held).map_err(|cause| error!(Config, "{cause}"))?;
                held
            }
            None => targets::parse(&targets::join(DEFAULT_TARGETS))?,
        };
        let mut targets = Vec::new();
        let mut uncovered = Vec::new();
        for target in wanted {
            let mut is_covered = false;
            for input in &inputs {
                is_covered |= input.is_for(&target)?;
            }
            match is_covered {
                true => targets.push(target),
                false => uncovered.push(target),
            }
        }
        if targets.is_empty() || whole && named.is_some() && !uncovered.is_empty() {
            let held = inputs.iter().filter_map(|input| {
                Some(format!(
                    " {} has {}.",
                    input.path.display(),
                    list(input.prebuilt.as_ref()?.targets())
                ))
            });
            bail!(
                Config,
                "no source of the bundle `{name}` is for {}.{} Add one that is, such as an OpenCL \
                 version, or change the build's targets",
                list(uncovered),
                held.collect::<String>()
            );
        }
        Ok(Self {
            name,
            inputs,
            targets,
        })
    }

    pub fn inputs_for(&self, target: TargetId) -> impl Iterator<Item = &Input<'a>> {
        // Planning has reported any error.
        self.inputs
            .iter()
            .filter(move |input| input.is_for(&target).unwrap_or(false))
    }

    /// The object that is given ready for `target`, if there is one.
    pub fn ready_object(&self, target: TargetId) -> Result<Option<&Prebuilt>> {
        let mut linked = self
            .inputs_for(target)
            .filter(|input| input.prebuilt.as_ref().is_some_and(Prebuilt::is_linked));
        let Some(ready) = linked.next() else {
            return Ok(None);
        };
        if let Some(other) = self
            .inputs_for(target)
            .find(|input| !std::ptr::eq(*input, ready))
        {
            bail!(
                Config,
                "{} is already linked, so {} cannot join it for {target}; give each a bundle of \
                 its own, or use `Source::except` to leave one out for that target",
                ready.path.display(),
                other.path.display()
            );
        }
        Ok(ready.prebuilt.as_ref())
    }

    pub fn needs_toolchain(&self) -> bool {
        self.inputs
            .iter()
            .any(|input| !input.prebuilt.as_ref().is_some_and(Prebuilt::is_linked))
    }

    /// Drops the targets that `toolchain` cannot build, and gives each with what lacks it. That is
    /// an error if the user `named` them.
    pub fn drop_unsupported(
        &mut self,
        toolchain: &Toolchain,
        named: bool,
    ) -> Result<Vec<(String, TargetId)>> {
        let mut dropped = Vec::new();
        for &target in &self.targets {
            let mut inputs = self.inputs_for(target);
            let needs_libraries = inputs.any(|input| input.language.is_compiled());
            if self
                .inputs_for(target)
                .any(|input| input.prebuilt.is_none())
                && let Some(culprit) = toolchain.lacks(target.processor(), needs_libraries)?
            {
                dropped.push((culprit, target));
            }
        }
        if let Some((culprit, _)) = dropped.first()
            && (named || dropped.len() == self.targets.len())
        {
            let lacking = dropped.iter().filter(|(other, _)| other == culprit);
            bail!(
                Toolchain,
                "{} cannot be built with {culprit}. Remove that from the targets, or install a \
                 later release and choose it with AMDGPU_CLANG or AMDGPU_DEVICE_LIBS; clang 20 or \
                 later with ROCm 6.4's libraries builds every default target",
                list(lacking.map(|(_, target)| target))
            );
        }
        self.targets
            .retain(|target| dropped.iter().all(|(_, other)| other != target));
        Ok(dropped)
    }
}
