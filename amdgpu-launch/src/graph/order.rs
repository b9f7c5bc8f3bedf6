//! Which of a graph's operations may run side by side.
//!
//! Each gets a level one above the last operation that it conflicts with. Those of one level are
//! independent, so only the first of each waits.

use std::collections::BTreeMap;
use std::ops::Range;

use super::node::{Node, Reach};

/// An operation's place in a replay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Turn {
    pub node: usize,
    pub waits: bool,
}

/// The highest levels that read and write some memory, or 0.
#[derive(Clone, Copy, Default)]
struct Levels {
    read: usize,
    written: usize,
}

/// The levels of the bytes from each address up to the next.
#[derive(Default)]
struct History(BTreeMap<u64, Levels>);

impl History {
    fn split_at(&mut self, address: u64) {
        let before = self.0.range(..=address).next_back();
        let levels = before.map(|(_, &levels)| levels).unwrap_or_default();
        self.0.insert(address, levels);
    }

    /// The highest level that conflicts with a use.
    fn conflict(&mut self, bytes: Range<u64>, writes: bool) -> usize {
        self.split_at(bytes.start);
        self.split_at(bytes.end);
        let mut highest = 0;
        for (_, levels) in self.0.range(bytes) {
            highest = highest.max(levels.written);
            if writes {
                highest = highest.max(levels.read);
            }
        }
        highest
    }

    /// Enters a use whose conflicts have been looked up.
    fn enter(&mut self, bytes: Range<u64>, writes: bool, level: usize) {
        for (_, levels) in self.0.range_mut(bytes) {
            levels.read = levels.read.max(level);
            if writes {
                levels.written = level;
            }
        }
    }
}

/// The order for a replay. An operation that may reach `unbounded` or further has a level to itself,
/// between all before it and all after it.
pub(super) fn order(nodes: &[Node], unbounded: Reach) -> Vec<Turn> {
    let mut history = History::default();
    let mut levels = Vec::with_capacity(nodes.len());
    let mut floor = 0;
    let mut highest = 0;
    for (index, node) in nodes.iter().enumerate() {
        let mut after = floor;
        for touch in &node.touches {
            after = after.max(history.conflict(touch.addresses(), touch.writes));
        }
        if node.reach >= unbounded {
            after = highest;
            floor = highest + 1;
        }
        for touch in &node.touches {
            history.enter(touch.addresses(), touch.writes, after + 1);
        }
        highest = highest.max(after + 1);
        levels.push((after + 1, index));
    }
    levels.sort_unstable();
    let mut turns = Vec::with_capacity(nodes.len());
    let mut last = 0;
    for (level, node) in levels {
        let waits = std::mem::replace(&mut last, level) != level;
        turns.push(Turn { node, waits });
    }
    turns
}
