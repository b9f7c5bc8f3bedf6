//! The registers that a step may write.

use std::ops::Range;

use crate::op::{MemoryOp, Op, RareOp, Register, Slot, Transfer, register, slot};

#[derive(Clone, Debug, Default)]
pub(super) struct Written {
    /// SCC is left out, as it is never part of an address.
    pub(super) scalars: Range<usize>,
    pub(super) vectors: Range<usize>,
}

impl Written {
    pub(super) fn changes_address(&self, access: &MemoryOp) -> bool {
        self.vectors.contains(&(access.address as usize))
            || self.scalars.contains(&access.base[0].into())
    }
}

fn slots(first: Slot, count: usize) -> Range<usize> {
    first.into()..(usize::from(first) + count).min(256)
}

fn registers(first: Register, count: usize) -> Range<usize> {
    let end = register::COUNT as usize;
    (first as usize).min(end)..(first as usize + count).min(end)
}

pub(super) fn written(op: &Op, halves: usize) -> Written {
    let pair = |[low, high]: [Slot; 2]| slots(low, 1 + usize::from(high == low.wrapping_add(1)));
    let (scalars, vectors) = match *op {
        Op::Enter { .. } | Op::Branch { .. } | Op::SignalBarrier | Op::Exit(_) => (0..0, 0..0),
        Op::Scalar(ref op) => (pair(op.to), 0..0),
        Op::Vector(ref op) => (
            slots(op.flags_to, halves),
            registers(op.to, op.result_registers.into()),
        ),
        Op::Splat { to, .. } => (0..0, registers(to, 2)),
        Op::ScalarLoad(ref op) => (slots(op.to, op.size.div_ceil(4).into()), 0..0),
        Op::Memory(ref op) => match op.transfer {
            Transfer::Load { to, .. } | Transfer::Atomic { to: Some(to), .. } => {
                (0..0, registers(to, op.size.div_ceil(4).into()))
            }
            _ => (0..0, 0..0),
        },
        Op::Rare(ref op) => match **op {
            RareOp::Fault(_) => (0..0, 0..0),
            RareOp::Clock { to } => (pair(to), 0..0),
            RareOp::ReadLane { to, .. } => (slots(to, 1), 0..0),
            RareOp::WriteLane { to, .. } | RareOp::Scatter { to, .. } => (0..0, registers(to, 1)),
            RareOp::Shuffle(ref op) => (slots(op.lanes_to, halves), registers(op.to, 1)),
            RareOp::MoveVector { .. } => (0..0, 0..register::COUNT as usize),
            RareOp::MoveScalar { .. } => (0..slot::ZERO.into(), 0..0),
            RareOp::BufferAddress(ref op) => (slots(op.lanes_to, halves), registers(op.to, 2)),
            RareOp::Product(ref op) => (0..0, registers(op.to, op.c.registers().into())),
            RareOp::Convert(ref op) => (0..0, op.results as usize..register::COUNT as usize),
            RareOp::Transpose(ref op) => (0..0, registers(op.to, 4)),
            RareOp::Formatted(ref op) => (0..0, registers(op.data, 4)),
        },
    };
    Written { scalars, vectors }
}
