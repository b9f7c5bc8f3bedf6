//! The functions whose loads and stores of LDS may be atomic, as the build has marked them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use amdgpu_object::CodeObject;
use amdgpu_object::internal::LDS_ATOMICS_SUFFIX;

/// The addresses of those functions in order, or `None` if there are none. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub(crate) struct AtomicCode(Option<Arc<[Range<u64>]>>);

impl AtomicCode {
    /// `base` is where the object is loaded.
    pub(crate) fn new(object: &CodeObject<'_>, base: u64) -> Self {
        let marked: HashSet<_> = object
            .symbols()
            .filter_map(|symbol| symbol.name.strip_suffix(LDS_ATOMICS_SUFFIX))
            .collect();
        if marked.is_empty() {
            return Self(None);
        }
        let mut ranges = Vec::new();
        for symbol in object.symbols() {
            if marked.contains(symbol.name) {
                let start = base.wrapping_add(symbol.address);
                ranges.push(start..start.saturating_add(symbol.size));
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        Self(Some(ranges.into()))
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        let ranges = self.0.as_deref().unwrap_or_default();
        let found = ranges.get(ranges.partition_point(|range| range.end <= address));
        found.is_some_and(|range| range.contains(&address))
    }
}
