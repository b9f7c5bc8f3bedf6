//! Finds the use of memory that nothing has written.
//!
//! Such memory holds [`JUNK`], which copies carry along. A wave that loads some gets a twin, which
//! loads zeros there and runs the same steps. Correct code may load and compute what it likes, so
//! only a difference in a branch, an address or a value that leaves for global memory is reported.

use std::collections::BTreeMap;

use super::setup::Dispatch;
use super::wave::{JUNK, Twin, Wave};
use super::{compute, rare};
use crate::ErrorKind;
use crate::error::{Fault, Step};
use crate::op::{MemoryOp, Op, RareOp, Register, ScalarLoad, Space, Transfer};
use crate::routine::Routine;
use crate::simd::{LANES, Portable, Row, Simd, set_bits};

/// Where the lanes of one access go.
pub(super) struct Target {
    /// What the offsets count from: in this process, and on the GPU if the memory is global.
    pub(super) origin: *mut u8,
    pub(super) global: Option<u64>,
    pub(super) offsets: Row,
    pub(super) half: usize,
    pub(super) mask: u32,
}

impl Target {
    fn host(&self, lane: usize) -> *mut u8 {
        self.origin.wrapping_add(self.offsets[lane] as usize)
    }

    fn address(&self, lane: usize) -> Option<u64> {
        Some(self.global?.wrapping_add(self.offsets[lane].into()))
    }
}

/// The bytes that twins would have stored differently in a group's LDS and private memory.
#[derive(Debug, Default)]
pub(super) struct Unwritten {
    /// By their places in this process: the twin's byte, and the load that it comes from.
    bytes: BTreeMap<usize, (u8, i32, Option<u64>)>,
}

#[cold]
fn report(wave: &Wave, what: &str, lane: Option<usize>, dispatch: &Dispatch<'_>) -> Box<Fault> {
    let load = wave.twin.as_ref().map(|twin| (twin.site, twin.address));
    let address = load.and_then(|(_, address)| address);
    let place = match address {
        Some(address) => dispatch.memory.describe(address),
        None => "LDS or private memory".into(),
    };
    let text = format!("{what} depends on {place}, which nothing has written");
    let mut fault = Fault::new(ErrorKind::Unwritten, text);
    (fault.address, fault.lane) = (address, lane);
    fault.other_site = load.map(|(site, _)| ("the last load of such memory", site));
    fault
}

/// Runs a step on the wave's twin, just before the wave does. Loads and stores come later.
pub(super) fn follow(
    wave: &mut Wave,
    op: &Op,
    routine: &Routine,
    steps: u64,
    dispatch: &Dispatch<'_>,
) -> Step {
    let Some(Twin { wave: twin, .. }) = wave.twin.as_deref_mut() else {
        return Ok(());
    };
    let halves = dispatch.program.context.halves;
    match op {
        Op::Scalar(op) => compute::scalar(&mut twin.scalars, op),
        Op::Vector(op) => {
            for (half, file) in twin.files.iter_mut().enumerate() {
                compute::vector(&mut twin.scalars, file, half, op, routine);
            }
        }
        Op::Splat { value, to } => compute::splat(twin, halves, value, *to),
        Op::Rare(op) if matches!(**op, RareOp::Formatted(_)) => wave.twin = None,
        Op::Rare(op) => rare::run(twin, op, &routine.constants, steps, dispatch)?,
        &Op::Branch { tested, .. } => {
            let (own, other) = (wave.scalars.pair(tested), twin.scalars.pair(tested));
            if (own == 0) != (other == 0) {
                let lane = (own ^ other).trailing_zeros() as usize;
                let is_mask = tested[0] != crate::op::slot::SCC;
                return Err(report(
                    wave,
                    "takes a way that",
                    is_mask.then_some(lane),
                    dispatch,
                ));
            }
        }
        Op::ScalarLoad(op) => {
            let slots = [op.base, op.base + 1, op.scalar_offset];
            if (slots.iter()).any(|&slot| wave.scalars.get(slot) != twin.scalars.get(slot)) {
                return Err(report(wave, "has an address that", None, dispatch));
            }
        }
        Op::Memory(op) => {
            for half in 0..halves {
                let lanes = wave.scalars.half(op.lanes, half);
                let [own, other] = [&wave.files[half], &twin.files[half]]
                    .map(|file| file.source(op.address, &routine.constants));
                let mut same = Portable.equal(&own[0], &other[0]);
                if matches!(op.space, Space::Flat | Space::Global) {
                    same &= Portable.equal(&own[1], &other[1]);
                }
                if wave.scalars.pair(op.base) != twin.scalars.pair(op.base) {
                    same = 0;
                }
                let (what, differing) = match lanes ^ twin.scalars.half(op.lanes, half) {
                    0 => ("has an address that", lanes & !same),
                    differing => ("runs under a condition that", differing),
                };
                if let Some(lane) = set_bits(differing).next() {
                    return Err(report(wave, what, Some(half * LANES + lane), dispatch));
                }
            }
        }
        Op::Enter { .. } | Op::SignalBarrier | Op::Exit(_) => {}
    }
    Ok(())
}

