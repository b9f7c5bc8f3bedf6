//! Finds the accesses by which waves may synchronise.
//!
//! An atomic load or store is a plain one in machine code, apart from cache bits in global memory.
//! So a load also counts if a loop repeats it at one address, or if an atomic follows it there.
//! A wrong guess only hides races.

use super::uses::{may_be_discarded, next_write};
use super::written::written;
use crate::op::{Exit, Op, Space, Transfer};

/// The most steps in a loop that waits for a flag.
const MAX_LOOP: usize = 256;
/// The bytes in the widest atomic that a compiler makes.
pub(super) const MAX_ATOMIC: u8 = 8;

/// Notes that the instruction behind `ops` bypasses a cache. Its size does not matter: rocPRIM
/// keeps a flag and its value in 16 bytes.
pub(crate) fn mark_coherent(ops: &mut [Op]) {
    for op in ops {
        match op {
            Op::Memory(op) if !matches!(op.space, Space::Lds | Space::Scratch) => {
                op.facts.synchronises = true;
            }
            Op::ScalarLoad(op) => op.facts.synchronises = true,
            _ => {}
        }
    }
}

/// Gives each access its role, and tells whether any load may wait for another wave.
pub(crate) fn assign(ops: &mut [Op], halves: usize) -> bool {
    for step in 0..ops.len() {
        mark_by_uses(ops, step, halves);
    }
    for end in 0..ops.len() {
        if let Op::Branch { target, .. } = ops[end]
            && let Some(body) = ops.get_mut(target as usize..end)
            && body.len() <= MAX_LOOP
        {
            mark_repeated_loads(body, halves);
        }
    }
    let (mut polls, mut acquires_globally) = (false, false);
    for op in ops.iter_mut() {
        match op {
            Op::Memory(op) if op.space != Space::Scratch => {
                match op.transfer {
                    Transfer::Load { .. } => {
                        op.facts.acquires = op.facts.synchronises;
                        polls |= op.facts.acquires;
                    }
                    Transfer::Store { .. } => {}
                    Transfer::Atomic { to, exchanges, .. } => {
                        op.facts.acquires = to.is_some();
                        op.facts.synchronises = to.is_some() || exchanges;
                        op.facts.releases = true;
                    }
                }
                acquires_globally |= op.facts.acquires && op.space != Space::Lds;
            }
            Op::ScalarLoad(op) => {
                op.facts.acquires = op.facts.synchronises;
                polls |= op.facts.acquires;
                acquires_globally |= op.facts.acquires;
            }
            _ => {}
        }
    }
    for op in ops {
        if let Op::Memory(op) = op
            && matches!(op.transfer, Transfer::Store { .. })
        {
            op.facts.releases = match op.space {
                Space::Scratch => false,
                Space::Lds => op.size <= MAX_ATOMIC,
                Space::Flat => true,
                Space::Global | Space::GlobalOffset => acquires_globally || op.facts.synchronises,
            };
        }
    }
    polls
}

/// Marks a load, and the store that completes it, by what the following steps do.
fn mark_by_uses(ops: &mut [Op], step: usize, halves: usize) {
    let Op::Memory(mut load) = ops[step] else {
        return;
    };
    if load.space == Space::Scratch || !matches!(load.transfer, Transfer::Load { .. }) {
        return;
    }
    load.facts.may_be_discarded = may_be_discarded(ops, step, halves);
    if let Some((later, is_sure)) = next_write(ops, step, halves)
        && let Op::Memory(write) = &mut ops[later]
    {
        match write.transfer {
            // A test that may save the atomic, or the first guess of a compare-and-swap.
            Transfer::Atomic { .. } => load.facts.synchronises = true,
            _ if is_sure => (load.facts.modifies, write.facts.modifies) = (true, true),
            _ => {}
        }
    }
    ops[step] = Op::Memory(load);
}

/// Marks the loads of a loop whose addresses it does not change, unless it has a barrier.
fn mark_repeated_loads(body: &mut [Op], halves: usize) {
    if (body.iter()).any(|op| matches!(op, Op::Exit(Exit::AwaitBarrier))) {
        return;
    }
    let changes: Vec<_> = body.iter().map(|op| written(op, halves)).collect();
    for op in body {
        if let Op::Memory(op) = op
            && matches!(op.transfer, Transfer::Load { .. })
            && op.size <= MAX_ATOMIC
            && op.space != Space::Scratch
            && !op.facts.modifies
            && !changes.iter().any(|change| change.changes_address(op))
        {
            op.facts.synchronises = true;
        }
    }
}
