//! Finds which pointer argument each address comes from, so that an access may not land in another.
//!
//! A data-flow analysis follows the low word of each pointer through moves and additions. Anything
//! else, and any meeting of two origins, gives none. The work is done once, and costs a launch nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::written::written;
use crate::op::{
    Exit, Op, RareOp, Register, ScalarLoad, ScalarOp, Slot, Space, Value, VectorOp, register, slot,
};
use crate::simd::Pair;

/// The most pointers that are followed.
pub(crate) const MAX_POINTERS: usize = 32;

/// Where a kernel finds its pointers.
#[derive(Debug, Default)]
pub(crate) struct Pointers {
    /// The offset of each among the arguments.
    pub(crate) offsets: Vec<u32>,
    /// The register that starts with the arguments' address.
    pub(crate) kernarg: Option<Slot>,
    /// The registers that start with a word of the arguments, and its offset.
    pub(crate) preloaded: Vec<(Slot, u32)>,
}

/// A pointer's number, or one of the constants below.
type Origin = u8;
/// No lane has a value here.
const NOTHING: Origin = 253;
/// The address of the arguments.
const KERNARG: Origin = 254;
const UNKNOWN: Origin = 255;

fn pointer(origin: Origin) -> Option<u8> {
    (usize::from(origin) < MAX_POINTERS).then_some(origin)
}

fn either(a: Origin, b: Origin) -> Origin {
    match (a, b) {
        (NOTHING, other) | (other, NOTHING) => other,
        _ if a == b => a,
        _ => UNKNOWN,
    }
}

impl Pointers {
    fn at(&self, offset: i64) -> Origin {
        let mut offsets = self.offsets.iter().take(MAX_POINTERS);
        let number = offsets.position(|&other| i64::from(other) == offset);
        number.map_or(UNKNOWN, |number| number as Origin)
    }
}

#[derive(Clone, PartialEq, Eq)]
struct State {
    scalars: [Origin; 256],
    /// A write leaves the lanes outside EXEC alone, so they have origins of their own.
    active: [Origin; register::COUNT as usize],
    inactive: [Origin; register::COUNT as usize],
}

struct Analysis<'a> {
    pointers: &'a Pointers,
    constants: &'a [Pair],
    halves: usize,
    /// The pointers that are subtracted from something else. Adding the difference back reaches that.
    subtracted: u32,
}

/// Sets the origin of each access. The first entry is the kernel's, and calls return to the others.
pub(crate) fn assign(
    ops: &mut [Op],
    constants: &[Pair],
    entries: &[(u64, u32)],
    pointers: &Pointers,
    halves: usize,
) {
    if pointers.offsets.is_empty() {
        return;
    }
    let mut analysis = Analysis {
        pointers,
        constants,
        halves,
        subtracted: 0,
    };
    let mut states = BTreeMap::new();
    for (index, &(_, step)) in entries.iter().enumerate() {
        let state = match index {
            0 => State::at_start(pointers),
            _ => State::UNKNOWN,
        };
        states.insert(step as usize, state);
    }
    let mut open: BTreeSet<_> = states.keys().copied().collect();
    while let Some(first) = open.pop_first() {
        let mut state = states[&first].clone();
        for next in analysis.block(ops, first, &mut state) {
            let has_changed = match states.get_mut(&next) {
                Some(known) => known.include(&state),
                None => states.insert(next, state.clone()).is_none(),
            };
            if has_changed {
                open.insert(next);
            }
        }
    }
    for op in ops {
        let facts = match op {
            Op::Memory(op) => &mut op.facts,
            Op::ScalarLoad(op) => &mut op.facts,
            _ => continue,
        };
        facts
            .origin
            .take_if(|it| analysis.subtracted >> *it & 1 != 0);
    }
}

impl State {
    const UNKNOWN: Self = Self {
        scalars: [UNKNOWN; _],
        active: [UNKNOWN; _],
        inactive: [UNKNOWN; _],
    };

