//! Reads which LLVM wrote a bitcode file, and where the file ends.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
pub(crate) const MAGIC: &[u8] = b"BC\xc0\xde";
/// After the magic and the block's header.
const BLOCK_START: usize = 12 * 8;
const ID_WIDTH: usize = 5;
/// The block that LLVM writes last.
const STRING_TABLE: u32 = 23;

pub(crate) fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The length of the file that `bytes` start with. Each outer block has a word with its kind, and
/// one with its length in words.
pub(crate) fn len(bytes: &[u8]) -> Option<usize> {
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let mut end = MAGIC.len();
    loop {
        let kind = word(end)? >> 2 & 0xff;
        let words = usize::try_from(word(end + 4)?).ok()?;
        end = words.checked_mul(4)?.checked_add(end + 8)?;
        if kind == STRING_TABLE {
            return Some(end);
        }
    }
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    fn fixed(&mut self, width: usize) -> Option<usize> {
        let bit = |at: usize| Some(usize::from(self.bytes.get(at / 8)? >> (at % 8) & 1));
        let value = (0..width).try_fold(0, |value, i| Some(value | bit(self.at + i)? << i));
        self.at += width;
        value
    }
}

/// The major version of the LLVM that wrote the file at `path`.
pub(crate) fn producer(path: &Path) -> Option<u32> {
    let mut bytes = Vec::new();
    File::open(path)
        .ok()?
        .take(128)
        .read_to_end(&mut bytes)
        .ok()?;
    let mut bits = Bits {
        bytes: has_magic(&bytes).then_some(&bytes)?,
        at: BLOCK_START,
    };
    // LLVM always defines one abbreviation here, of 3 operands: a literal, an array and char6.
    bits.at += ID_WIDTH + 5 + (1 + 8) + (1 + 3) + (1 + 3);
    // The record uses it, unless the text has a character outside that alphabet.
    let abbreviated = bits.fixed(ID_WIDTH)? == 4;
    if !abbreviated {
        bits.fixed(6)?;
    }
    let mut vbr6 = |more: bool| {
        let low = bits.fixed(6)?;
        Some(if more && low >= 32 {
            low - 32 + (bits.fixed(6)? << 5)
        } else {
            low
        })
    };
    let len = vbr6(true)?.min(16);
    let character = |_| {
        vbr6(!abbreviated).map(|code| if abbreviated { CHAR6[code] } else { code as u8 } as char)
    };
    let text: String = (0..len).map(character).collect::<Option<_>>()?;
    text.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}
