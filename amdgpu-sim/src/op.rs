//! The steps that instructions are lowered to, with their operands already bound.

use crate::alu::{Format, Operation};
use crate::error::Fault;
use crate::isa::Layout;

/// An index into a wave's scalar file. Registers keep their operand codes; the simulator's own
/// values take the codes of inline constants.
pub(crate) type Slot = u8;

pub(crate) mod slot {
    use super::Slot;
    use crate::isa::operand;

    pub(crate) const VCC: Slot = operand::VCC as Slot;
    pub(crate) const TTMP: Slot = operand::TTMP as Slot;
    pub(crate) const M0: Slot = operand::M0 as Slot;
    pub(crate) const EXEC: Slot = operand::EXEC as Slot;
    pub(crate) const SCC: Slot = operand::SCC as Slot;
    /// Pairs that always hold these masks.
    pub(crate) const ZERO: Slot = 128;
    pub(crate) const ALL_LANES: Slot = 130;
    pub(crate) const FIRST_LANE: Slot = 132;
    /// A pair that takes unwanted results.
    pub(crate) const SINK: Slot = 134;
    pub(crate) const FLAT_SCRATCH: Slot = 136;
    pub(crate) const MODE: Slot = 138;
    /// The upper halves of flat addresses in LDS and in scratch.
    pub(crate) const SHARED_APERTURE: Slot = 139;
    pub(crate) const PRIVATE_APERTURE: Slot = 140;
    /// From here on, values that live within one instruction.
    pub(crate) const TEMPORARIES: Slot = 142;
}

/// An index into a wave's vector file: VGPRs, AGPRs, then the simulator's own.
/// As a source, [`register::CONSTANTS`] and up name a routine's constants.
pub(crate) type Register = u32;

pub(crate) mod register {
    use super::Register;

    pub(crate) const ACCUMULATORS: Register = 256;
    /// Holds each lane's number.
    pub(crate) const LANE: Register = 512;
    pub(crate) const TEMPORARIES: Register = 514;
    pub(crate) const COUNT: Register = 600;
    pub(crate) const CONSTANTS: Register = COUNT - 1;
}

/// Two slots and a constant, of which the unused are zero, so that reading needs no branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub(crate) slots: [Slot; 2],
    pub(crate) constant: u64,
}

impl Value {
    pub(crate) const ZERO: Self = Self::constant(0);

    pub(crate) const fn constant(constant: u64) -> Self {
        Self {
            slots: [slot::ZERO; 2],
            constant,
        }
    }

    pub(crate) fn slots(low: Slot, high: Slot) -> Self {
        Self {
            slots: [low, high],
            constant: 0,
        }
    }

    pub(crate) fn slot(slot: Slot) -> Self {
        Self::slots(slot, slot::ZERO)
    }

    pub(crate) fn as_constant(self) -> Option<u64> {
        (self.slots == [slot::ZERO; 2]).then_some(self.constant)
    }
}

#[derive(Debug)]
#[repr(u8)]
pub(crate) enum Op {
    /// Starts a basic block, whose instructions it counts and checks for missing waits.
    Enter {
        block: u32,
        steps: u32,
    },
    Scalar(ScalarOp),
    Vector(VectorOp),
    /// Copies a scalar to every lane.
    Splat {
        value: Value,
        to: Register,
    },
    Memory(MemoryOp),
    ScalarLoad(ScalarLoad),
    /// Jumps if whether `tested` is zero equals `if_zero`.
    Branch {
        tested: [Slot; 2],
        if_zero: bool,
        target: u32,
    },
    SignalBarrier,
    Exit(Exit),
    Rare(Box<RareOp>),
}

