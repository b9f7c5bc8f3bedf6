//! From a [`Build`] to the work that it asks for.

use std::path::{Path, PathBuf};

use amdgpu_object::TargetId;

use crate::cache::digest;
use crate::error::{bail, error, list};
use crate::flags::Flags;
use crate::options::Values;
use crate::prebuilt::Prebuilt;
use crate::session::Session;
use crate::source::Language;
use crate::{Build, DEFAULT_TARGETS, Result, Source, Toolchain, env, files, targets};

/// The folder, in the output folder, to which sources given as text are written.
pub(crate) const STRING_SOURCES: &str = "amdgpu-sources";

/// A source, as a file on disk.
pub(crate) struct Input<'a> {
    pub source: &'a Source,
    pub path: PathBuf,
    pub language: Language,
    pub prebuilt: Option<Prebuilt>,
}

impl<'a> Input<'a> {
    fn load(source: &'a Source, out_dir: &Path) -> Result<Self> {
        let language = Language::of(&source.path)?;
        let bytes = source
            .text
            .as_ref()
            .map_or_else(|| files::read(&source.path), |text| Ok(text.clone().into()))?;
        // Clang skips a byte order mark, except in IR.
        let unmarked = bytes
            .strip_prefix("\u{feff}".as_bytes())
            .filter(|_| language == Language::Ir);
        let mut path = source.path.clone();
        if source.text.is_some() || unmarked.is_some() {
            let bytes = unmarked.unwrap_or(&bytes);
            let folder = blake3::Hash::from_bytes(digest(bytes)).to_hex();
            path = out_dir
                .join(STRING_SOURCES)
                .join(&folder[..16])
                .join(path.file_name().unwrap_or_default());
            if !files::read(&path).is_ok_and(|known| known == bytes) {
                files::write(&path, bytes)?;
            }
        }
        let prebuilt = (language == Language::Prebuilt)
            .then(|| Prebuilt::parse(&path, &bytes))
            .transpose()?;
        Ok(Self {
            source,
            path,
            language,
            prebuilt,
        })
    }

    pub fn is_for(&self, target: &TargetId) -> Result<bool> {
        Ok(self.source.is_for(target)?
            && self
                .prebuilt
                .as_ref()
                .is_none_or(|prebuilt| prebuilt.object_for(target).is_some()))
    }
}

/// One bundle to make.
pub(crate) struct Plan<'a> {
    pub name: String,
    pub inputs: Vec<Input<'a>>,
    pub targets: Vec<TargetId>,
}

/// One source, for one target.
#[derive(Clone)]
pub(crate) struct Part<'a> {
    pub input: &'a Input<'a>,
    /// The file, as clang is given it.
    pub path: String,
    pub flags: Flags,
}

impl<'a> Part<'a> {
    pub fn new(
        session: &Session,
        build: &Build,
        input: &'a Input<'a>,
        target: TargetId,
    ) -> Result<Self> {
        let mut values = Values::default();
        values.overlay(&build.values, &target)?;
        values.overlay(&input.source.values, &target)?;
        let flags = Flags::new(session, input.language, target, values)?;
        session.toolchain.check_version(flags.controls.version)?;
        Ok(Self {
            input,
            path: session.argument(&input.path)?,
            flags,
        })
    }

    /// The source, as the user named it.
    pub fn name(&self) -> String {
        self.input.source.path.display().to_string()
    }

    /// The arguments that compile this source, but for the kind of output.
    pub fn arguments(&self, session: &Session) -> Vec<String> {
        let mut args = [self.flags.machine(), self.flags.front_end(session)].concat();
        if self.flags.language == Language::Hip {
            // The default identifier hashes the absolute path and the whole command line.
            args.push(format!("-cuid={}", session.portable(&self.path)));
        }
        args.push(self.path.clone());
        args
    }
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
                "{bundle:?} cannot name a bundle; give a plain file name with no extension, such as \"kernels\""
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
                "{} and {} would both make the bundle `{bundle}`; give them names with `Source::file(..).bundle_name(..)`, the same one to link them together",
                sources[0].path.display(),
                source.path.display()
            ),
        }
    }
    Ok(groups)
}

/// The targets that the user named, if any.
pub(crate) fn named_targets(build: &Build) -> Result<Option<Vec<TargetId>>> {
    let named = build.targets.as_deref().map(targets::parse);
    match env::text("AMDGPU_TARGETS")
        .filter(|_| env::is_build_script() || build.is_for_cargo() || named.is_none())
    {
        Some(list) => targets::parse(&list)
            .map(Some)
            .map_err(|cause| error!(Config, "AMDGPU_TARGETS: {cause}")),
        None => named.transpose(),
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
                targets::parse(&targets::join(
                    inputs
                        .iter()
                        .flat_map(|input| &input.prebuilt)
                        .flat_map(Prebuilt::targets)
                        .map(|target| target.to_string()),
                ))?
            }
            None => targets::parse(&targets::join(DEFAULT_TARGETS))?,
        };
        let (mut targets, mut uncovered) = (Vec::new(), Vec::new());
        for target in wanted {
            let uses: Vec<_> = inputs
                .iter()
                .map(|input| input.is_for(&target))
                .collect::<Result<_>>()?;
            if uses.contains(&true) {
                &mut targets
            } else {
                &mut uncovered
            }
            .push(target);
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
                "no source of the bundle `{name}` is for {}.{} Add one that is, such as an OpenCL version, or change the build's targets",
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
                "{} is already linked, so {} cannot join it for {target}; give each a bundle of its own, or use `Source::except` to leave one out for that target",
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
            if self
                .inputs_for(target)
                .any(|input| input.prebuilt.is_none())
            {
                let needs_libraries = self
                    .inputs_for(target)
                    .any(|input| input.language.is_compiled());
                dropped.extend(
                    toolchain
                        .lacks(target.processor(), needs_libraries)?
                        .map(|culprit| (culprit, target)),
                );
            }
        }
        if let Some((culprit, _)) = dropped
            .first()
            .filter(|_| named || dropped.len() == self.targets.len())
        {
            let targets = list(
                dropped
                    .iter()
                    .filter(|(other, _)| other == culprit)
                    .map(|(_, target)| target),
            );
            bail!(
                Toolchain,
                "{targets} cannot be built with {culprit}. Remove that from the targets, or install a later release and choose it with AMDGPU_CLANG or AMDGPU_DEVICE_LIBS; clang 20 with ROCm 6.4's libraries builds every default target"
            );
        }
        self.targets
            .retain(|target| dropped.iter().all(|(_, other)| other != target));
        Ok(dropped)
    }
}
