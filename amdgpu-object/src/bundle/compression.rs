//! Clang's compressed bundle format.

use super::fields::Reader;
use crate::error::{Result, bail};

pub(super) const MAGIC: &[u8] = b"CCOB";
const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

/// The most that a compressed bundle may expand to.
pub const MAX_DECOMPRESSED_BYTES: u64 = 512 << 20;

/// Expands a compressed bundle. Also gives the bytes that it took of `bytes`.
pub(super) fn decompress(bytes: &[u8]) -> Result<(Vec<u8>, usize)> {
    let mut header = Reader::new(bytes);
    header.take(MAGIC.len() as u64)?;
    let version = header.u16()?;
    let method = header.u16()?;
    let (total, size) = match version {
        1 => (bytes.len() as u64, header.u32()?.into()),
        2 => (header.u32()?.into(), header.u32()?.into()),
        3 => (header.u64()?, header.u64()?),
        _ => bail!("expected a compressed bundle of version 1 to 3, found version {version}"),
    };
    let _hash = header.u64()?;
    let payload = header.take(total.saturating_sub(header.position() as u64))?;
    if size > MAX_DECOMPRESSED_BYTES {
        bail!(
            "the compressed bundle expands to {size} bytes, over the limit of \
             {MAX_DECOMPRESSED_BYTES}; split it, or store it uncompressed"
        );
    }
    if method != ZLIB && method != ZSTD {
        bail!("expected a bundle compressed with zlib or zstd, found method {method}");
    }
    Ok((expand(method, payload, size as usize)?, header.position()))
}

#[cfg(feature = "decompress")]
fn expand(method: u16, payload: &[u8], size: usize) -> Result<Vec<u8>> {
    use std::io::Read;

    let mut plain = Vec::new();
    if plain.try_reserve_exact(size + 1).is_err() {
        bail!("out of memory expanding a compressed bundle to {size} bytes");
    }
    let outcome = if method == ZLIB {
        plain.resize(size, 0);
        let input = std::iter::once(payload);
        miniz_oxide::inflate::decompress_slice_iter_to_slice(&mut plain, input, true, false)
            .map(|written| plain.truncate(written))
            .map_err(|status| format!("{status:?}"))
    } else {
        ruzstd::decoding::StreamingDecoder::new(payload)
            .map_err(std::io::Error::other)
            .and_then(|decoder| decoder.take(size as u64 + 1).read_to_end(&mut plain))
            .map(drop)
            .map_err(|cause| cause.to_string())
    };
    if let Err(cause) = outcome {
        bail!("the compressed bundle is damaged ({cause}); build it again");
    }
    if plain.len() != size {
        bail!("the compressed bundle is damaged: it does not expand to the {size} bytes it states");
    }
    Ok(plain)
}

#[cfg(not(feature = "decompress"))]
fn expand(_method: u16, _payload: &[u8], _size: usize) -> Result<Vec<u8>> {
    bail!(
        "the bundle is compressed, and this program was built without decompressors; turn on the \
         `decompress` feature of the amdgpu crate that reads it, or store it uncompressed"
    )
}

/// Compresses a bundle with zstd, in version 2 of clang's format, which clang 19 and HIP 6.2
/// and their successors read.
#[cfg(feature = "compress")]
pub fn compress(bundle: &[u8]) -> Result<Vec<u8>> {
    use md5::Digest;
    use zstd::zstd_safe::CParameter;

    const HEADER_SIZE: usize = 24;
    if bundle.len() as u64 > MAX_DECOMPRESSED_BYTES {
        bail!(
            "a bundle of {} bytes is over the limit of {MAX_DECOMPRESSED_BYTES} for compression; \
             split it, or store it uncompressed",
            bundle.len()
        );
    }
    let run = || {
        // Clang uses level 3. A small bundle needs a far higher one to pay for its signatures.
        let level = if bundle.len() < 256 << 10 { 19 } else { 9 };
        let mut compressor = zstd::bulk::Compressor::new(level)?;
        // Long-distance matching finds what one target's object shares with the next.
        compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
        compressor.set_parameter(CParameter::WindowLog(26))?;
        compressor.include_checksum(false)?;
        compressor.compress(bundle)
    };
    let payload = match run() {
        Ok(payload) => payload,
        Err(cause) => bail!("zstd failed on the bundle: {cause}"),
    };
    let parts: [&[u8]; 7] = [
        MAGIC,
        &2u16.to_le_bytes(),
        &ZSTD.to_le_bytes(),
        &((HEADER_SIZE + payload.len()) as u32).to_le_bytes(),
        &(bundle.len() as u32).to_le_bytes(),
        &md5::Md5::digest(bundle)[..8],
        &payload,
    ];
    Ok(parts.concat())
}
