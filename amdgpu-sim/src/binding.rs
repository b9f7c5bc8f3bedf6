//! Binds a routine's arithmetic steps to the functions that run them whole.

use crate::alu::{Function, Operands};
use crate::op::{Op, Register, ScalarOp, Slot, VectorOp, register, slot};
use crate::simd::{Level, Pair, Row};

/// Among [`Bound::obstacles`], for a step that has no function.
pub(crate) const UNBOUND: u16 = 1 << 8;

/// A step whose operands have been found to lie within a wave's registers and the constants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    pub(crate) function: Function,
    pub(crate) operands: Operands,
    /// The bits of the float mode that must be as usual.
    pub(crate) obstacles: u16,
    /// Whether it runs once for each half of a wave.
    pub(crate) is_vector: bool,
}

/// Vector instructions read these without crossing cache lines.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(crate) struct Aligned(pub(crate) Pair);

/// Offsets count from a file, or from a routine's `constants`, in that order of starts.
pub(crate) fn bind(op: &Op, constants: usize, level: Level) -> Bound {
    let bound = match op {
        Op::Scalar(op) => scalar(op),
        Op::Vector(op) => vector(op, constants, level),
        _ => None,
    };
    bound.unwrap_or(Bound {
        function: |_, _, _, _| {},
        operands: Operands::default(),
        obstacles: UNBOUND,
        is_vector: false,
    })
}

fn scalar(op: &ScalarOp) -> Option<Bound> {
    // A change of the mode must end a run of bound steps.
    let function = op.operation.scalar.filter(|_| op.to[0] != slot::MODE)?;
    let [a, b] = op.sources;
    Some(Bound {
        function,
        operands: Operands {
            slots: [a.slots, b.slots, [op.third, slot::ZERO]],
            constants: [a.constant, b.constant],
            result_slots: op.to,
            nonzero_to: op.nonzero_to,
            flags_from: slot::SCC,
            flags_to: op.flag_to,
            negation: op.negates.into(),
            ..Operands::default()
        },
        obstacles: 0,
        is_vector: false,
    })
}

fn vector(op: &VectorOp, constants: usize, level: Level) -> Option<Bound> {
    let function = op.operation.rows?.at(level)?;
    let in_file =
        |first: Register| (first < register::CONSTANTS).then(|| first * size_of::<Row>() as u32);
    // The mask of a wave's second half is in the next slot.
    if op.bits != !0 || [op.lanes, op.flags_from, op.flags_to].contains(&Slot::MAX) {
        return None;
    }
    let mut operands = Operands {
        result_offset: in_file(op.to)?,
        lanes: op.lanes,
        flags_from: op.flags_from,
        flags_to: op.flags_to,
        wants_flags: op.flags_to != slot::SINK,
        negation: u32::from(op.negates).wrapping_neg(),
        ..Operands::default()
    };
    if let Some((from, to)) = op.splat {
        operands.splat = (from, in_file(to)?);
    }
    for (i, source) in op.sources.into_iter().enumerate() {
        (operands.starts[i], operands.offsets[i]) = match source.checked_sub(register::CONSTANTS) {
            Some(index) if index as usize >= constants => return None,
            Some(index) => (1, index.checked_mul(size_of::<Aligned>() as u32)?),
            None => (0, in_file(source)?),
        };
    }
    Some(Bound {
        function,
        operands,
        obstacles: op.modes.into(),
        is_vector: true,
    })
}
