//! Matrix instructions, which keep modifiers of their own in the fields of packed ones.

use super::Lowering;
use crate::alu::{Format, Type};
use crate::isa::operand::{AGPR, LITERAL, NULL, VGPR};
use crate::isa::{Extension, Matrix, Opcode, Shape, Vector};
use crate::op::{MatrixOperand, Product, RareOp, Register, Subnormals};

/// What `cbsz` and `blgp` choose from in the `f8f6f4` instructions.
const CHOSEN_FORMATS: [Format; 5] = [
    Format::Fp8,
    Format::Bf8,
    Format::Fp6,
    Format::Bf6,
    Format::Fp4,
];

/// The lane whose part of B `lane` takes.
fn lane_group_pattern(blgp: u8, lane: usize) -> usize {
    match usize::from(blgp) {
        half @ 1..=2 => lane % 32 + 32 * (half - 1),
        3 => (lane + 16) % 64,
        quarter => lane % 16 + 16 * (quarter - 4),
    }
}

impl Lowering<'_> {
    /// MFMA and SMFMAC. `scales` are the fields of the prefix that a scaled one has.
    pub(super) fn mfma(
        &mut self,
        opcode: &Opcode,
        fields: &Vector,
        scales: Option<&Vector>,
    ) -> Option<()> {
        let shape = self.context.isa.shape(opcode)?;
        let version = self.context.isa.processor.version();
        let (cbsz, blgp) = (fields.abs, fields.neg);
        let abid = fields.op_sel | (fields.op_sel_hi & 4) << 1;
        let chosen = |code: u8| CHOSEN_FORMATS.get(usize::from(code)).copied();
        let factors = match shape.factors {
            Some(factors) => factors,
            None => [chosen(cbsz)?, chosen(blgp)?],
        };
        let in_bank = |code: u16, is_accumulator: bool| match code {
            VGPR.. if is_accumulator => code + (AGPR - VGPR),
            _ => code,
        };
        let sums_in_accumulators = fields.clamp || version == [9, 0, 8];
        let [a, b, c] = fields.sources;
        // A fault of gfx908 makes constants unusable.
        if c < VGPR && version == [9, 0, 8] {
            return None;
        }
        let fields = &Vector {
            sources: [
                in_bank(a, fields.op_sel_hi & 1 != 0),
                in_bank(b, fields.op_sel_hi & 2 != 0),
                in_bank(c, sums_in_accumulators && !shape.is_sparse),
            ],
            destination: in_bank(fields.destination, sums_in_accumulators),
            ..*fields
        };
        let set = if cbsz & 3 == 0 { abid } else { 0 };
        let mut op = self.product(&shape, factors, fields, set)?;
        if shape.result == Format::F64 {
            if version >= [9, 4, 0] {
                for (place, operand) in [&mut op.a, &mut op.b, &mut op.c].into_iter().enumerate() {
                    operand.negated = [blgp >> place & 1 != 0; 2];
                }
            }
        } else if shape.factors.is_some() && !shape.is_sparse {
            let (group, abid) = (1 << cbsz, usize::from(abid));
            if cbsz > 0 {
                // The manuals leave larger values undefined.
                if group > shape.blocks || abid >= group {
                    return None;
                }
                let block_bits = (group - 1) * shape.m;
                let source = |lane| (lane & !block_bits | (abid * shape.m)) as u8;
                op.a.lanes = Some(std::array::from_fn(source));
            }
            if blgp > 0 {
                let source = |lane| lane_group_pattern(blgp, lane) as u8;
                op.b.lanes = Some(std::array::from_fn(source));
            }
        }
        if let Some(scales) = scales {
            let scales = [self.scale(scales, 0)?, self.scale(scales, 1)?];
            op.scales = (abid & 1 != 0).then_some(scales);
        }
        if factors[0] == Format::F32 {
            (op.a.subnormals, op.b.subnormals) = (Subnormals::ByMode, Subnormals::ByMode);
        } else if factors[0].bits() == 16 && self.context.isa.flushes_16_bit_products() {
            for operand in [&mut op.a, &mut op.b, &mut op.c] {
                operand.subnormals = Subnormals::Flushed;
            }
        }
        op.saturates_by_mode = version >= [9, 4, 0] && shape.result != Format::F64;
        self.rare(RareOp::Product(Box::new(op)));
        Some(())
    }

    /// A register with the scales of A or B in its low bytes.
    fn scale(&mut self, prefix: &Vector, place: usize) -> Option<Register> {
        let code = prefix.sources[place];
        let byte = (prefix.op_sel >> place & 1) + 2 * (prefix.op_sel_hi >> place & 1);
        let low = match code {
            VGPR.. => 8 * byte,
            // Of an inline constant, the exponent counts.
            128..=248 => 23,
            _ => return None,
        };
        let scales = self.vector_source(code, Type::F32)?;
        self.compute_with("lshr_b32", scales, &[low.into()])
    }

    /// WMMA and SWMMAC.
    pub(super) fn wmma(&mut self, opcode: &Opcode, fields: &Vector) -> Option<()> {
        let shape = self.context.isa.shape(opcode)?;
        let has = |modifier: u8, place: usize| modifier >> place & 1 != 0;
        let mut factors = shape.factors?;
        for (place, format) in factors.iter_mut().enumerate() {
            *format = match *format {
                Format::U8 if has(fields.neg, place) => Format::I8,
                Format::U4 if has(fields.neg, place) => Format::I4,
                format => format,
            };
        }
        let mut op = self.product(&shape, factors, fields, fields.op_sel)?;
        if factors[0].bits() == 16 {
            for (place, factor) in [&mut op.a, &mut op.b].into_iter().enumerate() {
                factor.negated = [has(fields.neg, place), has(fields.abs, place)];
            }
        }
        if shape.result == Format::I32 {
            op.saturates = fields.clamp;
        } else if fields.clamp {
            return None;
        } else if !shape.is_sparse {
            (op.c.negated, op.c.absolute) = ([has(fields.neg, 2); 2], has(fields.abs, 2));
        }
        if op.c.stride > shape.result.bits() && has(fields.op_sel, 2) {
            op.c.low = 16;
        }
        self.rare(RareOp::Product(Box::new(op)));
        Some(())
    }

    /// The product with no modifier, but for the `set` of indices that a sparse one reads.
    fn product(
        &mut self,
        shape: &Shape,
        [a, b]: [Format; 2],
        fields: &Vector,
        set: u8,
    ) -> Option<Product> {
        let [first, second, third] = fields.sources;
        if !matches!(fields.extension, Extension::None) || first.min(second) < VGPR {
            return None;
        }
        let addend = if shape.is_sparse {
            fields.destination
        } else {
            third
        };
        let c = self.matrix_operand(shape, Matrix::D, a, addend)?;
        let to = self.vector_registers(fields.destination, c.registers())?;
        let a = self.matrix_operand(shape, Matrix::A, a, first)?;
        let b = self.matrix_operand(shape, Matrix::B, b, second)?;
        let indices = if shape.is_sparse {
            let low = usize::from(set) * 2 * a.layout.elements % 32;
            Some((self.vector_registers(third, 1)?, low))
        } else {
            None
        };
        Some(Product {
            a,
            b,
            c,
            to,
            columns: shape.m,
            indices,
            scales: None,
            saturates: false,
            saturates_by_mode: false,
        })
    }

    fn matrix_operand(
        &mut self,
        shape: &Shape,
        matrix: Matrix,
        factor: Format,
        code: u16,
    ) -> Option<MatrixOperand> {
        let (format, least_stride) = match matrix {
            Matrix::D if self.generation() == 11 => (shape.result, 32),
            Matrix::D => (shape.result, 0),
            _ => (factor, 0),
        };
        let mut operand = MatrixOperand {
            first: 0,
            is_constant: code < VGPR,
            format,
            layout: shape.layout(matrix, factor, 32 * self.context.halves)?,
            stride: format.bits().max(least_stride),
            low: 0,
            lanes: None,
            absolute: false,
            negated: [false; 2],
            subnormals: Subnormals::Kept,
        };
        operand.first = match code {
            VGPR.. => self.vector_registers(code, operand.registers())?,
            _ => self.uniform_addend(code, format)?,
        };
        Some(operand)
    }

    /// An inline constant, in every element of a register.
    fn uniform_addend(&mut self, code: u16, format: Format) -> Option<Register> {
        let of = match format {
            Format::F64 => Type::F64,
            Format::F16 => Type::F16,
            _ => Type::F32,
        };
        let value = self.scalar_source(code, of)?.as_constant()?;
        let value = match (format, code) {
            (_, LITERAL | NULL) => return None,
            (Format::Bf16, 240..) => (value >> 16) * 0x1_0001,
            (Format::F16 | Format::Bf16, _) => (value & 0xffff) * 0x1_0001,
            _ => value,
        };
        Some(self.constant(value))
    }
}
