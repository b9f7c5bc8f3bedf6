//! OpenCL's buffered `printf`: the formats in the metadata, and the records that kernels write.
//!
//! A buffer is a [`header`], then records: a format's ID, and its arguments at the listed sizes.

mod conversion;

use std::collections::BTreeMap;

use self::conversion::Conversion;
use crate::Result;
use crate::error::{bail, error};

/// The size of a buffer's header.
pub const HEADER_BYTES: usize = 8;

/// The most text that one buffer may decode to. Widths and precisions count up to 4096.
pub const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// The header of an empty buffer with room for `capacity` bytes of records.
pub fn header(capacity: u32) -> [u8; HEADER_BYTES] {
    (u64::from(capacity) << 32).to_le_bytes()
}

/// How many bytes of records follow this header.
pub fn used(header: [u8; HEADER_BYTES]) -> u32 {
    u64::from_le_bytes(header) as u32
}

/// A code object's formats.
#[derive(Clone, Debug, Default)]
pub struct Formats(BTreeMap<u32, Format>);

#[derive(Clone, Debug)]
struct Format {
    sizes: Vec<u32>,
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
        let size = |format: &Format| {
            format
                .sizes
                .iter()
                .map(|&size| u64::from(size))
                .sum::<u64>()
        };
        4 + self.0.values().map(size).max().unwrap_or(0)
    }

    /// Appends the text of `records` to `out`. After an error, `out` has what came before it.
    pub fn decode(&self, mut records: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let limit = out.len() + MAX_OUTPUT_BYTES;
        while !records.is_empty() {
            let id = u32::from_le_bytes(take(&mut records, 4)?.try_into().unwrap_or_default());
            let format = self.0.get(&id).ok_or_else(|| {
                error!("a printf record has the ID {id}, which no format has; a kernel wrote out of bounds")
            })?;
            let args = format.sizes.iter().map(|&size| take(&mut records, size));
            format.write(&args.collect::<Result<Vec<_>>>()?, out, limit)?;
        }
        Ok(())
    }
}

fn take<'a>(records: &mut &'a [u8], len: u32) -> Result<&'a [u8]> {
    records
        .split_off(..len as usize)
        .ok_or_else(|| error!("the last printf record is cut short"))
}

impl Format {
    fn parse(string: &str) -> Option<(u32, Self)> {
        let mut rest = string;
        let mut number = || {
            let (number, after) = rest.split_once(':')?;
            rest = after;
            number.parse::<u32>().ok()
        };
        let (id, count) = (number()?, number()?);
        let sizes = (0..count)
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
        Some((id, Self { sizes, text }))
    }

    /// What is no conversion, or has no argument, is printed as it stands.
    fn write(&self, args: &[&[u8]], out: &mut Vec<u8>, limit: usize) -> Result<()> {
        let (mut rest, mut args) = (self.text.as_str(), args.iter());
        loop {
            if out.len() > limit {
                bail!("printf wrote over {MAX_OUTPUT_BYTES} bytes in one launch; print less");
            }
            let Some((plain, after)) = rest.split_once('%') else {
                out.extend(rest.as_bytes());
                return Ok(());
            };
            out.extend(plain.as_bytes());
            rest = match Conversion::parse(after).and_then(|parsed| Some((parsed, args.next()?))) {
                Some(((conversion, after), arg)) => {
                    conversion.write(arg, out);
                    after
                }
                None => {
                    out.push(b'%');
                    after.strip_prefix('%').unwrap_or(after)
                }
            };
        }
    }
}
