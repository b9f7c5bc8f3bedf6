//! The `#include` lines that a source starts with.
//!
//! Clang can be told to skip a source's first bytes, and to take their effect from a precompiled
//! header. Only blank space, comments and plain `#include` lines are understood here, and anything
//! else ends the preamble.

/// One `#include` line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Include {
    /// The header's name, with its quotes or angle brackets.
    pub spelling: String,
    /// The offset of the line after it.
    pub end: usize,
}

impl Include {
    pub fn name(&self) -> &str {
        &self.spelling[1..self.spelling.len() - 1]
    }

    pub fn is_quoted(&self) -> bool {
        self.spelling.starts_with('"')
    }
}

pub(crate) fn includes(source: &[u8]) -> Vec<Include> {
    let text = source
        .utf8_chunks()
        .next()
        .map_or("", |chunk| chunk.valid());
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut includes = Vec::new();
    while let Some((spelling, after)) = line(rest) {
        rest = after;
        includes.extend(spelling.map(|spelling| Include {
            spelling: spelling.to_owned(),
            end: text.len() - rest.len(),
        }));
    }
    includes
}

/// Takes one line, and gives the header that it includes, if any.
fn line(text: &str) -> Option<(Option<&str>, &str)> {
    let mut rest = after_space(text)?;
    let mut spelling = None;
    if let Some(directive) = rest.strip_prefix('#') {
        let operand = after_space(after_space(directive)?.strip_prefix("include")?)?;
        let (name, closer) = match operand.split_at_checked(1)? {
            ("<", name) => (name, '>'),
            ("\"", name) => (name, '"'),
            _ => return None,
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+./".contains(c);
        rest = name.trim_start_matches(is_plain).strip_prefix(closer)?;
        spelling = Some(&operand[..operand.len() - rest.len()]);
        rest = after_space(rest)?;
    }
    if rest.starts_with("//") {
        let (comment, after) = rest.split_at(rest.find(['\r', '\n'])?);
        rest = is_plain_comment(comment).then_some(after)?;
    }
    let rest = rest.strip_prefix("\r\n").or(rest.strip_prefix('\n'))?;
    Some((spelling, rest))
}

/// What follows any blanks and block comments.
fn after_space(mut text: &str) -> Option<&str> {
    loop {
        text = text.trim_start_matches([' ', '\t']);
        let Some(inside) = text.strip_prefix("/*") else {
            return Some(text);
        };
        let (comment, after) = inside.split_once("*/")?;
        // Clang can warn of a comment in a comment.
        if !is_plain_comment(comment) || inside[..=comment.len()].contains("/*") {
            return None;
        }
        text = after;
    }
}

/// Whether no line of a comment is joined to the next, by a backslash or by its trigraph.
fn is_plain_comment(comment: &str) -> bool {
    let mut lines = comment.split(['\r', '\n']).map(str::trim_end);
    !comment.contains("??/") && !comment.contains('\0') && !lines.any(|line| line.ends_with('\\'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spellings(source: &str) -> Vec<String> {
        let all = includes(source.as_bytes()).into_iter();
        all.map(|include| include.spelling).collect()
    }

    #[test]
    fn comments_and_blanks_are_passed_over() {
        let head = "\u{feff}// é\r\n/* a\n#include <no>\n*/ # include<a/b.h> /* b */ // c\n\n#include \"c++.h\"\r\n";
        let source = format!("{head}int x;\n#include <late>\n");
        assert_eq!(spellings(&source), ["<a/b.h>", "\"c++.h\""]);
        assert_eq!(includes(source.as_bytes())[1].end, head.len());
    }

    #[test]
    fn anything_else_ends_the_preamble() {
        for line in [
            "#define A",
            "#pragma once",
            "#if 0",
            "#include_next <b>",
            "#include NAME",
            "#include <b> extra",
            "#include <b\\c>",
            "#include <b\"",
            "// joined \\",
            "// joined \\ ",
            "// joined ??/",
            "// old line end\r#define A",
            "/* a *\\\n/ #define A /* */",
            "/* /* */",
            "/* /*/",
            "/* open",
            "é",
        ] {
            let source = format!("#include <a>\n{line}\n#include <c>\n");
            assert_eq!(spellings(&source), ["<a>"], "{line}");
        }
        assert_eq!(spellings("#include <a>"), [""; 0]);
    }
}
