//! Turning device names into Rust identifiers.

use std::collections::HashSet;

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
pub fn sanitized(name: &str) -> String {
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

/// Any text as the source of an identifier: sanitized, and raw if it is a keyword.
pub fn spelled(name: &str) -> String {
    let name = sanitized(name);
    if KEYWORDS.contains(&name.as_str()) {
        format!("r#{name}")
    } else {
        name
    }
}

/// Hands out names that differ from each other.
#[derive(Debug, Default)]
pub struct Unique(HashSet<String>);

impl Unique {
    /// `wanted`, sanitized, or `fallback` if it is empty; with a number if that is taken.
    pub fn claim(&mut self, wanted: &str, fallback: &str) -> String {
        let stem = sanitized(if wanted.is_empty() { fallback } else { wanted });
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }
}
