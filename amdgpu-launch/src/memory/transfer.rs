//! The transfers to a device that a stream runs and a graph records, and fills made of those.
//!
//! Callers pass a span to write only if they have borrowed it mutably, so it overlaps no source.

use super::allocation::Span;
use super::kernels::PIECE;
use crate::error::Result;

/// The part of a fill that is written from the host, where no kernel has its pattern.
const SEED_BYTES: usize = 64 << 10;

pub(crate) trait Transfers {
    /// Copies `bytes` over `to`, which is as long.
    fn write(&self, to: Span<'_>, bytes: &[u8]) -> Result<()>;

    /// Copies `from` over `to`, which is as long.
    fn copy(&self, to: Span<'_>, from: Span<'_>) -> Result<()>;

    /// Repeats `pattern` over `to`, or gives `false` and does nothing.
    fn fill_pieces(&self, to: Span<'_>, pattern: &[u8; PIECE]) -> Result<bool>;

    /// Repeats `pattern` over `to`, whose length is a multiple of the pattern's.
    fn fill(&self, to: Span<'_>, pattern: &[u8]) -> Result<()> {
        assert!(to.len.is_multiple_of(pattern.len()));
        let repeats = |period: usize| {
            pattern.len().is_multiple_of(period)
                && pattern[period..] == pattern[..pattern.len() - period]
        };
        if let Some(period) = [16, 8, 4, 2, 1].into_iter().find(|&period| repeats(period))
            && self.fill_pieces(to, &std::array::from_fn(|at| pattern[at % period]))?
        {
            return Ok(());
        }
        let _reserved = to.write().reserve();
        // A run of the pattern is written, and what is filled is copied after itself until all is.
        let seed = pattern.repeat(to.len.min(SEED_BYTES).div_ceil(pattern.len()));
        self.write(to.part(0..seed.len()), &seed)?;
        let mut filled = seed.len();
        while filled < to.len {
            let step = filled.min(to.len - filled);
            self.copy(to.part(filled..filled + step), to.part(0..step))?;
            filled += step;
        }
        Ok(())
    }
}
