//! Turning device names into Rust identifiers.

use std::collections::HashSet;

use proc_macro2::{Ident, Span};

const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// Words that have no raw form, or that would be read as a pattern.
const RESERVED: &[&str] = &[
    "_", "crate", "self", "Self", "super", "None", "Some", "Ok", "Err",
];

/// `name` with each run of other characters as one underscore: `a::b<int>` becomes `a_b_int`.
pub(crate) fn sanitized(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_");
    if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    if RESERVED.contains(&name.as_str()) {
        name.push('_');
    }
    name
}

/// An identifier for any text.
pub(crate) fn identifier(name: &str, span: Span) -> Ident {
    let name = sanitized(name);
    if KEYWORDS.contains(&name.as_str()) {
        Ident::new_raw(&name, span)
    } else {
        Ident::new(&name, span)
    }
}

/// Hands out names that differ from each other.
#[derive(Default)]
pub(crate) struct Unique(HashSet<String>);

impl Unique {
    /// `wanted`, sanitized, or `fallback` if it is empty; with a number if that is taken.
    pub(crate) fn claim(&mut self, wanted: &str, fallback: &str) -> String {
        let stem = sanitized(if wanted.is_empty() { fallback } else { wanted });
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }
}

/// `a`, `a and b`, `a, b and c`; long lists are cut.
pub(crate) fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const MOST: usize = 12;
    let mut items: Vec<_> = items.into_iter().map(|item| format!("`{item}`")).collect();
    if items.len() > MOST {
        let more = items.split_off(MOST - 1).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}
