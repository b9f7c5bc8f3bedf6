//! Scalar ALU instructions and program control.

use super::Lowering;
use crate::ErrorKind;
use crate::alu::{Operation, Type};
use crate::bits::bits;
use crate::check::waits::{Counter, Effect};
use crate::error::Fault;
use crate::isa::operand::{EXEC, LITERAL, M0, NULL, SCC, VCC};
use crate::isa::{Fields, Flag, Instruction, Opcode, Scalar};
use crate::op::{Exit, Op, RareOp, ScalarOp, Slot, Value, slot};

/// Where control can go after an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flow {
    pub(crate) target: Option<u64>,
    /// Whether the next instruction can run, at once or after a return.
    pub(crate) continues: bool,
    pub(crate) calls: bool,
}

pub(crate) fn flow(instruction: &Instruction, address: u64) -> Flow {
    let (name, immediate) = match instruction.fields {
        Fields::Scalar(fields) => (instruction.opcode.name, fields.immediate),
        _ => ("", None),
    };
    let jumps = matches!(name, "branch" | "call") || condition(name).is_some();
    let distance = immediate
        .filter(|_| jumps)
        .map(|words| 4 + 4 * i64::from(words as i16));
    Flow {
        target: distance.map(|distance| address.wrapping_add_signed(distance)),
        continues: !matches!(name, "branch" | "endpgm" | "setpc" | "code_end"),
        calls: matches!(name, "call" | "swappc"),
    }
}

/// What a branch tests, and whether it is taken on zero.
fn condition(name: &str) -> Option<(u16, bool)> {
    Some(match name.strip_prefix("cbranch_")? {
        "scc0" => (SCC, true),
        "scc1" => (SCC, false),
        "vccz" => (VCC, true),
        "vccnz" => (VCC, false),
        "execz" => (EXEC, true),
        "execnz" => (EXEC, false),
        _ => return None,
    })
}

/// Hardware registers, as `s_getreg` numbers them.
const MODE: u32 = 1;
const MEMORY_BASES: u32 = 15;

const DEBUG_TRAP: u32 = 3;
const MESSAGE_FREE_VGPRS: u32 = 3;
const MESSAGE_GET_REALTIME: u16 = 131;
/// The inline constant -1.
const WORKGROUP_BARRIER: u16 = 193;

