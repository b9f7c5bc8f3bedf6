//! Checks memory accesses, once for a whole row of lanes where it can.

use super::buffer::Resource;
use super::lanes::Lanes;
use super::setup::Dispatch;
use super::wave::{JUNK, Wave, select};
use crate::ErrorKind;
use crate::alu::{LANES, Pair};
use crate::bits::signed_bits;
use crate::check::races::{Access, Kind, Races, Span};
use crate::error::{Fault, Step};
use crate::memory::{Memory, Region, describe_access};
use crate::op::{MemoryOp, ScalarLoad, Space, Transfer, slot};
use crate::routine::Routine;

/// A work-group's side of memory.
#[derive(Debug)]
pub(super) struct Accesses {
    /// Padded to a multiple of 16 bytes.
    lds: Vec<u32>,
    lds_bytes: u32,
    pub(super) races: Races,
    checks_races: bool,
    /// Whether all earlier work-groups have finished.
    pub(super) has_turn: bool,
    /// The region that each step used last, by the step's number.
    recent: [Region<'static>; 64],
}

/// Why lanes could not go together.
enum Miss {
    Scattered,
    Global(u64),
    Misaligned(u64),
    Lds(u32),
    Scratch(u32),
    Race(Box<Fault>),
}

impl Accesses {
    pub(super) fn new() -> Self {
        Self {
            lds: Vec::new(),
            lds_bytes: 0,
            races: Races::new(),
            checks_races: false,
            has_turn: false,
            recent: [Region::NONE; _],
        }
    }

    /// Must come before any access for a dispatch, as the regions of the last are gone.
    pub(super) fn start_dispatch(&mut self) {
        self.recent.fill(Region::NONE);
    }

    pub(super) fn start_group(&mut self, lds_bytes: u32, checks_races: bool) {
        self.lds.clear();
        self.lds
            .resize(lds_bytes.next_multiple_of(16) as usize / 4, JUNK);
        (self.lds_bytes, self.checks_races) = (lds_bytes, checks_races);
        self.races.start_group(4 * self.lds.len());
    }

    #[inline(always)]
    pub(super) fn must_await_turn(&self, op: &MemoryOp, routine: &Routine) -> bool {
        matches!(op.transfer, Transfer::Atomic { .. })
            && op.space != Space::Lds
            && routine.orders_atomics
            && !self.has_turn
    }

    #[inline(always)]
    fn locate(
        &mut self,
        step: usize,
        memory: &Memory<'_>,
        address: u64,
        len: u64,
        writes: bool,
    ) -> Option<u64> {
        let recent = &mut self.recent[step % 64];
        if let Some(host) = recent.locate(address, len, writes) {
            return Some(host);
        }
        *recent = memory.find(address, len, writes)?;
        recent.locate(address, len, writes)
    }

