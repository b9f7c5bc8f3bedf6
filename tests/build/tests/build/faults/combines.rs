//! Seeded expressions of the kinds that the back end merges into one instruction, against Rust's
//! arithmetic.

use std::fmt::Write;

use fastrand::Rng;

use super::{Program, Setting, for_each_setting, with_default_clang};

const LANES: usize = 32;
const INPUTS: usize = 3;

/// A `uint` expression of `a`, `b` and `c`, with its value in each lane.
#[derive(Clone)]
struct Term {
    text: String,
    values: [u32; LANES],
}

impl Term {
    fn input(index: usize) -> Self {
        let mut rng = Rng::with_seed(index as u64);
        Self {
            text: ["a", "b", "c"][index].to_owned(),
            values: std::array::from_fn(|_| rng.u32(..)),
        }
    }

    fn any_input(rng: &mut Rng) -> Self {
        Self::input(rng.usize(..INPUTS))
    }

    /// `form` has `#` for this term.
    fn map(&self, form: &str, operation: impl Fn(u32) -> u32) -> Self {
        Self {
            text: format!("(uint)({})", form.replace('#', &self.text)),
            values: self.values.map(operation),
        }
    }

    fn join(&self, operator: char, other: &Self) -> Self {
        let operation = |x: u32, y: u32| match operator {
            '+' => x.wrapping_add(y),
            '*' => x.wrapping_mul(y),
            '&' => x & y,
            '|' => x | y,
            _ => x ^ y,
        };
        Self {
            text: format!("({} {operator} {})", self.text, other.text),
            values: std::array::from_fn(|lane| operation(self.values[lane], other.values[lane])),
        }
    }

    fn field(&self, shift: u32, mask: u32) -> Self {
        self.map(&format!("# >> {shift} & {mask}u"), |x| x >> shift & mask)
    }
}

fn sum_of_products(rng: &mut Rng) -> Term {
    let mask = [255, 255, 1023][rng.usize(..3)];
    let is_signed = rng.u32(..4) == 0;
    let factor = |rng: &mut Rng| {
        let field = Term::any_input(rng).field(8 * rng.u32(..4), mask);
        match is_signed {
            true => field.map("(char)#", |x| x as i8 as u32),
            false => field,
        }
    };
    let mut sum = factor(rng).join('*', &factor(rng));
    for _ in 0..rng.u32(1..4) {
        let next = match rng.u32(..4) {
            0 => sum.map("# >> 8", |x| x >> 8),
            1 => sum.field(0, 1),
            _ => factor(rng).join('*', &factor(rng)),
        };
        sum = sum.join('+', &next);
    }
    sum
}

fn packed_bytes(rng: &mut Rng) -> Term {
    let input = Term::any_input(rng);
    let count = 8 * rng.u32(1..4);
    let signed = match rng.u32(..6) {
        0 => input.join('*', &input).map("(char)#", |x| x as i8 as u32),
        1 => input.map("(short)#", |x| x as i16 as u32),
        2 => input.map("(int)# / 65536", |x| (x as i32 / 65536) as u32),
        3 => input.map("(ushort)((short)# >> 8)", |x| (x as i16 >> 8) as u16 as u32),
        _ => input.map(&format!("(int)# >> {count}"), |x| {
            (x as i32 >> count) as u32
        }),
    };
    let other = Term::any_input(rng);
    match rng.u32(..8) {
        0 => return signed.join('^', &other),
        1 => return signed.join('|', &other.map("# << 24", |x| x << 24)),
        _ => {}
    }
    let bytes = [0, 8, 16, 24].map(|place| {
        let byte = [&signed, &other][rng.usize(..2)].field(8 * rng.u32(..4), 255);
        byte.map(&format!("# << {place}"), |x| x << place)
    });
    let joined = bytes.into_iter().reduce(|word, byte| word.join('|', &byte));
    joined.unwrap()
}

fn shared_logic(rng: &mut Rng) -> Term {
    let mut terms: Vec<_> = (0..INPUTS).map(Term::input).collect();
    for _ in 0..rng.u32(3..7) {
        let last = &terms[terms.len() - 1 - rng.usize(..2)];
        let mut other = terms[rng.usize(..terms.len())].clone();
        if rng.u32(..3) == 0 {
            other = other.map("~#", |x| !x);
        }
        terms.push(last.join(['&', '|', '^'][rng.usize(..3)], &other));
    }
    terms.pop().unwrap()
}

/// Builds a kernel for each term, after the source `first`, and gives those that are wrong.
fn wrong_terms(setting: &Setting, first: &str, terms: &[Term]) -> Vec<String> {
    let mut text = first.to_owned();
    for (number, term) in terms.iter().enumerate() {
        writeln!(
            text,
            "kernel void k{number}(global uint *p) {{
                p += __builtin_amdgcn_workitem_id_x();
                uint a = p[0], b = p[{LANES}], c = p[2 * {LANES}];
                *p = {};
            }}",
            term.text
        )
        .unwrap();
    }
    let program = Program::new(setting, "k.cl", &text);
    let mut wrong = Vec::new();
    for (number, term) in terms.iter().enumerate() {
        let inputs = (0..INPUTS).flat_map(|index| Term::input(index).values);
        let mut data: Vec<_> = inputs.collect();
        let run = program.run(&format!("k{number}"), [LANES as u32; 2], &mut data);
        if run.is_err() || data[..LANES] != term.values {
            wrong.push(format!("{run:?} {}", term.text));
        }
    }
    wrong
}

fn seeded(count: u64, make: fn(&mut Rng) -> Term) -> Vec<Term> {
    let term = |seed| make(&mut Rng::with_seed(seed));
    (0..count).map(term).collect()
}

#[test]
fn sums_of_narrow_products_are_right() {
    let terms = seeded(24, sum_of_products);
    let own_use =
        "kernel void own(global uint *p) { *p = __builtin_amdgcn_udot4(p[1], p[2], 0, 0); }";
    for_each_setting(&["gfx90a", "gfx1100"], |setting| match setting.level {
        0 => wrong_terms(setting, "", &terms[..4]),
        _ => ["", own_use]
            .map(|first| wrong_terms(setting, first, &terms))
            .concat(),
    });
}

#[test]
fn sign_bytes_are_packed_rightly() {
    let a = Term::input(0);
    let high_byte = a.map("(ushort)(as_short2(#).x >> 8)", |x| {
        (x as i16 >> 8) as u16 as u32
    });
    let mut terms = seeded(40, packed_bytes);
    terms.push(high_byte.join('^', &Term::input(1)));
    for_each_setting(&["gfx90c"], |setting| wrong_terms(setting, "", &terms));
}

#[test]
fn logic_with_shared_operands_is_right() {
    let [a, b, c] = [0, 1, 2].map(Term::input);
    let not = |term: &Term| term.map("~#", |x| !x);
    let mut terms = seeded(20, shared_logic);
    terms.push(
        a.join('|', &not(&b))
            .join('&', &not(&c.join('&', &a)).join('|', &b)),
    );
    let own_use = "#if __has_builtin(__builtin_amdgcn_bitop3_b32)
        kernel void own(global uint *p) { *p = __builtin_amdgcn_bitop3_b32(p[1], p[2], p[3], 22); }
        #endif\n";
    with_default_clang("gfx950", |setting| {
        ["", own_use]
            .map(|first| wrong_terms(setting, first, &terms))
            .concat()
    });
}
