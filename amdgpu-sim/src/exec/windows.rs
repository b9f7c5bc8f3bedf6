//! Finds the region of a global access, and remembers it for the next.

use super::setup::Dispatch;
use crate::check::origins::MAX_POINTERS;
use crate::memory::Region;

/// The region that was last used from each pointer argument, and by each step with no known one.
#[derive(Debug)]
pub(super) struct Windows([Region<'static>; 2 * MAX_POINTERS]);

/// The bytes that an instruction wants.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wanted {
    pub(super) address: u64,
    pub(super) len: u64,
    pub(super) writes: bool,
    /// Whether it may be a narrow load or atomic that the compiler widened to its word.
    pub(super) may_be_widened: bool,
    pub(super) origin: Option<u8>,
}

impl Windows {
    pub(super) const EMPTY: Self = Self([Region::NONE; _]);

    #[inline(always)]
    pub(super) fn of(&mut self, origin: Option<u8>, step: usize) -> &mut Region<'static> {
        let index = origin.map_or(MAX_POINTERS | step, usize::from);
        &mut self.0[index % (2 * MAX_POINTERS)]
    }

    /// Where the bytes are in this process, if the access is allowed.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        wanted: Wanted,
        step: usize,
        dispatch: &Dispatch<'_>,
    ) -> Option<u64> {
        let window = self.of(wanted.origin, step);
        if let Some(host) = window.locate(wanted.address, wanted.len, wanted.writes) {
            return Some(host);
        }
        let Wanted {
            address,
            len,
            writes,
            may_be_widened,
            origin,
        } = wanted;
        refill(
            window,
            address,
            len,
            writes,
            may_be_widened,
            origin,
            dispatch,
        )
    }
}

/// Takes the parts of a [`Wanted`], so that its callers need not build one in memory.
#[cold]
fn refill(
    window: &mut Region<'static>,
    address: u64,
    len: u64,
    writes: bool,
    may_be_widened: bool,
    origin: Option<u8>,
    dispatch: &Dispatch<'_>,
) -> Option<u64> {
    let wanted = Wanted {
        address,
        len,
        writes,
        may_be_widened,
        origin,
    };
    if wanted.argument_left(dispatch).is_some() {
        return None;
    }
    *window = dispatch.memory.find(address, len, writes)?;
    window.locate(address, len, writes)
}

impl Wanted {
    /// The argument that the address comes from, if the bytes surely lie outside it.
    pub(super) fn argument_left<'a>(&self, dispatch: &Dispatch<'a>) -> Option<&'a Region<'a>> {
        let pointer = dispatch.pointer(self.origin?)?;
        let given = dispatch.memory.given();
        let covers = |region: &Region<'_>| {
            let (mut start, mut end) = (region.address, region.address.saturating_add(region.len));
            if self.may_be_widened {
                (start, end) = (start & !3, end.saturating_add(3) & !3);
            }
            start <= self.address && self.address.saturating_add(self.len) <= end
        };
        // Arguments may overlap, and any that holds the pointer may be the one that it stands for.
        let mut holders = given
            .iter()
            .filter(|it| it.locate(pointer, 1, false).is_some());
        if holders.clone().any(covers) {
            return None;
        }
        // An empty argument is in none. It may mark the end of another.
        holders.find(|region| region.address == pointer)
    }
}
