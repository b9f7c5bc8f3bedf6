//! What the preprocessor read, and where a new file would take the place of one of those.

use std::collections::BTreeSet;
use std::path::Path;

/// The prerequisites in a dependency file whose one target is `x`.
pub(crate) fn parse_depfile(text: &str) -> Vec<String> {
    let mut paths = vec![String::new()];
    let mut chars = text.strip_prefix("x:").unwrap_or(text).chars().peekable();
    while let Some(c) = chars.next() {
        let literal = match (c, chars.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => chars.next(),
            ('\\', Some('\n' | '\r')) | (' ' | '\n' | '\r', _) => None,
            _ => Some(c),
        };
        match (literal, paths.last_mut()) {
            (Some(c), Some(path)) => path.push(c),
            _ => paths.push(String::new()),
        }
    }
    paths.retain(|path| !path.is_empty());
    paths
}

/// The header names that `text` tests with `__has_include`. `None` if a macro supplies one.
pub(crate) fn probed_headers(text: &str) -> Option<Vec<&str>> {
    let calls = text.split("__has_include").skip(1);
    let operands = calls.filter_map(|rest| {
        rest.trim_start_matches("_next")
            .trim_start()
            .strip_prefix('(')
    });
    operands
        .map(|operand| {
            operand
                .trim_start()
                .strip_prefix(['"', '<'])?
                .split(['"', '>'])
                .next()
        })
        .collect()
}

/// The folder of a file, as a prefix for other names.
pub(crate) fn folder(path: &str) -> &str {
    Path::new(path)
        .parent()
        .and_then(Path::to_str)
        .unwrap_or_default()
}

/// The paths in `dirs` that do not exist, but that an include of one of `headers` might try.
///
/// A dependency file does not say how an include was spelt, so every tail of its path counts.
pub(crate) fn shadows<'a>(
    headers: impl Iterator<Item = &'a str>,
    dirs: &BTreeSet<&str>,
) -> BTreeSet<String> {
    let mut spellings = BTreeSet::new();
    for header in headers {
        spellings.insert(header);
        spellings.extend(
            header
                .match_indices(['/', '\\'])
                .map(|(at, _)| &header[at + 1..]),
        );
    }
    let mut absent = BTreeSet::new();
    for (dir, spelling) in dirs
        .iter()
        .flat_map(|dir| spellings.iter().map(move |spelling| (dir, spelling)))
    {
        // A missing folder stands for all that could be in it, which keeps the list short.
        let path = Path::new(dir).join(spelling);
        let missing = path
            .ancestors()
            .take_while(|path| !path.as_os_str().is_empty() && !path.exists());
        absent.extend(missing.last().and_then(Path::to_str).map(str::to_owned));
    }
    absent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depfile_escapes_are_undone() {
        let text = "x: my\\ kernels/é.cl \\\r\n  C:\\inc\\a\\#1.h $$b.h\n";
        assert_eq!(
            parse_depfile(text),
            ["my kernels/é.cl", "C:\\inc\\a#1.h", "$b.h"]
        );
    }

    #[test]
    fn probed_headers_are_listed_unless_computed() {
        let text =
            "#if defined(__has_include) && __has_include( \"a.h\") || __has_include_next(<b/c.h>)";
        assert_eq!(probed_headers(text).unwrap(), ["a.h", "b/c.h"]);
        assert_eq!(probed_headers("#if __has_include(NAME)"), None);
    }
}
