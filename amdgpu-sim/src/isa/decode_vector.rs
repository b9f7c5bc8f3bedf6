//! The encodings of vector ALU instructions.

use super::operand::{NULL, VCC, VGPR};
use super::table::Table;
use super::{Fields, Instruction, Isa, Opcode};
use crate::alu::Type;
use crate::bits::{bit, bits, field};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// VOP1, VOP2, VOPC, or one side of VOPD.
    Short,
    /// The VOP3 form of one of those.
    Promoted,
    /// An opcode of VOP3 alone.
    Long,
    /// VOP3P.
    Packed,
}

/// A vector ALU instruction. The modifiers have one bit for each source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vector {
    pub(crate) encoding: Encoding,
    pub(crate) destination: u16,
    /// Where a scalar result or a lane mask goes.
    pub(crate) scalar_destination: u16,
    pub(crate) sources: [u16; 3],
    /// In VOP3P, negates the upper halves instead.
    pub(crate) abs: u8,
    pub(crate) neg: u8,
    /// Picks upper halves. Bit 3 stands for the destination.
    pub(crate) op_sel: u8,
    pub(crate) op_sel_hi: u8,
    pub(crate) clamp: bool,
    pub(crate) output_modifier: u8,
    pub(crate) extension: Extension,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Extension {
    None,
    Sdwa(Sdwa),
    Dpp(Dpp),
    Dpp8 { selects: u32, fetch_inactive: bool },
}

/// Picks bytes (0 to 3), words (4 and 5) or the whole (6) of operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sdwa {
    pub(crate) selects: [u8; 2],
    pub(crate) sign_extends: [bool; 2],
    pub(crate) destination_select: u8,
    /// What the rest of the destination gets: zeros (0), the sign (1), or its old bits (2).
    pub(crate) destination_unused: u8,
}

/// Takes the first source from another lane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dpp {
    pub(crate) control: u16,
    pub(crate) fetch_inactive: bool,
    /// Whether a lane with no source reads zero, and not sits out.
    pub(crate) bound_control: bool,
    pub(crate) bank_mask: u8,
    pub(crate) row_mask: u8,
}

const DPP8: u16 = 233;
const DPP8_FETCH_INACTIVE: u16 = 234;
const SDWA: u16 = 249;
const DPP: u16 = 250;

impl Vector {
    fn short(destination: u32, first: u16, second: u16) -> Self {
        Self {
            encoding: Encoding::Short,
            destination: VGPR + destination as u16,
            scalar_destination: VCC,
            sources: [first, VGPR + second, VCC],
            abs: 0,
            neg: 0,
            op_sel: 0,
            op_sel_hi: 7,
            clamp: false,
            output_modifier: 0,
            extension: Extension::None,
        }
    }
}

/// Bits `low` and `low + stride` of `word`, side by side.
fn bit_pair(word: u32, low: u32, stride: u32) -> u8 {
    u8::from(bit(word, low)) | u8::from(bit(word, low + stride)) << 1
}

impl Isa {
    pub(super) fn short_vector(&self, words: [u32; 3]) -> Option<Instruction> {
        let word = words[0];
        let (table, number) = match bits(word, 25, 6) {
            0x3f => (Table::Vop1, bits(word, 9, 8)),
            0x3e => (Table::Vopc, bits(word, 17, 8)),
            number => (Table::Vop2, number),
        };
        let opcode = self.opcode(table, number)?;
        let mut vector = Vector::short(bits(word, 17, 8), self.code(word, 0, 9), field(word, 9, 8));
        if opcode.name == "readfirstlane" {
            vector.scalar_destination = self.code(word, 17, 7);
        }
        if vector.sources[0] == SDWA && self.generation < 11 {
            self.sdwa(&mut vector, words[1], table == Table::Vopc);
        }
        self.finish(opcode, vector, words, 1)
    }

    pub(super) fn long_vector(&self, words: [u32; 3]) -> Option<Instruction> {
        let word = words[0];
        let number = bits(word, 16, 10);
        let first_vop1 = if self.generation < 10 { 0x140 } else { 0x180 };
        let (opcode, encoding) = match (self.opcode(Table::Vop3, number), number) {
            (Some(opcode), _) => (opcode, Encoding::Long),
            (_, ..0x100) => (self.opcode(Table::Vopc, number)?, Encoding::Promoted),
            (_, ..0x140) => (
                self.opcode(Table::Vop2, number - 0x100)?,
                Encoding::Promoted,
            ),
            _ => (
                self.opcode(Table::Vop1, number.checked_sub(first_vop1)?)?,
                Encoding::Promoted,
            ),
        };
        let mut vector = self.long_fields(encoding, words);
        if opcode
            .operation
            .is_some_and(|it| it.has_flag && it.result != Type::Flag)
        {
            // VOP3B keeps its lane mask where the others have two modifiers.
            vector.scalar_destination = self.code(word, 8, 7);
            (vector.abs, vector.op_sel) = (0, 0);
        }
        self.finish(opcode, vector, words, 2)
    }

