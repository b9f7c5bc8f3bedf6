//! The parts that error messages share.

use std::fmt;

/// Items for a message, with commas between them, or `none`.
pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}

/// The candidate that `typed` is most likely a misspelling of, if any is near enough.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = typed.len().div_ceil(3).min(8);
    candidates
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= allowed)
        .map(|name| {
            let lower = name.to_lowercase();
            let shared = lower.bytes().zip(typed.bytes()).take_while(|(a, b)| a == b);
            let distance = strsim::osa_distance(&typed, &lower);
            (distance, std::cmp::Reverse(shared.count()), name)
        })
        .min()
        .filter(|&(distance, ..)| distance <= allowed)
        .map(|(.., name)| name)
}

/// Shows the start of a file that is not what was expected.
pub(crate) fn describe_start(bytes: &[u8]) -> String {
    if bytes.is_empty() {
        return "no bytes at all".to_owned();
    }
    let start = bytes[..bytes.len().min(16)].escape_ascii();
    format!("{} bytes that start with \"{start}\"", bytes.len())
}
