//! A hold on a block, which goes back to the allocator when dropped.

use std::sync::Arc;

use super::allocation::{Allocation, Span};
use super::allocator::Allocator;
use crate::backend::location::Place;
use crate::error::Result;
use crate::sync::timeline::Timeline;

/// What keeps an allocator alive.
pub(crate) trait HasAllocator {
    fn allocator(&self) -> &Allocator;
}

impl HasAllocator for &Allocator {
    #[inline]
    fn allocator(&self) -> &Allocator {
        self
    }
}

impl HasAllocator for Arc<Allocator> {
    #[inline]
    fn allocator(&self) -> &Allocator {
        self
    }
}

/// The first `len` bytes of a block.
pub(crate) struct Owned<A: HasAllocator> {
    /// `None` only during the drop.
    block: Option<Arc<Allocation>>,
    len: usize,
    pub keeper: A,
}

impl<A: HasAllocator> Owned<A> {
    /// New memory, whose first use is expected on `timeline`.
    #[inline]
    pub fn new(keeper: A, timeline: &Timeline, len: usize, place: Place) -> Result<Self> {
        let block = keeper.allocator().take(timeline, len, place)?;
        Ok(Self::of_block(keeper, block, len))
    }

    /// A hold on a block of the same device, which is borrowed or has another holder.
    #[inline]
    pub fn of_block(keeper: A, block: Arc<Allocation>, len: usize) -> Self {
        assert!(len <= block.size);
        Self {
            block: Some(block),
            len,
            keeper,
        }
    }

    #[inline]
    pub fn block(&self) -> &Arc<Allocation> {
        self.block.as_ref().expect("it has not been dropped")
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        self.block().span(0..self.len)
    }
}

impl<A: HasAllocator> Drop for Owned<A> {
    #[inline]
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.keeper.allocator().give_back(block);
        }
    }
}
