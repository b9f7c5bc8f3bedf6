//! Resolves operand codes, and notes which registers an instruction uses.

use super::Lowering;
use crate::alu::{Type, f16_from_f32};
use crate::check::waits::Effect;
use crate::isa::operand::{self, EXEC, LITERAL, NULL, VGPR};
use crate::op::{Register, Slot, Value, slot};

/// The hardware's 1/(2 pi), which is rounded down.
const INVERSE_TAU: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);
const INLINE_FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, INVERSE_TAU];

/// The first code that is not a scalar register.
pub(super) const REGISTERS_END: u16 = EXEC + 2;

impl Lowering<'_> {
    fn inline_constant(&self, code: u16, of: Type) -> Option<u64> {
        let value = match code {
            128..=192 => u64::from(code - 128),
            193..=208 => 192u64.wrapping_sub(code.into()),
            240..=248 => {
                let value = INLINE_FLOATS[usize::from(code - 240)];
                match of {
                    Type::F16 | Type::F16x2 => f16_from_f32(value as f32).into(),
                    _ if of.bits() == 64 => value.to_bits(),
                    _ => (value as f32).to_bits().into(),
                }
            }
            LITERAL if of == Type::F64 => u64::from(self.literal) << 32,
            LITERAL if of == Type::I64 => self.literal as i32 as u64,
            LITERAL => self.literal.into(),
            NULL => 0,
            _ => return None,
        };
        Some(if of.bits() == 64 {
            value
        } else {
            value & 0xffff_ffff
        })
    }

    /// The first of `count` scalar registers.
    pub(super) fn scalar_registers(&mut self, code: u16, count: u16) -> Option<Slot> {
        self.effects.push(Effect::Use { first: code, count });
        let aligned = code.is_multiple_of(count.next_power_of_two().min(4));
        let exist = code + count <= REGISTERS_END && !(code..code + count).contains(&NULL);
        (aligned && exist).then_some(code as Slot)
    }

    pub(super) fn scalar_source(&mut self, code: u16, of: Type) -> Option<Value> {
        if let Some(constant) = self.inline_constant(code, of) {
            return Some(Value::constant(constant));
        }
        let wide = of.bits() == 64;
        let pair = |low, high| Value::slots(low, if wide { high } else { slot::ZERO });
        Some(match code {
            operand::SHARED_BASE => pair(slot::ZERO, slot::SHARED_APERTURE),
            operand::SHARED_LIMIT => pair(slot::ALL_LANES, slot::SHARED_APERTURE),
            operand::PRIVATE_BASE => pair(slot::ZERO, slot::PRIVATE_APERTURE),
            operand::PRIVATE_LIMIT => pair(slot::ALL_LANES, slot::PRIVATE_APERTURE),
            operand::SCC => Value::slot(slot::SCC),
            operand::VCCZ | operand::EXECZ => {
                let mask = self.mask(if code == operand::VCCZ {
                    slot::VCC
                } else {
                    slot::EXEC
                });
                let any = self.compute_scalar("min_u64", [mask, Value::constant(1)])?;
                self.compute_scalar("xor_b32", [any, Value::constant(1)])?
            }
            _ => {
                let first = self.scalar_registers(code, 1 + u16::from(wide))?;
                pair(first, first + 1)
            }
        })
    }

    pub(super) fn scalar_destination(&mut self, code: u16, of: Type) -> Option<[Slot; 2]> {
        if code == NULL || of.bits() == 0 {
            return Some([slot::SINK; 2]);
        }
        let first = self.scalar_registers(code, of.registers())?;
        Some([
            first,
            if of.bits() == 64 {
                first + 1
            } else {
                slot::SINK
            },
        ])
    }

    pub(super) fn mask_type(&self) -> Type {
        if self.context.halves == 2 {
            Type::U64
        } else {
            Type::U32
        }
    }

    pub(super) fn mask_source(&mut self, code: u16) -> Option<Slot> {
        let value = self.scalar_source(code, self.mask_type())?;
        Some(
            if code < NULL {
                value
            } else {
                self.keep_scalar(value)?
            }
            .slots[0],
        )
    }

    /// The first of `count` vector registers.
    pub(super) fn vector_registers(&mut self, code: u16, count: u16) -> Option<Register> {
        self.effects.push(Effect::Use { first: code, count });
        code.checked_sub(VGPR).map(Register::from)
    }

    pub(super) fn vector_source(&mut self, code: u16, of: Type) -> Option<Register> {
        if code >= VGPR {
            return self.vector_registers(code, of.registers());
        }
        let value = self.scalar_source(code, of)?;
        Some(self.splat(value))
    }
}