    pub(super) fn packed_vector(&self, words: [u32; 3]) -> Option<Instruction> {
        let opcode = self.opcode(Table::Vop3p, bits(words[0], 16, 7))?;
        let mut vector = self.long_fields(Encoding::Packed, words);
        vector.op_sel_hi = vector.output_modifier | (vector.op_sel & 8) >> 1;
        vector.op_sel &= 7;
        vector.output_modifier = 0;
        self.finish(opcode, vector, words, 2)
    }

    /// The two packed instructions that make one scaled matrix product.
    pub(super) fn scaled_matrix(&self, words: [u32; 4]) -> Option<Instruction> {
        let prefix = self.packed_vector([words[0], words[1], 0])?;
        let product = self.packed_vector([words[2], words[3], 0])?;
        let is_pair = prefix.opcode.name == "scale_prefix"
            && words[2] >> 23 == words[0] >> 23
            && product.opcode.mnemonic.ends_with("f8f6f4");
        match (product.fields, prefix.fields) {
            (Fields::Vector(fields), Fields::Vector(scales)) if is_pair => Some(Instruction::new(
                product.opcode,
                Fields::Scaled(fields, scales),
                4,
            )),
            _ => None,
        }
    }

    pub(super) fn dual_vector(&self, words: [u32; 3]) -> Option<Instruction> {
        let [first, second, _] = words;
        let x_opcode = self.opcode(Table::Vopd, bits(first, 22, 4))?;
        let y_opcode = self.opcode(Table::Vopd, bits(first, 17, 5))?;
        let side = |to, word| Vector::short(to, self.code(word, 0, 9), field(word, 9, 8));
        let x = side(second >> 24, first);
        let y = side(bits(second, 17, 7) << 1 | (!second >> 24 & 1), second);
        let y_source = if y_opcode.has_literal() {
            super::operand::LITERAL
        } else {
            y.sources[0]
        };
        Instruction::new(x_opcode, Fields::Dual(x, y, y_opcode), 2)
            .with_literal(&[x.sources[0], y_source], words)
    }

    fn long_fields(&self, encoding: Encoding, [first, second, _]: [u32; 3]) -> Vector {
        Vector {
            encoding,
            destination: VGPR + field(first, 0, 8),
            scalar_destination: self.code(first, 0, 7),
            sources: [0, 9, 18].map(|low| self.code(second, low, 9)),
            abs: bits(first, 8, 3) as u8,
            neg: bits(second, 29, 3) as u8,
            op_sel: if self.generation > 8 {
                bits(first, 11, 4) as u8
            } else {
                0
            },
            op_sel_hi: 7,
            clamp: bit(first, 15),
            output_modifier: bits(second, 27, 2) as u8,
            extension: Extension::None,
        }
    }

    fn sdwa(&self, vector: &mut Vector, word: u32, compares: bool) {
        let bank = |scalar| {
            if self.generation > 8 && bit(word, scalar) {
                0
            } else {
                VGPR
            }
        };
        vector.sources[0] = bank(23) + field(word, 0, 8);
        vector.sources[1] = bank(31) + (vector.sources[1] - VGPR);
        vector.neg = bit_pair(word, 20, 8);
        vector.abs = bit_pair(word, 21, 8);
        if !compares {
            vector.clamp = bit(word, 13);
            vector.output_modifier = bits(word, 14, 2) as u8;
        } else if self.generation > 8 && bit(word, 15) {
            vector.scalar_destination = field(word, 8, 7);
        }
        vector.extension = Extension::Sdwa(Sdwa {
            selects: [16, 24].map(|low| bits(word, low, 3) as u8),
            sign_extends: [bit(word, 19), bit(word, 27)],
            destination_select: bits(word, 8, 3) as u8,
            destination_unused: bits(word, 11, 2) as u8,
        });
    }

    /// Adds the DPP word or the literal that may follow the first `size` words.
    fn finish(
        &self,
        opcode: &'static Opcode,
        mut vector: Vector,
        words: [u32; 3],
        size: u8,
    ) -> Option<Instruction> {
        let word = words[usize::from(size)];
        let first = std::mem::replace(&mut vector.sources[0], VGPR + field(word, 0, 8));
        match first {
            DPP => {
                if size == 1 {
                    vector.neg = bit_pair(word, 20, 2);
                    vector.abs = bit_pair(word, 21, 2);
                }
                vector.extension = Extension::Dpp(Dpp {
                    control: field(word, 8, 9),
                    fetch_inactive: self.generation >= 10 && bit(word, 18),
                    bound_control: bit(word, 19),
                    bank_mask: bits(word, 24, 4) as u8,
                    row_mask: bits(word, 28, 4) as u8,
                });
            }
            DPP8 | DPP8_FETCH_INACTIVE if self.generation >= 10 => {
                let fetch_inactive = first == DPP8_FETCH_INACTIVE;
                vector.extension = Extension::Dpp8 {
                    selects: word >> 8,
                    fetch_inactive,
                };
            }
            _ => vector.sources[0] = first,
        }
        if opcode.has(super::Flag::WritesExec) && self.generation >= 10 {
            vector.scalar_destination = NULL;
        }
        let size = size + u8::from(!matches!(vector.extension, Extension::None));
        Instruction::new(opcode, Fields::Vector(vector), size).with_literal(&vector.sources, words)
    }
}
