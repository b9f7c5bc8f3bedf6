//! Seeded integer operations, over widths, signs, masks and shifts, against Rust's arithmetic.

use std::fmt::{self, Display};

use amdgpu_launch::sim::{Approximations, Simulator};
use fastrand::Rng;

use super::{Program, Setting, TARGETS, for_each_setting};

const CASES_FOR_A_SEED: usize = 60;
const ROWS: usize = 64;
/// A row has four numbers each for the two operands and the result.
const ROW: usize = 12;

#[derive(Clone, Copy)]
struct Integer {
    bits: u32,
    is_signed: bool,
}

impl Integer {
    fn random(rng: &mut Rng) -> Self {
        Self {
            bits: pick(rng, &[8, 16, 32, 32, 32, 64, 64]),
            is_signed: rng.bool(),
        }
    }

    fn min(self) -> i128 {
        -i128::from(self.is_signed) << (self.bits - 1)
    }

    fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    fn wrap(self, n: i128) -> i128 {
        (n - self.min()).rem_euclid(1 << self.bits) + self.min()
    }
}

impl Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_signed { "" } else { "u" };
        let name = ["char", "short", "int", "long"][self.bits.ilog2() as usize - 3];
        write!(f, "{sign}{name}")
    }
}

/// What the compiler can know of an operand.
#[derive(Clone, Copy)]
enum Operand {
    Unknown,
    Constant(i128),
    Converted(Integer),
    LowBits(u32),
    HighOnes(u32),
    ShiftedRight(u32),
    /// Low bits, less one, so that it may wrap.
    Decremented(u32),
    /// A number that came through `float`, and so is in a vector register even if lanes share it.
    FromFloat,
}

impl Operand {
    /// `widths` are the choices for the number of unknown bits.
    fn random(rng: &mut Rng, ty: Integer, widths: &[u32]) -> Self {
        let bits = pick(rng, widths).min(ty.bits - 1);
        match rng.u8(0..14) {
            0 => Self::Unknown,
            1 | 2 => Self::Constant(match ty.wrap(number(rng)) {
                0 => 1000 % ty.max(),
                n => n,
            }),
            3 | 4 => Self::Converted(Integer::random(rng)),
            5 | 6 => Self::LowBits(bits),
            7 => Self::HighOnes(bits),
            8..=11 => Self::ShiftedRight(ty.bits - bits),
            12 => Self::Decremented(bits),
            _ => Self::FromFloat,
        }
    }

    /// An expression of the type `T`, from `raw`, which has `lanes` elements of `ulong`.
    fn source(self, raw: &str, ty: Integer, lanes: &str) -> String {
        let constant = |n: i128| format!("(T)({ty}){}ul", n as u64);
        let convert = format!("convert_{ty}{lanes}");
        let low = |bits: u32| format!("({convert}({raw}) & {})", constant((1 << bits) - 1));
        match self {
            Self::Unknown => format!("{convert}({raw})"),
            Self::Constant(n) => constant(n),
            Self::Converted(from) => format!("{convert}(convert_{from}{lanes}({raw}))"),
            Self::LowBits(bits) => low(bits),
            Self::HighOnes(bits) => format!("({convert}({raw}) | {})", constant(-1 << bits)),
            Self::ShiftedRight(by) => format!("({convert}({raw}) >> {by})"),
            Self::Decremented(bits) => format!("({} - {})", low(bits), constant(1)),
            Self::FromFloat => {
                format!("{convert}(convert_float{lanes}(convert_uint{lanes}({raw} & 127)) * 0.75f)")
            }
        }
    }

    fn value(self, raw: i128, ty: Integer) -> i128 {
        ty.wrap(match self {
            Self::Unknown => raw,
            Self::Constant(n) => n,
            Self::Converted(from) => from.wrap(raw),
            Self::LowBits(bits) => raw & ((1 << bits) - 1),
            Self::HighOnes(bits) => raw | -1 << bits,
            Self::ShiftedRight(by) => ty.wrap(raw) >> by,
            Self::Decremented(bits) => (raw & ((1 << bits) - 1)) - 1,
            Self::FromFloat => (raw & 127) * 3 / 4,
        })
    }