impl Lowering<'_> {
    pub(super) fn scalar(&mut self, opcode: &Opcode, fields: &Scalar) -> Option<()> {
        if let Some(operation) = opcode.operation {
            return self.scalar_alu(opcode, operation, fields);
        }
        if let Some((code, if_zero)) = condition(opcode.name) {
            let tested = self.scalar_source(code, self.mask_type())?.slots;
            self.ops.push(Op::Branch {
                tested,
                if_zero,
                target: 0,
            });
            return Some(());
        }
        let Scalar {
            destination,
            sources: [source, second],
            ..
        } = *fields;
        let immediate = u32::from(fields.immediate.unwrap_or(0));
        let sized = if opcode.size == 8 {
            Type::U64
        } else {
            Type::U32
        };
        match opcode.name {
            "nop" => {}
            "endpgm" => self.ops.push(Op::Exit(Exit::End)),
            // `amdgpu-build` puts this before the `s_endpgm` of a failed assertion.
            "sleep" if immediate == 0 => self.ops.push(Op::Exit(Exit::Resign)),
            "sleep" => {}
            "branch" => self.jump(),
            "getpc" => self.save_next_address(destination)?,
            "call" => {
                self.save_next_address(destination)?;
                self.jump();
            }
            "setpc" | "swappc" => {
                let target = self.scalar_source(source, Type::U64)?;
                let target = self.keep_scalar(target)?;
                if opcode.name == "swappc" {
                    self.save_next_address(destination)?;
                }
                self.ops.push(Op::Exit(Exit::Jump(target.slots)));
            }
            "barrier" => self
                .ops
                .extend([Op::SignalBarrier, Op::Exit(Exit::AwaitBarrier)]),
            "barrier_signal" if source == WORKGROUP_BARRIER => self.ops.push(Op::SignalBarrier),
            "barrier_wait" if immediate == 0xffff => self.ops.push(Op::Exit(Exit::AwaitBarrier)),
            // With no debugger attached, a debug trap returns at once.
            "trap" if immediate == DEBUG_TRAP => {}
            "trap" => {
                let text =
                    format!("raises trap {immediate}, as a failed assertion or `abort` does");
                self.rare(RareOp::Fault(*Fault::new(ErrorKind::Trap, text)));
            }
            "code_end" => {
                let text = "marks the end of the code; the kernel lacks an `s_endpgm`";
                self.rare(RareOp::Fault(*Fault::new(ErrorKind::Invalid, text.into())));
            }
            "sendmsg" if immediate == MESSAGE_FREE_VGPRS && self.generation() >= 11 => {}
            "sendmsg_rtn" if source == MESSAGE_GET_REALTIME => {
                let to = self.scalar_destination(destination, sized)?;
                self.rare(RareOp::Clock { to });
            }
            "round_mode" => self.set_bits(slot::MODE, 0, 4, Value::constant(immediate.into()))?,
            "denorm_mode" => self.set_bits(slot::MODE, 4, 4, Value::constant(immediate.into()))?,
            "getreg" => self.get_register(immediate, destination)?,
            "setreg" => self.set_register(immediate, destination)?,
            "setreg_imm32" => self.set_register(immediate, LITERAL)?,
            "set_gpr_idx_on" | "set_gpr_idx_idx" => {
                let index = self.scalar_source(source, Type::U32)?;
                self.set_bits(slot::M0, 0, 8, index)?;
                if opcode.name == "set_gpr_idx_on" {
                    self.index_operands(second.into())?;
                }
            }
            "set_gpr_idx_mode" => self.index_operands(immediate)?,
            "set_gpr_idx_off" => self.indexed = 0,
            "movrels" | "movreld" | "movrelsd_2" => {
                self.move_relative(opcode.name, sized, fields)?
            }
            // A count in a register cannot be known here, so take it to be zero.
            name => self.wait(name, if destination == NULL { immediate } else { 0 })?,
        }
        Some(())
    }

    pub(crate) fn jump(&mut self) {
        self.ops.push(Op::Branch {
            tested: [slot::ZERO; 2],
            if_zero: true,
            target: 0,
        });
    }

    fn save_next_address(&mut self, destination: u16) -> Option<()> {
        let to = self.scalar_destination(destination, Type::U64)?;
        self.copy_scalar(Value::constant(self.next_address), to)
    }

    fn scalar_alu(
        &mut self,
        opcode: &Opcode,
        operation: &'static Operation,
        fields: &Scalar,
    ) -> Option<()> {
        let mut codes = [fields.sources[0], fields.sources[1], NULL];
        if let Some(immediate) = fields.immediate {
            let unsigned = opcode.mnemonic.ends_with("u32");
            self.literal = if unsigned {
                immediate.into()
            } else {
                immediate as i16 as u32
            };
            codes[0] = LITERAL;
        }
        if opcode.has(Flag::Updates) {
            codes = [fields.destination, codes[0], NULL];
        } else if opcode.has(Flag::WritesExec) {
            codes[1] = EXEC;
        }
        arrange(opcode, &mut codes, fields.destination, LITERAL);
        let operation = self.in_mode(opcode, operation)?;
        let mut values = [Value::ZERO; 3];
        for ((value, code), &of) in values.iter_mut().zip(codes).zip(operation.sources) {
            *value = self.scalar_source(code, of)?;
        }
        if values[2].constant != 0 {
            values[2] = self.keep_scalar(values[2])?;
        }
        let to = self.scalar_destination(fields.destination, operation.result)?;
        let scc_if = |sets| if sets { slot::SCC } else { slot::SINK };
        let mut op = ScalarOp {
            third: values[2].slots[0],
            flag_to: scc_if(operation.has_flag),
            negates: opcode.has(Flag::Negated),
            nonzero_to: scc_if(opcode.has(Flag::NonZero)),
            ..Self::scalar_op(operation, [values[0], values[1]], to)
        };
        if !opcode.has(Flag::WritesExec) {
            self.ops.push(Op::Scalar(op));
            return Some(());
        }
        let exec = self.scalar_source(EXEC, operation.result)?;
        let kept = if opcode.has(Flag::SavesExec) {
            self.keep_scalar(exec)?
        } else {
            exec
        };
        op.to = self.scalar_destination(EXEC, operation.result)?;
        self.ops.push(Op::Scalar(op));
        self.copy_scalar(kept, to)
    }

    /// The variant of `operation` for the kernel's treatment of NaN.
    pub(super) fn in_mode(
        &self,
        opcode: &Opcode,
        operation: &'static Operation,
    ) -> Option<&'static Operation> {
        if opcode.has(Flag::Ieee) && !self.context.ieee {
            return Operation::find(&operation.name.replace('_', "_num_"));
        }
        Some(operation)
    }

    fn wait(&mut self, name: &str, counts: u32) -> Option<()> {
        let (loads, lds, scalar) = match name {
            "waitcnt" => {
                let (loads, lgkm) = match self.generation() {
                    8 => (bits(counts, 0, 4), bits(counts, 8, 4)),
                    9 => (
                        bits(counts, 0, 4) + 16 * bits(counts, 14, 2),
                        bits(counts, 8, 4),
                    ),
                    10 => (
                        bits(counts, 0, 4) + 16 * bits(counts, 14, 2),
                        bits(counts, 8, 6),
                    ),
                    11 => (bits(counts, 10, 6), bits(counts, 4, 6)),
                    _ => (0, 0),
                };
                (Some(loads), Some(lgkm), Some(lgkm))
            }
            "waitcnt_lgkmcnt" => (None, Some(counts), Some(counts)),
            "wait_loadcnt" => (Some(counts), None, None),
            "wait_dscnt" => (None, Some(counts), None),
            "wait_kmcnt" => (None, None, Some(counts)),
            "wait_loadcnt_dscnt" => (Some(counts >> 8), Some(counts), None),
            "wait_idle" => (Some(0), Some(0), Some(0)),
            _ => return None,
        };
        for (counter, left) in [
            (Counter::Vector, loads),
            (Counter::Lds, lds),
            (Counter::Scalar, scalar),
        ] {
            self.effects.extend(left.map(|left| Effect::Wait {
                counter,
                left: left as u8 & 63,
            }));
        }
        Some(())
    }

    fn index_operands(&mut self, which: u32) -> Option<()> {
        self.indexed = which as u8 & 15;
        self.set_bits(slot::M0, 12, 4, Value::constant(which.into()))
    }

    /// What a relative move adds to its source's and its destination's number.
    pub(super) fn relative_indices(&mut self, name: &str) -> Option<[Value; 2]> {
        let m0 = self.scalar_source(M0, Type::U32)?;
        Some(match name {
            "movrels" => [m0, Value::ZERO],
            "movreld" => [Value::ZERO, m0],
            "movrelsd" => [m0, m0],
            _ => [self.scalar_bits(m0, 0, 10)?, self.scalar_bits(m0, 16, 10)?],
        })
    }

    fn move_relative(&mut self, name: &str, of: Type, fields: &Scalar) -> Option<()> {
        let [from_index, to_index] = self.relative_indices(name)?;
        let to = self.scalar_registers(fields.destination, of.registers())?;
        let from = if name == "movreld" {
            let value = self.scalar_source(fields.sources[0], of)?;
            self.keep_scalar(value)?.slots[0]
        } else {
            self.scalar_registers(fields.sources[0], of.registers())?
        };
        for i in 0..of.registers() as Slot {
            self.rare(RareOp::MoveScalar {
                from: (from + i, from_index),
                to: (to + i, to_index),
            });
        }
        Some(())
    }

    fn set_bits(&mut self, of: Slot, low: u32, width: u32, value: Value) -> Option<()> {
        let mask = Value::constant(((1 << width) - 1) << low);
        let shifted = self.compute_scalar("lshl_b32", [value, Value::constant(low.into())])?;
        let op = Self::scalar_op(
            Operation::find("bfi_b32")?,
            [mask, shifted],
            [of, slot::SINK],
        );
        self.ops.push(Op::Scalar(ScalarOp { third: of, ..op }));
        Some(())
    }

    fn writable_register(&self, id: u32) -> Option<Slot> {
        match (id, self.generation()) {
            (MODE, _) => Some(slot::MODE),
            (20, 10 | 11) => Some(slot::FLAT_SCRATCH),
            (21, 10 | 11) => Some(slot::FLAT_SCRATCH + 1),
            _ => None,
        }
    }

    fn set_register(&mut self, which: u32, source: u16) -> Option<()> {
        let value = self.scalar_source(source, Type::U32)?;
        let register = self.writable_register(bits(which, 0, 6))?;
        self.set_bits(register, bits(which, 6, 5), bits(which, 11, 5) + 1, value)
    }

    fn get_register(&mut self, which: u32, destination: u16) -> Option<()> {
        let whole = match (bits(which, 0, 6), self.generation()) {
            (MEMORY_BASES, 9..) => {
                let apertures = [slot::PRIVATE_APERTURE, slot::SHARED_APERTURE];
                self.compute_scalar("pack_hh_b32_b16", apertures.map(Value::slot))?
            }
            // Where the wave runs, and the upper half of the cycle counter.
            (4, ..=9) | (20, 9) | (23 | 24, 10..) | (30, 12) => Value::ZERO,
            // The cycle counter.
            (29, 10..) => {
                let to = self.temporary_slot();
                self.rare(RareOp::Clock {
                    to: [to, slot::SINK],
                });
                Value::slot(to)
            }
            (id, _) => Value::slot(self.writable_register(id)?),
        };
        let value = self.scalar_bits(
            whole,
            bits(which, 6, 5).into(),
            (bits(which, 11, 5) + 1).into(),
        )?;
        let to = self.scalar_destination(destination, Type::U32)?;
        self.copy_scalar(value, to)
    }
}

/// Puts an instruction's sources in the order that its operation takes them.
pub(super) fn arrange<T: Copy>(opcode: &Opcode, sources: &mut [T; 3], destination: T, literal: T) {
    if opcode.has(Flag::Reversed) {
        sources.swap(0, 1);
    } else if opcode.has(Flag::Accumulates) {
        sources[2] = destination;
    } else if opcode.has(Flag::LiteralAddend) {
        sources[2] = literal;
    } else if opcode.has(Flag::LiteralFactor) {
        *sources = [sources[0], literal, sources[1]];
    }
}
