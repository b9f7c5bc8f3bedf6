//! Just enough of LLVM's assembler syntax to find the directive on each line.
//!
//! AMDGPU assembly has one statement a line, since `;` starts a comment.

use std::ops::Range;

/// One line of a source file.
#[derive(Debug)]
pub(super) struct Line<'a> {
    /// The bytes as saved, without the line ending. They need not be UTF-8.
    pub raw: &'a [u8],
    /// `raw` with every comment replaced by spaces.
    code: String,
    /// Where the first word after the labels is in `code`.
    word: Range<usize>,
    /// Whether a `/* */` comment is open at the start of the line.
    pub starts_in_comment: bool,
    /// Whether a `/* */` comment is open at its end.
    pub ends_in_comment: bool,
}

impl Line<'_> {
    /// The labels in front of the statement, with their colons.
    pub fn labels(&self) -> &str {
        self.code[..self.word.start].trim()
    }

    /// The directive, mnemonic, macro name or assigned symbol.
    pub fn word(&self) -> &str {
        &self.code[self.word.clone()]
    }

    /// [`Self::word`] in lower case, as LLVM ignores the case of most directives.
    pub fn keyword(&self) -> String {
        self.word().to_ascii_lowercase()
    }

    /// Everything after the word.
    pub fn operands(&self) -> &str {
        self.code[self.word.end..].trim()
    }

    /// The whole line without comments.
    pub fn code(&self) -> &str {
        self.code.trim_end()
    }

    /// The comment at the end of the line, with the space before it.
    pub fn comment(&self) -> &[u8] {
        let blanks = self.code.len() - self.code().len();
        &self.raw[self.raw.len().saturating_sub(blanks)..]
    }

    /// The contents of the first operand, if it is a string, and what follows it.
    pub fn string_operand(&self) -> Option<(&str, &str)> {
        self.operands().strip_prefix('"')?.split_once('"')
    }

    /// The right-hand side of `word = value`.
    pub fn assigned_value(&self) -> Option<&str> {
        self.operands().strip_prefix('=').map(str::trim)
    }

    /// How the line changes the nesting of macro and repetition bodies.
    pub fn body_nesting(&self) -> isize {
        match self.keyword().as_str() {
            ".macro" | ".rept" | ".rep" | ".irp" | ".irpc" => 1,
            ".endm" | ".endmacro" | ".endr" => -1,
            _ => 0,
        }
    }

    /// The name that a `.macro` line defines.
    pub fn macro_name(&self) -> Option<&str> {
        let operands = self.operands();
        (self.keyword() == ".macro").then(|| &operands[..word_length(operands)])
    }
}

/// Splits decoded text into lines, which end in LF, CRLF or CR.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut in_comment = false;
    let pieces = text.split_inclusive(|&byte| byte == b'\n');
    let raw_lines = pieces.flat_map(|piece| {
        let piece = piece.strip_suffix(b"\n").unwrap_or(piece);
        let piece = piece.strip_suffix(b"\r").unwrap_or(piece);
        piece.split(|&byte| byte == b'\r')
    });
    raw_lines.map(move |raw| {
        let starts_in_comment = in_comment;
        let code = blank_comments(raw, &mut in_comment);
        Line {
            raw,
            word: first_word(&code),
            code,
            starts_in_comment,
            ends_in_comment: in_comment,
        }
    })
}

/// The inverse of [`lines`].
pub(super) fn join<'a>(lines: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    lines
        .into_iter()
        .flat_map(|line| line.iter().chain(b"\n"))
        .copied()
        .collect()
}

/// Writes `text` as a string that the assembler reads back unchanged.
pub(super) fn quote(text: impl AsRef<[u8]>) -> String {
    let mut quoted = String::from('"');
    for &byte in text.as_ref() {
        match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => quoted.push(byte.into()),
            _ => quoted += &format!("\\{byte:03o}"),
        }
    }
    quoted + "\""
}

/// A statement that fails with `message` if the assembler reaches it.
pub(super) fn error(message: &str) -> String {
    report(".error", message)
}

/// A statement that warns with `message` if the assembler reaches it.
pub(super) fn warning(message: &str) -> String {
    report(".warning", message)
}

/// LLVM prints these strings without undoing escapes, so they cannot hold a quotation mark.
fn report(directive: &str, message: &str) -> String {
    format!("{directive} \"{}\"", message.replace('"', "'"))
}

/// Whether `name` can stand in assembly as a symbol without quotation marks.
pub(super) fn is_symbol(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.bytes().all(is_symbol_byte)
}

pub(super) fn is_symbol_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

fn blank_comments(raw: &[u8], in_comment: &mut bool) -> String {
    let mut code = raw.to_vec();
    let mut at = 0;
    while at < raw.len() {
        let rest = &raw[at..];
        let (length, blank) = match rest {
            [b'*', b'/', ..] if *in_comment => {
                *in_comment = false;
                (2, true)
            }
            _ if *in_comment => (1, true),
            [b'/', b'*', ..] => {
                *in_comment = true;
                (2, true)
            }
            [b';', ..] | [b'/', b'/', ..] => (rest.len(), true),
            [b'#', ..] if raw[..at].iter().all(u8::is_ascii_whitespace) => (rest.len(), true),
            [b'"', ..] => (string_length(rest), false),
            [b'\'', _, b'\'', ..] => (3, false),
            _ => (1, false),
        };
        if blank {
            code[at..at + length].fill(b' ');
        }
        at += length;
    }
    String::from_utf8_lossy(&code).into_owned()
}

/// The length of the string that `text` starts with, quotation marks included.
fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != b'"' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

/// The length of the name that `text` starts with. Macro arguments such as `\n\()_end` count.
fn word_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    if text.starts_with('"') {
        return string_length(bytes);
    }
    let mut at = 0;
    loop {
        at += match bytes[at..] {
            [b'\\', b'(', b')', ..] => 3,
            [b'\\', b'@', ..] => 2,
            [byte, ..] if byte == b'\\' || is_symbol_byte(byte) => 1,
            _ => return at,
        };
    }
}

fn first_word(code: &str) -> Range<usize> {
    let mut rest = code;
    loop {
        rest = rest.trim_start();
        let (start, length) = (code.len() - rest.len(), word_length(rest));
        match rest[length..].trim_start().strip_prefix(':') {
            Some(after_label) if length > 0 => rest = after_label,
            _ => return start..start + length,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(text: &str) -> Vec<[String; 3]> {
        let parts = |line: Line| [line.labels(), line.word(), line.operands()].map(String::from);
        lines(text.as_bytes()).map(parts).collect()
    }

    #[test]
    fn labels_and_comments_are_set_apart() {
        assert_eq!(
            statements("a: \\b\\()_c : .include \"x;y\" // z\r\n/* .end\n*/ f = ';' ; g\n # .end"),
            [
                ["a: \\b\\()_c :", ".include", "\"x;y\""],
                ["", "", ""],
                ["", "f", "= ';'"],
                ["", "", ""],
            ]
        );
    }
}
