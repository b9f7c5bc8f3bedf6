//! Clang offload bundles: one code object for each target.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use crate::code_object::describe_start;
use crate::error::{bail, error};
use crate::signature::{Signature, Signatures};
use crate::{CodeObject, CodeObjectVersion, KernelMetadata, Result, TRIPLE, TargetId, compression};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// Clang's tools need a host entry, and nothing reads its payload: it carries the signatures.
const HOST_ID: &str = "host-x86_64-unknown-linux-gnu";
/// Clang's alignment. It also pads the index to the 4096 bytes that HIP 6 reads unasked.
const ALIGN: usize = 4096;

/// The most entries that a bundle may have.
pub const MAX_BUNDLE_ENTRIES: u64 = 1024;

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

    /// Reads the index. Bytes after the bundle's end are ignored.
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
        let (mut objects, mut foreign, mut host) = (Vec::new(), Vec::new(), 0..0);
        let (mut end, mut payload_bytes) = (0, 0);
        for _ in 0..count {
            let (offset, size, id_len) = (index.u64()?, index.u64()?, index.u64()?);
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
        let Self {
            data,
            objects,
            foreign,
            host,
            stored_len,
        } = self;
        Bundle {
            data: data.into_owned().into(),
            objects,
            foreign,
            host,
            stored_len,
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
        if let Some(stored) = Signatures::decode(&self.data[self.host.clone()]) {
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
        Some(start) => rest[start..].parse().ok(),
        None => Some(CodeObject::parse(payload).ok()?.target()),
    }
}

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
        self.signatures = signatures.encode();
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
        entries.extend(
            objects
                .iter()
                .map(|(id, bytes)| (format!("hipv4-{TRIPLE}--{id}"), *bytes)),
        );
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

/// Reads little-endian fields, with an error at the end of the input.
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(crate) fn position(&self) -> usize {
        self.position
    }

    pub(crate) fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        let rest = &self.bytes[self.position..];
        let taken = usize::try_from(len)
            .ok()
            .and_then(|len| rest.get(..len))
            .ok_or_else(|| {
                error!(
                    "the bundle is cut short or damaged: it needs {len} bytes at offset {}, but is \
                 {} bytes long",
                    self.position,
                    self.bytes.len()
                )
            })?;
        self.position += taken.len();
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N as u64)
            .map(|bytes| std::array::from_fn(|i| bytes[i]))
    }

    pub(crate) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