/// The wave's twin, which has just loaded something else than the wave.
fn part(wave: &mut Wave, site: i32, address: Option<u64>, halves: usize) -> &mut Wave {
    let twin = wave.twin.get_or_insert_with(|| {
        let copy = Wave {
            scalars: wave.scalars,
            files: wave.files[..halves].to_vec(),
            ..Wave::new(wave.index)
        };
        Box::new(Twin {
            wave: copy,
            site,
            address,
        })
    });
    (twin.site, twin.address) = (site, address);
    &mut twin.wave
}

pub(super) fn after_scalar_load(
    wave: &mut Wave,
    op: &ScalarLoad,
    address: Option<u64>,
    site: i32,
    dispatch: &Dispatch<'_>,
) {
    let slots = (op.to..).take(op.size.div_ceil(4).into());
    if let Some(twin) = &mut wave.twin {
        for slot in slots.clone() {
            twin.wave.scalars.set(slot, wave.scalars.get(slot));
        }
    }
    let Some(address) = address else { return };
    for (slot, address) in slots.zip((address..).step_by(4)) {
        if wave.scalars.get(slot) == JUNK && is_unwritten(address, dispatch) {
            let twin = part(wave, site, Some(address), dispatch.program.context.halves);
            twin.scalars.set(slot, 0);
        }
    }
}

/// Whether the aligned word at a global address is unwritten.
fn is_unwritten(address: u64, dispatch: &Dispatch<'_>) -> bool {
    let mut word = [0; 4];
    dispatch.memory.read_some(address, &mut word) == 4
        && word == JUNK.to_le_bytes()
        && !dispatch.memory.is_own(address)
        && !dispatch.notes.is_partly_written(address)
}

/// One lane's bytes of a load or store.
fn bytes_of(wave: &Wave, half: usize, first: Register, lane: usize, size: u8) -> [u8; 16] {
    let mut bytes = [0; 16];
    for (word, bytes) in (first..).zip(&mut bytes.as_chunks_mut().0[..size.div_ceil(4).into()]) {
        *bytes = wave.files[half].0[word as usize][lane].to_le_bytes();
    }
    bytes[size.into()..].fill(0);
    bytes
}

impl Unwritten {
    /// Reports a store or an atomic that makes use of unwritten memory.
    ///
    /// # Safety
    /// The target's lanes must be valid for the access.
    pub(super) unsafe fn before(
        &self,
        wave: &mut Wave,
        op: &MemoryOp,
        target: &Target,
        dispatch: &Dispatch<'_>,
    ) -> Step {
        let (data, operands) = match op.transfer {
            Transfer::Store { from } if target.global.is_some() => ([from; 2], 1),
            Transfer::Atomic {
                operation, data, ..
            } => (data, operation.sources.len() - 1),
            _ => return Ok(()),
        };
        for lane in set_bits(target.mask) {
            if let Transfer::Atomic { exchanges, .. } = op.transfer
                && !exchanges
                // SAFETY: the caller's promise.
                && unsafe { self.twin_byte(target, lane, 0, op.site, dispatch) }.is_some()
            {
                let halves = dispatch.program.context.halves;
                part(wave, op.site, target.address(lane), halves);
                let mut fault = report(wave, "has a result that", Some(lane), dispatch);
                fault.other_site = None;
                return Err(fault);
            }
            let Some(twin) = &wave.twin else { continue };
            for &first in &data[..operands] {
                let [own, other] = [&*wave, &twin.wave]
                    .map(|wave| bytes_of(wave, target.half, first, lane, op.size));
                let words = own.as_chunks::<4>().0.iter().zip(other.as_chunks::<4>().0);
                let mut differing = words.filter(|(own, other)| own != other);
                // Junk beside written words is a struct's padding, as far as anyone can tell.
                if differing.clone().count() == op.size.div_ceil(4).into()
                    || differing.any(|(own, _)| *own != JUNK.to_le_bytes())
                {
                    return Err(report(wave, "stores a value that", Some(lane), dispatch));
                }
            }
        }
        Ok(())
    }

    /// Repeats an access for the twin.
    ///
    /// # Safety
    /// As for [`Self::before`].
    pub(super) unsafe fn after(
        &mut self,
        wave: &mut Wave,
        op: &MemoryOp,
        target: &Target,
        dispatch: &Dispatch<'_>,
    ) {
        let (half, words) = (target.half, u32::from(op.size.div_ceil(4)));
        if let Transfer::Load { to, .. } | Transfer::Atomic { to: Some(to), .. } = op.transfer
            && let Some(twin) = &mut wave.twin
        {
            for register in to..to + words {
                let values = wave.files[half].row(register);
                twin.wave.files[half].write(register, values, target.mask, !0);
            }
        }
        for lane in set_bits(target.mask) {
            // SAFETY: the caller's promise.
            unsafe {
                match op.transfer {
                    Transfer::Load { to, signed } => {
                        self.load(wave, op, (to, signed), target, lane, dispatch)
                    }
                    _ => self.store(wave, op, target, lane, dispatch),
                }
            }
        }
    }

