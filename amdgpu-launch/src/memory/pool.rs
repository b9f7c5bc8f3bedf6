//! The blocks that have been dropped and can serve again, and the rules for which and how many.
//!
//! A block keeps its use record, so its next owner's work is ordered after its last one's. Blocks
//! are never split or joined. A new one has the size that was asked for, unless sizes near that have
//! been seen to vary. So memory that is allocated once, such as weights, wastes nothing.

use std::collections::VecDeque;
use std::sync::Arc;

use super::allocation::Allocation;
use crate::lock::Ordering::Relaxed;

/// The unit in which both runtimes allocate.
pub(super) const PAGE: usize = 4096;
/// Sizes fall in eight classes from each power of two to the next.
const CLASS_BITS: u32 = 3;
/// How many of a class's blocks are looked at.
const CANDIDATES: usize = 8;

pub(super) struct Pool {
    /// The blocks of each class, from the oldest, with the time when each came back.
    classes: Vec<VecDeque<(u64, Arc<Allocation>)>>,
    clock: u64,
    /// The bytes of all blocks that have an owner.
    pub used: usize,
    /// The part of those that was not asked for.
    slack: usize,
    /// The bytes in `classes`.
    pub cached: usize,
    /// The size of the memory that the blocks come from.
    capacity: usize,
    /// The most for `cached`, if it is fixed.
    pub fixed_limit: Option<usize>,
}

/// The class of a whole number of pages, and the largest size in that class.
#[inline]
fn class_of(size: usize) -> (usize, usize) {
    let last_page = size / PAGE - 1;
    let shift = (last_page | 1).ilog2().saturating_sub(CLASS_BITS);
    let step = last_page >> shift;
    let largest = ((step + 1) << shift).saturating_mul(PAGE);
    (((shift as usize) << CLASS_BITS) + step, largest)
}

impl Pool {
    pub fn new(capacity: usize, fixed_limit: Option<usize>) -> Self {
        Self {
            classes: Vec::new(),
            clock: 0,
            used: 0,
            slack: 0,
            cached: 0,
            capacity,
            fixed_limit,
        }
    }

    /// The most for `cached`. It shrinks as the device fills, to leave room for the runtime's
    /// scratch and for other libraries, which cannot ask for it back.
    #[inline]
    pub fn limit(&self) -> usize {
        let quarter = self.capacity / 4;
        let room = (3 * quarter).saturating_sub(self.used);
        self.fixed_limit.unwrap_or(room.clamp(quarter / 8, quarter))
    }

    /// The largest block that may serve this size.
    #[inline]
    fn largest_for(&self, size: usize) -> usize {
        let most_slack = (self.capacity / 256).min(64 << 20);
        size + most_slack.saturating_sub(self.slack)
    }

    /// Takes the newest block for `size` that `accepts` agrees to.
    #[inline]
    pub fn take_newest(
        &mut self,
        size: usize,
        accepts: impl Fn(&Allocation) -> bool,
    ) -> Option<Arc<Allocation>> {
        let sizes = size..=self.largest_for(size);
        let blocks = self.classes.get_mut(class_of(size).0)?;
        let mut newest = blocks.iter().rev().take(CANDIDATES);
        let age = newest.position(|(_, block)| sizes.contains(&block.size) && accepts(block))?;
        let (_, block) = match age {
            0 => blocks.pop_back()?,
            _ => blocks.remove(blocks.len() - 1 - age)?,
        };
        self.cached -= block.size;
        self.lend(&block, size);
        Some(block)
    }

    /// Takes the oldest block for `size`, if its class has at least `crowd` blocks.
    pub fn take_oldest(&mut self, size: usize, crowd: usize) -> Option<Arc<Allocation>> {
        let sizes = size..=self.largest_for(size);
        let blocks = self.classes.get_mut(class_of(size).0)?;
        if blocks.len() < crowd {
            return None;
        }
        let position = blocks
            .iter()
            .position(|(_, block)| sizes.contains(&block.size))?;
        let (_, block) = blocks.remove(position)?;
        self.cached -= block.size;
        self.lend(&block, size);
        Some(block)
    }

    /// Undoes [`take_oldest`](Self::take_oldest).
    pub fn put_back_oldest(&mut self, block: Arc<Allocation>) {
        self.note_returned(&block);
        self.cached += block.size;
        self.classes[class_of(block.size).0].push_front((0, block));
    }

    /// The size for a new block.
    pub fn new_size(&self, size: usize) -> usize {
        let (class, largest) = class_of(size);
        let mut blocks = self.classes.get(class).into_iter().flatten();
        if largest <= self.largest_for(size) && blocks.any(|(_, block)| block.size < size) {
            largest
        } else {
            size
        }
    }

    /// Counts a block as used, for `size` bytes.
    #[inline]
    pub fn lend(&mut self, block: &Allocation, size: usize) {
        block.slack.store(block.size - size, Relaxed);
        self.slack += block.size - size;
        self.used += block.size;
    }

    #[inline]
    pub fn note_returned(&mut self, block: &Allocation) {
        self.slack -= block.slack.load(Relaxed);
        self.used -= block.size;
    }

    #[inline]
    pub fn keep(&mut self, block: Arc<Allocation>) {
        let (class, _) = class_of(block.size);
        if self.classes.len() <= class {
            self.classes.resize_with(class + 1, VecDeque::new);
        }
        self.clock += 1;
        self.cached += block.size;
        self.classes[class].push_back((self.clock, block));
    }

    /// Takes out the blocks that came back longest ago, until at most `limit` bytes are left.
    pub fn shrink_to(&mut self, limit: usize) -> Vec<Arc<Allocation>> {
        let mut surplus = Vec::new();
        while self.cached > limit {
            let time =
                |blocks: &&mut VecDeque<_>| blocks.front().map_or(u64::MAX, |&(time, _)| time);
            let oldest = self.classes.iter_mut().min_by_key(time);
            let Some((_, block)) = oldest.and_then(VecDeque::pop_front) else {
                break;
            };
            self.cached -= block.size;
            surplus.push(block);
        }
        surplus
    }
}
