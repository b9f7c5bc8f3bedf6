//! A wave's registers.

use crate::check::waits;
use crate::op::{Register, Slot, Value, register, slot};
use crate::simd::{LANES, Pair, Portable, Row, Simd};

/// Fills whatever nothing has set: a NaN as a float, and an address that leads nowhere.
pub(crate) const JUNK: u32 = 0x7fba_dbad;

/// The vector registers of 32 lanes.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub(super) struct File(pub(super) [Row; register::COUNT as usize]);

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Scalars(pub(super) [u32; 256]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Running,
    AtBarrier,
    Ended,
}

#[derive(Debug)]
pub(super) struct Wave {
    pub(super) scalars: Scalars,
    /// One file for each 32 lanes.
    pub(super) files: Vec<File>,
    /// Each lane's private memory, one after the other.
    pub(super) scratch: Vec<u32>,
    /// Its number within the work-group.
    pub(super) index: usize,
    /// Its routine, among those that its worker has met, and its next step there.
    pub(super) routine: usize,
    pub(super) step: usize,
    pub(super) status: Status,
    pub(super) pending_loads: waits::State,
    /// How many barriers it has signalled, and how many it has begun to wait for.
    pub(super) signalled: u64,
    pub(super) awaited: u64,
    /// Whether it has written memory that others can see since its last barrier.
    pub(super) has_written: bool,
    /// The lanes' IDs along each axis, and the shape of the group that they were computed for.
    pub(super) ids: [[Row; 3]; 2],
    pub(super) ids_for: ([u32; 3], usize),
    /// Exists from its first load of unwritten memory.
    pub(super) twin: Option<Box<Twin>>,
}

/// A wave as it would be if unwritten memory held zeros.
#[derive(Debug)]
pub(super) struct Twin {
    pub(super) wave: Wave,
    /// The last load that gave the two different values, and its address if that was global.
    pub(super) site: i32,
    pub(super) address: Option<u64>,
}

impl Wave {
    pub(super) fn new(index: usize) -> Self {
        Self {
            scalars: Scalars([0; _]),
            files: Vec::new(),
            scratch: Vec::new(),
            index,
            routine: 0,
            step: 0,
            status: Status::Ended,
            pending_loads: 0,
            signalled: 0,
            awaited: 0,
            has_written: false,
            ids: [[[0; LANES]; 3]; 2],
            ids_for: ([0; 3], 0),
            twin: None,
        }
    }

    #[inline(never)]
    pub(super) fn add_file(&mut self) {
        let first = self.files.len() * LANES;
        let mut file = File([[0; LANES]; _]);
        file.0[register::LANE as usize] = std::array::from_fn(|lane| (first + lane) as u32);
        self.files.reserve_exact(1);
        self.files.push(file);
    }

    /// The first active lane, or lane 0 if there is none.
    pub(super) fn first_lane(&self, halves: usize) -> usize {
        self.scalars.mask(slot::EXEC, halves).trailing_zeros() as usize % 64
    }
}

impl Scalars {
    #[inline(always)]
    pub(super) fn get(&self, slot: Slot) -> u32 {
        self.0[usize::from(slot)]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, slot: Slot, value: u32) {
        self.0[usize::from(slot)] = value;
    }

    #[inline(always)]
    pub(super) fn pair(&self, [low, high]: [Slot; 2]) -> u64 {
        u64::from(self.get(low)) | u64::from(self.get(high)) << 32
    }

    #[inline(always)]
    pub(super) fn set_pair(&mut self, [low, high]: [Slot; 2], value: u64) {
        self.set(low, value as u32);
        self.set(high, (value >> 32) as u32);
    }

    #[inline(always)]
    pub(super) fn value(&self, value: &Value) -> u64 {
        self.pair(value.slots) | value.constant
    }

    /// The part of the mask at `first` that is for one half of the wave.
    #[inline(always)]
    pub(super) fn half(&self, first: Slot, half: usize) -> u32 {
        self.get(first.wrapping_add(half as Slot))
    }

    #[inline(always)]
    pub(super) fn set_half(&mut self, first: Slot, half: usize, mask: u32) {
        self.set(first.wrapping_add(half as Slot), mask);
    }

    pub(super) fn mask(&self, first: Slot, halves: usize) -> u64 {
        self.pair([first, if halves == 2 { first + 1 } else { slot::ZERO }])
    }
}

impl File {
    /// A source operand: a register and the next, or a constant.
    #[inline(always)]
    pub(super) fn source<'a>(&'a self, register: Register, constants: &'a [Pair]) -> &'a Pair {
        let index = register as usize;
        if register < register::CONSTANTS
            && let Ok(pair) = self.0[index..index + 2].try_into()
        {
            pair
        } else {
            &constants[index - register::CONSTANTS as usize]
        }
    }

    #[inline(always)]
    pub(super) fn row(&mut self, register: Register) -> &mut Row {
        &mut self.0[register as usize]
    }

    /// Writes `bits` of `lanes`, and leaves the rest.
    #[inline(always)]
    pub(super) fn write(&mut self, register: Register, values: &Row, lanes: u32, bits: u32) {
        let row = self.row(register);
        let mut new = *values;
        if bits != !0 {
            for (new, old) in new.iter_mut().zip(&*row) {
                *new = *new & bits | old & !bits;
            }
        }
        *row = match lanes {
            u32::MAX => new,
            _ => Portable.blend(lanes, &new, row),
        };
    }
}
