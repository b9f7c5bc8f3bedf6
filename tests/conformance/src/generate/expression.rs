//! Random expressions with exactly one right answer.
//!
//! Nothing here overflows a signed integer, divides by zero or depends on a NaN's bits.

use amdgpu_object::signature::Scalar::{F32, F64, I32, U16};
use fastrand::Rng;

use super::ty::{Ty, random_scalar};
use super::{number, pick};
use crate::values::Number;

/// Something that an expression may read.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    /// The same in every work-item of a group, which puts it in scalar registers.
    pub uniform: bool,
}

pub struct Expressions<'a> {
    pub rng: &'a mut Rng,
    pub variables: Vec<&'a Variable>,
}

const ROUNDINGS: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];

impl Expressions<'_> {
    pub fn of(&mut self, ty: Ty, depth: u32) -> String {
        if depth == 0 {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        match self.rng.u8(0..12) {
            0 => {
                let from = ty.of(random_scalar(self.rng));
                let value = self.of(from, depth);
                self.convert(&value, from, ty)
            }
            1 => {
                let compared = if ty.lanes == 1 {
                    Ty::scalar(random_scalar(self.rng))
                } else {
                    ty
                };
                let condition = self.condition(compared, depth);
                let [a, b] = self.several(ty, depth);
                format!("(({ty})({condition} ? {a} : {b}))")
            }
            2 if ty.lanes > 1 => {
                let lane = Ty::scalar(ty.scalar);
                let lanes: Vec<_> = (0..ty.lanes).map(|_| self.of(lane, depth / 2)).collect();
                format!("(({ty})({}))", lanes.join(", "))
            }
            _ if ty.is_float() => self.float(ty, depth),
            _ => format!("(({ty})({}))", self.integer(ty, depth)),
        }
    }

    /// A comparison of values of `ty`.
    pub fn condition(&mut self, ty: Ty, depth: u32) -> String {
        let [a, b] = self.several(ty, depth.saturating_sub(1));
        if ty.is_float() && self.rng.bool() {
            let tests = ["isnan", "isinf", "isfinite", "isnormal"];
            let relations = ["isunordered", "isordered", "islessgreater", "!isless"];
            return match self.rng.bool() {
                true => format!("{}({a})", pick(self.rng, &tests)),
                false => format!("{}({a}, {b})", pick(self.rng, &relations)),
            };
        }
        let relation = pick(self.rng, &["<", "<=", ">", ">=", "==", "!=", "<", ">"]);
        format!("({a} {relation} {b})")
    }

    fn several<const N: usize>(&mut self, ty: Ty, depth: u32) -> [String; N] {
        [(); N].map(|()| {
            let depth = self.rng.u32(0..=depth + 1).min(depth);
            self.of(ty, depth)
        })
    }

    fn leaf(&mut self, ty: Ty) -> String {
        if self.rng.u8(0..6) == 0 {
            return self.literal(ty);
        }
        let alike = self.variables.iter().filter(|v| v.ty.scalar == ty.scalar);
        let alike: Vec<_> = alike.copied().collect();
        let pool = if alike.is_empty() || self.rng.u8(0..4) == 0 {
            &self.variables
        } else {
            &alike
        };
        let Variable { name, ty: from, .. } = pick(self.rng, pool);
        let value = if from.lanes == ty.lanes {
            name.clone()
        } else if from.lanes == 1 {
            format!("(({})({name}))", ty.of(from.scalar))
        } else {
            let lanes = (0..ty.lanes).map(|_| self.rng.u8(0..from.lanes).to_string());
            format!("{name}.s{}", lanes.collect::<String>())
        };
        self.convert(&value, ty.of(from.scalar), ty)
    }

    fn literal(&mut self, ty: Ty) -> String {
        let mut bytes = [0; 8];
        number(self.rng, ty.scalar).write(ty.scalar, &mut bytes);
        let bits = u64::from_le_bytes(bytes);
        match ty.scalar {
            F32 => format!("(({ty})(TIDY(as_float({bits:#x}u))))"),
            F64 => format!("(({ty})(as_double({bits:#x}ul)))"),
            _ => match Number::read(ty.scalar, &bytes) {
                Number::Integer(-99..100) => {
                    format!("(({ty})({}))", Number::read(ty.scalar, &bytes))
                }
                _ => format!("(({ty})(({}){bits:#x}ul))", ty.scalar.c_name()),
            },
        }
    }

    fn convert(&mut self, value: &str, from: Ty, to: Ty) -> String {
        if from == to {
            return value.to_owned();
        }
        let rounding = pick(self.rng, &ROUNDINGS);
        match (from.is_float(), to.is_float()) {
            (false, false) => format!("convert_{to}{}({value})", pick(self.rng, &["", "", "_sat"])),
            (true, false) => format!("convert_{to}_sat{rounding}(number({value}))"),
            (_, true) => tidy(to, format!("convert_{to}{rounding}({value})")),
        }
    }

    fn integer(&mut self, ty: Ty, depth: u32) -> String {
        let (wrapping, unsigned, bits) = (ty.wrapping(), ty.unsigned(), ty.bits());
        let [a, b, c] = self.several(ty, depth);
        let wrap = |x: &str| format!("convert_{wrapping}({x})");
        match self.rng.u8(0..22) {
            0..=4 => {
                let operator = pick(self.rng, &["+", "-", "*", "+", "-"]);
                format!("convert_{ty}({} {operator} {})", wrap(&a), wrap(&b))
            }
            5 => format!("convert_{ty}({} * {} + {})", wrap(&a), wrap(&b), wrap(&c)),
            6 | 7 => format!(
                "{a} {} {b}",
                pick(self.rng, &["&", "|", "^", "& ~", "| ~", "^ ~"])
            ),
            8 => format!("convert_{ty}({} << {})", wrap(&a), wrap(&b)),
            9 => format!("{a} >> {b}"),
            10 => {
                let (shift, width) = (self.rng.u64(0..bits), self.rng.u64(1..bits));
                let mask = (1u64 << width) - 1;
                format!(
                    "({a} >> {shift}) & ({ty})(({}){mask:#x}ul)",
                    ty.scalar.c_name()
                )
            }
            11 => format!("{a} {} divisor({b})", pick(self.rng, &["/", "%"])),
            12..=14 => {
                let names = [
                    "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "min", "max", "rotate",
                ];
                format!("{}({a}, {b})", pick(self.rng, &names))
            }
            15 => format!("{}({a})", pick(self.rng, &["clz", "popcount", "~"])),
            16 => match self.rng.bool() {
                true => format!("as_{ty}(abs_diff({a}, {b}))"),
                // The top bit is cleared of the one value that has no absolute value.
                false => format!("as_{ty}(abs(({ty})({a} | ({ty})(1))))"),
            },
            17 => match pick(self.rng, &["bitselect", "select", "mad_sat", "clamp"]) {
                "clamp" => format!("min(max({a}, {b}), {c})"),
                name => format!("{name}({a}, {b}, {c})"),
            },
            18 if bits == 32 => {
                let product = format!("mul24({a} >> 17, {b} >> {})", pick(self.rng, &[17, 20]));
                format!("as_{ty}(as_{unsigned}({product}) + as_{unsigned}({c}))")
            }
            19 if bits > 8 => {
                let high = self.of(ty.integer(bits / 2, ty.is_signed()), depth);
                let low = self.of(ty.integer(bits / 2, false), depth);
                format!("upsample({high}, {low})")
            }
            20 if bits >= 32 => {
                let float = self.of(ty.of(if bits == 32 { F32 } else { F64 }), depth);
                format!("as_{ty}(number({float}))")
            }
            20 if bits == 16 && ty.lanes == 1 => {
                let float = self.of(Ty::scalar(F32), depth);
                format!(
                    "to_half{}(number({float}))",
                    pick(self.rng, &ROUNDINGS[1..])
                )
            }
            _ => {
                let compared = ty.of(random_scalar(self.rng));
                format!("convert_{ty}({})", self.condition(compared, depth))
            }
        }
    }

    fn float(&mut self, ty: Ty, depth: u32) -> String {
        let [a, b, c] = self.several(ty, depth);
        let value = match self.rng.u8(0..18) {
            0..=5 => format!(
                "{a} {} {b}",
                pick(self.rng, &["+", "-", "*", "*", "/", "+"])
            ),
            6 | 7 => {
                let [x, z] = [(); 2].map(|()| pick(self.rng, &["", "", "-", "fabs", "-fabs"]));
                format!("fma({x}({a}), {b}, {z}({c}))")
            }
            8..=10 => {
                let names = [
                    "floor", "ceil", "trunc", "rint", "round", "fabs", "-", "sqrt", "logb",
                ];
                format!("{}({a})", pick(self.rng, &names))
            }
            // Either zero may come of comparing the two, and adding zero makes it positive.
            11 | 12 => format!(
                "positive_zero({}(quiet({a}), quiet({b})))",
                pick(self.rng, &["fmin", "fmax"])
            ),
            13 => format!("copysign({a}, number({b}))"),
            14 => format!(
                "{}({a}, {b})",
                pick(self.rng, &["fdim", "nextafter", "step"])
            ),
            15 => format!("ldexp({a}, {} % 40)", self.of(ty.of(I32), depth)),
            16 if ty.lanes == 1 => format!("from_half({})", self.of(Ty::scalar(U16), depth)),
            _ => format!("as_{ty}({})", self.of(ty.unsigned(), depth)),
        };
        tidy(ty, format!("(({ty})({value}))"))
    }

    /// A call of a function that OpenCL defines only to within some ULPs.
    pub fn approximate(&mut self, ty: Ty) -> String {
        const UNARY: [&str; 31] = [
            "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh",
            "atanh", "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "cbrt",
            "rsqrt", "erf", "erfc", "sinpi", "cospi", "atanpi", "asinpi", "tgamma", "degrees",
            "radians",
        ];
        const BINARY: [&str; 6] = ["pow", "atan2", "hypot", "fmod", "remainder", "atan2pi"];
        let [a, b] = self.several(ty, 0);
        let value = match self.rng.u8(0..4) {
            0 => format!("{}(moderate({a}), moderate({b}))", pick(self.rng, &BINARY)),
            _ => format!("{}(moderate({a}))", pick(self.rng, &UNARY)),
        };
        tidy(ty, value)
    }
}

fn tidy(ty: Ty, value: String) -> String {
    if ty.scalar == F32 {
        format!("TIDY({value})")
    } else {
        value
    }
}
