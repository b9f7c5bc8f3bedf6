//! Lowers instructions to [`Op`]s.
//!
//! Modifiers, sub-word selects and cross-lane reads become steps of their own, through temporary
//! registers, so an operation only ever sees plain operands. A function here returns `None` for
//! what the simulator does not implement.

mod convert;
mod cross_lane;
mod matrix;
mod memory;
mod operand;
mod packed;
mod scalar;
mod transpose;
mod vector;

use std::collections::HashMap;

use crate::ErrorKind;
use crate::alu::{FloatMode, LANES, Operation, Pair};
use crate::check::waits::Effect;
use crate::error::{Fault, Step};
use crate::isa::operand::{AGPR, VGPR};
use crate::isa::{Fields, Instruction, Isa};
use crate::op::{Op, RareOp, Register, ScalarOp, Slot, Value, VectorOp, register, slot};

pub(crate) use scalar::flow;

/// What lowering needs to know of a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context {
    pub(crate) isa: Isa,
    pub(crate) entry: u64,
    /// Rows in a register: 1 in wave32, 2 in wave64.
    pub(crate) halves: usize,
    pub(crate) vgprs: u32,
    pub(crate) mode: FloatMode,
    pub(crate) ieee: bool,
    pub(crate) dx10_clamp: bool,
    pub(crate) fp16_overflow: bool,
}

