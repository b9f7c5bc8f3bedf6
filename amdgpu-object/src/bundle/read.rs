//! Reading a bundle.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::fields::{MAX_BUNDLE_ENTRIES, Reader};
use super::{compression, stored};
use crate::elf::CodeObject;
use crate::error::{Result, bail};
use crate::message::describe_start;
use crate::metadata::KernelMetadata;
use crate::signature::{Signature, Signatures};
use crate::target::{CodeObjectVersion, TRIPLE, TargetId};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// Code objects for several targets: an offload bundle, plain or compressed, or one bare object.
#[derive(Clone)]
pub struct Bundle<'a> {
    data: Cow<'a, [u8]>,
    objects: Vec<(TargetId, Range<usize>)>,
    foreign: Vec<String>,
    host: Range<usize>,
    stored_len: usize,
}

impl<'a> Bundle<'a> {
    /// The byte strings that a bundle can start with: plain, then compressed.
    pub const MAGICS: [&'static [u8]; 2] = [MAGIC, compression::MAGIC];

    /// Reads the index. Bytes after the bundle's end are ignored. A compressed bundle needs the
    /// `decompress` feature.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.starts_with(compression::MAGIC) {
            let (plain, stored_len) = compression::decompress(bytes)?;
            return Ok(Self {
                stored_len,
                ..Self::parse_plain(plain.into())?
            });
        }
        if CodeObject::has_magic(bytes) {
            return Ok(Self {
                data: bytes.into(),
                objects: vec![(CodeObject::parse(bytes)?.target(), 0..bytes.len())],
                foreign: Vec::new(),
                host: 0..0,
                stored_len: bytes.len(),
            });
        }
        Self::parse_plain(bytes.into())
    }

    fn parse_plain(data: Cow<'a, [u8]>) -> Result<Self> {
        if !data.starts_with(MAGIC) {
            bail!(
                "expected an offload bundle or a code object, found {}",
                describe_start(&data)
            );
        }
        let mut index = Reader::new(&data);
        index.take(MAGIC.len() as u64)?;
        let count = index.u64()?;
        if count > MAX_BUNDLE_ENTRIES {
            bail!("the bundle claims {count} entries, over the limit of {MAX_BUNDLE_ENTRIES}");
        }
        let mut objects = Vec::new();
        let mut foreign = Vec::new();
        let mut host = 0..0;
        let mut end = 0;
        let mut payload_bytes = 0;
        for _ in 0..count {
            let offset = index.u64()?;
            let size = index.u64()?;
            let id_len = index.u64()?;
            let id = String::from_utf8_lossy(index.take(id_len)?);
            let mut payload = Reader::new(&data);
            let start = payload.take(offset)?.len();
            let range = start..start + payload.take(size)?.len();
            end = end.max(range.end);
            payload_bytes += range.len();
            if payload_bytes > data.len() {
                bail!("the bundle is damaged: its entries overlap");
            }
            if id.starts_with("host-") {
                host = range;
            } else if let Some(target) = entry_target(&id, &data[range.clone()]) {
                objects.push((target, range));
            } else {
                foreign.push(id.into_owned());
            }
        }
        let stored_len = end.max(index.position());
        Ok(Self {
            data,
            objects,
            foreign,
            host,
            stored_len,
        })
    }

    /// A bundle that owns its bytes.
    pub fn into_owned(self) -> Bundle<'static> {
        Bundle {
            data: self.data.into_owned().into(),
            objects: self.objects,
            foreign: self.foreign,
            host: self.host,
            stored_len: self.stored_len,
        }
    }

    /// How many of the parsed bytes belong to the bundle.
    pub fn stored_len(&self) -> usize {
        self.stored_len
    }

    /// Each target with its code object, in file order.
    pub fn objects(&self) -> impl Iterator<Item = (TargetId, &[u8])> {
        self.objects
            .iter()
            .map(|(target, range)| (*target, &self.data[range.clone()]))
    }

    /// The targets, in file order.
    pub fn targets(&self) -> impl Iterator<Item = TargetId> {
        self.objects.iter().map(|(target, _)| *target)
    }

    /// The IDs of entries for other architectures and for unknown processors.
    pub fn foreign_entries(&self) -> &[String] {
        &self.foreign
    }

    /// The code object for exactly this target.
    pub fn object(&self, target: &TargetId) -> Option<&[u8]> {
        self.objects()
            .find(|(id, _)| id == target)
            .map(|(_, bytes)| bytes)
    }

    /// The code object that suits `device` best, with its target.
    pub fn best_match(&self, device: &TargetId) -> Option<(TargetId, &[u8])> {
        let target = device.best_match(self.targets())?;
        Some((target, self.object(&target)?))
    }

    /// The kernels' signatures: those that `amdgpu-build` stored, or else as much as each
    /// object's metadata tells.
    pub fn signatures(&self) -> Result<Signatures> {
        if let Some(stored) = stored::decode(&self.data[self.host.clone()]) {
            return stored;
        }
        let mut signatures = Signatures::default();
        for (target, bytes) in self.objects() {
            let object = CodeObject::parse(bytes)?;
            let kernels = object.metadata()?.kernels;
            for kernel in kernels.into_iter().filter(KernelMetadata::is_normal) {
                let mut signature = Signature::from_metadata(&kernel);
                // v4 does not say, and compilers assume full groups unless told otherwise.
                signature.uniform_workgroups |=
                    object.version() == CodeObjectVersion::V4 && kernel.language.is_some();
                signatures.insert(target, signature);
            }
        }
        Ok(signatures)
    }
}

impl fmt::Debug for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Bundle")?;
        f.debug_list().entries(self.targets()).finish()
    }
}

/// The target of `kind-amdgcn-amd-amdhsa-environment-target`.
fn entry_target(id: &str, payload: &[u8]) -> Option<TargetId> {
    let rest = id.split_once('-')?.1.strip_prefix(TRIPLE)?;
    // Old IDs lack the environment field, or the whole target.
    match rest.find("gfx") {
        Some(start) => TargetId::parse_reported(&rest[start..]).ok(),
        None => Some(CodeObject::parse(payload).ok()?.target()),
    }
}
