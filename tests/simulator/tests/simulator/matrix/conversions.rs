//! Every conversion of narrow floats that LLVM knows, against a search through the formats' codes.

use fastrand::Rng;

use super::numbers::Float;
use super::{Case, Machine, Registers, SATURATE, check, operand};
use crate::tables::{disassemble, generation};

/// The first registers of the operands.
const SOURCES: [usize; 2] = [0, 32];
const SEED: usize = 48;
const SCALE: usize = 49;
const RESULT: usize = 64;

const PROCESSORS: [(&str, usize); 4] = [
    ("gfx942", 64),
    ("gfx950", 64),
    ("gfx1200", 32),
    ("gfx1200", 64),
];

struct Conversion {
    processor: &'static str,
    mnemonic: String,
    from: Float,
    to: Float,
    count: usize,
    /// How many operands give the elements, in turn.
    operands: usize,
    is_scaled: bool,
    is_stochastic: bool,
}

fn conversions(processor: &'static str) -> Vec<Conversion> {
    let prefix = if generation(processor) == 9 {
        0xd000_0000
    } else {
        0xd400_0000
    };
    let mut words = Vec::new();
    for opcode in 0..1024 {
        // One, two and three sources.
        words.extend([0x100, 0x2_0100, 0x402_0100].map(|it| [prefix | opcode << 16, it, 0]));
    }
    let mut found = Vec::<Conversion>::new();
    for (_, text) in disassemble(processor, &words) {
        let mnemonic = text.split(' ').next().unwrap().trim_end_matches("_e64");
        let ["v", .., kind, to, from] = Vec::from_iter(mnemonic.split('_'))[..] else {
            continue;
        };
        let [Some(from), Some(to)] = [from, to].map(|name| Float::named(name, processor)) else {
            continue;
        };
        let is_stochastic = mnemonic.contains("_sr_");
        let is_known = found.iter().any(|it| it.mnemonic == mnemonic);
        if is_known
            || !mnemonic.starts_with("v_cvt")
            || from.bits.min(to.bits) > 8 && !is_stochastic
        {
            continue;
        }
        let count = match kind {
            "pk" => 2,
            "pk32" | "2xpk16" => 32,
            _ => 1,
        };
        found.push(Conversion {
            processor,
            mnemonic: mnemonic.into(),
            from,
            to,
            count,
            operands: 1 + usize::from(from.bits == 32 && count > 1 && !is_stochastic),
            is_scaled: mnemonic.contains("scalef32"),
            is_stochastic,
        });
    }
    found
}

impl Conversion {
    /// The instruction, reading and writing the given parts of its registers.
    fn code(&self, source_part: usize, result_part: usize) -> String {
        let source_bits = self.count * self.from.bits / self.operands;
        let mut operands = vec![operand(RESULT, self.count * self.to.bits)];
        operands.extend(
            SOURCES[..self.operands]
                .iter()
                .map(|&it| operand(it, source_bits)),
        );
        operands.extend(self.is_stochastic.then(|| operand(SEED, 32)));
        operands.extend(self.is_scaled.then(|| operand(SCALE, 32)));
        let sources = operands.len() - 1;
        let to_byte = self.count * self.to.bits == 8;
        let modifier = match (generation(self.processor), source_part + result_part) {
            (_, 0) => String::new(),
            (9, _) if sources == 1 => {
                let unit = if source_bits == 8 { "BYTE" } else { "WORD" };
                format!("src0_sel:{unit}_{source_part}")
            }
            (12, part) if source_bits == 8 || to_byte => format!("byte_sel:{part}"),
            _ => {
                let mut bits = vec![source_part % 2, source_part / 2, 0];
                if to_byte {
                    bits[2] = result_part % 2;
                    bits.push(result_part / 2);
                } else {
                    bits.truncate(sources);
                    bits.push(result_part);
                }
                format!("op_sel:{bits:?}")
            }
        };
        format!("{} {} {modifier}", self.mnemonic, operands.join(", "))
    }

    /// Any narrow number, or a wide one at, between or beyond those of the narrow format.
    fn source(&self, scale: f64, rng: &mut Rng) -> u64 {
        loop {
            let sign = u64::from(rng.bool()) * self.from.sign();
            let code = if self.from.bits < self.to.bits {
                sign | rng.u64(..self.from.sign())
            } else {
                let below = rng.u64(..self.to.largest());
                let [low, high] = [below, below + 1].map(|code| self.to.value(code));
                let largest = self.to.value(self.to.largest());
                let value = match rng.u8(..8) {
                    0 => low,
                    1 | 2 => (low + high) / 2.0,
                    3 => largest * (1.0 + rng.f64() / 4.0),
                    _ => low + (high - low) * rng.f64(),
                };
                sign | self.from.rounded(value * scale, None, false)
            };
            if !self.from.value(code).is_nan() {
                return code;
            }
        }
    }