    /// Tries all lanes of a half together, and failing that each alone.
    #[inline(always)]
    pub(super) fn vector(
        &mut self,
        wave: &mut Wave,
        half: usize,
        op: &MemoryOp,
        routine: &Routine,
        dispatch: &Dispatch<'_>,
    ) -> Step {
        let constants = &routine.constants;
        let mut open = wave.scalars.half(op.lanes, half);
        let mut batch = open;
        while open != 0 {
            match self.together(wave, half, batch, op, constants, dispatch) {
                Ok(()) => open &= !batch,
                Err(Miss::Global(address))
                    if batch.is_power_of_two()
                        && routine.orders_atomics
                        && self.part_of_word(
                            address,
                            wave.step,
                            op,
                            &dispatch.memory,
                            |this| {
                                this.together(wave, half, batch, op, constants, dispatch)
                                    .is_ok()
                            },
                        ) =>
                {
                    open &= !batch;
                }
                Err(miss) if batch.is_power_of_two() || matches!(miss, Miss::Race(_)) => {
                    let mut fault = explain(miss, op, dispatch);
                    fault.lane =
                        Some(half * LANES + fault.lane.unwrap_or(batch.trailing_zeros() as usize));
                    return Err(fault);
                }
                Err(_) => {}
            }
            batch = open & open.wrapping_neg();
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
        self.recent[step % 64] = Region {
            address,
            host: (&raw mut word) as u64,
            len: 4,
            writable: true,
            name: "",
        };
        let is_done = access(self);
        self.recent[step % 64] = Region::NONE;
        let mut bytes = (address..).zip(before).zip(word.to_le_bytes());
        is_done && bytes.all(|((place, old), new)| old == new || memory.write(place, &[new]))
    }

    #[inline(always)]
    fn together(
        &mut self,
        wave: &mut Wave,
        half: usize,
        mask: u32,
        op: &MemoryOp,
        constants: &[Pair],
        dispatch: &Dispatch<'_>,
    ) -> Result<(), Miss> {
        let file = &mut wave.files[half];
        let [low_words, high_words] = file.source(op.address, constants);
        let mut base = wave
            .scalars
            .pair(op.base)
            .wrapping_add_signed(op.offset.into());
        let mut space = op.space;
        if matches!(space, Space::Flat | Space::Global) {
            let high = high_words[mask.trailing_zeros() as usize % LANES];
            let mut differences = 0;
            for (lane, word) in high_words.iter().enumerate() {
                differences |= (word ^ high) & select(mask, lane);
            }
            if differences != 0 {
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
        let mut lanes = Lanes::new(low_words, if local { base as u32 } else { 0 }, mask);
        let end = u64::from(lanes.low()) + lanes.extent(op.size);
        let writes = !matches!(op.transfer, Transfer::Load { .. });
        wave.has_written |= writes && space != Space::Scratch;
        let start = match space {
            Space::Lds => {
                // Compilers widen an aligned load of three words to four.
                let widened = !writes && op.size == 16 && end.is_multiple_of(16);
                if end > u64::from(self.lds_bytes) + if widened { 4 } else { 0 } {
                    return Err(Miss::Lds(lanes.low()));
                }
                let start = self
                    .lds
                    .as_mut_ptr()
                    .cast::<u8>()
                    .wrapping_add(lanes.low() as usize);
                if self.checks_races {
                    let (kind, idle_lanes) = match op.transfer {
                        Transfer::Load { .. } => (Kind::Read, 0),
                        // SAFETY: the extent lies within the LDS.
                        Transfer::Store { from } => (Kind::Write, unsafe {
                            lanes.unchanged(start, file, from, op.size)
                        }),
                        Transfer::Atomic {
                            exchanges: true, ..
                        } => (Kind::Exchange, 0),
                        Transfer::Atomic { .. } => (Kind::Atomic, 0),
                    };
                    let (addresses, wave) = (*lanes.offsets(), wave.index as u8);
                    let access = Access {
                        addresses,
                        lanes: mask,
                        idle_lanes,
                        size: op.size,
                        kind,
                        wave,
                        site: op.site,
                    };
                    self.races
                        .note(
                            &access,
                            Span {
                                start: lanes.low(),
                                end: end as u32,
                            },
                        )
                        .map_err(Miss::Race)?;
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
                lanes = Lanes::new(&offsets, 0, mask);
                let scratch = &mut wave.scratch[half * LANES * stride / 4..][..LANES * stride / 4];
                scratch
                    .as_mut_ptr()
                    .cast::<u8>()
                    .wrapping_add(lanes.low() as usize)
            }
            _ => {
                let address = base.wrapping_add(lanes.low().into());
                let host = self.locate(
                    wave.step,
                    &dispatch.memory,
                    address,
                    lanes.extent(op.size),
                    writes,
                );
                let Some(host) = host else {
                    return Err(Miss::Global(address));
                };
                if matches!(op.transfer, Transfer::Atomic { .. })
                    && !lanes.is_aligned(host, op.size)
                {
                    return Err(Miss::Misaligned(address));
                }
                host as *mut u8
            }
        };
        // SAFETY: each arm above has checked the extent, and a global atomic's alignment.
        unsafe { lanes.transfer(start, file, &op.transfer, op.size, !local) };
        Ok(())
    }

    #[inline(always)]
    pub(super) fn scalar(&mut self, wave: &mut Wave, op: &ScalarLoad, memory: &Memory<'_>) -> Step {
        let offset =
            u64::from(wave.scalars.get(op.scalar_offset)).wrapping_add_signed(op.offset.into());
        let address = wave
            .scalars
            .pair([op.base, op.base + 1])
            .wrapping_add(offset)
            & !3;
        if !op.buffer
            && op.size >= 4
            && let Some(host) = self.locate(wave.step, memory, address, op.size.into(), false)
        {
            let to = &mut wave.scalars.0[op.to.into()..][..usize::from(op.size / 4)];
            // SAFETY: the whole load lies in a region.
            unsafe { (host as *const u8).copy_to(to.as_mut_ptr().cast(), 4 * to.len()) };
            return Ok(());
        }
        unusual_scalar(wave, op, offset, memory)
    }
}

/// Loads through a buffer resource, of less than a word, or over the end of a region.
#[inline(never)]
fn unusual_scalar(wave: &mut Wave, op: &ScalarLoad, offset: u64, memory: &Memory<'_>) -> Step {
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
    if read < wanted && !memory.is_own(address) && (read.is_multiple_of(4) || wanted - read >= 4) {
        return Err(memory.fault(address, op.size, false));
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

#[cold]
fn explain(miss: Miss, op: &MemoryOp, dispatch: &Dispatch<'_>) -> Box<Fault> {
    let writes = !matches!(op.transfer, Transfer::Load { .. });
    let access = describe_access(op.size, writes);
    match miss {
        Miss::Race(fault) => fault,
        Miss::Scattered => unreachable!("one lane has one address"),
        Miss::Global(address) => dispatch.memory.fault(address, op.size, writes),
        Miss::Misaligned(address) => {
            let text = format!(
                "updates {address:#x}, which is not aligned to {} bytes",
                op.size
            );
            Fault::new(ErrorKind::Invalid, text)
        }
        Miss::Lds(offset) => {
            let (offset, size) = (offset as i32, dispatch.shape.lds_bytes);
            let mut text =
                format!("{access} at offset {offset} of the LDS, which has {size} bytes");
            if let Some((name, start)) = last_local_argument(dispatch)
                && offset >= start
            {
                let (offset, size) = (offset - start, size as i32 - start);
                text += &format!("; that is offset {offset} of {name}, which has {size} bytes");
            }
            Fault::new(ErrorKind::LdsOutOfRange, text)
        }
        Miss::Scratch(offset) => {
            let (offset, size) = (offset as i32, dispatch.shape.scratch_bytes);
            let text = format!(
                "{access} at offset {offset} of its private memory, which has {size} bytes"
            );
            Fault::new(ErrorKind::OutOfBounds, text)
        }
    }
}

/// The name of the argument that ends the LDS, and where it starts.
fn last_local_argument(dispatch: &Dispatch<'_>) -> Option<(String, i32)> {
    let (name, place) = dispatch.kernel?.last_local_argument()?;
    let mut start = [0xff; 4];
    dispatch
        .memory
        .read_some(dispatch.kernarg + u64::from(place), &mut start);
    Some((name, u32::from_le_bytes(start).try_into().ok()?))
}