/// Why a wave leaves the interpreter.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Exit {
    End,
    /// It is about to end on purpose, wherever the rest of its group is.
    Resign,
    /// It has used up its time slice.
    Yield,
    /// To the address in these slots.
    Jump([Slot; 2]),
    AwaitBarrier,
    /// The next step must follow all that earlier work-groups do.
    AwaitTurn,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScalarOp {
    pub(crate) operation: &'static Operation,
    pub(crate) sources: [Value; 2],
    /// Few operations have a third source, and none a wide one.
    pub(crate) third: Slot,
    pub(crate) to: [Slot; 2],
    pub(crate) flag_to: Slot,
    pub(crate) negates: bool,
    pub(crate) nonzero_to: Slot,
    /// The bits of the float mode that matter to it.
    pub(crate) modes: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct VectorOp {
    pub(crate) operation: &'static Operation,
    pub(crate) sources: [Register; 3],
    /// A scalar to copy to every lane of a source first, which saves a step of its own.
    pub(crate) splat: Option<(Slot, Register)>,
    pub(crate) to: Register,
    pub(crate) result_registers: u8,
    /// The bits of the destination that it writes.
    pub(crate) bits: u32,
    /// The mask of the lanes that take part.
    pub(crate) lanes: Slot,
    pub(crate) flags_from: Slot,
    pub(crate) flags_to: Slot,
    pub(crate) negates: bool,
    pub(crate) modes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// A 64-bit address in each lane, which may lie in an aperture.
    Flat,
    /// A 64-bit address in each lane.
    Global,
    /// A 64-bit base and a 32-bit offset in each lane.
    GlobalOffset,
    Lds,
    Scratch,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Transfer {
    Load {
        to: Register,
        signed: bool,
    },
    Store {
        from: Register,
    },
    Atomic {
        operation: &'static Operation,
        data: [Register; 2],
        to: Option<Register>,
        exchanges: bool,
    },
}

impl Transfer {
    pub(crate) fn atomic(
        operation: &'static Operation,
        data: [Register; 2],
        to: Option<Register>,
    ) -> Self {
        Self::Atomic {
            operation,
            data,
            to,
            exchanges: operation.name.contains("swap"),
        }
    }
}

/// Each lane accesses `size` bytes at the sum of `address`, `base` and `offset`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryOp {
    pub(crate) space: Space,
    pub(crate) transfer: Transfer,
    pub(crate) size: u8,
    pub(crate) address: Register,
    pub(crate) base: [Slot; 2],
    pub(crate) offset: i32,
    pub(crate) lanes: Slot,
    /// The instruction's distance from the kernel's entry.
    pub(crate) site: i32,
    pub(crate) facts: Facts,
}

/// What a routine's analyses have found out about an access, for the checks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    /// The pointer that its address surely comes from, by its number among the kernel's.
    pub(crate) origin: Option<u8>,
    /// Whether it looks meant to meet other waves' accesses, as that to a flag or a lock is.
    pub(crate) synchronises: bool,
    /// Whether it may learn that another wave has finished something, and may tell one so.
    pub(crate) acquires: bool,
    pub(crate) releases: bool,
    /// Whether it is the load or the store of an update such as `x += 1`, which no flag gets.
    pub(crate) modifies: bool,
    /// Whether it is a load whose value a selection may drop.
    pub(crate) may_be_discarded: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScalarLoad {
    pub(crate) base: Slot,
    /// Whether `base` is a buffer resource and not an address.
    pub(crate) buffer: bool,
    pub(crate) scalar_offset: Slot,
    pub(crate) offset: i32,
    pub(crate) size: u8,
    pub(crate) signed: bool,
    pub(crate) to: Slot,
    pub(crate) facts: Facts,
}

#[derive(Debug)]
pub(crate) enum RareOp {
    Fault(Fault),
    /// Reads the number of instructions that the work-group has run.
    Clock {
        to: [Slot; 2],
    },
    /// With no `lane`, reads the first active one.
    ReadLane {
        from: Register,
        lane: Option<Value>,
        to: Slot,
    },
    WriteLane {
        value: Value,
        lane: Value,
        to: Register,
    },
    Shuffle(Shuffle),
    /// Each active lane sends its value to the lane that `targets` names.
    Scatter {
        from: Register,
        targets: Register,
        to: Register,
    },
    /// Copies a register, with an index added to the numbers on either side.
    MoveVector {
        from: (Register, Value),
        to: (Register, Value),
        lanes: Slot,
    },
    MoveScalar {
        from: (Slot, Value),
        to: (Slot, Value),
    },
    BufferAddress(BufferAddress),
    Formatted(Formatted),
    Product(Box<Product>),
    Convert(Conversion),
    Transpose(Transposition),
}

/// Deals the elements of some registers to other lanes.
#[derive(Debug)]
pub(crate) struct Transposition {
    pub(crate) from: Register,
    pub(crate) to: Register,
    pub(crate) bits: usize,
    /// For each element of the result, in each lane, the lane and the element that it takes.
    pub(crate) sources: Vec<[u8; 2]>,
}

/// A matrix instruction: `a * b + c`, into registers that are laid out as `c` is.
#[derive(Debug)]
pub(crate) struct Product {
    pub(crate) a: MatrixOperand,
    pub(crate) b: MatrixOperand,
    pub(crate) c: MatrixOperand,
    pub(crate) to: Register,
    pub(crate) columns: usize,
    /// For a sparse `a`: a register, and the bit from which it has two for each element.
    pub(crate) indices: Option<(Register, usize)>,
    /// For `a` and `b`, a register with an exponent in each lane's low byte.
    pub(crate) scales: Option<[Register; 2]>,
    /// Whether sums saturate always, and whether they do if MODE says so.
    pub(crate) saturates: bool,
    pub(crate) saturates_by_mode: bool,
}

#[derive(Debug)]
pub(crate) struct MatrixOperand {
    pub(crate) first: Register,
    /// Whether `first` stands for all the registers.
    pub(crate) is_constant: bool,
    pub(crate) format: Format,
    pub(crate) layout: Layout,
    /// The bits from one element to the next, and those before the first.
    pub(crate) stride: usize,
    pub(crate) low: usize,
    /// For each lane, the lane that it reads.
    pub(crate) lanes: Option<[u8; 64]>,
    pub(crate) absolute: bool,
    /// Whether the even elements change sign, and whether the odd ones do.
    pub(crate) negated: [bool; 2],
    pub(crate) subnormals: Subnormals,
}

impl MatrixOperand {
    pub(crate) fn registers(&self) -> u16 {
        (self.layout.elements * self.stride / 32) as u16
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Subnormals {
    Kept,
    Flushed,
    ByMode,
}

/// Converts `count` elements in each lane, and packs them into temporaries.
#[derive(Debug)]
pub(crate) struct Conversion {
    pub(crate) from: Format,
    pub(crate) to: Format,
    pub(crate) count: usize,
    /// One operand, or two that give the elements in turn.
    pub(crate) sources: Vec<Register>,
    /// The random bits for stochastic rounding.
    pub(crate) seed: Option<Register>,
    /// A float whose exponent the narrower side is scaled by.
    pub(crate) scale: Option<Register>,
    pub(crate) results: Register,
}

/// Each lane takes the value of another, or zero if that one is missing or inactive.
#[derive(Debug)]
pub(crate) struct Shuffle {
    pub(crate) from: Register,
    pub(crate) pattern: Pattern,
    pub(crate) to: Register,
    pub(crate) fetch_inactive: bool,
    /// Whether lanes that found no value stay in the mask.
    pub(crate) bound_control: bool,
    pub(crate) enabled: u64,
    /// Takes the mask of the lanes that go on with the instruction.
    pub(crate) lanes_to: Slot,
}

/// For each lane, the lane that it reads. Numbers beyond the wave name none.
#[derive(Debug)]
pub(crate) enum Pattern {
    Fixed([u8; 64]),
    Computed(Register),
}

/// Turns an access through a buffer resource into flat addresses, and a mask of those in range.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BufferAddress {
    pub(crate) resource: Slot,
    pub(crate) index: Option<Register>,
    pub(crate) vector_offset: Register,
    pub(crate) scalar_offset: Value,
    pub(crate) offset: u32,
    pub(crate) size: u8,
    pub(crate) to: Register,
    pub(crate) lanes_to: Slot,
}

/// A buffer access that converts to or from four registers, one for each component.
#[derive(Debug)]
pub(crate) struct Formatted {
    pub(crate) address: BufferAddress,
    /// Replaces the resource's format.
    pub(crate) format: Option<u32>,
    pub(crate) data: Register,
    pub(crate) stores: bool,
    /// Whether the components have 16 bits.
    pub(crate) halves: bool,
}
