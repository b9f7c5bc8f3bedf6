//! Every matrix instruction that LLVM knows, with seeded modifiers, against a plain product.
//!
//! The numbers are such that every sum is exact, so all bits of all registers must match.

use std::fmt::Write;

use fastrand::Rng;

use super::layouts::{Place, Shape, lane_group_pattern};
use super::numbers::Float;
use super::{Case, MACHINES, Machine, Registers, SATURATE, VECTORS, check, operand};
use crate::tables::{disassemble, generation};

/// The first registers of the operands.
const A: usize = 0;
const B: usize = 8;
const INDICES: usize = 16;
const SCALES: [usize; 2] = [17, 18];
const C: usize = 32;
const D: usize = 64;

const CHOSEN_FORMATS: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];

struct Instruction {
    processor: &'static str,
    mnemonic: String,
    shape: Shape,
    /// The names of the formats of A, B and D.
    formats: [String; 3],
}

/// What LLVM's disassembler finds among the opcodes of packed instructions.
fn instructions(processor: &'static str, lanes: usize) -> Vec<Instruction> {
    let generation = generation(processor);
    let encoding = |opcode: u32| match generation {
        9 => [0xd380_8000 | opcode << 16, 0x0402_0100, 0],
        _ => [0xcc00_4000 | opcode << 16, 0x1c02_0100, 0],
    };
    let mut found = Vec::new();
    for (_, text) in disassemble(processor, &Vec::from_iter((0..128).map(encoding))) {
        let (mnemonic, operands) = text.split_once(' ').unwrap();
        let words = Vec::from_iter(mnemonic.split('_'));
        let is_product = ["mfma", "smfmac", "wmma", "swmmac"].map(Some);
        if !is_product.contains(&words.get(1).copied()) || words[2] == "ld" {
            continue;
        }
        let sizes = words[3].trim_end_matches(|c: char| c.is_ascii_digit());
        let sizes = match sizes.ends_with('x') {
            true => words[3],
            false => sizes.trim_end_matches(['b', 'f', 'i']),
        };
        let [m, _, k] = Vec::from_iter(sizes.split('x').map(|it| it.parse().unwrap()))[..] else {
            panic!("{mnemonic}")
        };
        let factors = mnemonic.split_once(sizes).unwrap().1.split('_');
        let factors = Vec::from_iter(factors.filter(|it| it.starts_with(char::is_alphabetic)));
        let last: usize = operands.split([':', ']']).nth(1).unwrap().parse().unwrap();
        let per_block = m * m * if words[2] == "f64" { 2 } else { 1 };
        found.push(Instruction {
            processor,
            mnemonic: mnemonic.into(),
            shape: Shape {
                generation,
                lanes,
                m,
                k,
                blocks: match generation {
                    9 => (last + 1) * 64 / per_block,
                    _ => 1,
                },
                is_sparse: words[1].starts_with('s'),
            },
            formats: [factors[0], factors[factors.len() - 1], words[2]].map(String::from),
        });
    }
    found
}

/// One operand: its format, its registers, and the modifiers that apply to it.
#[derive(Clone, Copy, Default)]
struct Operand {
    /// `None` for integers.
    float: Option<Float>,
    bits: usize,
    is_signed: bool,
    first: usize,
    stride: usize,
    low: usize,
    /// For elements in the low and in the high halves of registers.
    negated: [bool; 2],
    absolute: bool,
    /// The byte of its register of scales.
    scale: Option<usize>,
}

impl Operand {
    fn new(name: &str, processor: &str, first: usize) -> Self {
        let float = Float::named(name, processor);
        let width = || name.trim_start_matches(['i', 'u']).parse().unwrap();
        let bits = float.map_or_else(width, |float| float.bits);
        Self {
            float,
            bits,
            is_signed: !name.starts_with("iu"),
            first,
            stride: bits,
            ..Self::default()
        }
    }

    fn get(&self, registers: &Registers, (lane, element): Place) -> f64 {
        let low = element * self.stride + self.low;
        let code = registers.get(self.first, lane, low, self.bits);
        let value = match self.float {
            Some(float) => float.value(code),
            None if self.is_signed => {
                ((code << (64 - self.bits)) as i64 >> (64 - self.bits)) as f64
            }
            None => code as f64,
        };
        let value = if self.absolute { value.abs() } else { value };
        if self.negated[element % 2] {
            -value
        } else {
            value
        }
    }

