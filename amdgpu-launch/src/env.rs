//! The one door to the environment.

use std::ffi::OsString;
use std::path::PathBuf;

/// A variable's value, even if it is empty.
#[expect(clippy::disallowed_methods, reason = "this is the door")]
pub(crate) fn raw(name: &str) -> Option<OsString> {
    std::env::var_os(name)
}

/// A variable's value, unless it is unset or empty.
pub(crate) fn os(name: &str) -> Option<OsString> {
    raw(name).filter(|value| !value.is_empty())
}

pub(crate) fn path(name: &str) -> Option<PathBuf> {
    os(name).map(PathBuf::from)
}

/// A variable's text without surrounding space, unless that leaves nothing.
pub(crate) fn text(name: &str) -> Option<String> {
    let value = os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Whether a variable is set to anything but a way of saying no.
pub(crate) fn is_on(name: &str) -> bool {
    text(name).is_some_and(|value| !["0", "false", "no", "off"].contains(&&*value.to_lowercase()))
}

/// A sentence on each of these variables that is set, for an error that they may explain.
pub(crate) fn mention(names: &[&str]) -> String {
    let set = names.iter().filter_map(|name| Some((name, raw(name)?)));
    set.map(|(name, value)| format!("\nNote that {name} is set to `{}`.", value.display()))
        .collect()
}
