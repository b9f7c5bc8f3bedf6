//! Target IDs: parsing them as people type them, and matching them to devices.

use std::fmt;
use std::str::FromStr;

use super::feature::Feature;
use super::processor::Processor;
use crate::error::{Error, Result, bail, error};
use crate::message::closest;

/// The triple of every code object.
pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// A processor with its feature settings, such as `gfx90a:sramecc+:xnack-`.
///
/// Parsing takes any letter case, chip names, features in any order, and the
/// `amdgcn-amd-amdhsa--` prefix. Display gives the canonical form.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    processor: Processor,
    features: [Option<bool>; 2],
}

impl TargetId {
    /// The processor.
    pub fn processor(&self) -> Processor {
        self.processor
    }

    /// Whether `feature` must be on or off. `None` means that either will do.
    pub fn feature(&self, feature: Feature) -> Option<bool> {
        self.features[feature as usize]
    }

    /// This target with `feature` set. A feature that the processor lacks stays unset.
    #[must_use]
    pub fn with_feature(mut self, feature: Feature, setting: Option<bool>) -> Self {
        if self.processor.supports(feature) {
            self.features[feature as usize] = setting;
        }
        self
    }

    /// Splits a list at commas, semicolons and white space, dropping quotes and brackets.
    pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
        list.split(|c: char| c.is_whitespace() || ",;\"'[]\u{feff}".contains(c))
            .filter(|word| !word.is_empty())
    }

    /// Parses a list, drops repeats, and refuses IDs that cannot share a bundle.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let mut targets = Vec::new();
        for word in Self::split_list(list) {
            let target = word.parse()?;
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        Self::check_compatible(&targets)?;
        Ok(targets)
    }

    /// Refuses a set in which one processor has a feature both set and left open.
    pub fn check_compatible(targets: &[Self]) -> Result<()> {
        for open in targets {
            for set in targets.iter().filter(|set| set.processor == open.processor) {
                for feature in Feature::ALL {
                    if let (None, Some(on)) = (open.feature(feature), set.feature(feature)) {
                        bail!(
                            "targets `{open}` and `{set}` conflict: the first already covers both \
                             settings of {}. Keep only `{open}`, or replace it with `{}`",
                            feature.name(),
                            open.with_feature(feature, Some(!on)),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether code for this target is for `device`'s processor, whatever the features.
    pub fn covers_processor(&self, device: &Self) -> bool {
        self.processor == device.processor || device.processor.generic() == Some(self.processor)
    }

    /// The feature that this target needs in another state than `device` has it.
    pub fn conflicting_feature(&self, device: &Self) -> Option<Feature> {
        Feature::ALL.into_iter().find(|&feature| {
            self.feature(feature).is_some() && self.feature(feature) != device.feature(feature)
        })
    }

    /// Whether code built for this target runs on `device`.
    pub fn runs_on(&self, device: &Self) -> bool {
        self.covers_processor(device) && self.conflicting_feature(device).is_none()
    }

    /// The best of `candidates` for this device: its own processor before a generic one, then
    /// the one that sets the most features.
    pub fn best_match(&self, candidates: impl IntoIterator<Item = Self>) -> Option<Self> {
        candidates
            .into_iter()
            .filter(|target| target.runs_on(self))
            .min_by_key(|target| {
                let open = target.features.iter().filter(|setting| setting.is_none());
                (target.processor.is_generic(), open.count())
            })
    }

    /// Parses an ID that a runtime or a file gave. Unlike `parse`, which would let typing errors
    /// through, it also takes a GPU that is newer than this release.
    pub fn parse_reported(text: &str) -> Result<Self> {
        Self::parse(text, |name| {
            Processor::from_name(name).or_else(|| Processor::unlisted(name))
        })
    }

    fn parse(text: &str, find: fn(&str) -> Option<Processor>) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let id = lower
            .strip_prefix(TRIPLE)
            .map_or(&*lower, |id| id.trim_start_matches('-'));
        let parse = || {
            let mut parts = id.split(':').map(str::trim);
            let name = parts.next().unwrap_or_default();
            let mut target = Self::from(find(name).ok_or_else(|| unknown_processor(name))?);
            for setting in parts {
                target.set_from_text(setting)?;
            }
            Ok(target)
        };
        parse().map_err(|cause: Error| error!("target `{}`: {cause}", text.trim().escape_debug()))
    }

    fn set_from_text(&mut self, setting: &str) -> Result<()> {
        let name = setting.trim_end_matches(['+', '-']);
        let feature = match name {
            "sramecc" | "sram-ecc" => Feature::Sramecc,
            "xnack" => Feature::Xnack,
            _ => bail!("`{name}` is not a target feature; the features are `sramecc` and `xnack`"),
        };
        let on = match &setting[name.len()..] {
            "+" => true,
            "-" => false,
            _ => bail!("write `{name}+` or `{name}-`, or leave it out to run with either"),
        };
        if !self.processor.supports(feature) {
            bail!(
                "{} has no {name} setting; remove `:{setting}`",
                self.processor
            );
        }
        if self.features[feature as usize].replace(on) == Some(!on) {
            bail!("{name} is both on and off; leave it out to run with either");
        }
        Ok(())
    }
}

fn unknown_processor(name: &str) -> Error {
    if let Some((processor, features)) = name.split_once('+') {
        let features: String = features
            .split('+')
            .map(|name| format!(":{name}+"))
            .collect();
        if let Ok(target) = format!("{processor}{features}").parse::<TargetId>() {
            return error!("that spelling of features is no longer used; write `{target}`");
        }
    }
    let guess = [format!("gfx{name}"), format!("{name}-generic")]
        .iter()
        .find_map(|guess| Processor::from_name(guess).map(Processor::name))
        .or_else(|| closest(name, Processor::spellings()));
    let guess = guess
        .map(|guess| format!(" Did you mean `{guess}`?"))
        .unwrap_or_default();
    let known: Vec<_> = Processor::all().map(Processor::name).collect();
    error!(
        "unknown processor.{guess} The known ones are {}",
        known.join(", ")
    )
}

impl FromStr for TargetId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, Processor::from_name)
    }
}

impl From<Processor> for TargetId {
    fn from(processor: Processor) -> Self {
        Self {
            processor,
            features: [None; 2],
        }
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.processor.name().to_owned();
        for feature in Feature::ALL {
            if let Some(on) = self.feature(feature) {
                text.extend([":", feature.name(), if on { "+" } else { "-" }]);
            }
        }
        f.pad(&text)
    }
}

impl fmt::Debug for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for TargetId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for TargetId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse_reported(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
