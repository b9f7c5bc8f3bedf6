//! Which targets a build is for.

use std::fs;
use std::path::Path;

use amdgpu_object::{Family, Processor, TargetId};

use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::sys::{env, process};
use crate::toolchain::Toolchain;

/// The targets of a build that names none: the discrete, data-centre and integrated GPUs that
/// ROCm's runtimes have known.
#[rustfmt::skip]
pub const DEFAULT_TARGETS: &[&str] = &[
    "gfx803", "gfx900", "gfx902", "gfx906", "gfx908", "gfx909", "gfx90a", "gfx90c", "gfx942", "gfx950",
    "gfx1010", "gfx1011", "gfx1012", "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035",
    "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
    "gfx1200", "gfx1201",
];

pub(crate) const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const KFD_NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
const FAMILIES: [(&str, Family); 5] = [
    ("gfx8", Family::Gfx8),
    ("gfx9", Family::Gfx9),
    ("gfx10", Family::Gfx10),
    ("gfx11", Family::Gfx11),
    ("gfx12", Family::Gfx12),
];

pub(crate) fn join(targets: impl IntoIterator<Item: AsRef<str>>) -> String {
    targets
        .into_iter()
        .fold(String::new(), |list, target| list + target.as_ref() + " ")
}

pub(crate) fn is_native(word: &str) -> bool {
    word.eq_ignore_ascii_case("native")
}

/// Parses a list in which `native` stands for this machine's GPUs.
pub(crate) fn parse(list: &str) -> Result<Vec<TargetId>> {
    let mut expanded = Vec::new();
    for word in TargetId::split_list(list) {
        match is_native(word) {
            true => expanded.extend(native()?),
            false => expanded.push(word.to_owned()),
        }
    }
    if expanded.is_empty() {
        bail!(
            Config,
            "the list of targets is empty; name one, such as gfx1100, or give no list for the \
             default set"
        );
    }
    let mut targets = TargetId::parse_list(&join(expanded))
        .map_err(|cause| Error::new(ErrorKind::Config, cause))?;
    targets.sort();
    Ok(targets)
}

fn native() -> Result<Vec<String>> {
    let found = match env::text(OVERRIDE) {
        Some(version) => vec![overridden(&version)?.name().to_owned()],
        None if cfg!(windows) => {
            let tool = Toolchain::find()?.tool("amdgpu-arch")?;
            let listing = process::run(process::command(tool))?;
            listing
                .text()
                .lines()
                .filter(|line| line.starts_with("gfx"))
                .map(str::to_owned)
                .collect()
        }
        None => kfd_processors(Path::new(KFD_NODES)),
    };
    if found.is_empty() {
        bail!(
            Config,
            "the target `native` needs an AMD GPU in this machine, and none was found; name the \
             targets, such as gfx1100"
        );
    }
    Ok(found)
}

/// The processor that the runtimes report when the user overrides it.
fn overridden(version: &str) -> Result<Processor> {
    let numbers: Option<Vec<u8>> = version
        .split('.')
        .map(|number| number.parse().ok())
        .collect();
    let processor = numbers.and_then(|numbers| Processor::from_version(numbers.try_into().ok()?));
    processor.ok_or_else(|| {
        error!(
            Config,
            "{OVERRIDE} is `{version}`, which names no GPU for the target `native`; \
             write it as 10.3.0"
        )
    })
}

fn kfd_processors(nodes: &Path) -> Vec<String> {
    let processor = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let version = properties
            .lines()
            .find_map(|line| line.strip_prefix("gfx_target_version "))?;
        // The CPU's node has version 0, which is no processor's.
        let version: u32 = version.trim().parse().ok()?;
        let parts = [version / 10000, version / 100 % 100, version % 100];
        Some(
            Processor::from_version(parts.map(|part| part as u8))?
                .name()
                .to_owned(),
        )
    };
    fs::read_dir(nodes)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(processor)
        .collect()
}

/// Some of a build's targets, by family or target ID.
#[derive(Clone, Debug)]
pub(crate) struct Selection(Result<Vec<Selector>>);

#[derive(Clone, Debug)]
enum Selector {
    Family(Family),
    Target(TargetId),
}

impl Selection {
    pub fn new(targets: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let selector = |word: &str| match FAMILIES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word))
        {
            Some((_, family)) => Ok(Selector::Family(*family)),
            None => word.parse().map(Selector::Target).map_err(|cause| {
                error!(
                    Config,
                    "{cause}. A family, from gfx8 to gfx12, will also do here"
                )
            }),
        };
        Self(TargetId::split_list(&join(targets)).map(selector).collect())
    }

    /// The families and target IDs, with spaces between them.
    pub fn names(&self) -> Result<String> {
        let name = |selector: &Selector| match selector {
            Selector::Family(family) => format!("{family:?}").to_lowercase(),
            Selector::Target(target) => target.to_string(),
        };
        let selectors = self.0.as_ref().map_err(Error::clone)?;
        Ok(Vec::from_iter(selectors.iter().map(name)).join(" "))
    }

    pub fn contains(&self, target: &TargetId) -> Result<bool> {
        Ok(self
            .0
            .as_ref()
            .map_err(Error::clone)?
            .iter()
            .any(|selector| match selector {
                Selector::Family(family) => target.processor().family() == *family,
                Selector::Target(selected) => selected.runs_on(target),
            }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn native_targets_come_from_the_kernel_drivers_topology() {
        let nodes = tempfile::tempdir().unwrap();
        for (node, version) in [0, 90012, 110001].iter().enumerate() {
            let properties = format!("simd_count 8\ngfx_target_version {version}\n");
            crate::sys::files::write(nodes.path().join(format!("{node}/properties")), properties)
                .unwrap();
        }
        let mut found = kfd_processors(nodes.path());
        found.sort();
        assert_eq!(found, ["gfx1101", "gfx90c"]);
        assert_eq!(overridden("10.3.0").unwrap().name(), "gfx1030");
    }
}