    /// An input that makes the operand's unknown bits `n`.
    fn input(self, n: i128) -> i128 {
        match self {
            Self::ShiftedRight(by) => ((n as u64) << by).into(),
            _ => (n as u64).into(),
        }
    }

    /// The unknown bits of the operand's least value, if it is signed.
    fn least(self, ty: Integer) -> i128 {
        match self {
            Self::Converted(from) => from.min(),
            Self::ShiftedRight(by) => ty.min() >> by,
            _ => ty.min(),
        }
    }
}

/// An expression in `a` and `b`, and its value where it is defined.
type Operation = (&'static str, fn(i128, i128, Integer) -> Option<i128>);

const DIVISIONS: [Operation; 2] = [
    ("a / b", |a, b, ty| {
        a.checked_div(b).filter(|q| *q <= ty.max())
    }),
    ("a % b", |a, b, ty| {
        (a.checked_div(b)? <= ty.max()).then(|| a % b)
    }),
];

/// Saturation, and what a compiler turns into it. `U` is the unsigned form of `T`.
const SATURATIONS: [Operation; 8] = [
    ("add_sat(a, b)", |a, b, ty| {
        Some((a + b).clamp(ty.min(), ty.max()))
    }),
    ("sub_sat(a, b)", |a, b, ty| {
        Some((a - b).clamp(ty.min(), ty.max()))
    }),
    ("a > b ? minus(a, b) : (T)0", |a, b, _| Some((a - b).max(0))),
    ("minus(twice(max(a, b)), b)", |a, b, _| Some(a.max(b) - b)),
    ("minus(a, twice(min(a, b)))", |a, b, _| Some(a - a.min(b))),
    ("(a ^ SIGN) & signs(a)", |a, _, ty| {
        let sign = 1 << (ty.bits - 1);
        Some(if a & sign == 0 { 0 } else { a ^ sign })
    }),
    ("clz(a)", |a, _, ty| {
        Some(
            ((a as u64) << (64 - ty.bits))
                .leading_zeros()
                .min(ty.bits)
                .into(),
        )
    }),
    ("ctz(a)", |a, _, ty| {
        Some(a.trailing_zeros().min(ty.bits).into())
    }),
];

struct Case {
    ty: Integer,
    lanes: usize,
    /// Whether all lanes of a wave have the same operands, which the compiler then keeps scalar.
    is_uniform: bool,
    operands: [Operand; 2],
    operation: Operation,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let ty = Integer::random(rng);
        let operations: &[Operation] = if rng.u8(..3) > 0 {
            &DIVISIONS
        } else {
            &SATURATIONS
        };
        Self {
            ty,
            lanes: pick(rng, &[1, 1, 1, 2, 4]),
            is_uniform: rng.u8(..3) == 0,
            operands: [
                Operand::random(rng, ty, &[4, 8, 16, 23, 24, 24, 24, 31, 32]),
                Operand::random(rng, ty, &[3, 3, 8, 8, 16, 24, 32]),
            ],
            operation: pick(rng, operations),
        }
    }

    fn source(&self, name: &str) -> String {
        let ty = self.ty;
        let lanes = &self.lanes.to_string().replace('1', "");
        let [signed, unsigned] = [true, false].map(|is_signed| Integer { is_signed, ..ty });
        let id = if self.is_uniform { "group" } else { "local" };
        let a = self.operands[0].source("row[0]", ty, lanes);
        let b = self.operands[1].source("row[N]", ty, lanes);
        let top = ty.bits - 1;
        let to = |ty: Integer| format!("convert_{ty}{lanes}");
        let [to_signed, to_unsigned, to_t] = [signed, unsigned, ty].map(to);
        let operation = self.operation.0;
        format!(
            "#define T {ty}{lanes}
            #define N {}
            #define SIGN (T)({ty})(1ul << {top})
            #define signs(x) {to_t}({to_signed}(x) >> {top})
            #define minus(x, y) {to_t}({to_unsigned}(x) - {to_unsigned}(y))
            #define twice(x) ({{ T t = x; row[N] = convert_ulong{lanes}(t); t; }})
            kernel void {name}(global ulong{lanes} *row) {{
                row += get_{id}_id(0) * 3 * N;
                T a = {a}, b = {b};
                row[2 * N] = convert_ulong{lanes}((T)({operation}));
            }}
            #undef T
            #undef N
            #undef SIGN
            #undef signs
            #undef minus
            #undef twice
            ",
            4 / self.lanes
        )
    }

    /// Two inputs for which the operation is defined, and its result.
    fn sample(&self, rng: &mut Rng) -> Option<[i128; 3]> {
        (0..100).find_map(|_| {
            let numbers = match rng.u8(..8) {
                0 => [self.operands[0].least(self.ty), -1],
                1..=3 => [rng.i128(-100_000..0), rng.i128(1..8)],
                _ => [number(rng), number(rng)],
            };
            let inputs = [0, 1].map(|at| self.operands[at].input(numbers[at]));
            let [a, b] = [0, 1].map(|at| self.operands[at].value(inputs[at], self.ty));
            let result = self.ty.wrap(self.operation.1(a, b, self.ty)?);
            Some([inputs[0], inputs[1], result])
        })
    }

    /// What is wrong with the kernel's results.
    fn check(&self, program: &Program, name: &str, rng: &mut Rng) -> Result<(), String> {
        let mut data = [0u64; ROWS * ROW];
        let mut expected = Vec::new();
        for at in (0..ROWS).flat_map(|row| row * ROW..row * ROW + self.lanes) {
            let [a, b, result] = self.sample(rng).expect("a defined case").map(|n| n as u64);
            data[at] = a;
            data[at + 4] = b;
            expected.push((at + 8, [a, b], result));
        }
        let group = if self.is_uniform { 1 } else { ROWS as u32 };
        program.run(name, [ROWS as u32, group], &mut data)?;
        match expected.iter().find(|(at, _, result)| data[*at] != *result) {
            Some((at, inputs, result)) => Err(format!(
                "{inputs:x?} gave {:#x}, not {result:#x}",
                data[*at]
            )),
            None => Ok(()),
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn number(rng: &mut Rng) -> i128 {
    match rng.u8(0..8) {
        0 => -1,
        1 | 2 => rng.i128(0..8),
        3 => rng.i128(-300..0),
        4 => (1 << rng.u32(0..64)) + rng.i128(-2..=1),
        5 => (rng.u64(..) >> rng.u32(0..64)).into(),
        _ => rng.u64(..).into(),
    }
}

fn check_seed(setting: &Setting, seed: u64) -> Vec<String> {
    let rng = &mut Rng::with_seed(seed);
    let mut cases = Vec::new();
    while cases.len() < CASES_FOR_A_SEED {
        let case = Case::random(rng);
        // Some are undefined for nearly all inputs, such as the least value over -1.
        if (0..20).all(|_| case.sample(rng).is_some()) {
            cases.push((format!("k{}", cases.len()), case));
        }
    }
    let text: String = cases.iter().map(|(name, case)| case.source(name)).collect();
    let bundle = Program::build(setting, "sweep.cl", &text);
    let mut wrong = Vec::new();
    // Division goes through a reciprocal, which a GPU may miss on either side.
    for edge in [
        Approximations::Nearest,
        Approximations::High,
        Approximations::Low,
    ] {
        let program = Program::load(Simulator::new(setting.target).approximations(edge), &bundle);
        for (name, case) in &cases {
            if let Err(what) = case.check(&program, name, rng) {
                wrong.push(format!(
                    "seed {seed}, {edge:?}: {what} in\n{}",
                    case.source(name)
                ));
            }
        }
    }
    wrong
}

#[test]
fn a_sample_matches_rust() {
    for_each_setting(&TARGETS, |setting| {
        // Each setting has a seed of its own, so that together they try more cases.
        let target = TARGETS.iter().position(|target| *target == setting.target);
        let seed = setting.toolchain.version() * 12 + setting.level * 3;
        check_seed(setting, u64::from(seed) + target.unwrap_or(2) as u64)
    });
}

#[test]
#[ignore = "slow; `./dev sweep` runs it"]
fn all_seeds_match_rust() {
    for_each_setting(&TARGETS, |setting| {
        (0..20).flat_map(|seed| check_seed(setting, seed)).collect()
    });
}
