//! Loads that transpose what they read, to suit a matrix instruction.

use super::Lowering;
use super::memory::Target;
use crate::check::waits::Counter;
use crate::isa::{Flag, Opcode};
use crate::op::{RareOp, Space, Transfer, Transposition, Value, slot};

impl Lowering<'_> {
    pub(super) fn transposing_load(
        &mut self,
        opcode: &Opcode,
        mut target: Target,
        destination: u16,
    ) -> Option<()> {
        let bits = if opcode.has(Flag::Bytes) { 8 } else { 16 };
        let loaded = 8 * usize::from(opcode.size) / bits;
        let lanes = 32 * self.context.halves;
        let (counter, kept) = match target.space {
            Space::Lds => (Counter::Lds, loaded),
            // In wave64 the lower half loads, and the upper one gets half of the elements.
            _ => {
                target.lanes = self.keep_scalar(Value::slot(slot::EXEC))?.slots[0];
                (Counter::Vector, loaded / self.context.halves)
            }
        };
        let mut sources = Vec::new();
        for element in 0..kept {
            for lane in 0..lanes {
                let source = match target.space {
                    Space::Lds => lane / 16 * 16 + (16 * element + lane % 16) / loaded,
                    _ => lane % 32 / 8 * 8 + lane / 32 * kept + element,
                };
                sources.push([source, lane % loaded].map(|it| it as u8));
            }
        }
        let [from, _] = [self.temporary(), self.temporary()];
        let load = Transfer::Load {
            to: from,
            signed: false,
        };
        self.access(target, load, opcode.size);
        let to = self.loaded_registers(destination, (kept * bits / 32) as u16, counter);
        self.rare(RareOp::Transpose(Transposition {
            from,
            to,
            bits,
            sources,
        }));
        Some(())
    }
}
