//! Checks memory accesses, once for a whole row of lanes where it can.

mod quick;

use super::buffer::Resource;
use super::explain::{Miss, explain, out_of_bounds, wanted_by};
use super::lanes::Lanes;
use super::setup::Dispatch;
use super::twin::{Target, Unwritten};
use super::wave::{JUNK, Wave};
use super::windows::{Wanted, Windows};
use crate::ErrorKind;
use crate::bits::signed_bits;
use crate::check::races::{Access, Action, Kind, Races, classify};
use crate::error::{Fault, Step};
use crate::memory::{Memory, Region};
use crate::op::{MemoryOp, ScalarLoad, Space, Transfer, slot};
use crate::routine::Routine;
use crate::settings::Check;
use crate::simd::{LANES, Portable, Simd};

/// A work-group's side of memory.
#[derive(Debug)]
pub(super) struct Accesses {
    /// Padded to a multiple of 16 bytes.
    lds: Vec<u32>,
    lds_bytes: u32,
    pub(super) races: Races,
    checks_lds_races: bool,
    /// Whether a check is on that looks at every step or every global access.
    pub(super) is_watched: bool,
    unwritten: Unwritten,
    /// Whether all earlier work-groups have finished.
    pub(super) has_turn: bool,
    windows: Windows,
}

impl Accesses {
    pub(super) fn new() -> Self {
        Self {
            lds: Vec::new(),
            lds_bytes: 0,
            races: Races::new(),
            checks_lds_races: false,
            is_watched: false,
            unwritten: Unwritten::default(),
            has_turn: false,
            windows: Windows::EMPTY,
        }
    }

    /// Must come before any access for a dispatch, as the regions of the last are gone.
    pub(super) fn start_dispatch(&mut self, dispatch: &Dispatch<'_>) {
        let checks = dispatch.settings.checks;
        self.windows = Windows::EMPTY;
        self.lds_bytes = dispatch.shape.lds_bytes;
        let atomic_code = dispatch.kernel.map(|kernel| kernel.atomic_code().clone());
        let entry = dispatch.program.context.entry;
        self.races.start_dispatch(
            checks,
            self.lds_bytes,
            atomic_code.unwrap_or_default(),
            entry,
        );
        self.is_watched = checks.has(Check::GlobalRaces)
            || checks.has(Check::Unwritten)
            || checks.has(Check::PinnedAtomics);
    }

    pub(super) fn start_group(&mut self, id: [u32; 3], checks_lds_races: bool) {
        self.lds.clear();
        self.lds
            .resize(self.lds_bytes.next_multiple_of(16) as usize / 4, JUNK);
        self.checks_lds_races = checks_lds_races;
        self.races.start_group(id);
        if self.is_watched {
            self.unwritten = Unwritten::default();
        }
    }

    #[inline(always)]
    pub(super) fn must_await_turn(&self, op: &MemoryOp, routine: &Routine) -> bool {
        matches!(op.transfer, Transfer::Atomic { .. })
            && op.space != Space::Lds
            && routine.orders_atomics
            && !self.has_turn
    }

    /// Tries the quick way for a half, then all its lanes together, and then each alone.
    #[inline(always)]
    pub(super) fn vector<const WATCHED: bool>(
        &mut self,
        simd: impl Simd,
        wave: &mut Wave,
        half: usize,
        op: &MemoryOp,
        routine: &Routine,
        dispatch: &Dispatch<'_>,
    ) -> Step {
        let mask = wave.scalars.half(op.lanes, half);
        if mask == 0 {
            return Ok(());
        }
        if !WATCHED && let Some(outcome) = self.quickly(simd, wave, (half, mask), op, routine) {
            return outcome.map_err(|fault| in_half(fault, half));
        }
        simd.apart(
            #[inline(always)]
            move || match self.together::<WATCHED>(simd, wave, (half, mask), op, routine, dispatch)
            {
                Ok(()) => Ok(()),
                Err(Miss::Found(fault)) => Err(in_half(fault, half)),
                Err(_) => self.one_by_one(wave, (half, mask), op, routine, dispatch),
            },
        )
    }

    #[inline(never)]
    fn one_by_one(
        &mut self,
        wave: &mut Wave,
        (half, mask): (usize, u32),
        op: &MemoryOp,
        routine: &Routine,
        dispatch: &Dispatch<'_>,
    ) -> Step {
        for lane in super::set_bits(mask) {
            let step = wave.step;
            let mut access = |this: &mut Self| {
                this.together::<true>(Portable, wave, (half, 1 << lane), op, routine, dispatch)
            };
            let miss = match access(self) {
                Ok(()) => continue,
                Err(miss) => miss,
            };
            if let Miss::Global(address) = miss
                && routine.orders_atomics
                && wanted_by(op, address).argument_left(dispatch).is_none()
                && self.part_of_word(address, step, op, &dispatch.memory, |it| access(it).is_ok())
            {
                continue;
            }
            let mut fault = explain(miss, op, dispatch);
            fault.lane = Some(half * LANES + lane);
            return Err(fault);
        }
        Ok(())
    }