    fn set(&self, registers: &mut Registers, (lane, element): Place, code: u64) {
        let low = element * self.stride + self.low;
        registers.set(self.first, lane, low, self.bits, code);
    }

    /// Gives floats values from `choices`, with either sign. Integers keep their random bits.
    fn fill(&self, registers: &mut Registers, elements: usize, choices: &[f64], rng: &mut Rng) {
        let Some(float) = self.float else { return };
        let codes = Vec::from_iter(
            choices
                .iter()
                .flat_map(|&it| [it, -it].map(|it| float.code(it))),
        );
        for place in (0..64).flat_map(|lane| (0..elements).map(move |element| (lane, element))) {
            self.set(registers, place, codes[rng.usize(..codes.len())]);
        }
    }
}

/// An instruction with its operands and modifiers.
#[derive(Default)]
struct Variant {
    a: Operand,
    b: Operand,
    c: Operand,
    d: Operand,
    /// The text and the value of a C that is an inline constant.
    constant: Option<(&'static str, f64)>,
    cbsz: usize,
    abid: usize,
    blgp: usize,
    index_set: usize,
    clamps: bool,
    prefix: &'static str,
    modifiers: String,
}

impl Instruction {
    /// How many elements a lane holds of A, B and D.
    fn elements(&self, variant: &Variant) -> [usize; 3] {
        let (shape, last) = (self.shape, self.shape.m - 1);
        let factor = |bits| shape.factor(bits, 0, 0, shape.k - 1).1 + 1;
        let a = match shape.is_sparse {
            true => shape.sparse(variant.a.bits, 0, shape.k - 4).1 + 2,
            false => factor(variant.a.bits),
        };
        let d = shape.sum(variant.d.bits, shape.blocks - 1, last, 0).1 + 1;
        [a, factor(variant.b.bits), d]
    }

    fn plain(&self) -> Variant {
        let operand = |which: usize, first| {
            let name = self.formats[which].replace("f8f6f4", "fp8");
            Operand::new(&name, self.processor, first)
        };
        let bank = if self.processor == "gfx908" {
            VECTORS
        } else {
            0
        };
        let mut d = operand(2, bank + D);
        if self.shape.generation == 11 {
            d.stride = 32;
        }
        let first = if self.shape.is_sparse { D } else { bank + C };
        Variant {
            a: operand(0, A),
            b: operand(1, B),
            c: Operand { first, ..d },
            d,
            ..Variant::default()
        }
    }

    fn modified(&self, rng: &mut Rng) -> Variant {
        let mut it = self.plain();
        if !self.shape.is_sparse {
            match rng.u8(..4) {
                0 if self.processor == "gfx908" => {}
                0 if it.c.float.is_some() => it.constant = Some(("-2.0", -2.0)),
                0 => it.constant = Some(("-7", -7.0)),
                1 => it.c.first = it.d.first,
                _ => {}
            }
        }
        if self.shape.is_sparse {
            it.index_set = rng.usize(..16 / self.elements(&it)[0]);
        }
        if self.shape.generation == 9 {
            self.modify_mfma(&mut it, rng);
        } else {
            self.modify_wmma(&mut it, rng);
        }
        it
    }

