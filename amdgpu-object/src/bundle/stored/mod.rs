//! The form in which a bundle stores signatures: a magic, a format number, and MessagePack.
//!
//! Bundles outlive releases, so each format has wire types of its own, and what it has stored
//! is always read. The public types can then grow freely.

mod format1;
mod format2;

use std::fmt::Display;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result, bail, error};
use crate::msgpack;
use crate::signature::Signatures;

const MAGIC: &[u8] = b"AMDGPUSIG";
/// The format that is written.
const FORMAT: u8 = 2;

pub(super) fn encode(signatures: &Signatures) -> Vec<u8> {
    let document = format2::Signatures::from(signatures);
    let document = rmp_serde::to_vec(&document).expect("plain data encodes into memory");
    [MAGIC, &[FORMAT], &document].concat()
}

/// `None` if `bytes` are something else.
pub(super) fn decode(bytes: &[u8]) -> Option<Result<Signatures>> {
    let (&format, document) = bytes.strip_prefix(MAGIC)?.split_first()?;
    Some(decode_document(format, document))
}

fn decode_document(format: u8, document: &[u8]) -> Result<Signatures> {
    match format {
        1 => Ok(parse::<format1::Signatures>(document)?.into()),
        2 => parse::<format2::Signatures>(document)?
            .into_model()
            .map_err(unreadable),
        _ => bail!(
            "the bundle's signatures have format {format}, and this release reads formats up to \
             {FORMAT}; update the amdgpu crates"
        ),
    }
}

fn parse<T: DeserializeOwned>(document: &[u8]) -> Result<T> {
    msgpack::decode(document).map_err(unreadable)
}

fn unreadable(cause: impl Display) -> Error {
    error!("the bundle's signatures cannot be read ({cause}); build it again")
}