    /// Has `access` work on a copy of a word that lies only partly in range, and tells whether it
    /// left the other part alone. An atomic on 8 or 16 bits is a load and a swap of its whole word.
    /// The routine must order its atomics, so that no other thread has one meanwhile.
    #[cold]
    fn part_of_word(
        &mut self,
        address: u64,
        step: usize,
        op: &MemoryOp,
        memory: &Memory<'_>,
        access: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        if op.size != 4
            || !address.is_multiple_of(4)
            || matches!(op.transfer, Transfer::Store { .. })
        {
            return false;
        }
        let mut before = [0; 4];
        let mut in_range = 0;
        for (place, byte) in (address..).zip(before.chunks_mut(1)) {
            in_range += memory.read_some(place, byte);
        }
        if in_range == 0 {
            return false;
        }
        let mut word = u32::from_le_bytes(before);
        *self.windows.of(op.facts.origin, step) = Region {
            address,
            host: (&raw mut word) as u64,
            len: 4,
            writable: true,
            name: "",
        };
        let is_done = access(self);
        *self.windows.of(op.facts.origin, step) = Region::NONE;
        let mut bytes = (address..).zip(before).zip(word.to_le_bytes());
        is_done && bytes.all(|((place, old), new)| old == new || memory.write(place, &[new]))
    }

    /// Has no effect if it gives a miss that is no finding.
    #[inline(always)]
    fn together<const WATCHED: bool>(
        &mut self,
        simd: impl Simd,
        wave: &mut Wave,
        (half, mask): (usize, u32),
        op: &MemoryOp,
        routine: &Routine,
        dispatch: &Dispatch<'_>,
    ) -> Result<(), Miss> {
        let [low_words, high_words] = wave.files[half].source(op.address, &routine.constants);
        let mut base = wave
            .scalars
            .pair(op.base)
            .wrapping_add_signed(op.offset.into());
        let mut space = op.space;
        if matches!(space, Space::Flat | Space::Global) {
            let high = high_words[mask.trailing_zeros() as usize % LANES];
            if mask & !simd.equal(high_words, &[high; LANES]) != 0 {
                return Err(Miss::Scattered);
            }
            base = base.wrapping_add(u64::from(high) << 32);
            if space == Space::Flat && high == wave.scalars.get(slot::SHARED_APERTURE) {
                space = Space::Lds;
            } else if space == Space::Flat && high == wave.scalars.get(slot::PRIVATE_APERTURE) {
                space = Space::Scratch;
            }
        }
        // Addresses in LDS and scratch wrap at 32 bits.
        let local = matches!(space, Space::Lds | Space::Scratch);
        let mut lanes = Lanes::new(simd, low_words, if local { base as u32 } else { 0 }, mask);
        let end = u64::from(lanes.low()) + lanes.extent(op.size);
        let writes = !matches!(op.transfer, Transfer::Load { .. });
        wave.has_written |= writes && space != Space::Scratch;
        let mut has_been_noted = false;
        let start = match space {
            Space::Lds => {
                // Compilers widen an aligned load of three words to four.
                let widened = !writes && op.size == 16 && end.is_multiple_of(16);
                if end > u64::from(self.lds_bytes) + if widened { 4 } else { 0 } {
                    return Err(Miss::Lds(lanes.low()));
                }
                let start = self.lds.as_mut_ptr().cast::<u8>();
                let start = start.wrapping_add(lanes.low() as usize);
                if self.checks_lds_races {
                    // SAFETY: the extent lies within the LDS.
                    let access = unsafe { describe(&lanes, start, wave, half, op) };
                    self.races
                        .note_lds(access, lanes.low(), end as u32 - 1, routine.polls)
                        .map_err(Miss::Found)?;
                    has_been_noted = true;
                }
                start
            }
            Space::Scratch => {
                let stride = dispatch.shape.scratch_words() * 4;
                if end > stride as u64 {
                    return Err(Miss::Scratch(lanes.low()));
                }
                let mut offsets = *lanes.offsets();
                for (lane, offset) in offsets.iter_mut().enumerate() {
                    *offset += (lane * stride) as u32;
                }
                lanes = Lanes::new(simd, &offsets, 0, mask);
                let scratch = &mut wave.scratch[half * LANES * stride / 4..][..LANES * stride / 4];
                let start = scratch.as_mut_ptr().cast::<u8>();
                start.wrapping_add(lanes.low() as usize)
            }
            _ => {
                let address = base.wrapping_add(lanes.low().into());
                let wanted = Wanted {
                    len: lanes.extent(op.size),
                    ..wanted_by(op, address)
                };
                let Some(host) = self.windows.locate(wanted, wave.step, dispatch) else {
                    return Err(Miss::Global(address));
                };
                if matches!(op.transfer, Transfer::Atomic { .. })
                    && !lanes.is_aligned(host, op.size)
                {
                    return Err(Miss::Misaligned(address));
                }
                if WATCHED && self.is_watched {
                    check_pinned_atomic(op, address, mask, dispatch).map_err(Miss::Found)?;
                    if is_checked_for_races(address, dispatch) {
                        // SAFETY: the extent lies within a region.
                        let access = unsafe { describe(&lanes, host as *mut u8, wave, half, op) };
                        let access = Access {
                            origin: base,
                            first_lanes: 0,
                            ..access
                        };
                        self.note_global(&access, routine, dispatch)
                            .map_err(Miss::Found)?;
                        has_been_noted = true;
                    }
                }
                host as *mut u8
            }
        };
        if (op.facts.acquires | op.facts.releases) && space != Space::Scratch {
            self.races
                .synchronise(wave.index as u8, op.facts, has_been_noted);
        }
        let target = (WATCHED && dispatch.settings.checks.has(Check::Unwritten)).then(|| Target {
            origin: start.wrapping_sub(lanes.low() as usize),
            global: (!local).then_some(base),
            offsets: *lanes.offsets(),
            half,
            mask,
        });
        if let Some(target) = &target {
            // SAFETY: as below.
            unsafe { self.unwritten.before(wave, op, target, dispatch) }.map_err(Miss::Found)?;
        }
        // SAFETY: each arm above has checked the extent, and a global atomic's alignment.
        unsafe { lanes.transfer(start, &mut wave.files[half], &op.transfer, op.size, !local) };
        if let Some(target) = &target {
            // SAFETY: as above.
            unsafe { self.unwritten.after(wave, op, target, dispatch) };
        }
        Ok(())
    }

