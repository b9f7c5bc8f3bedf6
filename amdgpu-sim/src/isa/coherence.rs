//! The cache bits by which an access asks to meet those of other work-groups.

use super::{Fields, Instruction, Isa};
use crate::bits::{bit, bits};

impl Isa {
    /// Whether a load or store bypasses a cache, as atomic and volatile ones do. `code` is its bytes.
    pub(crate) fn is_coherent(&self, instruction: &Instruction, code: &[u8]) -> bool {
        let [first, second, ..] = code.as_chunks().0 else {
            return false;
        };
        let (first, second) = (u32::from_le_bytes(*first), u32::from_le_bytes(*second));
        let has_sc1 = self.generation == 9 && self.processor.has_architected_flat_scratch();
        // `returns` is the `glc` or `sc0` bit. gfx12 has a scope in their place.
        match (instruction.fields, self.generation) {
            (Fields::Flat(_) | Fields::Buffer(_), 12..) => bits(second, 18, 2) != 0,
            (Fields::Flat(fields), _) => fields.returns || has_sc1 && bit(first, 25),
            (Fields::Buffer(fields), _) => fields.returns || has_sc1 && bit(first, 15),
            (Fields::ScalarMemory(_), 12..) => bits(first, 21, 2) != 0,
            (Fields::ScalarMemory(_), 11) => bit(first, 14),
            (Fields::ScalarMemory(fields), _) => fields.returns,
            _ => false,
        }
    }
}