    fn at_start(pointers: &Pointers) -> Self {
        let mut state = Self {
            inactive: [NOTHING; _],
            ..Self::UNKNOWN
        };
        if let Some(slot) = pointers.kernarg {
            state.scalars[usize::from(slot)] = KERNARG;
        }
        for &(slot, offset) in &pointers.preloaded {
            state.scalars[usize::from(slot)] = pointers.at(offset.into());
        }
        state
    }

    /// Adds another path's origins, and tells whether that changed any.
    fn include(&mut self, other: &Self) -> bool {
        let before = self.clone();
        merge(&mut self.scalars, &other.scalars);
        merge(&mut self.active, &other.active);
        merge(&mut self.inactive, &other.inactive);
        *self != before
    }

    fn scalar(&self, slot: Slot) -> Origin {
        self.scalars[usize::from(slot)]
    }

    fn value(&self, value: &Value) -> [Origin; 2] {
        value.slots.map(|slot| self.scalar(slot))
    }

    fn vector(&self, register: Register) -> Origin {
        let origin = self.active.get(register as usize);
        origin.copied().unwrap_or(UNKNOWN)
    }

    fn write(&mut self, register: usize, origin: Origin, lanes: Slot) {
        let (active, inactive) = (&mut self.active[register], &mut self.inactive[register]);
        match lanes {
            slot::EXEC => *active = origin,
            slot::ALL_LANES => (*active, *inactive) = (origin, origin),
            _ => (*active, *inactive) = (either(*active, origin), either(*inactive, origin)),
        }
    }
}

fn merge(into: &mut [Origin], from: &[Origin]) {
    for (into, &from) in into.iter_mut().zip(from) {
        *into = either(*into, from);
    }
}

/// The origin of a sum, if just one term has one.
fn sum(terms: &[Origin]) -> Origin {
    let mut pointers = terms.iter().copied().filter_map(pointer);
    match (pointers.next(), pointers.next()) {
        (Some(only), None) => only,
        _ => UNKNOWN,
    }
}

/// Whether a step that writes EXEC can only turn lanes off.
fn narrows(op: &Op) -> bool {
    match op {
        Op::Vector(op) => op.lanes == slot::EXEC,
        Op::Scalar(op) if op.to[0] == slot::EXEC => {
            let [first, second] = op.sources.map(|source| source.slots[0] == slot::EXEC);
            match op.operation.name {
                "and_b32" | "and_b64" => first || second,
                "andn2_b32" | "andn2_b64" | "mov_b32" | "mov_b64" => first,
                _ => false,
            }
        }
        _ => false,
    }
}

