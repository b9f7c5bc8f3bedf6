//! Buffer loads and stores that convert between a data format and registers.

use super::buffer::{self, Resource};
use super::set_bits;
use super::setup::Dispatch;
use super::wave::Wave;
use crate::alu::{LANES, Pair, f16_from_f32, f32_from_f16, join};
use crate::bits::bits;
use crate::error::Step;
use crate::op::{BufferAddress, Formatted, slot};

/// The hardware's numbers for the kinds of component.
const UNORM: u32 = 0;
const SNORM: u32 = 1;
const UINT: u32 = 4;
const SINT: u32 = 5;
const FLOAT: u32 = 7;

/// The widths of the components of each data format from 1 on, and a bit for each kind that it
/// has among the unified formats of gfx10 and of later generations.
const LAYOUTS: [(&[u32], [u8; 2]); 14] = [
    (&[8], [0x3f; 2]),
    (&[16], [0xbf; 2]),
    (&[8; 2], [0x3f; 2]),
    (&[32], [0xb0; 2]),
    (&[16; 2], [0xbf; 2]),
    (&[11, 11, 10], [0xbf, 0x80]),
    (&[10, 11, 11], [0xbf, 0x80]),
    (&[2, 10, 10, 10], [0x3f, 0x33]),
    (&[10, 10, 10, 2], [0x3f; 2]),
    (&[8; 4], [0x3f; 2]),
    (&[32; 2], [0xb0; 2]),
    (&[16; 4], [0xbf; 2]),
    (&[32; 3], [0xb0; 2]),
    (&[32; 4], [0xb0; 2]),
];

#[derive(Clone, Copy)]
struct Format {
    widths: &'static [u32],
    kind: u32,
}

impl Format {
    /// Unbound resources have no format: loads give zeros, and stores do nothing.
    const NONE: Self = Self {
        widths: &[],
        kind: UINT,
    };

    fn of(op: &Formatted, resource: &Resource, generation: u8) -> Option<Self> {
        let word = resource.last_word();
        if generation < 10 {
            let typed = op.format.map(|format| (bits(format, 0, 4), format >> 4));
            let (layout, kind) = typed.unwrap_or((bits(word, 15, 4), bits(word, 12, 3)));
            return Some(Self {
                widths: LAYOUTS.get((layout as usize).checked_sub(1)?)?.0,
                kind,
            });
        }
        let number = op
            .format
            .unwrap_or(bits(word, 12, if generation == 10 { 7 } else { 6 }));
        let mut all = LAYOUTS.into_iter().flat_map(|(widths, kinds)| {
            let kinds = set_bits(kinds[usize::from(generation > 10)].into());
            kinds.map(move |kind| Self {
                widths,
                kind: kind as u32,
            })
        });
        all.nth((number as usize).checked_sub(1)?)
    }

    fn is_integer(self) -> bool {
        matches!(self.kind, UINT | SINT)
    }

    /// The least and the greatest field, and the one that stands for 1.
    fn range(self, width: u32) -> [f64; 3] {
        let signed = self.kind % 2 == 1;
        let max = f64::from(u32::MAX >> (32 - width + u32::from(signed)));
        [
            if signed { -max - 1.0 } else { 0.0 },
            max,
            if matches!(self.kind, UNORM | SNORM) {
                max
            } else {
                1.0
            },
        ]
    }

    fn decode(self, field: u32, width: u32) -> u32 {
        let [min, max, one] = self.range(width);
        let value = f64::from(field)
            + if f64::from(field) > max {
                2.0 * min
            } else {
                0.0
            };
        match (self.kind, width) {
            (FLOAT, 32) => field,
            // The narrower floats are halves without a sign and the last bits.
            (FLOAT, _) => f32_from_f16(field << 15u32.saturating_sub(width)).to_bits(),
            (UINT | SINT, _) => value as i64 as u32,
            (SNORM, _) => ((value / one).max(-1.0) as f32).to_bits(),
            _ => ((value / one) as f32).to_bits(),
        }
    }

