//! The form in which a bundle stores signatures: a magic, a format number, and MessagePack.
//!
//! Bundles outlive releases, so each format has wire types of its own, which never change once it
//! is released. The public types can then grow freely.

mod format1;

use crate::error::{Result, bail, error};
use crate::msgpack;
use crate::signature::Signatures;

const MAGIC: &[u8] = b"AMDGPUSIG";
/// The format that is written.
const FORMAT: u8 = 1;

pub(super) fn encode(signatures: &Signatures) -> Vec<u8> {
    let document = format1::Signatures::from(signatures);
    let document = rmp_serde::to_vec(&document).expect("plain data encodes into memory");
    [MAGIC, &[FORMAT], &document].concat()
}

/// `None` if `bytes` are something else.
pub(super) fn decode(bytes: &[u8]) -> Option<Result<Signatures>> {
    let (&format, document) = bytes.strip_prefix(MAGIC)?.split_first()?;
    Some(decode_document(format, document))
}

fn decode_document(format: u8, document: &[u8]) -> Result<Signatures> {
    let signatures = match format {
        1 => msgpack::decode::<format1::Signatures>(document).map(Signatures::from),
        _ => bail!(
            "the bundle's signatures have format {format}, and this release reads formats up to \
             {FORMAT}; update the amdgpu crates"
        ),
    };
    signatures
        .map_err(|cause| error!("the bundle's signatures are damaged ({cause}); build it again"))
}