impl Analysis<'_> {
    /// Runs the basic block at `first`, and gives the steps that may come next.
    fn block(&mut self, ops: &mut [Op], first: usize, state: &mut State) -> Vec<usize> {
        for (step, op) in ops.iter_mut().enumerate().skip(first) {
            match *op {
                Op::Enter { .. } if step > first => return vec![step],
                Op::Branch { tested, target, .. } if tested == [slot::ZERO; 2] => {
                    return vec![target as usize];
                }
                Op::Branch { target, .. } => return vec![target as usize, step + 1],
                Op::Exit(Exit::End | Exit::Jump(_)) => break,
                _ => self.step(op, state),
            }
        }
        Vec::new()
    }

    fn step(&mut self, op: &mut Op, state: &mut State) {
        // The origins of the words written, as far as any has one, and the lanes that get them.
        let mut scalars = [UNKNOWN; 16];
        let (mut vectors, mut lanes) = ([UNKNOWN; 2], slot::EXEC);
        match op {
            Op::Scalar(op) => scalars[..2].copy_from_slice(&self.scalar(op, state)),
            Op::Vector(op) => (vectors, lanes) = (self.vector(op, state), op.lanes),
            Op::Splat { value, .. } => (vectors, lanes) = (state.value(value), slot::ALL_LANES),
            Op::ScalarLoad(op) => {
                op.facts.origin = pointer(state.scalar(op.base));
                scalars = self.loaded(op, state);
            }
            Op::Memory(op) => {
                op.facts.origin = match op.space {
                    Space::Flat | Space::Global => pointer(state.vector(op.address)),
                    Space::GlobalOffset => pointer(state.scalar(op.base[0])),
                    Space::Lds | Space::Scratch => None,
                };
                lanes = op.lanes;
            }
            Op::Rare(op) => {
                lanes = slot::ALL_LANES;
                match **op {
                    RareOp::ReadLane {
                        from, lane: None, ..
                    } => scalars[0] = state.vector(from),
                    RareOp::BufferAddress(ref op) => vectors[0] = state.scalar(op.resource),
                    _ => {}
                }
            }
            Op::Enter { .. } | Op::Branch { .. } | Op::SignalBarrier | Op::Exit(_) => {}
        }
        let written = written(op, self.halves);
        for (i, register) in written.vectors.enumerate() {
            state.write(register, vectors.get(i).copied().unwrap_or(UNKNOWN), lanes);
        }
        for (i, slot) in written.scalars.clone().enumerate() {
            state.scalars[slot] = scalars.get(i).copied().unwrap_or(UNKNOWN);
        }
        let exec = usize::from(slot::EXEC);
        if written.scalars.contains(&exec) || written.scalars.contains(&(exec + 1)) {
            merge(&mut state.inactive, &state.active);
            if !narrows(op) {
                state.active = state.inactive;
            }
        }
    }

    fn loaded(&self, op: &ScalarLoad, state: &State) -> [Origin; 16] {
        if state.scalar(op.base) != KERNARG || op.scalar_offset != slot::ZERO || op.size < 4 {
            return [UNKNOWN; _];
        }
        std::array::from_fn(|word| self.pointers.at(i64::from(op.offset) + 4 * word as i64))
    }

    fn scalar(&mut self, op: &ScalarOp, state: &State) -> [Origin; 2] {
        let [a, b] = op.sources.each_ref().map(|source| state.value(source));
        self.result(op.operation.name, [a, b, [UNKNOWN; 2]])
    }

    fn vector(&mut self, op: &VectorOp, state: &mut State) -> [Origin; 2] {
        if let Some((slot, to)) = op.splat {
            state.write(to as usize, state.scalar(slot), slot::ALL_LANES);
        }
        let [a, b, c] = (op.sources).map(|first| [state.vector(first), state.vector(first + 1)]);
        let constant = op.sources[1].checked_sub(register::CONSTANTS);
        let is_unshifted = constant.is_some_and(|index| self.constants[index as usize][0][0] == 0);
        match op.operation.name {
            _ if op.bits != !0 => [UNKNOWN; 2],
            "lshl_add_u64" if is_unshifted => [sum(&[a[0], c[0]]), UNKNOWN],
            name => self.result(name, [a, b, c]),
        }
    }

    fn result(&mut self, operation: &str, [a, b, c]: [[Origin; 2]; 3]) -> [Origin; 2] {
        let low = match operation {
            "mov_b32" | "mov_b64" => return a,
            "cndmask_b32" | "cndmask_b64" => return [either(a[0], b[0]), either(a[1], b[1])],
            "add_u32" | "add_i32" | "add_co_u32" | "add_co_i32" | "add_u64" => sum(&[a[0], b[0]]),
            "mad_u64_u32" | "mad_i64_i32" | "lshl_add_u64" => match sum(&[a[0], b[0], c[0]]) {
                origin if origin == c[0] => origin,
                _ => UNKNOWN,
            },
            "sub_u32" | "sub_i32" | "sub_co_u32" | "sub_co_i32" | "sub_u64" => {
                match pointer(b[0]) {
                    None => sum(&[a[0]]),
                    Some(number) => {
                        self.subtracted |= u32::from(a[0] != b[0]) << number;
                        UNKNOWN
                    }
                }
            }
            _ => UNKNOWN,
        };
        [low, UNKNOWN]
    }
}