    fn modify_mfma(&self, it: &mut Variant, rng: &mut Rng) {
        let has_new_modifiers = self.processor >= "gfx942";
        if self.formats[0] == "f8f6f4" {
            let [cbsz, blgp] = [rng.usize(..5), rng.usize(..5)];
            it.a = Operand::new(CHOSEN_FORMATS[cbsz], self.processor, A);
            it.b = Operand::new(CHOSEN_FORMATS[blgp], self.processor, B);
            if rng.u8(..4) > 0 {
                let [a, b] = [rng.usize(..4), rng.usize(..4)];
                (it.a.scale, it.b.scale) = (Some(a), Some(b));
                it.modifiers = format!(
                    ", v{}, v{} op_sel:[{},{},0] op_sel_hi:[{},{},0]",
                    SCALES[0],
                    SCALES[1],
                    a % 2,
                    b % 2,
                    a / 2,
                    b / 2
                );
            }
            write!(it.modifiers, " cbsz:{cbsz} blgp:{blgp}").unwrap();
        } else if self.shape.is_sparse {
            let cbsz = rng.usize(..4) / 3;
            it.modifiers = format!(" cbsz:{cbsz} abid:{}", it.index_set);
            it.index_set *= 1 - cbsz;
        } else if it.d.bits < 64 {
            it.cbsz = rng.usize(..=self.shape.blocks.ilog2() as usize);
            (it.abid, it.blgp) = (rng.usize(..1 << it.cbsz), rng.usize(..8));
            it.modifiers = format!(" cbsz:{} abid:{} blgp:{}", it.cbsz, it.abid, it.blgp);
        } else if has_new_modifiers {
            let neg = [&mut it.a, &mut it.b, &mut it.c].map(|operand| {
                operand.negated = [rng.bool(); 2];
                u8::from(operand.negated[0])
            });
            it.modifiers = format!(" neg:{neg:?}");
        }
        if has_new_modifiers && rng.bool() {
            (it.prefix, it.clamps) = (SATURATE, true);
        }
        it.a.first += VECTORS * rng.usize(..2);
        it.b.first += VECTORS * rng.usize(..2);
        if self.processor != "gfx908" && rng.bool() {
            it.c.first += VECTORS;
            it.d.first += VECTORS;
        }
    }

    fn modify_wmma(&self, it: &mut Variant, rng: &mut Rng) {
        if self.shape.is_sparse && it.index_set > 0 {
            it.modifiers = format!(" index_key:{}", it.index_set);
        } else if it.d.stride > it.d.bits && rng.bool() {
            (it.c.low, it.d.low) = (16, 16);
            it.modifiers = " op_sel:[0,0,1]".into();
        }
        let (mut low, mut high) = ([0; 3], [0; 3]);
        for (place, factor) in [&mut it.a, &mut it.b].into_iter().enumerate() {
            if factor.float.is_none() {
                factor.is_signed = rng.bool();
                low[place] = factor.is_signed.into();
            } else if factor.bits == 16 {
                factor.negated = [rng.bool(), rng.bool()];
                [low[place], high[place]] = factor.negated.map(u8::from);
            }
        }
        if it.c.float.is_some() && !self.shape.is_sparse {
            (it.c.negated, it.c.absolute) = ([rng.bool(); 2], rng.bool());
            (low[2], high[2]) = (it.c.negated[0].into(), it.c.absolute.into());
        }
        for (name, bits) in [("neg_lo", low), ("neg_hi", high)] {
            if bits != [0; 3] {
                write!(it.modifiers, " {name}:{bits:?}").unwrap();
            }
        }
        if it.d.float.is_none() && rng.bool() {
            it.clamps = true;
            it.modifiers += " clamp";
        }
    }

    fn code(&self, it: &Variant) -> String {
        let [a, b, d] = self.elements(it);
        let text = |of: Operand, elements| operand(of.first, elements * of.stride);
        let third = match it.constant {
            _ if self.shape.is_sparse => format!("v{INDICES}"),
            Some((text, _)) => text.into(),
            None => text(it.c, d),
        };
        let mnemonic = match it.a.scale {
            Some(_) => self.mnemonic.replace("mfma", "mfma_scale"),
            None => self.mnemonic.clone(),
        };
        let [a, b, d] = [text(it.a, a), text(it.b, b), text(it.d, d)];
        format!(
            "{}{mnemonic} {d}, {a}, {b}, {third}{}",
            it.prefix, it.modifiers
        )
    }

    fn inputs(&self, it: &Variant, rng: &mut Rng) -> Registers {
        let mut registers = Registers::random(rng);
        let [a, b, d] = self.elements(it);
        let choices: &[f64] = match it.d.bits {
            16 => &[1.0, 2.0],
            _ => &[0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0],
        };
        it.a.fill(&mut registers, a, choices, rng);
        it.b.fill(&mut registers, b, choices, rng);
        it.c.fill(&mut registers, d, &[3.0, 5.0, 17.0, 100.0], rng);
        for lane in 0..64 {
            for low in (0..32).step_by(4) {
                let first = rng.u64(..3);
                registers.set(INDICES, lane, low, 4, first | rng.u64(first + 1..4) << 2);
            }
            for (register, byte) in SCALES
                .iter()
                .flat_map(|&it| (0..4).map(move |byte| (it, byte)))
            {
                registers.set(register, lane, 8 * byte, 8, rng.u64(125..130));
            }
            if it.c.float.is_none() {
                let limit = [i32::MIN + 50, i32::MAX - 50][lane % 2];
                it.c.set(&mut registers, (lane, 0), limit as u64);
            }
            if self.shape.generation == 11 {
                for register in A..INDICES {
                    registers.0[register][lane] = registers.0[register][lane % 16];
                }
            }
        }
        registers
    }

