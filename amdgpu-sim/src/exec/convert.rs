//! Converts the elements that each lane has packed in its registers.

use super::wave::Wave;
use crate::alu::{FP16_OVERFLOW, LANES, Pair, block_scale, next_seed};
use crate::op::{Conversion, Register, slot};

pub(super) fn run(wave: &mut Wave, op: &Conversion, constants: &[Pair], halves: usize) {
    let saturates = wave.scalars.get(slot::MODE) & FP16_OVERFLOW != 0;
    let (from_bits, to_bits) = (op.from.bits(), op.to.bits());
    for file in &mut wave.files[..halves] {
        let mut seeds = op.seed.map(|seed| file.source(seed, constants)[0]);
        let factors = match op.scale {
            Some(scale) => file.source(scale, constants)[0].map(|bits| block_scale(bits >> 23)),
            None => [1.0; LANES],
        };
        for element in 0..op.count {
            let low = element / op.sources.len() * from_bits;
            let register = op.sources[element % op.sources.len()] + (low / 32) as Register;
            let values = op.from.widen(file.source(register, constants), low % 32);
            let mut codes = [0; LANES];
            for lane in 0..LANES {
                let value = if to_bits < from_bits {
                    f64::from(values[lane]) / factors[lane]
                } else {
                    f64::from(values[lane]) * factors[lane]
                };
                let seed = seeds.as_ref().map(|seeds| seeds[lane]);
                codes[lane] = op.to.narrow(value, seed, saturates);
            }
            seeds = seeds.map(|seeds| seeds.map(next_seed));
            let low = element * to_bits;
            let (register, low) = (op.results + (low / 32) as Register, low % 32);
            file.write(register, &codes.map(|code| code << low), !0, !0 << low);
            if low + to_bits > 32 {
                *file.row(register + 1) = codes.map(|code| code >> (32 - low));
            }
        }
    }
}
