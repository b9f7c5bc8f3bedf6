//! Packed and mixed-precision math, whose modifiers apply to halves.

use super::Lowering;
use super::operand::REGISTERS_END;
use super::vector::{DESTINATION, Place, Source};
use crate::alu::{Operation, Type};
use crate::isa::operand::VGPR;
use crate::isa::{Encoding, Flag, Opcode, Vector};
use crate::op::{Op, Register, Slot, VectorOp, slot};

fn upper_is_high(source: Source, fields: &Vector) -> bool {
    source.place == DESTINATION || fields.op_sel_hi >> source.place & 1 != 0
}

impl Lowering<'_> {
    /// Reads a factor of a dot product of pairs.
    pub(super) fn read_halves(
        &mut self,
        source: Source,
        of: Type,
        fields: &Vector,
        lanes: &mut Slot,
    ) -> Option<Register> {
        let value = self.read(source.without_signs(), of, fields, lanes)?;
        let value = match (source.high, upper_is_high(source, fields)) {
            (false, true) => value,
            (false, false) => self.compute("pack_ll_b32_b16", &[value, value])?,
            (true, false) => self.compute("pack_hl_b32_b16", &[value, value])?,
            (true, true) => self.compute("pack_hh_b32_b16", &[value, value])?,
        };
        match u64::from(source.neg) << 15 | u64::from(source.abs) << 31 {
            0 => Some(value),
            signs => self.compute_with("xor_b32", value, &[signs]),
        }
    }

    /// One half of a packed source: 16 bits of a register, or one register of a pair.
    fn read_half(
        &mut self,
        source: Source,
        upper: bool,
        of: Type,
        fields: &Vector,
        lanes: &mut Slot,
    ) -> Option<Register> {
        let (high, neg) = if upper {
            (upper_is_high(source, fields), source.abs)
        } else {
            (source.high, source.neg)
        };
        let is_pair = of.bits() == 32 && !(REGISTERS_END..VGPR).contains(&source.code);
        if is_pair && source.code % 2 == 1 {
            return None;
        }
        let code = source.code + u16::from(high && is_pair);
        let fields = &Vector {
            encoding: Encoding::Packed,
            ..*fields
        };
        self.read(
            Source {
                code,
                abs: false,
                neg,
                high,
                ..source
            },
            of,
            fields,
            lanes,
        )
    }

    pub(super) fn packed(
        &mut self,
        opcode: &Opcode,
        operation: &'static Operation,
        fields: &Vector,
    ) -> Option<()> {
        let mut lanes = slot::EXEC;
        let mut halves = [0; 2];
        for (half, upper) in halves.iter_mut().zip([false, true]) {
            let mut registers = Vec::new();
            for (source, &of) in Source::all(opcode, fields)
                .into_iter()
                .zip(operation.sources)
            {
                registers.push(self.read_half(source, upper, of, fields, &mut lanes)?);
            }
            let value = self.compute(operation.name, &registers)?;
            *half = self.finish_float(value, operation.result, fields)?;
        }
        if operation.result.bits() == 32 {
            return self.write_pair(halves, fields);
        }
        let to = self.vector_registers(fields.destination, 1)?;
        let op = Self::vector_op(Operation::find("pack_ll_b32_b16")?, &halves, to);
        self.ops.push(Op::Vector(VectorOp { lanes, ..op }));
        Some(())
    }

    fn write_pair(&mut self, [low, high]: [Register; 2], fields: &Vector) -> Option<()> {
        let to = self.vector_registers(fields.destination, 2)?;
        self.copy(low, to, !0, slot::EXEC)?;
        self.copy(high, to + 1, !0, slot::EXEC)
    }

    pub(super) fn move_packed(&mut self, fields: &Vector) -> Option<()> {
        let mut halves = [0; 2];
        for (place, half) in halves.iter_mut().enumerate() {
            let value =
                self.read_half(Source::at(fields, place), false, Type::U32, fields, &mut 0)?;
            *half = self.compute("mov_b32", &[value])?;
        }
        self.write_pair(halves, fields)
    }

    pub(super) fn mixed(
        &mut self,
        opcode: &Opcode,
        operation: &'static Operation,
        fields: &Vector,
    ) -> Option<()> {
        let mut lanes = slot::EXEC;
        let mut registers = [0; 3];
        for (place, register) in registers.iter_mut().enumerate() {
            let half = fields.op_sel_hi >> place & 1 != 0;
            let of = if half { Type::F16 } else { Type::F32 };
            *register = self.read(Source::at(fields, place), of, fields, &mut lanes)?;
            if half {
                *register = self.compute("cvt_f32_f16", &[*register])?;
            }
        }
        let value = self.compute(operation.name, &registers)?;
        let mut value = self.finish_float(value, Type::F32, fields)?;
        let mut place = Place::whole(self.vector_registers(fields.destination, 1)?);
        if opcode.has(Flag::Half) {
            value = self.compute("cvt_f16_f32", &[value])?;
            place = Place::half(place.register, opcode.has(Flag::High));
        }
        self.write(value, Place { lanes, ..place })
    }
}