    /// What the twin finds in a byte of a lane's access, and the load to blame, if that differs.
    ///
    /// # Safety
    /// That byte must be valid for reads.
    unsafe fn twin_byte(
        &self,
        target: &Target,
        lane: usize,
        byte: usize,
        site: i32,
        dispatch: &Dispatch<'_>,
    ) -> Option<(u8, i32, Option<u64>)> {
        let host = target.host(lane).wrapping_add(byte);
        let Some(address) = target.address(lane) else {
            if let Some(&stored) = self.bytes.get(&host.addr()) {
                return Some(stored);
            }
            // SAFETY: LDS and private memory consist of whole words.
            let word = unsafe { host.map_addr(|it| it & !3).cast::<u32>().read() };
            return (word == JUNK).then_some((0, site, None));
        };
        let address = address.wrapping_add(byte as u64);
        // SAFETY: the caller's promise.
        let looks_unwritten = unsafe { host.read() } == JUNK.to_le_bytes()[address as usize % 4];
        (looks_unwritten && is_unwritten(address & !3, dispatch)).then_some((
            0,
            site,
            target.address(lane),
        ))
    }

    /// # Safety
    /// The lane must be valid for the access.
    unsafe fn load(
        &self,
        wave: &mut Wave,
        op: &MemoryOp,
        (to, signed): (Register, bool),
        target: &Target,
        lane: usize,
        dispatch: &Dispatch<'_>,
    ) {
        let own = bytes_of(wave, target.half, to, lane, op.size);
        let (mut bytes, mut blame) = (own, None);
        for (index, byte) in bytes[..op.size.into()].iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            let found = unsafe { self.twin_byte(target, lane, index, op.site, dispatch) };
            if let Some((other, site, address)) = found {
                (*byte, blame) = (other, Some((site, address)));
            }
        }
        let Some((site, address)) = blame.filter(|_| bytes != own) else {
            return;
        };
        if signed && op.size < 4 && bytes[usize::from(op.size) - 1] >= 0x80 {
            bytes[op.size.into()..].fill(0xff);
        }
        // The first lane keeps the blame, as it is the one that a report will name.
        let (site, address) = match &wave.twin {
            Some(twin) if twin.site == site && self.has_differed(wave, target, to, lane) => {
                (site, twin.address)
            }
            _ => (site, address),
        };
        let twin = part(wave, site, address, dispatch.program.context.halves);
        for (register, word) in (to..).zip(&bytes.as_chunks().0[..op.size.div_ceil(4).into()]) {
            twin.files[target.half].row(register)[lane] = u32::from_le_bytes(*word);
        }
    }

    /// Whether an earlier lane of this load has given the twin another value.
    fn has_differed(&self, wave: &Wave, target: &Target, to: Register, lane: usize) -> bool {
        let Some(twin) = &wave.twin else { return false };
        let earlier = |half: usize| match half < target.half {
            true => !0,
            false => target.mask & !(u32::MAX << lane),
        };
        (0..=target.half).any(|half| {
            let [own, other] = [wave, &twin.wave].map(|wave| &wave.files[half].0[to as usize]);
            earlier(half) & !Portable.equal(own, other) != 0
        })
    }

    /// # Safety
    /// As for [`Self::load`].
    unsafe fn store(
        &mut self,
        wave: &Wave,
        op: &MemoryOp,
        target: &Target,
        lane: usize,
        dispatch: &Dispatch<'_>,
    ) {
        // A byte may happen to equal the junk that it replaces.
        let is_narrow = op.size < 4;
        if let Some(address) = target.address(lane) {
            if is_narrow && is_unwritten(address & !3, dispatch) {
                dispatch.notes.note_partly_written(address & !3);
            }
            return;
        }
        let host = target.host(lane);
        let values = match (op.transfer, &wave.twin) {
            (Transfer::Store { from }, Some(twin)) => {
                Some((bytes_of(&twin.wave, target.half, from, lane, op.size), twin))
            }
            _ => None,
        };
        for index in 0..op.size.into() {
            let place = host.wrapping_add(index);
            // SAFETY: the caller's promise; LDS and private memory consist of whole words.
            let (own, word) = unsafe {
                (
                    place.read(),
                    place.map_addr(|it| it & !3).cast::<u32>().read(),
                )
            };
            let entry = match values {
                Some((bytes, twin)) if bytes[index] != own => {
                    (bytes[index], twin.site, twin.address)
                }
                _ if is_narrow && word == JUNK => (own, op.site, None),
                _ => {
                    self.bytes.remove(&place.addr());
                    continue;
                }
            };
            self.bytes.insert(place.addr(), entry);
        }
    }
}
