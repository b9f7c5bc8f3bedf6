//! The little-endian fields of a bundle's headers.

use crate::error::{Result, bail};

/// The most entries that a bundle may have.
pub const MAX_BUNDLE_ENTRIES: u64 = 1024;

/// Reads little-endian fields, with an error at the end of the input.
pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(super) fn position(&self) -> usize {
        self.position
    }

    pub(super) fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        let rest = &self.bytes[self.position..];
        if len > rest.len() as u64 {
            bail!(
                "the bundle is cut short or damaged: it needs {len} bytes at offset {}, but is \
                 {} bytes long",
                self.position,
                self.bytes.len()
            );
        }
        let taken = &rest[..len as usize];
        self.position += taken.len();
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N as u64)
            .map(|bytes| std::array::from_fn(|i| bytes[i]))
    }

    pub(super) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
