//! Instructions that reach other lanes, or registers by index.

use super::Lowering;
use crate::alu::Type;
use crate::bits::{bit, bits};
use crate::check::waits::Counter;
use crate::isa::{Dpp, Extension, Lds, Opcode, Vector};
use crate::op::{Pattern, RareOp, Register, Shuffle, Slot, Value, register, slot};

const NO_LANE: u32 = 255;

fn fixed(source_of: impl Fn(u32) -> u32) -> [u8; 64] {
    std::array::from_fn(|lane| source_of(lane as u32).min(NO_LANE) as u8)
}

/// The lane that `lane` reads under a DPP control.
fn dpp_source(control: u32, lane: u32) -> Option<u32> {
    let (row, column, count) = (lane & !15, lane & 15, control & 15);
    let in_row = |column| if column < 16 { row + column } else { NO_LANE };
    Some(match control {
        ..=0xff => lane & !3 | bits(control, 2 * (lane & 3), 2),
        0x101..=0x10f => in_row(column + count),
        0x111..=0x11f => in_row(column.wrapping_sub(count)),
        0x121..0x130 => row + (column + 16 - count) % 16,
        0x130 => lane + 1,
        0x134 => (lane + 1) % 64,
        0x138 => lane.wrapping_sub(1),
        0x13c => (lane + 63) % 64,
        0x140 => lane ^ 15,
        0x141 => lane ^ 7,
        0x142 => row.wrapping_sub(1),
        0x143 if lane < 32 => NO_LANE,
        0x143 => 31,
        0x150..0x160 => row + count,
        0x160..0x170 => lane ^ count,
        _ => return None,
    })
}

/// The lane that `lane` reads in `ds_swizzle_b32`.
fn swizzle_source(control: u32, lane: u32) -> u32 {
    let (mask, own) = (control & 31, lane & 31);
    let source = match control {
        0xe000.. => own.reverse_bits() >> 27 >> mask.count_ones() | own & mask,
        0xc000.. => {
            let count = bits(control, 5, 5);
            let rotated = if bit(control, 10) {
                own + 32 - count
            } else {
                own + count
            };
            own & mask | rotated & !mask
        }
        0x8000.. => own & !3 | bits(control, 2 * (own & 3), 2),
        _ => (own & mask | bits(control, 5, 5)) ^ bits(control, 10, 5),
    };
    lane & 32 | source & 31
}

