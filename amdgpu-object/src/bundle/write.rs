//! Writing a plain bundle.

use super::read::MAGIC;
use super::stored;
use crate::error::{Result, bail};
use crate::signature::Signatures;
use crate::target::{TRIPLE, TargetId};

/// Clang's tools need a host entry, and nothing reads its payload: it carries the signatures.
const HOST_ID: &str = "host-x86_64-unknown-linux-gnu";
/// Clang's alignment. It also pads the index to the 4096 bytes that HIP 6 reads unasked.
const ALIGN: usize = 4096;

/// Collects code objects into a plain bundle.
#[derive(Debug, Default)]
pub struct BundleWriter<'a> {
    objects: Vec<(TargetId, &'a [u8])>,
    signatures: Vec<u8>,
}

impl<'a> BundleWriter<'a> {
    /// An empty bundle.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the code object for `target`.
    pub fn object(&mut self, target: TargetId, bytes: &'a [u8]) -> &mut Self {
        self.objects.push((target, bytes));
        self
    }

    /// Stores the kernels' signatures with them.
    pub fn signatures(&mut self, signatures: &Signatures) -> &mut Self {
        self.signatures = stored::encode(signatures);
        self
    }

    /// The bundle's bytes. Fails if two targets are the same or conflict.
    pub fn finish(&self) -> Result<Vec<u8>> {
        let mut objects = self.objects.clone();
        // HIP takes the first entry that fits, so generic targets must come last, as they sort.
        objects.sort_by_key(|(target, _)| *target);
        let targets: Vec<_> = objects.iter().map(|(target, _)| *target).collect();
        if let Some(pair) = targets.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!(
                "a bundle holds one code object for each target, but got two for {}",
                pair[0]
            );
        }
        TargetId::check_compatible(&targets)?;

        let mut entries = vec![(HOST_ID.to_owned(), &self.signatures[..])];
        for (target, bytes) in objects {
            entries.push((format!("hipv4-{TRIPLE}--{target}"), bytes));
        }
        let ids: usize = entries.iter().map(|(id, _)| 24 + id.len()).sum();
        let mut index = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
        let mut out = vec![0; index.len() + ids];
        for (id, payload) in entries {
            out.resize(out.len().next_multiple_of(ALIGN), 0);
            for field in [out.len(), payload.len(), id.len()] {
                index.extend((field as u64).to_le_bytes());
            }
            index.extend(id.as_bytes());
            out.extend(payload);
        }
        out[..index.len()].copy_from_slice(&index);
        Ok(out)
    }
}
