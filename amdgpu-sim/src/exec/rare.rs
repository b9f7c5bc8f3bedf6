//! The steps that are too rare to deserve a place in the interpreter's loop.

use super::setup::Dispatch;
use super::wave::{JUNK, Wave};
use super::{buffer, convert, formatted, matrix};
use crate::alu::{LANES, Pair};
use crate::error::Step;
use crate::op::{Pattern, RareOp, Register, Shuffle, Slot, Transposition, Value, register, slot};

#[inline(never)]
pub(super) fn run(
    wave: &mut Wave,
    op: &RareOp,
    constants: &[Pair],
    steps: u64,
    dispatch: &Dispatch<'_>,
) -> Step {
    let context = &dispatch.program.context;
    let halves = context.halves;
    let lane_of =
        |wave: &Wave, lane: &Value| wave.scalars.value(lane) as usize & (halves * LANES - 1);
    match *op {
        RareOp::Fault(ref fault) => return Err(Box::new(fault.clone())),
        RareOp::Clock { to } => wave.scalars.set_pair(to, steps),
        RareOp::ReadLane { from, lane, to } => {
            let lane = lane.map_or_else(|| wave.first_lane(halves), |lane| lane_of(wave, &lane));
            wave.scalars.set(
                to,
                wave.files[lane / LANES].source(from, constants)[0][lane % LANES],
            );
        }
        RareOp::WriteLane { value, lane, to } => {
            let lane = lane_of(wave, &lane);
            wave.files[lane / LANES].row(to)[lane % LANES] = wave.scalars.value(&value) as u32;
        }
        RareOp::Shuffle(ref op) => shuffle(wave, op, halves),
        RareOp::Scatter { from, targets, to } => {
            let (values, targets) = (whole(wave, from, halves), whole(wave, targets, halves));
            let active = wave.scalars.mask(slot::EXEC, halves);
            let mut received = [[0; LANES]; 2];
            for lane in (0..64).filter(|lane| active >> lane & 1 != 0) {
                received.as_flattened_mut()[targets.as_flattened()[lane] as usize % 64] =
                    values.as_flattened()[lane];
            }
            for (half, file) in wave.files[..halves].iter_mut().enumerate() {
                file.write(to, &received[half], wave.scalars.half(slot::EXEC, half), !0);
            }
        }
        // Beyond the allocation, reads give the first register and writes are dropped.
        RareOp::MoveVector { from, to, lanes } => {
            let [from, to] = [from, to].map(|(register, index)| {
                let index = wave.scalars.value(&index) as u32;
                let allocated = register::ACCUMULATORS.min(context.vgprs);
                (index == 0 || register.saturating_add(index) < allocated).then(|| register + index)
            });
            let Some(to) = to else { return Ok(()) };
            for (half, file) in wave.files[..halves].iter_mut().enumerate() {
                let values = file.source(from.unwrap_or(0), constants)[0];
                file.write(to, &values, wave.scalars.half(lanes, half), !0);
            }
        }
        RareOp::MoveScalar { from, to } => {
            let [from, to] = [from, to].map(|(first, index)| {
                let index = wave.scalars.value(&index);
                (index == 0 || u64::from(first) + index < slot::VCC.into())
                    .then(|| first + index as Slot)
            });
            wave.scalars.set(
                to.unwrap_or(slot::SINK),
                wave.scalars.get(from.unwrap_or(0)),
            );
        }
        RareOp::Product(ref op) => matrix::run(wave, op, constants, halves),
        RareOp::Convert(ref op) => convert::run(wave, op, constants, halves),
        RareOp::Transpose(ref op) => transpose(wave, op, halves),
        RareOp::Formatted(ref op) => formatted::access(wave, op, constants, dispatch)?,
        RareOp::BufferAddress(ref op) => buffer::address(wave, op, constants, context),
    }
    Ok(())
}

/// A register of both halves of the wave.
fn whole(wave: &Wave, register: Register, halves: usize) -> Pair {
    [0, halves - 1].map(|half| wave.files[half].0[register as usize])
}

/// The manuals require all lanes to be active. One that is not gives junk.
fn transpose(wave: &mut Wave, op: &Transposition, halves: usize) {
    let active = wave.scalars.mask(slot::EXEC, halves);
    for (at, sources) in op.sources.as_chunks::<LANES>().0.iter().enumerate() {
        let (low, half) = (at / halves * op.bits, at % halves);
        let values = sources.map(|source| {
            let [lane, element] = source.map(usize::from);
            let register = op.from as usize + element * op.bits / 32;
            let word = match active >> lane & 1 {
                0 => JUNK,
                _ => wave.files[lane / LANES].0[register][lane % LANES],
            };
            word >> (element * op.bits % 32) << (low % 32)
        });
        let (to, bits) = (op.to + low as Register / 32, !0 >> (32 - op.bits));
        let lanes = wave.scalars.half(slot::EXEC, half);
        wave.files[half].write(to, &values, lanes, bits << (low % 32));
    }
}

fn shuffle(wave: &mut Wave, op: &Shuffle, halves: usize) {
    let values = whole(wave, op.from, halves);
    let readable = wave.scalars.mask(
        if op.fetch_inactive {
            slot::ALL_LANES
        } else {
            slot::EXEC
        },
        halves,
    );
    for half in 0..halves {
        let file = &mut wave.files[half];
        let sources = match &op.pattern {
            Pattern::Fixed(sources) => {
                std::array::from_fn(|lane| sources[half * LANES + lane].into())
            }
            Pattern::Computed(sources) => *file.row(*sources),
        };
        let mut lanes = if op.bound_control { !0 } else { 0 };
        for (lane, (to, source)) in file.row(op.to).iter_mut().zip(sources).enumerate() {
            let found = readable.unbounded_shr(source) & 1 != 0;
            *to = if found {
                values.as_flattened()[source as usize % 64]
            } else {
                0
            };
            lanes |= u32::from(found) << lane;
        }
        lanes &= wave.scalars.half(slot::EXEC, half) & (op.enabled >> (half * LANES)) as u32;
        wave.scalars.set_half(op.lanes_to, half, lanes);
    }
}
