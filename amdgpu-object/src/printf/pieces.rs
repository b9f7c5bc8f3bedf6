//! HIP's `printf`, as `amdgpu-build` compiles it.
//!
//! Clang passes on the format and then each argument with a call of its own, so each becomes a
//! record, and other work-items' records come in between. After the [`PIECE_ID`] a record has the
//! place of its message's previous piece, a word with its length and flags, and its bytes, padded
//! to a word. A place is a record's offset plus 1, or 0 for none.

use std::collections::BTreeMap;

use super::conversion::Conversion;
use super::{check_output, take, take_word};
use crate::error::Result;

/// The ID of every piece. Those of OpenCL's formats start at 1.
pub const PIECE_ID: u32 = 0;
/// The flag of a message's last piece.
pub const PIECE_IS_LAST: u32 = 1;
/// The flag of a string, which has its NUL unless it is null. Other pieces are 8-byte values.
pub const PIECE_IS_TEXT: u32 = 2;
/// How far the length is shifted past the flags.
pub const PIECE_LENGTH_SHIFT: u32 = 2;

/// The letters that end a conversion.
const KINDS: &str = "diouxXfFeEgGaAcspn";

#[derive(Clone, Copy)]
enum Value<'a> {
    Text(&'a [u8]),
    Number([u8; 8]),
}

/// The messages that lack their last piece, by the place of their latest.
#[derive(Default)]
pub(super) struct Messages<'a>(BTreeMap<usize, Vec<Value<'a>>>);

impl<'a> Messages<'a> {
    /// Takes the piece at `offset`, whose ID has been taken, and writes its message if that is whole.
    pub fn read_piece(
        &mut self,
        offset: usize,
        records: &mut &'a [u8],
        out: &mut Vec<u8>,
        limit: usize,
    ) -> Result<()> {
        let previous = take_word(records)? as usize;
        let flags = take_word(records)?;
        let len = flags >> PIECE_LENGTH_SHIFT;
        let bytes = &take(records, len.next_multiple_of(4).into())?[..len as usize];
        let mut values = self.0.remove(&previous).unwrap_or_default();
        if flags & PIECE_IS_TEXT == 0 {
            values.extend(bytes.as_chunks().0.iter().copied().map(Value::Number));
        } else {
            let text = bytes.split_last().map_or(&b"(null)"[..], |(_, text)| text);
            values.push(Value::Text(text));
        }
        if flags & PIECE_IS_LAST == 0 {
            self.0.insert(offset + 1, values);
        } else if let [Value::Text(format), args @ ..] = &values[..] {
            write(&String::from_utf8_lossy(format), args, out, limit)?;
        }
        Ok(())
    }
}

/// Text that is no conversion, and a conversion with no argument, are printed as they stand.
fn write(mut format: &str, mut args: &[Value<'_>], out: &mut Vec<u8>, limit: usize) -> Result<()> {
    while let Some((text, after)) = format.split_once('%') {
        out.extend(text.as_bytes());
        format = match convert(after, &mut args, out) {
            Some(rest) => rest,
            None => {
                out.push(b'%');
                after.strip_prefix('%').unwrap_or(after)
            }
        };
        check_output(out, limit)?;
    }
    out.extend(format.as_bytes());
    Ok(())
}

/// Writes the conversion that `text` starts with, after its `%`, and gives the rest.
fn convert<'t>(text: &'t str, args: &mut &[Value<'_>], out: &mut Vec<u8>) -> Option<&'t str> {
    let end = text.find(|letter| letter == '%' || KINDS.contains(letter))?;
    let (spec, rest) = text.split_at(end + 1);
    if spec.ends_with('%') {
        return None;
    }
    let mut spec = with_stars_filled(spec, args)?;
    let value = *args.split_off_first()?;
    match (spec.pop()?, value) {
        // HIP's own `printf` ignores this one too.
        ('n', _) => return Some(rest),
        // Clang finds the strings only in a format that is a constant.
        ('s', Value::Number(_)) => spec.push('p'),
        (kind, _) => spec.push(kind),
    }
    let (conversion, _) = Conversion::parse(&spec)?;
    match value {
        Value::Text(text) => conversion.write(text, out),
        Value::Number(bytes) => conversion.write(&bytes, out),
    }
    Some(rest)
}

/// `spec` with an argument in the place of each `*`.
fn with_stars_filled(spec: &str, args: &mut &[Value<'_>]) -> Option<String> {
    let mut parts = spec.split('*');
    let mut filled = parts.next()?.to_owned();
    for part in parts {
        let Value::Number(bytes) = *args.split_off_first()? else {
            return None;
        };
        let number = u64::from_le_bytes(bytes) as i32;
        // A negative precision is none, and the sign of a width is the flag `-`.
        if number < 0 && filled.ends_with('.') {
            filled.pop();
        } else if number != 0 {
            filled += &number.to_string();
        }
        filled += part;
    }
    Some(filled)
}
