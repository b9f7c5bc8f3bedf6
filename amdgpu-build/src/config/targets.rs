//! Which targets a build is for.

use amdgpu_object::{Family, TargetId};

use super::native;
use crate::error::{Error, ErrorKind, Result, bail, error};

/// The targets of a build that names none: the discrete, data-centre and integrated GPUs that
/// ROCm's runtimes have known.
#[rustfmt::skip]
pub const DEFAULT_TARGETS: &[&str] = &[
    "gfx803", "gfx900", "gfx902", "gfx906", "gfx908", "gfx909", "gfx90a", "gfx90c", "gfx942", "gfx950",
    "gfx1010", "gfx1011", "gfx1012", "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035",
    "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
    "gfx1200", "gfx1201",
];

const FAMILIES: [(&str, Family); 6] = [
    ("gfx8", Family::Gfx8),
    ("gfx9", Family::Gfx9),
    ("gfx10", Family::Gfx10),
    ("gfx11", Family::Gfx11),
    ("gfx12", Family::Gfx12),
    ("gfx13", Family::Gfx13),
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
            true => expanded.extend(native::processors()?),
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
                    "{cause}. A family, from gfx8 to gfx13, will also do here"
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