#[derive(Debug)]
pub(crate) struct Lowering<'a> {
    context: &'a Context,
    pub(crate) ops: Vec<Op>,
    pub(crate) constants: Vec<Pair>,
    /// What the last instruction does to registers and wait counters.
    pub(crate) effects: Vec<Effect>,
    constant_registers: HashMap<u64, Register>,
    /// Which operands `s_set_gpr_idx_on` has made relative: three sources, then the destination.
    indexed: u8,
    address: u64,
    next_address: u64,
    literal: u32,
    next_register: Register,
    next_slot: Slot,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self {
            context,
            ops: Vec::new(),
            constants: Vec::new(),
            effects: Vec::new(),
            constant_registers: HashMap::new(),
            indexed: 0,
            address: 0,
            next_address: 0,
            literal: 0,
            next_register: 0,
            next_slot: 0,
        }
    }

    /// Appends the steps of one instruction. A branch comes last, with its target left open.
    pub(crate) fn instruction(&mut self, instruction: &Instruction, address: u64) -> Step {
        self.effects.clear();
        self.address = address;
        self.next_address = address.wrapping_add(instruction.size.into());
        self.literal = instruction.literal;
        self.next_register = register::TEMPORARIES;
        self.next_slot = slot::TEMPORARIES;
        let (first, opcode) = (self.ops.len(), instruction.opcode);
        let lowered = match &instruction.fields {
            Fields::Scalar(fields) => self.scalar(opcode, fields),
            Fields::ScalarMemory(fields) => self.scalar_memory(opcode, fields),
            Fields::Vector(fields) => self.vector(opcode, fields),
            Fields::Dual(x, y, y_opcode) => self.dual([opcode, y_opcode], [x, y]),
            Fields::Scaled(fields, scales) => self.mfma(opcode, fields, Some(scales)),
            Fields::Lds(fields) => self.lds(opcode, fields),
            Fields::Flat(fields) => self.flat(opcode, fields),
            Fields::Buffer(fields) => self.buffer(opcode, fields),
            Fields::Image => None,
        };
        let outcome = match lowered {
            Some(()) => self.check_allocation(),
            None => Err(Fault::new(
                ErrorKind::Unsupported,
                "is not implemented by the simulator, or not with these operands".into(),
            )),
        };
        if outcome.is_err() {
            self.ops.truncate(first);
            self.effects.clear();
        }
        outcome
    }

    fn check_allocation(&self) -> Step {
        let allocated = self.context.vgprs.min(256);
        for (first, count) in self.effects.iter().filter_map(Effect::registers) {
            let (bank, letter) = if first >= AGPR {
                (AGPR, 'a')
            } else {
                (VGPR, 'v')
            };
            if let Some(number) = first.checked_sub(bank)
                && u32::from(number + count) > allocated
            {
                let last = number + count - 1;
                let text = format!(
                    "uses {letter}{last}, but the kernel descriptor allocates {allocated} vector \
                     registers; raise `.amdhsa_next_free_vgpr`"
                );
                return Err(Fault::new(ErrorKind::Invalid, text));
            }
        }
        Ok(())
    }

    fn generation(&self) -> u8 {
        self.context.isa.generation
    }

    pub(crate) fn rare(&mut self, op: RareOp) {
        self.ops.push(Op::Rare(Box::new(op)));
    }

    /// A fresh pair of vector registers.
    fn temporary(&mut self) -> Register {
        self.next_register += 2;
        self.next_register - 2
    }

    /// A fresh pair of scalar slots.
    fn temporary_slot(&mut self) -> Slot {
        self.next_slot += 2;
        self.next_slot - 2
    }

    fn constant(&mut self, value: u64) -> Register {
        *self.constant_registers.entry(value).or_insert_with(|| {
            self.constants
                .push([[value as u32; LANES], [(value >> 32) as u32; LANES]]);
            register::CONSTANTS + self.constants.len() as Register - 1
        })
    }

    fn splat(&mut self, value: Value) -> Register {
        if let Some(constant) = value.as_constant() {
            return self.constant(constant);
        }
        let to = self.temporary();
        self.ops.push(Op::Splat { value, to });
        to
    }

    /// `operation` on all lanes, into `to`.
    fn vector_op(operation: &'static Operation, sources: &[Register], to: Register) -> VectorOp {
        VectorOp {
            operation,
            sources: std::array::from_fn(|i| sources.get(i).copied().unwrap_or(0)),
            splat: None,
            to,
            result_registers: operation.result.registers() as u8,
            bits: !0,
            lanes: slot::ALL_LANES,
            flags_from: slot::ZERO,
            flags_to: slot::SINK,
            negates: false,
            modes: FloatMode::relevant_to(operation),
        }
    }

    /// Computes a temporary in all lanes.
    fn compute(&mut self, name: &str, sources: &[Register]) -> Option<Register> {
        let to = self.temporary();
        self.ops.push(Op::Vector(Self::vector_op(
            Operation::find(name)?,
            sources,
            to,
        )));
        Some(to)
    }

    /// Like [`Self::compute`], where all sources but the first are constants.
    fn compute_with(&mut self, name: &str, first: Register, rest: &[u64]) -> Option<Register> {
        let mut sources = vec![first];
        sources.extend(rest.iter().map(|&value| self.constant(value)));
        self.compute(name, &sources)
    }

    /// Copies `bits` of a register in `lanes`.
    fn copy(&mut self, from: Register, to: Register, bits: u32, lanes: Slot) -> Option<()> {
        let op = Self::vector_op(Operation::find("mov_b32")?, &[from], to);
        self.ops.push(Op::Vector(VectorOp { bits, lanes, ..op }));
        Some(())
    }

    /// `operation` with no effect on SCC.
    fn scalar_op(operation: &'static Operation, sources: [Value; 2], to: [Slot; 2]) -> ScalarOp {
        ScalarOp {
            operation,
            sources,
            third: slot::ZERO,
            to,
            flag_to: slot::SINK,
            negates: false,
            nonzero_to: slot::SINK,
            modes: FloatMode::relevant_to(operation),
        }
    }

    fn compute_scalar(&mut self, name: &str, sources: [Value; 2]) -> Option<Value> {
        let to = self.temporary_slot();
        self.ops.push(Op::Scalar(Self::scalar_op(
            Operation::find(name)?,
            sources,
            [to, to + 1],
        )));
        Some(Value::slots(to, to + 1))
    }

    fn copy_scalar(&mut self, value: Value, to: [Slot; 2]) -> Option<()> {
        let op = Self::scalar_op(Operation::find("mov_b64")?, [value, Value::ZERO], to);
        self.ops.push(Op::Scalar(op));
        Some(())
    }

    /// A copy of `value` in slots that the rest of the instruction leaves alone.
    fn keep_scalar(&mut self, value: Value) -> Option<Value> {
        self.compute_scalar("mov_b64", [value, Value::ZERO])
    }

    /// `width` bits of a scalar, from bit `low` up.
    fn scalar_bits(&mut self, value: Value, low: u64, width: u64) -> Option<Value> {
        self.compute_scalar(
            "bfe_packed_u32",
            [value, Value::constant(width << 16 | low)],
        )
    }

    /// The lane mask that starts at `first`.
    fn mask(&self, first: Slot) -> Value {
        Value::slots(
            first,
            if self.context.halves == 2 {
                first + 1
            } else {
                slot::ZERO
            },
        )
    }
}
