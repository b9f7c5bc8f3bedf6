//! Splits machine words into fields that read the same on every generation.

use super::operand::{AGPR, LITERAL, M0, NULL, VGPR};
use super::table::Table;
use super::{Flag, Isa, Opcode, Vector};
use crate::bits::{bit, bits, field, signed_bits};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub(crate) opcode: &'static Opcode,
    pub(crate) fields: Fields,
    /// In bytes, with any literal.
    pub(crate) size: u8,
    pub(crate) literal: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fields {
    Scalar(Scalar),
    ScalarMemory(ScalarMemory),
    Vector(Vector),
    /// Two vector instructions in one, and the opcode of the second.
    Dual(Vector, Vector, &'static Opcode),
    /// A matrix instruction, and the prefix that gives its scales.
    Scaled(Vector, Vector),
    Lds(Lds),
    Flat(Flat),
    Buffer(Buffer),
    Image,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar {
    pub(crate) destination: u16,
    pub(crate) sources: [u16; 2],
    /// The 16-bit constant, which takes the place of the sources.
    pub(crate) immediate: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScalarMemory {
    pub(crate) data: u16,
    pub(crate) base: u16,
    pub(crate) offset: i32,
    pub(crate) scalar_offset: u16,
    pub(crate) returns: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lds {
    pub(crate) address: u16,
    pub(crate) data: [u16; 2],
    pub(crate) destination: u16,
    pub(crate) offset: u16,
    pub(crate) global_data_share: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    Flat,
    Scratch,
    Global,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Flat {
    pub(crate) segment: Segment,
    pub(crate) vector_address: Option<u16>,
    pub(crate) scalar_address: Option<u16>,
    pub(crate) offset: i32,
    pub(crate) data: u16,
    pub(crate) destination: u16,
    pub(crate) returns: bool,
    pub(crate) to_lds: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub(crate) resource: u16,
    /// The index register, then the offset register, as far as they are in use.
    pub(crate) address: u16,
    pub(crate) has_index: bool,
    pub(crate) has_offset: bool,
    pub(crate) scalar_offset: u16,
    pub(crate) offset: u32,
    pub(crate) data: u16,
    /// The format of a typed instruction, which replaces the resource's.
    pub(crate) format: Option<u32>,
    /// Whether it also returns the status of a partly resident texture.
    pub(crate) returns_status: bool,
    pub(crate) returns: bool,
    pub(crate) to_lds: bool,
}

/// Typed buffer instructions follow the untyped ones in their table.
const TYPED: u32 = 256;

impl Instruction {
    pub(super) fn new(opcode: &'static Opcode, fields: Fields, words: u8) -> Self {
        Self {
            opcode,
            fields,
            size: 4 * words,
            literal: 0,
        }
    }

    /// Takes the next word as a literal, if a source or the opcode asks for one.
    pub(super) fn with_literal(mut self, sources: &[u16], words: [u32; 3]) -> Option<Self> {
        if sources.contains(&LITERAL) || self.opcode.has_literal() {
            self.literal = *words.get(usize::from(self.size / 4))?;
            self.size += 4;
        }
        Some(self)
    }
}

impl Opcode {
    pub(super) fn has_literal(&self) -> bool {
        self.has(Flag::LiteralFactor)
            || self.has(Flag::LiteralAddend)
            || self.name == "setreg_imm32"
    }
}

impl Isa {
    /// The longest instruction, in bytes.
    pub(crate) const MAX_SIZE: usize = 20;

    /// Decodes the instruction that `code` starts with.
    pub(crate) fn decode(&self, code: &[u8]) -> Option<Instruction> {
        let mut all = [0; 4];
        for (word, bytes) in all.iter_mut().zip(code.as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
        let words = [all[0], all[1], all[2]];
        let old = self.generation < 10;
        let instruction = match (words[0] >> 26, self.generation) {
            (0x00..=0x1f, _) => self.short_vector(words),
            (0x20..=0x2f, _) => self.scalar(words),
            (0x30, ..=9) | (0x3d, 10..) => self.scalar_memory(words),
            (0x32, 11..) => self.dual_vector(words),
            (0x33, 10..) => self.packed_vector(words),
            (0x34, 9) if words[0] >> 23 == 0x1a7 => self
                .scaled_matrix(all)
                .or_else(|| self.packed_vector(words)),
            (0x34, ..=9) | (0x35, 10..) => self.long_vector(words),
            (0x36, _) => self.lds(words, old),
            (0x37, ..=11) => self.flat(words),
            (0x3b, 12) => self.flat_gfx12(words),
            (0x38 | 0x3a, ..=11) => self.buffer(words),
            (0x31, 12) => self.buffer_gfx12(words),
            (0x3c, ..=11) | (0x34 | 0x39, 12) => self.image(words[0]),
            _ => None,
        };
        instruction.filter(|instruction| usize::from(instruction.size) <= code.len())
    }

    pub(super) fn opcode(&self, table: Table, number: u32) -> Option<&'static Opcode> {
        self.opcodes.get(table, number)
    }

    /// An operand code, with gfx11's exchange of M0 and NULL undone.
    pub(super) fn code(&self, word: u32, low: u32, width: u32) -> u16 {
        match field(word, low, width) {
            M0 if self.generation >= 11 => NULL,
            NULL if self.generation >= 11 => M0,
            code => code,
        }
    }

    fn data_registers(&self, accumulation: bool) -> u16 {
        if accumulation && self.processor.has_unified_vgprs() {
            AGPR
        } else {
            VGPR
        }
    }

    fn scalar(&self, words: [u32; 3]) -> Option<Instruction> {
        let word = words[0];
        let destination = self.code(word, 16, 7);
        let (first, second) = (self.code(word, 0, 8), self.code(word, 8, 8));
        let (table, number, destination, sources) = match bits(word, 23, 7) {
            0x7d => (Table::Sop1, bits(word, 8, 8), destination, [first, NULL]),
            0x7e => (Table::Sopc, bits(word, 16, 7), NULL, [first, second]),
            0x7f => (Table::Sopp, bits(word, 16, 7), NULL, [NULL; 2]),
            number @ 0x60.. => (Table::Sopk, number - 0x60, destination, [NULL; 2]),
            number => (Table::Sop2, number, destination, [first, second]),
        };
        let immediate = matches!(table, Table::Sopp | Table::Sopk).then_some(word as u16);
        let fields = Fields::Scalar(Scalar {
            destination,
            sources,
            immediate,
        });
        Instruction::new(self.opcode(table, number)?, fields, 1).with_literal(&sources, words)
    }

    fn scalar_memory(&self, [first, second, _]: [u32; 3]) -> Option<Instruction> {
        let register = self.code(second, 25, 7);
        let (offset, scalar_offset) = match (self.generation, bit(first, 17), bit(first, 14)) {
            (8, true, _) => (bits(second, 0, 20) as i32, NULL),
            (9, true, false) => (signed_bits(second, 0, 21), NULL),
            (9, false, true) => (0, register),
            (..=9, false, _) => (0, field(second, 0, 7)),
            (..=11, ..) => (signed_bits(second, 0, 21), register),
            _ => (signed_bits(second, 0, 24), register),
        };
        let number = if self.generation < 12 {
            bits(first, 18, 8)
        } else {
            bits(first, 13, 6)
        };
        let fields = Fields::ScalarMemory(ScalarMemory {
            data: self.code(first, 6, 7),
            base: 2 * field(first, 0, 6),
            offset,
            scalar_offset,
            returns: bit(first, 16),
        });
        Some(Instruction::new(
            self.opcode(Table::Smem, number)?,
            fields,
            2,
        ))
    }

    fn lds(&self, [first, second, _]: [u32; 3], old: bool) -> Option<Instruction> {
        let low = if old { 17 } else { 18 };
        let data = self.data_registers(bit(first, 25));
        let fields = Fields::Lds(Lds {
            address: VGPR + field(second, 0, 8),
            data: [data + field(second, 8, 8), data + field(second, 16, 8)],
            destination: data + field(second, 24, 8),
            offset: first as u16,
            global_data_share: bit(first, low - 1),
        });
        Some(Instruction::new(
            self.opcode(Table::Ds, bits(first, low, 8))?,
            fields,
            2,
        ))
    }

    fn segment(&self, segment: u32, number: u32) -> Option<(Segment, &'static Opcode)> {
        let (segment, table) = match segment {
            0 => (Segment::Flat, Table::Flat),
            1 => (Segment::Scratch, Table::Scratch),
            2 => (Segment::Global, Table::Global),
            _ => return None,
        };
        Some((segment, self.opcode(table, number)?))
    }

    fn flat(&self, [first, second, _]: [u32; 3]) -> Option<Instruction> {
        let (segment_bit, returns_bit) = if self.generation == 11 {
            (16, 14)
        } else {
            (14, 16)
        };
        let (segment, opcode) = self.segment(bits(first, segment_bit, 2), bits(first, 18, 7))?;
        let width = if self.generation == 10 { 12 } else { 13 };
        let offset = match segment {
            _ if self.generation == 8 => 0,
            Segment::Flat => bits(first, 0, width - 1) as i32,
            _ => signed_bits(first, 0, width),
        };
        let scalar = self.code(second, 16, 7);
        let has_scalar = segment != Segment::Flat && scalar != NULL && scalar != 0x7f;
        let architected = self.processor.has_architected_flat_scratch();
        let has_vector = match segment {
            Segment::Scratch if self.generation == 11 => bit(second, 23),
            Segment::Scratch if architected => bit(first, 13),
            Segment::Scratch if self.generation == 10 => scalar == NULL,
            Segment::Scratch => !has_scalar,
            _ => true,
        };
        let data = self.data_registers(bit(second, 23));
        let fields = Fields::Flat(Flat {
            segment,
            vector_address: has_vector.then_some(VGPR + field(second, 0, 8)),
            scalar_address: has_scalar.then_some(scalar),
            offset,
            data: data + field(second, 8, 8),
            destination: data + field(second, 24, 8),
            returns: bit(first, returns_bit),
            to_lds: opcode.has(Flag::ToLds) || (!architected && bit(first, 13)),
        });
        Some(Instruction::new(opcode, fields, 2))
    }

    fn flat_gfx12(&self, [first, second, third]: [u32; 3]) -> Option<Instruction> {
        let (segment, opcode) = self.segment(bits(first, 24, 2), bits(first, 14, 8))?;
        let scalar = self.code(first, 0, 7);
        let has_vector = segment != Segment::Scratch || bit(second, 17);
        let fields = Fields::Flat(Flat {
            segment,
            vector_address: has_vector.then_some(VGPR + field(third, 0, 8)),
            scalar_address: (segment != Segment::Flat && scalar != NULL).then_some(scalar),
            offset: signed_bits(third, 8, 24),
            data: VGPR + field(second, 23, 8),
            destination: VGPR + field(second, 0, 8),
            returns: bit(second, 20),
            to_lds: false,
        });
        Some(Instruction::new(opcode, fields, 3))
    }

    fn buffer(&self, [first, second, _]: [u32; 3]) -> Option<Instruction> {
        let typed = bit(first, 27);
        let number = match (typed, self.generation) {
            (true, 10) => TYPED + bits(first, 16, 3) + 8 * bits(second, 21, 1),
            (true, _) => TYPED + bits(first, 15, 4),
            (false, ..=9) => bits(first, 18, 7),
            (false, _) => bits(first, 18, 8),
        };
        let enables = if self.generation == 11 {
            second >> 22
        } else {
            first >> 12
        };
        let fields = Fields::Buffer(Buffer {
            resource: 4 * field(second, 16, 5),
            address: VGPR + field(second, 0, 8),
            has_index: bit(enables, 1),
            has_offset: bit(enables, 0),
            scalar_offset: self.code(second, 24, 8),
            offset: bits(first, 0, 12),
            data: self.data_registers(bit(second, 23)) + field(second, 8, 8),
            format: typed.then_some(bits(first, 19, 7)),
            returns_status: match self.generation {
                11 => bit(second, 21),
                _ => bit(second, 23) && !self.processor.has_unified_vgprs(),
            },
            returns: bit(first, 14),
            to_lds: !typed && self.generation < 11 && bit(first, 16),
        });
        Some(Instruction::new(
            self.opcode(Table::Buffer, number)?,
            fields,
            2,
        ))
    }

    fn buffer_gfx12(&self, [first, second, third]: [u32; 3]) -> Option<Instruction> {
        let typed = bit(first, 21);
        let number = bits(first, 14, 7) + if typed { TYPED } else { 0 };
        let fields = Fields::Buffer(Buffer {
            resource: field(second, 9, 7),
            address: VGPR + field(third, 0, 8),
            has_index: bit(second, 31),
            has_offset: bit(second, 30),
            scalar_offset: self.code(first, 0, 7),
            offset: third >> 8,
            data: VGPR + field(second, 0, 8),
            format: typed.then_some(bits(second, 23, 7)),
            returns_status: bit(first, 22),
            returns: bit(second, 20),
            to_lds: false,
        });
        Some(Instruction::new(
            self.opcode(Table::Buffer, number)?,
            fields,
            3,
        ))
    }

    fn image(&self, word: u32) -> Option<Instruction> {
        let (number, address_words) = match self.generation {
            ..=9 => (bits(word, 18, 7), 0),
            10 => (bits(word, 18, 7) + 128 * bits(word, 0, 1), bits(word, 1, 2)),
            11 => (bits(word, 18, 8), bits(word, 0, 1)),
            _ => (bits(word, 14, 8), 1),
        };
        let opcode = self.opcode(Table::Image, number)?;
        Some(Instruction::new(
            opcode,
            Fields::Image,
            2 + address_words as u8,
        ))
    }
}
