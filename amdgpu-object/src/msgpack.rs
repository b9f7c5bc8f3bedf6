//! Reading MessagePack that may be damaged.

use serde::de::DeserializeOwned;

/// How deeply metadata and types may nest.
pub const MAX_NESTING: usize = 64;

/// Decodes MessagePack with bounded recursion.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    // One level of a struct type takes four of MessagePack.
    decoder.set_max_depth(4 * MAX_NESTING + 16);
    T::deserialize(&mut decoder)
}
