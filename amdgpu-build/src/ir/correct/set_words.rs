//! `or` with a word that has all its bits set, and is a part of a vector or of 64 bits.
//!
//! `si-fold-operands` turns `x | -1` into `x`. The DAG combiner removes the cases that it can see,
//! but not those whose wide value is split later or comes from another block. So
//! an operand is hidden if a word of it may turn out to be that constant.

use super::integer::{Emitter, Type, literals};
use crate::ir::body::{Body, Instruction, value};

pub(super) const FIXED_IN: u32 = 23;
/// The LLVM that keeps an `or` of vectors whole until the instructions are selected.
const KEEPS_VECTORS: u32 = 22;

/// What the back end may come to know of a word of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Word {
    Unknown,
    /// A constant, in which some bit is clear.
    Constant,
    Set,
}

pub(super) fn correct<'a>(body: &Body<'a>, version: u32, emitter: &mut Emitter<'a, '_>) {
    let mut words = Words {
        body,
        known: Vec::with_capacity(body.instructions.len()),
    };
    for instruction in &body.instructions {
        emitter.visit(instruction.line);
        for (ty, operand) in joined(instruction).into_iter().flatten() {
            let is_seen = value(operand).is_none()
                && (version != KEEPS_VECTORS || ty.lanes.is_none() || instruction.opcode != "or");
            if ty.bits > 1 && !is_seen && words.of(operand) == Word::Set {
                emitter.hide("sub", ty, operand);
            }
        }
        words.known.push(words.of_result(instruction));
    }
}

/// The operands that are given to an `or`, or may be once the instruction is expanded.
fn joined<'a>(instruction: &Instruction<'a>) -> Option<Vec<(Type, &'a str)>> {
    let first = match instruction.opcode {
        "or" => instruction.operand(0).trim_start_matches("disjoint "),
        "udiv" | "urem" | "sdiv" | "srem" => instruction.operand(0),
        "shl" | "lshr" | "ashr" if instruction.text.contains("i128") => instruction.operand(0),
        "icmp" => {
            let first = instruction.operand(0).trim_start_matches("samesign ");
            first.split_once(' ')?.1
        }
        "atomicrmw" if instruction.text.contains(" or ") => {
            let (ty, rest) = Type::split(instruction.operand(1))?;
            return Some(vec![(ty, rest.split(' ').next()?)]);
        }
        _ if instruction.is_call() => {
            let call = instruction.call()?;
            call.callee.strip_prefix("llvm.vector.reduce.or.")?;
            return Some(vec![Type::split(call.args.first()?)?]);
        }
        _ => return None,
    };
    let (ty, first) = Type::split(first)?;
    let second = instruction.operand(1);
    let joins = match instruction.opcode {
        "or" => true,
        // Tests of several values, or of several words, for zero or for the sign become one.
        "icmp" => ty.bits > 64 || matches!(second, "0" | "-1"),
        // A wide division tests whether both high words are zero, and a wide shift joins parts.
        _ => ty.bits > 32,
    };
    joins.then(|| vec![(ty, first), (ty, second)])
}

struct Words<'a, 'b> {
    body: &'b Body<'a>,
    /// The answer for each instruction so far.
    known: Vec<Word>,
}

impl Words<'_, '_> {
    fn of(&self, operand: &str) -> Word {
        if let Some(name) = value(operand) {
            let maker = self.body.maker(name);
            let known = |maker: &Instruction<'_>| self.known.get(maker.index).copied();
            return maker.map_or(Word::Unknown, |maker| known(maker).unwrap_or(Word::Set));
        }
        if operand.ends_with("poison") || operand.ends_with("undef") {
            return Word::Unknown;
        }
        let constant = Type::split(operand).map_or(operand, |(_, constant)| constant);
        // Literals are signed, so a negative one may fill its high word, or be a narrow element.
        let is_set = |n: i128| n < 0 || (0..4).any(|word| (n >> (32 * word)) as u32 == u32::MAX);
        match literals(constant).into_iter().flatten().any(is_set) {
            true => Word::Set,
            false => Word::Constant,
        }
    }

    fn of_result(&self, instruction: &Instruction<'_>) -> Word {
        let operand = |index| self.of(instruction.operand(index));
        // The optimiser has found the narrow values that one constant settles.
        let is_wide =
            |text: &str| text.contains('<') || text.contains("i64") || text.contains("i128");
        let first = || instruction.operand(0);
        match instruction.opcode {
            _ if instruction.result.is_none() => Word::Unknown,
            "load" | "getelementptr" | "alloca" | "atomicrmw" | "cmpxchg" => Word::Unknown,
            "zext" if is_wide(instruction.cast().1) => {
                self.of(instruction.cast().0).max(Word::Constant)
            }
            "zext" | "trunc" | "bitcast" => self.of(instruction.cast().0),
            "freeze" | "extractelement" => operand(0),
            "insertelement" | "shufflevector" => operand(0).max(operand(1)),
            "or" if is_wide(first()) => operand(0).max(operand(1)),
            "and" | "mul" | "shl" | "lshr" | "udiv" | "urem" if is_wide(first()) => {
                operand(0).max(operand(1).min(Word::Constant))
            }
            // A sum of indices, whose high words are zero, has no word that is set.
            "add" if !first().contains('<') => match (operand(0), operand(1)) {
                (Word::Unknown, _) | (_, Word::Unknown) => Word::Unknown,
                (a, b) => a.max(b),
            },
            "select" if operand(0) != Word::Unknown => operand(1).max(operand(2)),
            "select" if is_wide(instruction.operand(1)) => operand(1).min(operand(2)),
            "phi" if is_wide(first()) => {
                let pairs = instruction.text.split("[ ").skip(1);
                let values = pairs.filter_map(|pair| Some(pair.rsplit_once(", %")?.0));
                values.map(|each| self.of(each)).min().unwrap_or(Word::Set)
            }
            "select" | "phi" => Word::Unknown,
            "icmp" | "fcmp" if !first().contains('<') => Word::Unknown,
            _ if instruction.is_call() => {
                let call = instruction.call();
                let call = call.filter(|call| call.callee.starts_with("llvm."));
                call.map_or(Word::Unknown, |call| self.computed(&call.args))
            }
            _ if first().contains(" to ") => self.computed(&[instruction.cast().0]),
            _ => self.computed(instruction.operands()),
        }
    }

    /// Arithmetic can make any constant, if each of its variables has one.
    fn computed(&self, operands: &[&str]) -> Word {
        let variables = operands.iter().filter(|each| value(each).is_some());
        match variables.map(|each| self.of(each)).min() {
            None | Some(Word::Unknown) => Word::Unknown,
            Some(_) => Word::Set,
        }
    }
}
