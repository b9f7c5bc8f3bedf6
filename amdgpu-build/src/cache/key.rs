//! Hashes, and the keys that are made of them.

pub(crate) type Digest = [u8; 32];

pub(crate) fn digest(bytes: &[u8]) -> Digest {
    blake3::hash(bytes).into()
}

pub(crate) fn hex(digest: Digest) -> String {
    blake3::Hash::from_bytes(digest).to_hex().as_str().into()
}

/// All that decides a result.
#[derive(Clone)]
pub(crate) struct Key(Vec<u8>);

impl Key {
    pub fn new(purpose: &str) -> Self {
        Self(Vec::new())
            .with(env!("CARGO_PKG_VERSION"))
            .with(env!("SOURCE_FINGERPRINT"))
            .with(purpose)
    }

    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.extend_from_slice(&(part.len() as u64).to_le_bytes());
        self.0.extend_from_slice(part);
        self
    }

    pub fn finish(&self) -> Digest {
        digest(&self.0)
    }
}
