//! Keeps `.altmacro` meaning what it did when legacy sources were written.
//!
//! They turn it on for `%expression` and leave it on. From LLVM 19, it also replaces a parameter's
//! name with no backslash, and swallows an `&` after one. So in `.macro wait vmcnt`, the
//! `vmcnt(…)` of `s_waitcnt` would be lost. Renaming such parameters restores the old meaning.

use std::collections::{HashMap, HashSet};

use super::syntax::{self, Line};

/// No source is likely to have a name that ends in this.
const SUFFIX: &str = "__";

/// A macro, `.irp` or `.rept`.
struct Body {
    /// A macro's name.
    name: Option<String>,
    parameters: Vec<String>,
    /// The indices of the opening and the closing line.
    start: usize,
    end: usize,
    /// The parameters whose names also stand in it with no backslash.
    clashing: HashSet<String>,
}

/// The lines that have to change, each with its file's index and its own.
pub fn changes(texts: &[Vec<u8>]) -> Vec<(usize, usize, Vec<u8>)> {
    let files: Vec<Vec<_>> = texts
        .iter()
        .map(|text| syntax::lines(text).collect())
        .collect();
    let bodies: Vec<_> = files.iter().map(|lines| bodies(lines)).collect();
    // A use cannot tell one definition of a macro from another, so all are renamed alike.
    let mut by_macro: HashMap<&str, HashSet<String>> = HashMap::new();
    for body in bodies.iter().flatten() {
        if let Some(name) = &body.name {
            by_macro
                .entry(name)
                .or_default()
                .extend(body.clashing.iter().cloned());
        }
    }
    let is_renamed = |body: &Body, name: &str| {
        let clashing = body
            .name
            .as_deref()
            .map_or(&body.clashing, |name| &by_macro[name]);
        clashing.contains(name) && body.parameters.iter().any(|known| known == name)
    };

    let mut changes = Vec::new();
    for (file, (lines, bodies)) in files.iter().zip(&bodies).enumerate() {
        let (mut unopened, mut open) = (bodies.iter().peekable(), Vec::<&Body>::new());
        for (index, line) in lines.iter().enumerate() {
            open.retain(|body| body.end > index);
            let opened = unopened.next_if(|body| body.start == index);
            let mut text = String::new();
            for Word {
                before,
                name,
                after,
            } in words(line.code())
            {
                let is_reference = before.ends_with('\\');
                let is_keyword =
                    after.trim_start().starts_with('=') && !after.trim_start().starts_with("==");
                let renamed = match opened {
                    _ if is_reference => open.iter().any(|body| is_renamed(body, name)),
                    Some(body) => is_renamed(body, name) && !before.ends_with('='),
                    None => {
                        is_keyword
                            && by_macro
                                .get(line.word())
                                .is_some_and(|names| names.contains(name))
                    }
                };
                let separator = if is_reference && after.starts_with('&') {
                    "\\()"
                } else {
                    ""
                };
                text.extend([before, name, if renamed { SUFFIX } else { "" }, separator]);
            }
            open.extend(opened);
            if text != line.code() {
                let close = if line.starts_in_comment { "*/" } else { "" };
                changes.push((
                    file,
                    index,
                    [close.as_bytes(), text.as_bytes(), line.comment()].concat(),
                ));
            }
        }
    }
    changes
}

/// In the order in which they open.
fn bodies(lines: &[Line]) -> Vec<Body> {
    let (mut all, mut open) = (Vec::<Body>::new(), Vec::<usize>::new());
    for (index, line) in lines.iter().enumerate() {
        let bare: Vec<_> = words(line.code())
            .filter(|word| !word.before.ends_with('\\'))
            .collect();
        // LLVM expands no deeper than 20.
        for &body in open.iter().take(20) {
            let Body {
                parameters,
                clashing,
                ..
            } = &mut all[body];
            clashing.extend(
                parameters
                    .iter()
                    .filter(|name| bare.iter().any(|word| word.name == *name))
                    .cloned(),
            );
        }
        match line.body_nesting() {
            1 => {
                let name = line.macro_name().map(String::from);
                let declared = words(line.operands())
                    .filter(|word| !word.before.trim_end().ends_with(['=', ':']));
                let declared = declared.map(|word| word.name.to_owned());
                let parameters = match &name {
                    Some(_) => declared.skip(1).collect(),
                    None => declared
                        .take(line.keyword().starts_with(".irp").into())
                        .collect(),
                };
                open.push(all.len());
                all.push(Body {
                    name,
                    parameters,
                    start: index,
                    end: lines.len(),
                    clashing: HashSet::new(),
                });
            }
            -1 => open
                .pop()
                .into_iter()
                .for_each(|body| all[body].end = index),
            _ => {}
        }
    }
    all
}

/// A name, with the text since the name before it, and the rest of the line.
struct Word<'a> {
    before: &'a str,
    /// Empty at the end of the line.
    name: &'a str,
    after: &'a str,
}

fn words(mut rest: &str) -> impl Iterator<Item = Word<'_>> {
    let in_name = |c: char| c.is_ascii() && syntax::is_symbol_byte(c as u8);
    std::iter::from_fn(move || {
        let (before, from_name) = rest.split_at(rest.find(in_name).unwrap_or(rest.len()));
        let (name, after) =
            from_name.split_at(from_name.find(|c| !in_name(c)).unwrap_or(from_name.len()));
        let word = (!rest.is_empty()).then_some(Word {
            before,
            name,
            after,
        });
        rest = after;
        word
    })
}