    fn note_global(&mut self, access: &Access, routine: &Routine, dispatch: &Dispatch<'_>) -> Step {
        let describe = |address| dispatch.memory.describe(address);
        self.races.note_global(access, routine.polls, describe)
    }

    #[inline(always)]
    pub(super) fn scalar<const WATCHED: bool>(
        &mut self,
        wave: &mut Wave,
        op: &ScalarLoad,
        routine: &Routine,
        dispatch: &Dispatch<'_>,
    ) -> Step {
        let offset =
            u64::from(wave.scalars.get(op.scalar_offset)).wrapping_add_signed(op.offset.into());
        let address = wave
            .scalars
            .pair([op.base, op.base + 1])
            .wrapping_add(offset)
            & !3;
        let wanted = scalar_wanted(op, address, op.size.into());
        let mut is_plain = false;
        if !op.buffer
            && op.size >= 4
            && let Some(host) = self.windows.locate(wanted, wave.step, dispatch)
        {
            let to = &mut wave.scalars.0[op.to.into()..][..usize::from(op.size / 4)];
            let (from, to) = (host as *const u8, to.as_mut_ptr().cast());
            // SAFETY: the whole load lies in a region. The usual sizes need no call.
            unsafe {
                match op.size {
                    4 => from.copy_to(to, 4),
                    8 => from.copy_to(to, 8),
                    16 => from.copy_to(to, 16),
                    32 => from.copy_to(to, 32),
                    size => from.copy_to(to, usize::from(size & !3)),
                }
            }
            is_plain = true;
        } else {
            unusual_scalar(wave, op, offset, dispatch)?;
        }
        if WATCHED {
            self.watch_scalar(wave, op, is_plain.then_some(address), routine, dispatch)?;
        }
        if op.facts.acquires {
            self.races.synchronise(wave.index as u8, op.facts, false);
        }
        Ok(())
    }

    /// `address` is given for a load of whole words within one region.
    fn watch_scalar(
        &mut self,
        wave: &mut Wave,
        op: &ScalarLoad,
        address: Option<u64>,
        routine: &Routine,
        dispatch: &Dispatch<'_>,
    ) -> Step {
        let site = routine.sites[wave.step - 1].address;
        let site = site.wrapping_sub(dispatch.program.context.entry) as i32;
        if dispatch.settings.checks.has(Check::Unwritten) {
            super::twin::after_scalar_load(wave, op, address, site, dispatch);
        }
        let Some(address) = address.filter(|&it| is_checked_for_races(it, dispatch)) else {
            return Ok(());
        };
        let access = Access {
            offsets: [0; LANES],
            origin: address,
            lanes: 1,
            idle_lanes: 0,
            first_lanes: 0,
            site,
            action: Action::Load,
            size: op.size,
            kind: match op.facts.synchronises {
                true => Kind::Sync,
                false => Kind::Read,
            },
            wave: wave.index as u8,
            facts: op.facts,
        };
        self.note_global(&access, routine, dispatch)
            .map_err(|mut fault| {
                fault.lane = None;
                fault
            })
    }
}

