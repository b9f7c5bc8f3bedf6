//! Limits and switches, and the environment variables behind them.

use std::num::NonZero;

use crate::{Approximations, Error, Result};

/// The checks that can be turned off. Bounds protect the host, so they cannot.
const OPTIONAL_CHECKS: [&str; 3] = ["races", "waits", "barriers"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) max_steps: u64,
    pub(crate) threads: usize,
    pub(crate) check_races: bool,
    pub(crate) check_waits: bool,
    pub(crate) check_barriers: bool,
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self> {
        let checks = variable("AMDGPU_SIM_CHECKS").unwrap_or_else(|| "all".into());
        let names: Vec<_> = checks
            .split([',', ';', ' '])
            .filter(|name| !name.is_empty())
            .collect();
        let is_known = |name: &&str| {
            OPTIONAL_CHECKS.contains(name) || ["all", "none", "bounds"].contains(name)
        };
        if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
            return Err(Error::invalid(format!(
                "AMDGPU_SIM_CHECKS has `{unknown}`; use `all`, `none`, or a list of {}",
                OPTIONAL_CHECKS.join(", ")
            )));
        }
        let [check_races, check_waits, check_barriers] =
            OPTIONAL_CHECKS.map(|check| names.contains(&check) || names.contains(&"all"));
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Self {
            max_steps: count("AMDGPU_SIM_MAX_STEPS")?.unwrap_or(500_000_000),
            threads: count("AMDGPU_SIM_THREADS")?.map_or_else(cores, |threads| threads as usize),
            check_races,
            check_waits,
            check_barriers,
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