impl Lowering<'_> {
    /// A shuffle in which missing and inactive lanes read as zero.
    fn shuffle(&mut self, from: Register, pattern: Pattern) -> Shuffle {
        let (to, lanes_to) = (self.temporary(), self.temporary_slot());
        Shuffle {
            from,
            pattern,
            to,
            fetch_inactive: false,
            bound_control: true,
            enabled: !0,
            lanes_to,
        }
    }

    fn shuffle_into(&mut self, shuffle: Shuffle, to: Register) -> Option<()> {
        let (value, lanes) = (shuffle.to, shuffle.lanes_to);
        self.rare(RareOp::Shuffle(shuffle));
        self.copy(value, to, !0, lanes)
    }

    /// The first source as DPP delivers it, and the lanes that write a result.
    pub(super) fn dpp(
        &mut self,
        from: Register,
        of: Type,
        extension: Extension,
    ) -> Option<(Register, Slot)> {
        let (pattern, fetch_inactive, bound_control, enabled) = match extension {
            Extension::Dpp(Dpp {
                control,
                fetch_inactive,
                bound_control,
                bank_mask,
                row_mask,
            }) => {
                dpp_source(control.into(), 0)?;
                let pattern = fixed(|lane| dpp_source(control.into(), lane).unwrap_or(NO_LANE));
                let enabled = |lane: u64| {
                    u64::from(row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1) << lane
                };
                (
                    pattern,
                    fetch_inactive,
                    bound_control,
                    (0..64).map(enabled).sum(),
                )
            }
            Extension::Dpp8 {
                selects,
                fetch_inactive,
            } => (
                fixed(|lane| lane & !7 | bits(selects, 3 * (lane & 7), 3)),
                fetch_inactive,
                true,
                !0,
            ),
            _ => return None,
        };
        let (to, lanes_to) = (self.temporary(), self.temporary_slot());
        for i in 0..u32::from(of.registers()) {
            let (from, pattern, to) = (from + i, Pattern::Fixed(pattern), to + i);
            let shuffle = Shuffle {
                from,
                pattern,
                to,
                fetch_inactive,
                bound_control,
                enabled,
                lanes_to,
            };
            self.rare(RareOp::Shuffle(shuffle));
        }
        Some((to, lanes_to))
    }

    pub(super) fn cross_lane(&mut self, opcode: &Opcode, fields: &Vector) -> Option<()> {
        let [first, second, _] = fields.sources;
        if !matches!(fields.extension, Extension::None) {
            return None;
        }
        match opcode.name {
            "readlane" | "readfirstlane" => {
                let from = self.vector_source(first, Type::U32)?;
                let lane = match opcode.name {
                    "readlane" => Some(self.scalar_source(second, Type::U32)?),
                    _ => None,
                };
                let [to, _] = self.scalar_destination(fields.scalar_destination, Type::U32)?;
                self.rare(RareOp::ReadLane { from, lane, to });
            }
            "writelane" => {
                let value = self.scalar_source(first, Type::U32)?;
                let lane = self.scalar_source(second, Type::U32)?;
                let to = self.vector_registers(fields.destination, 1)?;
                self.rare(RareOp::WriteLane { value, lane, to });
            }
            "movrels" | "movreld" | "movrelsd" | "movrelsd_2" | "swaprel" => {
                let [from_index, to_index] = self.relative_indices(opcode.name)?;
                let from = (self.vector_source(first, Type::U32)?, from_index);
                let to = (self.vector_registers(fields.destination, 1)?, to_index);
                let spare = (self.temporary(), Value::ZERO);
                let moves = match opcode.name {
                    "swaprel" if from.0 >= register::LANE => return None,
                    "swaprel" => &[(to, spare), (from, to), (spare, from)][..],
                    _ => &[(from, to)],
                };
                for &(from, to) in moves {
                    self.rare(RareOp::MoveVector {
                        from,
                        to,
                        lanes: slot::EXEC,
                    });
                }
            }
            "permlane16" | "permlanex16" | "permlane16_var" | "permlanex16_var" => {
                self.permute_rows(opcode.name, fields)?;
            }
            "permlane64" => {
                let from = self.vector_registers(first, 1)?;
                let to = self.vector_registers(fields.destination, 1)?;
                // In wave32 no lane finds a source, so none is written.
                let shuffle = self.shuffle(from, Pattern::Fixed(fixed(|lane| lane ^ 32)));
                self.shuffle_into(
                    Shuffle {
                        fetch_inactive: true,
                        bound_control: false,
                        ..shuffle
                    },
                    to,
                )?;
            }
            "permlane16_swap" | "permlane32_swap" => {
                let distance = if opcode.name == "permlane16_swap" {
                    16
                } else {
                    32
                };
                let upper: u64 = (0..64)
                    .filter(|lane| lane & distance != 0)
                    .map(|lane| 1 << lane)
                    .sum();
                let source = self.vector_registers(first, 1)?;
                let destination = self.vector_registers(fields.destination, 1)?;
                let old = self.compute("mov_b32", &[destination])?;
                for (from, to, enabled) in [(source, destination, upper), (old, source, !upper)] {
                    let shuffle = self.shuffle(from, Pattern::Fixed(fixed(|lane| lane ^ distance)));
                    self.shuffle_into(
                        Shuffle {
                            fetch_inactive: true,
                            enabled,
                            ..shuffle
                        },
                        to,
                    )?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn permute_rows(&mut self, name: &str, fields: &Vector) -> Option<()> {
        let [from, low, high] = fields.sources;
        let from = self.vector_registers(from, 1)?;
        let mut column = self.vector_source(low, Type::U32)?;
        if !name.ends_with("_var") {
            // Sixteen selects of four bits each, in two scalars.
            let high = self.vector_source(high, Type::U32)?;
            let selects = self.compute("mov_b32", &[column])?;
            self.copy(high, selects + 1, !0, slot::ALL_LANES)?;
            let shift = self.compute_with("lshl_b32", register::LANE, &[2])?;
            column = self.compute("lshr_b64", &[selects, shift])?;
        }
        let row = self.compute_with(
            "xor_b32",
            register::LANE,
            &[if name.contains('x') { 16 } else { 0 }],
        )?;
        let columns = self.constant(15);
        let pattern = Pattern::Computed(self.compute("bfi_b32", &[columns, column, row])?);
        let (fetch_inactive, bound_control) = (fields.op_sel & 1 != 0, fields.op_sel & 2 != 0);
        let shuffle = Shuffle {
            fetch_inactive,
            bound_control,
            ..self.shuffle(from, pattern)
        };
        let to = self.vector_registers(fields.destination, 1)?;
        self.shuffle_into(shuffle, to)
    }

    /// The LDS instructions that use its crossbar and no memory.
    pub(super) fn lds_crossbar(&mut self, name: &str, fields: &Lds) -> Option<()> {
        let address = self.vector_registers(fields.address, 1)?;
        if name == "swizzle" {
            let pattern = Pattern::Fixed(fixed(|lane| swizzle_source(fields.offset.into(), lane)));
            let shuffle = self.shuffle(address, pattern);
            let to = self.loaded_registers(fields.destination, 1, Counter::Lds);
            return self.shuffle_into(shuffle, to);
        }
        let from = self.vector_registers(fields.data[0], 1)?;
        let to = self.loaded_registers(fields.destination, 1, Counter::Lds);
        let bytes = self.compute_with("add_u32", address, &[fields.offset.into()])?;
        let words = self.compute_with("lshr_b32", bytes, &[2])?;
        // On gfx10 and gfx11, the halves of a wave64 keep to themselves.
        let crosses = self.context.halves == 2 && !matches!(self.generation(), 10 | 11);
        let reach = self.constant(if crosses { 63 } else { 31 });
        let others = self.compute("bfi_b32", &[reach, words, register::LANE])?;
        if name == "permute" {
            self.rare(RareOp::Scatter {
                from,
                targets: others,
                to,
            });
            return Some(());
        }
        let shuffle = self.shuffle(from, Pattern::Computed(others));
        self.shuffle_into(
            Shuffle {
                fetch_inactive: name == "bpermute_fi",
                ..shuffle
            },
            to,
        )
    }
}