    fn case(&self, lanes: usize, rng: &mut Rng) -> Case {
        let (from, to) = (self.from, self.to);
        let widths = [from.bits * self.count / self.operands, to.bits * self.count];
        let [mut source_part, result_part] = widths.map(|width| rng.usize(..(32 / width).max(1)));
        if from.bits == 16 {
            source_part = 0;
        }
        let saturates = to.bits <= 8 && rng.bool();
        let mut before = Registers::random(rng);
        let mut results = Vec::new();
        for lane in 0..lanes {
            let exponent = if self.is_scaled { rng.i32(-4..=4) } else { 0 };
            before.set(SCALE, lane, 23, 8, (127 + exponent) as u64);
            let (scale, mut seed) = (2f64.powi(exponent), before.0[SEED][lane]);
            for element in 0..self.count {
                let code = self.source(scale, rng);
                let low = source_part * widths[0] + element / self.operands * from.bits;
                before.set(SOURCES[element % self.operands], lane, low, from.bits, code);
                let value = from.value(code)
                    * if from.bits < to.bits {
                        scale
                    } else {
                        1.0 / scale
                    };
                // As many of the seed's top bits count as single precision has more of a fraction.
                let unused = 9 + to.fraction_bits as u32;
                let chance = f64::from(seed.unbounded_shr(unused)) / 2f64.powi(32 - unused as i32);
                let code = to.rounded(value, self.is_stochastic.then_some(chance), saturates);
                results.push((lane, result_part * widths[1] + element * to.bits, code));
                seed = seed << 1 ^ if seed >> 31 == 1 { 197 } else { 0 };
            }
        }
        let mut after = before.clone();
        for (lane, low, code) in results {
            after.set(RESULT, lane, low, to.bits, code);
        }
        let prefix = if saturates { SATURATE } else { "" };
        Case {
            code: format!("{prefix}{}", self.code(source_part, result_part)),
            before,
            after,
        }
    }
}

#[test]
fn every_conversion_rounds_as_its_format_says() {
    let rng = &mut Rng::with_seed(1);
    let counts = PROCESSORS.map(|(processor, lanes)| {
        let conversions = conversions(processor);
        let mut cases = Vec::new();
        for conversion in &conversions {
            let rounds = if conversion.count > 2 { 1 } else { 12 };
            cases.extend((0..rounds).map(|_| conversion.case(lanes, rng)));
        }
        check(processor, lanes, &cases);
        conversions.len()
    });
    assert_eq!(counts, [8, 59, 8, 8]);
}

#[test]
fn nans_stay_nans() {
    for (processor, lanes) in PROCESSORS {
        for name in ["fp8", "bf8"] {
            let code = format!(
                "{SATURATE}v_cvt_pk_{name}_f32 v64, v0, v0\nv_cvt_f32_{name} v65, v64\n\
                 v_cvt_f32_{name} v66, v1"
            );
            let format = Float::named(name, processor).unwrap();
            let nans = Vec::from_iter((0..256).filter(|&code| format.value(code).is_nan()));
            let mut before = Registers::random(&mut Rng::with_seed(1));
            before.0[0] = before.0[0].map(|bits| bits | 0x7f80_0001);
            before.0[1] = std::array::from_fn(|lane| nans[lane % nans.len()] as u32);
            let after = Machine::new(processor, lanes, [&*code]).run(0, &before);
            for row in &after.unwrap().0[65..67] {
                let is_nan = |&bits: &u32| f32::from_bits(bits).is_nan();
                assert!(row[..lanes].iter().all(is_nan), "{name} on {processor}");
            }
        }
    }
}

#[test]
fn dot_products_of_bytes_match_a_plain_sum() {
    let rng = &mut Rng::with_seed(1);
    let pairs = [
        ["fp8", "fp8"],
        ["fp8", "bf8"],
        ["bf8", "fp8"],
        ["bf8", "bf8"],
    ];
    let cases = pairs.map(|names| {
        let formats = names.map(|name| Float::named(name, "gfx1200").unwrap());
        let mut before = Registers::random(rng);
        let mut sums = [-4.0; 32];
        for (lane, byte) in (0..128).map(|at| (at / 4, at % 4)) {
            let values = [0, 1].map(|_| f64::from(rng.i8(-7..8)) / 2.0);
            for at in 0..2 {
                before.set(at, lane, 8 * byte, 8, formats[at].code(values[at]));
            }
            sums[lane] += (values[0] * values[1]) as f32;
        }
        let mut after = before.clone();
        after.0[RESULT][..32].copy_from_slice(&sums.map(f32::to_bits));
        Case {
            code: format!("v_dot4_f32_{} v64, v0, v1, -4.0", names.join("_")),
            before,
            after,
        }
    });
    check("gfx1200", 32, &cases);
}
