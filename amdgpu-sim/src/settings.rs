//! Limits and switches, and the environment variables behind them.

use std::num::NonZero;

use crate::{Approximations, Error, Result};

/// A check that can be turned on and off. Bounds protect the host, so they are always checked.
///
/// `AMDGPU_SIM_CHECKS` names them in lower case with hyphens, such as `global-races`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Check {
    /// An access that leaves its argument and lands in other memory that the kernel was given.
    Arguments,
    /// Races in LDS, apart from those of [`Check::VariableRaces`].
    Races,
    /// A register that is used before the wait for its load.
    Waits,
    /// A barrier that only part of a work-group reaches.
    Barriers,
    /// Races within a work-group on a single variable that already has a value, or in functions
    /// that load or store LDS atomically. Off by default, since atomic loads and stores compile to
    /// the same code as plain ones.
    VariableRaces,
    /// Races in global memory. Off by default, since it takes a single thread, and most GPUs have
    /// the same code for atomic stores as for plain ones.
    GlobalRaces,
    /// A branch, an address or a global store that depends on memory that nothing has written.
    /// Off by default, since it is slow, and correct code may copy such memory.
    Unwritten,
    /// An atomic on pinned memory that PCIe cannot carry. Off by default, since a GPU that shares
    /// the host's memory, or has another link to it, can.
    PinnedAtomics,
}

impl Check {
    /// Every check.
    pub const ALL: &[Self] = &[
        Self::Arguments,
        Self::Races,
        Self::Waits,
        Self::Barriers,
        Self::VariableRaces,
        Self::GlobalRaces,
        Self::Unwritten,
        Self::PinnedAtomics,
    ];
    /// Those that are on unless something says otherwise.
    pub const DEFAULT: &[Self] = &[Self::Arguments, Self::Races, Self::Waits, Self::Barriers];

    fn name(self) -> &'static str {
        match self {
            Self::Arguments => "arguments",
            Self::Races => "races",
            Self::Waits => "waits",
            Self::Barriers => "barriers",
            Self::VariableRaces => "variable-races",
            Self::GlobalRaces => "global-races",
            Self::Unwritten => "unwritten",
            Self::PinnedAtomics => "pinned-atomics",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checks(u8);

impl Checks {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn of(checks: &[Check]) -> Self {
        Self(
            checks
                .iter()
                .fold(0, |bits, &check| bits | 1 << check as u8),
        )
    }

    #[inline(always)]
    pub(crate) fn has(self, check: Check) -> bool {
        self.0 >> check as u8 & 1 != 0
    }

    /// Reads a list of names from left to right. A `-` removes one, and a list that starts with
    /// that starts from the default.
    fn parse(text: &str) -> Result<Self> {
        let mut checks = match text.starts_with('-') {
            true => Self::of(Check::DEFAULT),
            false => Self::NONE,
        };
        for word in text.split([',', ';', ' ']).filter(|word| !word.is_empty()) {
            let name = word.strip_prefix('-').unwrap_or(word);
            let named = match (name, Check::ALL.iter().find(|check| check.name() == name)) {
                (_, Some(&check)) => Self::of(&[check]),
                ("all", _) => Self::of(Check::ALL),
                ("default", _) => Self::of(Check::DEFAULT),
                ("none" | "bounds", _) => Self::NONE,
                _ => {
                    let names: Vec<_> = Check::ALL.iter().map(|check| check.name()).collect();
                    return Err(Error::invalid(format!(
                        "AMDGPU_SIM_CHECKS has `{word}`; use `all`, `default`, `none`, or a list \
                         of {}",
                        names.join(", ")
                    )));
                }
            };
            match name == word {
                true => checks.0 |= named.0,
                false => checks.0 &= !named.0,
            }
        }
        Ok(checks)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) max_steps: u64,
    pub(crate) threads: usize,
    pub(crate) checks: Checks,
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self> {
        let checks = variable("AMDGPU_SIM_CHECKS").unwrap_or_else(|| "default".into());
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Self {
            max_steps: count("AMDGPU_SIM_MAX_STEPS")?.unwrap_or(500_000_000),
            threads: count("AMDGPU_SIM_THREADS")?.map_or_else(cores, |threads| threads as usize),
            checks: Checks::parse(&checks)?,
        })
    }
}

pub(crate) fn approximations_from_env() -> Result<Approximations> {
    match variable("AMDGPU_SIM_APPROXIMATIONS").as_deref() {
        None | Some("nearest") => Ok(Approximations::Nearest),
        Some("high") => Ok(Approximations::High),
        Some("low") => Ok(Approximations::Low),
        Some(other) => Err(Error::invalid(format!(
            "AMDGPU_SIM_APPROXIMATIONS is `{other}`; use `nearest`, `high` or `low`"
        ))),
    }
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?
        .to_string_lossy()
        .trim()
        .to_ascii_lowercase();
    (!value.is_empty()).then_some(value)
}

/// A positive whole number, also as `1_000`, `1,000` or `1e3`.
fn count(name: &str) -> Result<Option<u64>> {
    let Some(text) = variable(name) else {
        return Ok(None);
    };
    match text.replace(['_', ','], "").parse::<f64>() {
        Ok(number) if number >= 1.0 && number.fract() == 0.0 => Ok(Some(number as u64)),
        _ => Err(Error::invalid(format!(
            "{name} is `{text}`; set it to a whole number above zero"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::Check::*;
    use super::*;

    #[test]
    fn lists_of_checks() {
        for (text, checks) in [
            ("none", &[][..]),
            ("all", Check::ALL),
            ("waits,barriers", &[Waits, Barriers]),
            ("-arguments", &[Races, Waits, Barriers]),
            (
                "default, unwritten, -races",
                &[Arguments, Waits, Barriers, Unwritten],
            ),
        ] {
            assert_eq!(Checks::parse(text).unwrap(), Checks::of(checks), "{text}");
        }
        let error = Checks::parse("races,-race").unwrap_err().to_string();
        assert!(
            error.contains("`-race`") && error.contains("global-races"),
            "{error}"
        );
    }
}
