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

/// The name that a kernel wants in Rust, from its name in the source alone. `None` if that has
/// a lambda in it. Those go by their place in the file, which another lambda can take.
pub fn kernel_name(source_name: &str) -> Option<String> {
    if source_name.contains("(lambda") || source_name.contains("(unnamed") {
        return None;
    }
    let (path, arguments) =
        source_name.split_at(source_name.find('<').unwrap_or(source_name.len()));
    // Signs, pointers and character literals tell the instances of a template apart.
    let mut words = path.to_owned();
    let mut in_literal = false;
    for c in arguments.chars() {
        match c {
            '\'' => in_literal = !in_literal,
            _ if in_literal && !c.is_ascii_alphanumeric() => words += &format!("x{:x}", c as u32),
            '-' => words += "neg ",
            '*' => words += " ptr ",
            _ => words.push(c),
        }
    }
    Some(sanitized(&words))
}

/// A name that no other kernel has, from this kernel's [`kernel_name`] and symbol alone.
pub fn long_kernel_name(name: &str, symbol: &str) -> String {
    with_hash(name, stable_hash(symbol))
}

/// `stem` with enough of `hash` to tell it from its namesakes.
pub(super) fn with_hash(stem: &str, hash: u64) -> String {
    format!("{stem}_{:08x}", (hash ^ (hash >> 32)) as u32)
}

/// FNV-1a. Users' code holds names made from it, so it never changes.
pub(super) fn stable_hash(text: &str) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325;
    for byte in text.bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    hash
}

/// Hands out names that differ from each other.
#[derive(Debug, Default)]
pub struct Unique(HashSet<String>);

impl Unique {
    /// `wanted`, sanitized, or `fallback` if it is empty; with a number if that is taken.
    pub fn claim(&mut self, wanted: &str, fallback: &str) -> String {
        let stem = sanitized(if wanted.is_empty() { fallback } else { wanted });
        let mut name = stem.clone();
        let mut number = 1;
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }
}