    /// A row of A, with its zeros if it is sparse.
    fn row(&self, it: &Variant, registers: &Registers, block: usize, i: usize) -> Vec<f64> {
        let (shape, bits) = (self.shape, it.a.bits);
        if !shape.is_sparse {
            let block = (block >> it.cbsz << it.cbsz) + it.abid;
            let element = |k| it.a.get(registers, shape.factor(bits, block, i, k));
            return (0..shape.k).map(element).collect();
        }
        let mut row = vec![0.0; shape.k];
        let first_index = it.index_set * self.elements(it)[0];
        for k in (0..shape.k).step_by(4) {
            let (lane, first) = shape.sparse(bits, i, k);
            for element in [first, first + 1] {
                let index = registers.get(INDICES, lane, 2 * (first_index + element), 2);
                row[k + index as usize] = it.a.get(registers, (lane, element));
            }
        }
        row
    }

    fn column(&self, it: &Variant, registers: &Registers, block: usize, j: usize) -> Vec<f64> {
        let element = |k| {
            let (lane, element) = self.shape.factor(it.b.bits, block, j, k);
            it.b.get(registers, (lane_group_pattern(it.blgp, lane), element))
        };
        (0..self.shape.k).map(element).collect()
    }

    fn case(&self, it: &Variant, rng: &mut Rng) -> Case {
        let before = self.inputs(it, rng);
        let (shape, mut after) = (self.shape, before.clone());
        let scaled = |mut values: Vec<f64>, of: Operand, register, i| {
            let Some(byte) = of.scale else { return values };
            for (k, value) in values.iter_mut().enumerate() {
                let code = before.get(register, i + shape.m * (k / 32), 8 * byte, 8);
                *value *= 2f64.powi(code as i32 - 127);
            }
            values
        };
        for block in 0..shape.blocks {
            let column = |j| scaled(self.column(it, &before, block, j), it.b, SCALES[1], j);
            let columns = Vec::from_iter((0..shape.m).map(column));
            for i in 0..shape.m {
                let row = scaled(self.row(it, &before, block, i), it.a, SCALES[0], i);
                for (j, column) in columns.iter().enumerate() {
                    let place = shape.sum(it.d.bits, block, i, j);
                    let mut sum = match it.constant {
                        Some((_, value)) => {
                            let value = if it.c.absolute { value.abs() } else { value };
                            if it.c.negated[0] { -value } else { value }
                        }
                        None => it.c.get(&before, place),
                    };
                    for k in 0..shape.k {
                        sum += row[k] * column[k];
                    }
                    let code = match it.d.float {
                        Some(float) => float.code(sum),
                        None if it.clamps => sum as i32 as u64,
                        None => sum as i64 as u64,
                    };
                    it.d.set(&mut after, place, code);
                }
            }
        }
        Case {
            code: self.code(it),
            before,
            after,
        }
    }
}

/// Gives the number of instructions on each machine.
fn check_products(rounds: usize) -> [usize; MACHINES.len()] {
    let rng = &mut Rng::with_seed(1);
    MACHINES.map(|(processor, lanes)| {
        let instructions = instructions(processor, lanes);
        let mut cases = Vec::new();
        for instruction in &instructions {
            cases.push(instruction.case(&instruction.plain(), rng));
            let is_mixed = instruction.formats[0] == "f8f6f4";
            for _ in 0..if is_mixed { 8 * rounds } else { rounds } {
                cases.push(instruction.case(&instruction.modified(rng), rng));
            }
        }
        for cases in cases.chunks(1000) {
            check(processor, lanes, cases);
        }
        instructions.len()
    })
}

#[test]
fn every_instruction_matches_a_plain_product() {
    assert_eq!(check_products(4), [20, 27, 46, 66, 6, 6, 6, 6, 22, 22]);
}

#[test]
#[ignore = "slow; `./dev sweep` runs it"]
fn many_modifiers_match_a_plain_product() {
    check_products(60);
}

/// The processor, the code, the words of A, B and C in all lanes, and a word of the result.
#[rustfmt::skip]
const EDGES: [(&str, &str, [u32; 3], u32); 11] = [
    // Sixteen times the least subnormal half, which only gfx90a flushes.
    ("gfx908", "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[8:9], a[0:3]\nv_accvgpr_read_b32 v64, a0", [0x1_0001, 0x3c00_3c00, 0], 0x3580_0000),
    ("gfx90a", "v_mfma_f32_16x16x16f16 v[64:67], v[0:1], v[8:9], 0", [0x1_0001, 0x3c00_3c00, 0], 0),
    ("gfx942", "v_mfma_f32_16x16x16_f16 v[64:67], v[0:1], v[8:9], 0", [0x1_0001, 0x3c00_3c00, 0], 0x3580_0000),
    ("gfx90a", "v_dot2_f32_f16 v64, v0, v8, 0", [0x1_0001, 0x3c00_3c00, 0], 0),
    // Subnormal singles follow the mode as factors, but not as addends.
    ("gfx942", "v_mfma_f32_16x16x4_f32 v[64:67], v0, v8, v[32:35]", [1, 0x3f80_0000, 3], 7),
    ("gfx942", "s_setreg_imm32_b32 hwreg(1, 4, 2), 0\nv_mfma_f32_16x16x4_f32 v[64:67], v0, v8, v[32:35]", [1, 0x3f80_0000, 3], 3),
    ("gfx942", "v_mfma_f32_16x16x8_xf32 v[64:67], v[0:1], v[8:9], 0", [0x3f80_3fff, 0x3f80_0000, 0], 0x4100_2000),
    ("gfx942", "s_setreg_imm32_b32 hwreg(1, 23, 1), 1\nv_mfma_f32_16x16x4_f32 v[64:67], v0, v8, 0", [0x7f00_0000, 0xff00_0000, 0], 0xff7f_ffff),
    ("gfx942", "s_mov_b64 exec, 1\nv_mfma_i32_16x16x32_i8 v[64:67], v[0:1], v[8:9], 1\ns_mov_b64 exec, -1", [0x0101_0101, 0x0202_0202, 0], 65),
    // Scales of 2^127 and 2^-127 cancel, though single precision cannot hold the scaled factors.
    ("gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4 v[64:67], v[0:3], v[8:11], 0, v32, v32 op_sel:[1,0,0] cbsz:4 blgp:4", [0x7777_7777, 0x7777_7777, 0xfe00], 0x4590_0000),
    // Scales of 2.0 and 4.0 as inline constants, which LLVM 22 does not assemble.
    ("gfx950", ".long 0xd3ac0000, 0x0001ecf4, 0xd3ad0c40, 0x82021100", [0x2222_2222, 0x2222_2222, 0], 0x4480_0000),
];

#[test]
fn extreme_values_and_modes_follow_the_manuals() {
    for processor in ["gfx908", "gfx90a", "gfx942", "gfx950"] {
        let edges = Vec::from_iter(EDGES.iter().filter(|edge| edge.0 == processor));
        let machine = Machine::new(processor, 64, edges.iter().map(|edge| edge.1));
        for (index, &&(_, code, words, expected)) in edges.iter().enumerate() {
            let mut before = Registers(vec![[0; 64]; 2 * VECTORS]);
            for (first, word) in [A, B, C].into_iter().zip(words) {
                before.0[first..first + 8].fill([word; 64]);
            }
            let after = machine.run(index, &before).unwrap();
            assert_eq!(after.0[D], [expected; 64], "{processor}: {code}");
        }
    }
}

#[test]
fn gfx11_needs_the_factors_in_both_halves_of_the_wave() {
    let code = "v_wmma_i32_16x16x16_iu8 v[64:71], v[0:3], v[8:11], 0";
    let mut before = Registers(vec![[0; 64]; 2 * VECTORS]);
    for register in &mut before.0[A..INDICES] {
        register[..16].fill(0x0101_0101);
    }
    let after = Machine::new("gfx1100", 32, [code]).run(0, &before).unwrap();
    assert_eq!(after.0[D][..32], *[[16; 16], [0; 16]].as_flattened());
}