    fn encode(self, value: u32, width: u32) -> u32 {
        let ([min, max, one], float) = (self.range(width), f32::from_bits(value));
        let wanted = match (self.kind, width) {
            (FLOAT, 32) => return value,
            (FLOAT, 16) => return f16_from_f32(float),
            (FLOAT, _) => {
                return f16_from_f32(if float < 0.0 { 0.0 } else { float.abs() }) >> (15 - width);
            }
            (UINT, _) => value.into(),
            (SINT, _) => (value as i32).into(),
            (SNORM, _) => f64::from(float).clamp(-1.0, 1.0) * one,
            _ => f64::from(float) * one,
        };
        wanted.round_ties_even().clamp(min, max) as i64 as u32 & u32::MAX >> (32 - width)
    }

    /// The constants 0 and 1, then from index 4 the components: the order of a resource's selects.
    fn unpack(self, mut element: u128) -> [u32; 8] {
        let one = if self.is_integer() { 1 } else { 1f32.to_bits() };
        let mut choices = [
            0,
            one,
            0,
            0,
            0,
            0,
            0,
            if self.widths.is_empty() { 0 } else { one },
        ];
        for (choice, &width) in choices[4..].iter_mut().zip(self.widths) {
            *choice = self.decode(element as u32 & u32::MAX >> (32 - width), width);
            element >>= width;
        }
        choices
    }

    fn pack(self, components: [u32; 4]) -> u128 {
        let fields = self.widths.iter().zip(components).rev();
        fields.fold(0, |element, (&width, value)| {
            element << width | u128::from(self.encode(value, width))
        })
    }

    fn narrow(self, value: u32) -> u32 {
        if self.is_integer() {
            value & 0xffff
        } else {
            f16_from_f32(f32::from_bits(value))
        }
    }

    fn widen(self, value: u32) -> u32 {
        match self.kind {
            UINT => value & 0xffff,
            SINT => value as i16 as u32,
            _ => f32_from_f16(value).to_bits(),
        }
    }
}

pub(super) fn access(
    wave: &mut Wave,
    op: &Formatted,
    constants: &[Pair],
    dispatch: &Dispatch<'_>,
) -> Step {
    const IDENTITY: u32 = 0o7654;
    let (context, memory) = (&dispatch.program.context, &dispatch.memory);
    let resource = Resource::read(&wave.scalars, op.address.resource);
    let format = Format::of(op, &resource, context.isa.generation).unwrap_or(Format::NONE);
    let selects = if op.format.is_some() {
        IDENTITY
    } else {
        resource.last_word()
    };
    let size = (format.widths.iter().sum::<u32>() / 8) as u8;
    buffer::address(
        wave,
        &BufferAddress { size, ..op.address },
        constants,
        context,
    );
    for (half, file) in wave.files[..context.halves].iter_mut().enumerate() {
        let in_range = wave.scalars.half(op.address.lanes_to, half);
        for lane in set_bits(wave.scalars.half(slot::EXEC, half)) {
            let address = join(file.source(op.address.to, constants), lane);
            let present = in_range >> lane & 1 != 0;
            let len = if present { usize::from(size) } else { 0 };
            let done = if op.stores {
                let values = [0, 1, 2, 3].map(|i| file.row(op.data + i)[lane]);
                let values = if op.halves {
                    values.map(|value| format.widen(value))
                } else {
                    values
                };
                memory.write(address, &format.pack(values).to_le_bytes()[..len])
            } else {
                let mut bytes = [0; 16];
                let done = memory.read_some(address, &mut bytes[..len]) == len;
                let mut choices = format.unpack(u128::from_le_bytes(bytes));
                choices[7] &= if present { !0 } else { 0 };
                for i in 0..4 {
                    let value = choices[bits(selects, 3 * i, 3) as usize];
                    file.row(op.data + i)[lane] = if op.halves {
                        format.narrow(value)
                    } else {
                        value
                    };
                }
                done
            };
            if !done {
                let mut fault = memory.fault(address, size, op.stores);
                fault.lane = Some(half * LANES + lane);
                return Err(fault);
            }
        }
    }
    Ok(())
}
