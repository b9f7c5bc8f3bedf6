//! Seeded OpenCL programs with no undefined behaviour, so that any two implementations must agree.
//!
//! A program is a list of steps. Each defines one variable, and stores it in the field of that
//! name in the output: the first field that differs points at the step that went wrong.

mod expression;
mod ty;

use std::fmt::Write;

use amdgpu_object::signature::{ParamKind, Scalar, Signature};
use fastrand::Rng;

use crate::launch::{Argument, Launch};
use crate::values::{Number, Tolerance, fill};
use expression::{Expressions, Variable};
use ty::{Ty, UINT, random_scalar};

pub(crate) const KERNEL: &str = "generated";
const STEPS: usize = 24;
const INPUTS: usize = 10;
const GROUPS: u64 = 3;
/// The most that a launch has in one group; every buffer has [`GROUPS`] times as many elements.
const MAX_WORKGROUP: u64 = 192;
/// Twice the loosest bound that OpenCL sets for the functions in use: both sides may err.
const APPROXIMATE: Tolerance = Tolerance::Ulps(32);

pub(crate) const EXACT_DIVISION: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

pub(crate) fn flags(flush: u8) -> [String; 3] {
    [
        format!("-DFLUSH={flush}"),
        EXACT_DIVISION.into(),
        "-w".into(),
    ]
}

pub(crate) fn tolerance(argument: &str) -> Tolerance {
    if argument == "approximate" {
        APPROXIMATE
    } else {
        Tolerance::Exact
    }
}

/// The sizes and the input data that go with a seed's program.
pub(crate) fn launch(seed: u64, signature: &Signature) -> Launch {
    let rng = &mut Rng::with_seed(!seed);
    let workgroup = pick(rng, &[17, 32, 64, 100, 128, MAX_WORKGROUP]);
    let arguments = signature.params.iter().map(|param| match &param.kind {
        ParamKind::Value(ty) => Argument::Value(fill(ty, 1, |scalar| number(rng, scalar))),
        ParamKind::Global { pointee, .. } => {
            let count = (GROUPS * MAX_WORKGROUP) as usize;
            Argument::Buffer(fill(pointee, count, |scalar| number(rng, scalar)))
        }
        _ => Argument::Null,
    });
    Launch {
        kernel: KERNEL.into(),
        arguments: arguments.collect(),
        grid: vec![GROUPS * workgroup],
        workgroup: Some(vec![workgroup]),
        offset: None,
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A random value, often one at which implementations go wrong.
fn number(rng: &mut Rng, scalar: Scalar) -> Number {
    let sign = pick(rng, &[1, -1]);
    if scalar.is_integer() {
        let bits = scalar.size() * 8;
        return Number::Integer(match rng.u8(0..4) {
            0 => rng.i128(-20..70),
            1 => sign * (1 << rng.u64(0..bits)) + rng.i128(-1..=1),
            2 => sign * i128::from(rng.u64(..) >> rng.u32(0..64)),
            _ => rng.u64(..).into(),
        });
    }
    let special = [
        0.0,
        0.5,
        1.0,
        2.0,
        4.0,
        f64::INFINITY,
        f64::NAN,
        65520.0,
        1e-40,
        3e38,
        1e-310,
    ];
    let magnitude = match rng.u8(0..10) {
        0 => pick(rng, &special),
        1 => return Number::read(scalar, &rng.u64(..).to_le_bytes()),
        2 => f64::from(rng.u8(..)) / 2.0,
        3 => 2f64.powi(rng.i32(0..66)) + f64::from(rng.i8(-1..=1)),
        4 | 5 => rng.f64() * 2f64.powi(rng.i32(-30..40)),
        _ => rng.f64() * 4.0,
    };
    Number::Float(sign as f64 * magnitude)
}

/// The OpenCL source for a seed.
pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        ..Default::default()
    };
    generator.inputs();
    (0..STEPS).for_each(|step| generator.step(format!("v{step}")));
    let Generator {
        input,
        output,
        approximate,
        functions,
        body,
        ..
    } = generator;
    let prelude = include_str!("prelude.cl");
    format!(
        "{prelude}typedef struct {{{input} }} Input;
typedef struct {{{output} }} Output;
typedef struct {{ int unused;{approximate} }} Approximate;
{functions}
kernel void {KERNEL}(global const Input *restrict in, Input all, global Output *restrict out,
        global Approximate *restrict approximate, global uint *totals, global const uchar *bytes) {{
    uint id = get_global_id(0), lane = get_local_id(0), size = get_local_size(0);
    uint group = get_group_id(0);
{body}}}
"
    )
}

