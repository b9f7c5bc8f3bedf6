//! A way round a miscompilation of unsigned division.
//!
//! Before version 20, LLVM divides in fewer bits when both operands have many sign bits, even if
//! the division is unsigned and those bits are ones. `(get_local_id(0) - 1) % get_local_size(0)`
//! then gives a wrong result. No flag prevents it, but a numerator of unknown range does.

use std::collections::HashSet;

use super::body::{Body, Instruction, value};
use super::module::{Function, Module, split_list};

pub(super) const FIXED_IN: u32 = 20;
/// A question that takes more values than this to answer gets the cautious answer.
const MAX_VALUES: usize = 200;

pub(super) fn is_at_risk(module: &Module<'_>) -> bool {
    module
        .functions
        .iter()
        .any(|function| !risky_divisions(function).is_empty())
}

/// The module with each such division's numerator passed through empty inline assembly.
pub(crate) fn guard(text: &str) -> String {
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let (mut guarded, mut copied) = (String::new(), 0);
    for (number, operand) in Module::parse(text)
        .functions
        .iter()
        .flat_map(risky_divisions)
        .enumerate()
    {
        let line = text[..offset(operand)].rfind('\n').map_or(0, |at| at + 1);
        let ty = operand
            .find('>')
            .map(|end| &operand[..=end])
            .or_else(|| operand.split(' ').next())
            .unwrap_or_default();
        guarded += &text[copied..line];
        guarded += &format!(
            "  %numerator.{number} = call {ty} asm \"\", \"=v,0\"({operand}) nounwind readnone\n"
        );
        guarded += &format!("{}{ty} %numerator.{number}", &text[line..offset(operand)]);
        copied = offset(operand) + operand.len();
    }
    guarded + &text[copied..]
}

/// Their numerators, each with its type.
fn risky_divisions<'a>(function: &Function<'a>) -> Vec<&'a str> {
    let is_division = |opcode: &str| opcode.starts_with("udiv") || opcode.starts_with("urem");
    let Some(text) = function
        .body
        .filter(|text| text.split("= ").any(is_division))
    else {
        return Vec::new();
    };
    let body = Body::parse(text);
    let ranges = || Ranges {
        body: &body,
        in_kernel: function.is_kernel(),
        seen: HashSet::new(),
    };
    let risky = |division: &Instruction<'a>| {
        let [numerator, divisor, ..] = split_list(division.text).0[..] else {
            return None;
        };
        let numerator = numerator.trim_start_matches("exact ");
        // Narrower types are widened with zeros, and constants are divided by in another way.
        let is_affected =
            (numerator.contains("i32") || numerator.contains("i64")) && value(divisor).is_some();
        let both = [numerator, divisor];
        (is_affected
            && !both.iter().any(|operand| ranges().is_wide(operand))
            && both.iter().any(|operand| ranges().may_be_negative(operand)))
        .then_some(numerator)
    };
    body.instructions
        .iter()
        .filter(|instruction| is_division(instruction.opcode))
        .filter_map(risky)
        .collect()
}

/// One question about an operand's range.
struct Ranges<'a, 'b> {
    body: &'b Body<'a>,
    in_kernel: bool,
    seen: HashSet<&'a str>,
}

impl<'a> Ranges<'a, '_> {
    /// What a load may give, if it is from a local variable.
    fn stored(&self, load: &Instruction<'a>) -> Option<Vec<&'a str>> {
        Some(self.body.variable(load)?.stored.clone())
    }

    /// Whether the optimiser can know nothing of the operand's top bits.
    fn is_wide(&mut self, operand: &'a str) -> bool {
        let Some(name) = value(operand).filter(|_| self.seen.len() < MAX_VALUES) else {
            return false;
        };
        let Some(maker) = self.body.maker(name) else {
            return self.in_kernel;
        };
        if !self.seen.insert(name) {
            return false;
        }
        let operands = split_list(maker.text).0;
        match maker.opcode {
            // A negative constant sets the top bits.
            "or" if operands
                .iter()
                .any(|operand| value(operand).is_none() && operand.contains('-')) =>
            {
                false
            }
            "add" | "sub" | "mul" | "xor" | "or" | "shl" | "trunc" => {
                operands.iter().any(|operand| self.is_wide(operand))
            }
            "load" => match self.stored(maker) {
                Some(stored) => stored.iter().all(|operand| self.is_wide(operand)),
                None => is_from_a_buffer(maker),
            },
            "call" => maker.text.contains("get_global_id"),
            _ => false,
        }
    }

    fn may_be_negative(&mut self, operand: &'a str) -> bool {
        let Some(name) = value(operand) else {
            return operand.contains('-');
        };
        let Some(maker) = self.body.maker(name) else {
            return !self.in_kernel;
        };
        if !self.seen.insert(name) || self.seen.len() > MAX_VALUES {
            return self.seen.len() > MAX_VALUES;
        }
        let operands = split_list(maker.text).0;
        match maker.opcode {
            "zext" | "lshr" | "udiv" | "urem" => false,
            "and" => operands
                .iter()
                .take(2)
                .all(|operand| self.may_be_negative(operand)),
            "add" | "mul" | "xor" | "or" | "shl" | "trunc" => {
                operands.iter().any(|operand| self.may_be_negative(operand))
            }
            "load" => match self.stored(maker) {
                Some(stored) => stored.iter().any(|operand| self.may_be_negative(operand)),
                None => !is_from_a_buffer(maker),
            },
            "call" => !["get_local_", "get_global_", "get_group_", "get_num_"]
                .iter()
                .any(|name| maker.text.contains(name)),
            _ => true,
        }
    }
}

/// Whether a load is from global or local memory, where private memory might become registers.
fn is_from_a_buffer(load: &Instruction<'_>) -> bool {
    load.text.contains("addrspace(1)") || load.text.contains("addrspace(3)")
}
