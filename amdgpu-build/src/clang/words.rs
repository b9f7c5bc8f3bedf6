//! Command lines as text: response files, and the commands that clang's driver prints.

use std::collections::BTreeSet;
use std::path::Path;

use crate::cache::Trace;
use crate::error::{Result, bail};
use crate::sys::files;

/// Response files may name this many others in all, which also stops one that names itself.
const MAX_RESPONSE_FILES: usize = 256;

/// Splits text at the white space outside quotes, by GNU's rules, which clang follows.
pub(super) fn split(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut chars = text.trim_start_matches('\u{feff}').chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', _) => word.push(chars.next().unwrap_or(c)),
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            (' ' | '\t' | '\r' | '\n', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// `args` with the contents of each `@file` in its place. The files' names go to `read`.
pub(super) fn expand(args: Vec<String>, read: &mut BTreeSet<String>) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    let mut pending: Vec<_> = args.into_iter().rev().collect();
    let mut count = 0;
    while let Some(arg) = pending.pop() {
        let Some(path) = arg.strip_prefix('@') else {
            expanded.push(arg);
            continue;
        };
        count += 1;
        if count > MAX_RESPONSE_FILES {
            bail!(
                Config,
                "the flags lead to over {MAX_RESPONSE_FILES} response files; \
                 see whether {path} names itself"
            );
        }
        let text = files::decode(files::read(path)?);
        pending.extend(split(&String::from_utf8_lossy(&text)).into_iter().rev());
        read.insert(path.to_owned());
    }
    Ok(expanded)
}

/// The words of a configuration file and of those that it includes, all of which go to `trace`.
/// Their names are relative to its own folder, but clang looks for a bare `--config` in `folders`.
pub(super) fn follow_configuration(
    path: &Path,
    folders: &[&Path],
    trace: &mut Trace,
) -> Result<Vec<String>> {
    let searched = |name: &Path| Vec::from_iter(folders.iter().map(|folder| folder.join(name)));
    let mut pending = vec![path.to_owned()];
    if let Some(name) = folders.iter().find_map(|each| path.strip_prefix(each).ok()) {
        pending.extend(searched(name));
    }
    let mut words = Vec::new();
    while let Some(path) = pending.pop() {
        let text = files::utf8(&path)?.to_owned();
        if !path.is_file() {
            trace.places.insert(text);
        } else if trace.read.insert(text) {
            let text = files::decode(files::read(&path)?);
            for word in split(&String::from_utf8_lossy(&text)) {
                match word.strip_prefix('@').or(word.strip_prefix("--config=")) {
                    Some(name) if !word.starts_with('@') && !name.contains(['/', '\\']) => {
                        pending.extend(searched(Path::new(name)));
                    }
                    Some(name) => {
                        pending.push(path.with_file_name(name.trim_start_matches("<CFGDIR>/")));
                    }
                    None => words.push(word),
                }
            }
        }
    }
    Ok(words)
}

/// The files that arguments name, whole or after `=`, `,`, `;` or `@`. Any of them may be read.
pub(super) fn named_files(args: &[String]) -> impl Iterator<Item = &str> {
    let pieces = args.iter().flat_map(|arg| {
        let tails = arg.match_indices(['=', ',', ';', '@']);
        let tails = tails.map(|(at, _)| &arg[at + 1..]);
        tails.chain(arg.split(',').skip(1)).chain([arg.as_str()])
    });
    pieces.filter(|piece| !piece.starts_with('-') && Path::new(piece).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_are_undone() {
        let text = "\u{feff}-DA=\"b c\" '-I my dir'\r\n-DQ=\\\"x\\\" a\\ b";
        assert_eq!(split(text), ["-DA=b c", "-I my dir", "-DQ=\"x\"", "a b"]);
    }
}
