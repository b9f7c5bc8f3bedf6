//! Conversions that involve floats of 8 bits or fewer, scales or stochastic rounding.
//!
//! Their mnemonics say all: `v_cvt_[scalef32_][sr_][pk_|pk32_|2xpk16_]TO_FROM`.

use super::Lowering;
use super::vector::{Place, Source};
use crate::alu::{Format, Type};
use crate::isa::{Extension, Opcode, Vector};
use crate::op::{Conversion, RareOp, Register, Slot, slot};

impl Lowering<'_> {
    pub(super) fn convert(&mut self, opcode: &Opcode, fields: &Vector) -> Option<()> {
        let words = Vec::from_iter(opcode.mnemonic.split('_'));
        let [to, from] = words.last_chunk()?.map(|it| self.context.isa.format(it));
        let (to, from) = (to?, from?);
        let (is_scaled, is_stochastic) = (words.contains(&"scalef32"), words.contains(&"sr"));
        let count = match words[words.len() - 3] {
            "pk" => 2,
            "pk32" | "2xpk16" => 32,
            _ => 1,
        };
        let operands = 1 + usize::from(from == Format::F32 && count > 1 && !is_stochastic);
        let mut lanes = slot::EXEC;
        let mut sources = Vec::new();
        for place in 0..operands {
            sources.push(self.elements(fields, place, from, count / operands, &mut lanes)?);
        }
        let mut next_place = operands;
        let mut extra = |is_present: bool, of| {
            if !is_present {
                return Some(None);
            }
            next_place += 1;
            let source = Source::at(fields, next_place - 1);
            self.read(source, of, fields, &mut lanes).map(Some)
        };
        let seed = extra(is_stochastic, Type::U32)?;
        let scale = extra(is_scaled, Type::F32)?;
        let width = (count * to.bits()) as u32;
        let results = self.next_register;
        self.next_register += width.div_ceil(64) * 2;
        self.rare(RareOp::Convert(Conversion {
            from,
            to,
            count,
            sources,
            seed,
            scale,
            results,
        }));
        let first = self.vector_registers(fields.destination, width.div_ceil(32) as u16)?;
        let part = match width {
            8 => fields.op_sel >> 2,
            16 => fields.op_sel >> 3,
            _ => 0,
        };
        for i in 0..width.div_ceil(32) {
            let of = if to == Format::F32 {
                Type::F32
            } else {
                Type::U32
            };
            if count > 2 && (fields.clamp || fields.output_modifier != 0) {
                return None;
            }
            let value = self.finish_float(results + i, of, fields)?;
            let place = Place {
                low: u32::from(part) * width,
                width: width.min(32),
                lanes,
                ..Place::whole(first + i)
            };
            self.write(value, place)?;
        }
        Some(())
    }

    /// The source at `place`, with its `count` elements from the lowest bit up.
    fn elements(
        &mut self,
        fields: &Vector,
        place: usize,
        format: Format,
        count: usize,
        lanes: &mut Slot,
    ) -> Option<Register> {
        let source = Source::at(fields, place);
        if (count > 1 || format.bits() < 16) && (source.abs || source.neg) {
            return None;
        }
        let of = match (count * format.bits(), format) {
            (16, Format::F16) => Type::F16,
            (16, _) => Type::U16,
            (32, Format::F16) => Type::F16x2,
            (8 | 32, _) => Type::U32,
            (width, _) if matches!(fields.extension, Extension::None) => {
                return self.vector_registers(source.code, width as u16 / 32);
            }
            _ => return None,
        };
        let value = self.read(source, of, fields, lanes)?;
        let byte = match fields.op_sel & 3 {
            _ if count * format.bits() > 8 => 0,
            // gfx12 has the two bits the other way round.
            byte @ (1 | 2) if self.generation() >= 12 => 3 - byte,
            byte => byte,
        };
        match byte {
            0 => Some(value),
            _ => self.compute_with("lshr_b32", value, &[8 * u64::from(byte)]),
        }
    }
}
