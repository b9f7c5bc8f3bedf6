//! The `uselistorder` directives in a module's text.
//!
//! They keep the order of each value's uses, so that code generated from the text is what one run
//! of clang would give. Each lists all of a value's uses, so an edit can make it invalid.

use std::collections::HashSet;

use super::module::Module;

pub(crate) fn remove(text: &str) -> String {
    retain(text, |_| false)
}

/// `text` with only the directives for local values. A constant's uses are counted across all the
/// modules that one process has read.
pub(crate) fn local(text: &str) -> String {
    retain(text, |_| true)
}

/// `edited` with only the directives that are sure to hold: those for the local values of the
/// functions that are the same in `original`.
pub(crate) fn mend(original: &str, edited: &str) -> String {
    let original = Module::parse(original);
    let mut unchanged = HashSet::new();
    for function in Module::parse(edited).functions {
        let earlier = original.by_name.get(function.name);
        if earlier.is_some_and(|index| original.functions[*index].body == function.body) {
            unchanged.insert(function.line);
        }
    }
    retain(edited, |line| unchanged.contains(line))
}

/// `keeps` is asked, with a function's first line, whether that keeps its local directives.
fn retain(text: &str, keeps: impl Fn(&str) -> bool) -> String {
    let mut retained = String::with_capacity(text.len());
    let mut in_kept = false;
    for line in text.split_inclusive('\n') {
        match line.as_bytes() {
            [b'd', b'e', b'f', b'i', b'n', b'e', b' ', ..] => in_kept = keeps(line.trim_end()),
            [b'u', b's', b'e', ..] if line.starts_with("uselistorder") => continue,
            [b' ', b' ', b'u', b's', b'e', ..] if !(in_kept && is_for_local(line)) => continue,
            _ => {}
        }
        retained += line;
    }
    retained
}

fn is_for_local(directive: &str) -> bool {
    let value = directive.rsplit_once(", {").map(|(typed, _)| typed);
    let value = value.and_then(|typed| typed.rsplit(' ').next());
    value.is_some_and(|value| value.starts_with('%'))
}