/// The parts of a program as they grow.
#[derive(Default)]
struct Generator {
    rng: Rng,
    variables: Vec<Variable>,
    input: String,
    output: String,
    approximate: String,
    functions: String,
    body: String,
}

/// Appends to a `String`, which cannot fail.
macro_rules! append {
    ($text:expr, $($format:tt)*) => {
        _ = write!($text, $($format)*)
    };
}

impl Generator {
    fn define(&mut self, name: &str, ty: Ty, uniform: bool) {
        let name = name.to_owned();
        self.variables.push(Variable { name, ty, uniform });
    }

    fn expressions(&mut self, uniform: bool) -> Expressions<'_> {
        let variables = self.variables.iter().filter(|v| v.uniform || !uniform);
        Expressions {
            variables: variables.collect(),
            rng: &mut self.rng,
        }
    }

    fn inputs(&mut self) {
        self.define("lane", UINT, false);
        self.define("group", UINT, true);
        for index in 0..INPUTS {
            let ty = Ty::random(&mut self.rng);
            let tidy = if ty.scalar == Scalar::F32 { "TIDY" } else { "" };
            let shared = pick(&mut self.rng, &["in[group]", "all"]);
            append!(self.input, " {ty} f{index};");
            for (name, from, uniform) in [("x", "in[id]", false), ("u", shared, true)] {
                append!(
                    self.body,
                    "    {ty} {name}{index} = {tidy}({from}.f{index});\n"
                );
                self.define(&format!("{name}{index}"), ty, uniform);
            }
        }
    }

    fn step(&mut self, v: String) {
        let mut ty = Ty::random(&mut self.rng);
        let uniform = self.rng.u8(0..4) == 0;
        let kind = self.rng.u8(0..20);
        match kind {
            0 | 1 => self.branch(&v, ty, uniform),
            2 | 3 => self.repeat(&v, ty, uniform),
            4 => self.switch(&v, ty, uniform),
            5 => self.private_array(&v, ty, uniform),
            6 => self.call(&v, ty, uniform),
            7 | 8 if !uniform => self.exchange(&v, ty),
            9 if !uniform => ty = self.atomics(&v),
            10 => ty = self.unaligned_load(&v, uniform),
            11 | 12 => {
                let ty = Ty::scalar(pick(
                    &mut self.rng,
                    &[Scalar::F32, Scalar::F32, Scalar::F64],
                ));
                let value = self.expressions(uniform).approximate(ty);
                append!(self.approximate, " {ty} {v};");
                return append!(self.body, "    approximate[id].{v} = {value};\n");
            }
            _ => {
                let depth = self.rng.u32(1..=3);
                let value = self.expressions(uniform).of(ty, depth);
                append!(self.body, "    {ty} {v} = {value};\n");
            }
        }
        append!(self.output, " {ty} {v};");
        append!(self.body, "    out[id].{v} = {v};\n");
        self.define(&v, ty, uniform);
    }

    fn condition(&mut self, uniform: bool) -> String {
        let ty = Ty::scalar(random_scalar(&mut self.rng));
        self.expressions(uniform).condition(ty, 1)
    }

    fn several<const N: usize>(&mut self, ty: Ty, depth: u32, uniform: bool) -> [String; N] {
        [(); N].map(|()| self.expressions(uniform).of(ty, depth))
    }

    fn branch(&mut self, v: &str, ty: Ty, uniform: bool) {
        let [first, second, third] = [(); 3].map(|()| self.condition(uniform));
        let [a, b, c] = self.several(ty, 2, uniform);
        let join = pick(&mut self.rng, &["&&", "||", "^"]);
        append!(
            self.body,
            "    {ty} {v};
    if ({first} {join} {second}) {v} = {a};
    else if ({third}) {v} = {b};
    else {v} = {c};\n"
        );
    }

    fn repeat(&mut self, v: &str, ty: Ty, uniform: bool) {
        let ([start], [count]) = (self.several(ty, 0, uniform), self.several(UINT, 1, uniform));
        let outside = self.variables.len();
        // Several copies make the body likely to read them.
        for _ in 0..4 {
            self.define(v, ty, uniform);
            self.define("i", UINT, true);
        }
        let ([a, b], condition) = (self.several(ty, 2, uniform), self.condition(uniform));
        self.variables.truncate(outside);
        let leave = pick(&mut self.rng, &["break", "continue"]);
        append!(
            self.body,
            "    {ty} {v} = {start};
    for (uint i = 0; i < {count} % 7; i++) {{
        {v} = {a};
        if ({condition}) {leave};
        {v} = {b};
    }}\n"
        );
    }

    fn switch(&mut self, v: &str, ty: Ty, uniform: bool) {
        let ([a, b, c, d], [choice]) =
            (self.several(ty, 1, uniform), self.several(UINT, 1, uniform));
        append!(
            self.body,
            "    {ty} {v};
    switch ({choice} % 6) {{
    case 0: {v} = {a}; break;
    case 1: case 4: {v} = {b}; break;
    case 2: {v} = {c}; break;
    default: {v} = {d};
    }}\n"
        );
    }

    /// Short arrays become indexed registers, and long ones go to scratch.
    fn private_array(&mut self, v: &str, ty: Ty, uniform: bool) {
        let len = pick(&mut self.rng, &[4, 7, 16, 70]);
        let [a, b, c] = self.several(ty, 1, uniform);
        let index_uniform = uniform || self.rng.bool();
        let [to, from] = self.several(UINT, 1, index_uniform);
        append!(
            self.body,
            "    {ty} {v}_array[{len}];
    for (uint i = 0; i < {len}; i++) {v}_array[i] = i % 3 ? {a} : {b};
    {v}_array[{to} % {len}] = {c};
    {ty} {v} = {v}_array[{from} % {len}];\n"
        );
    }

    /// A real call, which returns through a pointer to the caller's stack.
    fn call(&mut self, v: &str, ty: Ty, uniform: bool) {
        let types = [ty, Ty::random(&mut self.rng), Ty::random(&mut self.rng)];
        let [[a], [b], [c]] = types.map(|ty| self.several(ty, 1, uniform));
        let outside = std::mem::take(&mut self.variables);
        for (name, ty) in ["a", "b", "c"].into_iter().zip(types) {
            self.define(name, ty, false);
        }
        let ([stored, returned], condition) = (self.several(ty, 2, false), self.condition(false));
        self.variables = outside;
        let [_, second, third] = types;
        append!(
            self.functions,
            "__attribute__((noinline)) {ty} {v}_function({ty} a, {second} b, {third} c, {ty} *result) {{
    if ({condition}) *result = {stored};
    return {returned};
}}\n"
        );
        append!(
            self.body,
            "    {ty} {v}_first = {a}, {v} = {v}_first;
    {v}_first = {v}_function({v}_first, {b}, {c}, &{v});
    if (group & 1) {v} = {v}_first;\n"
        );
    }

    fn exchange(&mut self, v: &str, ty: Ty) {
        let ([value], [from]) = (self.several(ty, 1, false), self.several(UINT, 1, false));
        append!(
            self.body,
            "    local {ty} {v}_shared[{MAX_WORKGROUP}];
    {v}_shared[lane] = {value};
    barrier(CLK_LOCAL_MEM_FENCE);
    {ty} {v} = {v}_shared[({from} & 0xffff) % size];\n"
        );
    }

    /// Each word sees one kind of operation only, so their order does not matter.
    fn atomics(&mut self, v: &str) -> Ty {
        let ty = Ty::scalar(pick(&mut self.rng, &[Scalar::I32, Scalar::U32]));
        let operation = pick(
            &mut self.rng,
            &["add", "sub", "min", "max", "and", "or", "xor"],
        );
        let ([start, value], [slot]) = (self.several(ty, 1, false), self.several(UINT, 0, false));
        let (condition, first) = (self.condition(false), 4 * self.variables.len());
        append!(
            self.body,
            "    local {ty} {v}_shared[4];
    if (lane < 4) {v}_shared[lane] = {start};
    barrier(CLK_LOCAL_MEM_FENCE);
    if ({condition}) atomic_{operation}(&{v}_shared[{slot} % 4], {value});
    else atomic_{operation}((global {ty} *)&totals[{first} + {slot} % 4], {value});
    barrier(CLK_LOCAL_MEM_FENCE);
    {ty} {v} = {v}_shared[lane % 4];\n"
        );
        ty
    }

    fn unaligned_load(&mut self, v: &str, uniform: bool) -> Ty {
        let lanes = pick(&mut self.rng, &[2, 3, 4]);
        let bits = pick(&mut self.rng, &[8, 16, 32, 64]);
        let ty = Ty { lanes, ..UINT }.integer(bits, self.rng.bool());
        let ([index], lane) = (self.several(UINT, 1, uniform), ty.scalar.c_name());
        append!(
            self.body,
            "    {ty} {v} = vload{lanes}(0, (global const {lane} *)bytes + {index} % 61);\n"
        );
        ty
    }
}
