//! Buffered `printf`: OpenCL's formats in the metadata, and the records that kernels write.
//!
//! A buffer is a [`header`], then records: a format's ID, and its arguments at the listed sizes.
//! HIP's records have the [`PIECE_ID`], and bring their format along.

mod conversion;
mod pieces;
mod record;

use std::collections::BTreeMap;
use std::ops::Range;

use self::conversion::Conversion;
use self::pieces::Messages;
pub use self::pieces::{PIECE_ID, PIECE_IS_LAST, PIECE_IS_TEXT, PIECE_LENGTH_SHIFT};
use crate::error::{Result, bail, error};

/// The size of a buffer's header.
pub const HEADER_BYTES: usize = 8;

/// What each word of a buffer must hold before a kernel runs: a signalling NaN that is not text.
/// The words that a record leaves as they were tell how its strings lie.
pub const BLANK: [u8; 4] = [0xe1, 0xc3, 0xa5, 0xff];

/// The most text that one buffer may decode to. Widths and precisions count up to 4096.
pub const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// The header of an empty buffer with room for `capacity` bytes of records.
pub fn header(capacity: u32) -> [u8; HEADER_BYTES] {
    (u64::from(capacity) << 32).to_le_bytes()
}

/// How many bytes of records follow this header, or more than its capacity if the buffer is full.
pub fn used(header: [u8; HEADER_BYTES]) -> u32 {
    u64::from_le_bytes(header) as u32
}

/// A code object's formats.
#[derive(Clone, Debug, Default)]
pub struct Formats(BTreeMap<u32, Format>);

#[derive(Clone, Debug)]
struct Format {
    sizes: Vec<u32>,
    /// The conversion of each argument that has one, as a range of `text` with its `%`.
    conversions: Vec<Range<usize>>,
    text: String,
}

impl Formats {
    /// Reads the strings of [`Metadata::printf`](crate::Metadata::printf).
    pub fn parse(strings: &[String]) -> Result<Self> {
        let mut formats = BTreeMap::new();
        for string in strings {
            let (id, format) = Format::parse(string).ok_or_else(|| {
                error!("expected an OpenCL printf format, `id:count:size…:text`, found {string:?}")
            })?;
            if formats.insert(id, format).is_some() {
                bail!("two printf formats have the ID {id}; compile the files that print as one");
            }
        }
        Ok(Self(formats))
    }

    /// The size of the largest record. Kernels drop a record for which there is no room.
    pub fn largest_record(&self) -> u64 {
        4 + self.0.values().map(Format::size).max().unwrap_or(0)
    }

    /// Appends the text of `records` to `out`. After an error, `out` has what came before it.
    pub fn decode(&self, mut records: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let limit = out.len() + MAX_OUTPUT_BYTES;
        let len = records.len();
        let mut messages = Messages::default();
        // The room of a piece that did not fit stays blank.
        while !records.is_empty() && !records.starts_with(&BLANK) {
            let offset = len - records.len();
            let id = take_word(&mut records)?;
            if id == PIECE_ID {
                messages.read_piece(offset, &mut records, out, limit)?;
                continue;
            }
            let format = self.0.get(&id).ok_or_else(|| {
                error!(
                    "a printf record has the ID {id}, which no format has; a kernel wrote out of \
                     bounds"
                )
            })?;
            let record = take(&mut records, format.size())?;
            format.write(&record::arguments(format, record), out, limit)?;
        }
        Ok(())
    }
}

fn take<'a>(records: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    records
        .split_off(..usize::try_from(len).unwrap_or(usize::MAX))
        .ok_or_else(|| error!("the last printf record is cut short"))
}

fn take_word(records: &mut &[u8]) -> Result<u32> {
    let bytes = take(records, 4)?.try_into();
    Ok(u32::from_le_bytes(bytes.unwrap_or_default()))
}

fn check_output(out: &[u8], limit: usize) -> Result<()> {
    if out.len() > limit {
        bail!("printf wrote over {MAX_OUTPUT_BYTES} bytes in one launch; print less");
    }
    Ok(())
}

impl Format {
    fn parse(string: &str) -> Option<(u32, Self)> {
        let mut rest = string;
        let mut number = || {
            let (number, after) = rest.split_once(':')?;
            rest = after;
            number.parse::<u32>().ok()
        };
        let id = number()?;
        let count = number()?;
        let sizes: Vec<_> = (0..count)
            .map(|_| number().filter(|&size| size > 0))
            .collect::<Option<_>>()?;
        // LLVM escapes only these, and leaves a backslash of the user's as it is.
        let escapes = [
            ("\\72", ":"),
            ("\\a", "\x07"),
            ("\\b", "\x08"),
            ("\\f", "\x0c"),
            ("\\n", "\n"),
            ("\\r", "\r"),
            ("\\v", "\x0b"),
        ];
        let text = escapes
            .iter()
            .fold(rest.to_owned(), |text, (from, to)| text.replace(from, to));
        let mut conversions = Vec::new();
        let mut from = 0;
        while let Some(start) = text[from..].find('%').map(|offset| from + offset) {
            let after = &text[start + 1..];
            from = match Conversion::parse(after) {
                Some((_, rest)) if conversions.len() < sizes.len() => {
                    conversions.push(start..text.len() - rest.len());
                    text.len() - rest.len()
                }
                _ => start + 1 + usize::from(after.starts_with('%')),
            };
        }
        Some((
            id,
            Self {
                sizes,
                conversions,
                text,
            },
        ))
    }

    /// The bytes of a record after its ID.
    fn size(&self) -> u64 {
        self.sizes.iter().map(|&size| u64::from(size)).sum()
    }

    fn conversion(&self, index: usize) -> Option<Conversion<'_>> {
        Some(Conversion::parse(&self.text[self.conversions.get(index)?.start + 1..])?.0)
    }

    /// Text that is no conversion, and a conversion with no argument, are printed as they stand.
    fn write(&self, args: &[&[u8]], out: &mut Vec<u8>, limit: usize) -> Result<()> {
        let mut from = 0;
        for (index, arg) in args.iter().map(Some).chain([None]).enumerate() {
            let place = self
                .conversions
                .get(index)
                .cloned()
                .unwrap_or(self.text.len()..self.text.len());
            out.extend(self.text[from..place.start].replace("%%", "%").as_bytes());
            if let Some((conversion, arg)) = self.conversion(index).zip(arg) {
                conversion.write(arg, out);
            }
            check_output(out, limit)?;
            from = place.end;
        }
        Ok(())
    }
}
