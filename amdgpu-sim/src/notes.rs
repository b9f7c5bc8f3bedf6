//! What a GPU remembers about its memory from one launch to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crate::lock;

#[derive(Debug, Default)]
pub(crate) struct Notes {
    /// The address and size of each block of pinned host memory.
    pinned: Mutex<BTreeMap<u64, u64>>,
    /// The words that still look unwritten after a store to part of them.
    partly_written: Mutex<BTreeSet<u64>>,
}

impl Notes {
    pub(crate) fn set_pinned(&self, address: u64, len: u64, is_pinned: bool) {
        match is_pinned {
            true => lock(&self.pinned).insert(address, len),
            false => lock(&self.pinned).remove(&address),
        };
    }

    pub(crate) fn is_pinned(&self, address: u64) -> bool {
        let pinned = lock(&self.pinned);
        let block = pinned.range(..=address).next_back();
        block.is_some_and(|(&start, &len)| address - start < len)
    }

    pub(crate) fn note_partly_written(&self, word: u64) {
        lock(&self.partly_written).insert(word);
    }

    pub(crate) fn is_partly_written(&self, word: u64) -> bool {
        lock(&self.partly_written).contains(&word)
    }
}
