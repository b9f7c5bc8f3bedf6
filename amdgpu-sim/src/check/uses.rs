//! What the steps after a load do with its address and its value.

use super::written::written;
use crate::op::{Exit, MemoryOp, Op, Transfer, register, slot};

/// The most steps after a load that are looked at.
const REACH: usize = 96;

/// The step that next writes what the load at `step` reads, and whether the same lanes surely get there.
pub(super) fn next_write(ops: &[Op], step: usize, halves: usize) -> Option<(usize, bool)> {
    let Op::Memory(load) = &ops[step] else {
        return None;
    };
    let place = |op: &MemoryOp| (op.space, op.address, op.base, op.offset, op.size);
    let mut is_sure = true;
    for (later, op) in ops.iter().enumerate().skip(step).take(REACH) {
        match op {
            Op::Memory(op)
                if place(op) == place(load) && !matches!(op.transfer, Transfer::Load { .. }) =>
            {
                return Some((later, is_sure));
            }
            Op::Exit(Exit::AwaitBarrier | Exit::End) => break,
            Op::Branch { .. } | Op::Exit(_) => is_sure = false,
            _ => {}
        }
        let written = written(op, halves);
        if written.changes_address(load) {
            break;
        }
        is_sure &= !written.scalars.contains(&slot::EXEC.into());
    }
    None
}

/// Whether a selection by some other value may drop what the load at `step` gives. A compiler
/// turns `c ? variable : 0` into that, so the load also runs where the source has none.
pub(super) fn may_be_discarded(ops: &[Op], step: usize, halves: usize) -> bool {
    // The registers that hold something computed from the load.
    let (mut vectors, mut scalars) = ([false; register::COUNT as usize], [false; 256]);
    vectors[written(&ops[step], halves).vectors].fill(true);
    for op in ops[step + 1..].iter().take(REACH) {
        let depends = match op {
            Op::Vector(op) => {
                let mut sources = op.sources.iter().take(op.operation.sources.len());
                let takes_it = sources.any(|&first| vectors.get(first as usize) == Some(&true));
                let is_steered = scalars[usize::from(op.flags_from)];
                if takes_it && !is_steered && op.operation.name.starts_with("cndmask") {
                    return true;
                }
                takes_it || is_steered
            }
            Op::Scalar(op) => (op.sources.iter()).any(|it| scalars[usize::from(it.slots[0])]),
            Op::Enter { .. } | Op::Branch { .. } | Op::Exit(_) => break,
            _ => false,
        };
        let written = written(op, halves);
        vectors[written.vectors].fill(depends);
        scalars[written.scalars].fill(depends);
    }
    false
}
