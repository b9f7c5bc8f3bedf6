//! Copies from another device's memory: direct between peers, and through the host otherwise.
//!
//! A use record knows only its own device's timelines, so the host waits until `from` has been read.

use super::allocation::Span;
use super::lane::Lane;
use super::reading::check_readable;
use super::transfer::Transfers;
use crate::backend::location::Part;
use crate::error::Result;

/// The size of the pieces of a copy that makes a stop on its way.
const CROSSING_BYTES: usize = 64 << 20;

impl Lane {
    /// Copies `from`, which is another device's, over `to`, which is as long and not empty.
    pub(super) fn copy_across(&self, to: Span<'_>, from: Span<'_>) -> Result<()> {
        let source = &*from.allocation.home.context.raw;
        let is_direct = [to, from]
            .iter()
            .all(|end| end.allocation.is_owned && !end.is_pinned())
            && self.timeline.context.raw.is_peer(source);
        let _reserved = [to.write().reserve(), from.read().reserve()];
        if is_direct && self.copy_from_peer(to, from)? {
            return Ok(());
        }
        for piece in to.pieces(CROSSING_BYTES) {
            self.write(to.part(piece.clone()), &self.read_to_vec(from.part(piece))?)?;
        }
        Ok(())
    }

    /// Gives `false`, and copies nothing, if the driver refuses.
    fn copy_from_peer(&self, to: Span<'_>, from: Span<'_>) -> Result<bool> {
        let context = &self.timeline.context;
        let source = &from.allocation.home;
        check_readable(from)?;
        source
            .context
            .assertions
            .after(from.read().settle(source))?;
        context
            .assertions
            .after(to.write().settle(&self.timeline))?;
        let part = |span: Span<'_>| Part {
            allocation: span.allocation.start,
            offset: span.offset,
        };
        let peer = &*source.context.raw;
        // SAFETY: the work that conflicts is done, and none can start while both ends are reserved.
        unsafe {
            context
                .raw
                .copy_from_peer(peer, part(to), part(from), to.len)
        }
    }
}