#[cold]
fn in_half(mut fault: Box<Fault>, half: usize) -> Box<Fault> {
    fault.lane = fault.lane.map(|lane| half * LANES + lane);
    fault
}

/// Memory that nothing may write has no races.
fn is_checked_for_races(address: u64, dispatch: &Dispatch<'_>) -> bool {
    dispatch.settings.checks.has(Check::GlobalRaces)
        && dispatch.memory.find(address, 1, true).is_some()
}

/// An access as the race check takes it.
///
/// # Safety
/// `start` must be valid for reading the extent of `lanes`.
#[inline(always)]
unsafe fn describe(
    lanes: &Lanes<impl Simd>,
    start: *mut u8,
    wave: &mut Wave,
    half: usize,
    op: &MemoryOp,
) -> Access {
    let (idle_lanes, first_lanes) = match op.transfer {
        // SAFETY: the caller's promise.
        Transfer::Store { from } => unsafe {
            lanes.idle_and_first(start, &mut wave.files[half], from, op.size)
        },
        _ => (0, 0),
    };
    let (kind, action) = classify(&op.transfer, op.facts);
    Access {
        offsets: *lanes.offsets(),
        origin: 0,
        lanes: lanes.mask(),
        idle_lanes,
        first_lanes,
        site: op.site,
        action,
        size: op.size,
        kind,
        wave: wave.index as u8,
        facts: op.facts,
    }
}

/// PCIe's atomics are FetchAdd, Swap and CAS, on integers.
fn check_pinned_atomic(op: &MemoryOp, address: u64, mask: u32, dispatch: &Dispatch<'_>) -> Step {
    let Transfer::Atomic { operation, .. } = op.transfer else {
        return Ok(());
    };
    let is_carried = matches!(
        operation.name,
        "add_u32" | "add_u64" | "swap_b32" | "swap_b64" | "cmpswap_b32" | "cmpswap_b64"
    );
    if is_carried
        || !dispatch.settings.checks.has(Check::PinnedAtomics)
        || !dispatch.notes.is_pinned(address)
    {
        return Ok(());
    }
    let text = format!(
        "updates {}, which is pinned host memory; PCIe carries only integer add, swap and \
         compare-and-swap, so use one of those or a device buffer",
        dispatch.memory.describe(address)
    );
    let mut fault = Fault::new(ErrorKind::PinnedAtomic, text);
    (fault.address, fault.lane) = (Some(address), Some(mask.trailing_zeros() as usize));
    Err(fault)
}

#[inline(always)]
fn scalar_wanted(op: &ScalarLoad, address: u64, len: u64) -> Wanted {
    Wanted {
        address,
        len,
        writes: false,
        may_be_widened: true,
        origin: op.facts.origin,
    }
}

/// Loads through a buffer resource, of less than a word, or over the end of a region.
#[inline(never)]
fn unusual_scalar(wave: &mut Wave, op: &ScalarLoad, offset: u64, dispatch: &Dispatch<'_>) -> Step {
    let memory = &dispatch.memory;
    let size = usize::from(op.size);
    let (base, wanted) = match op.buffer {
        true => {
            let resource = Resource::read(&wave.scalars, op.base);
            (
                resource.base,
                resource.bytes().saturating_sub(offset).min(size as u64) as usize,
            )
        }
        false => (wave.scalars.pair([op.base, op.base + 1]), size),
    };
    let address = base.wrapping_add(offset) & !(size.min(4) as u64 - 1);
    let mut bytes = [0; 64];
    let read = memory.read_some(address, &mut bytes[..wanted]);
    // Compilers round loads of arguments and constants up to a power of two, and others to a word.
    let is_short =
        read < wanted && !memory.is_own(address) && (read.is_multiple_of(4) || wanted - read >= 4);
    let access = scalar_wanted(op, address, wanted as u64);
    if is_short || wanted > 0 && access.argument_left(dispatch).is_some() {
        return Err(out_of_bounds(access, dispatch));
    }
    for (to, word) in (op.to..).zip(&bytes.as_chunks().0[..size.div_ceil(4)]) {
        let word = u32::from_le_bytes(*word);
        wave.scalars.set(
            to,
            if op.signed {
                signed_bits(word, 0, 8 * size as u32) as u32
            } else {
                word
            },
        );
    }
    Ok(())
}
