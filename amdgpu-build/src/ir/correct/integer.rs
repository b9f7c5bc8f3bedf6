//! Integer operands, and how to hide one from the back end.
//!
//! A value is hidden by combining it with a zero that comes out of empty inline assembly. The back
//! end then knows none of its low 32 bits. That zero is in a scalar register, so a value that all
//! lanes share stays in one too. Past 64 bits it is in a vector one, as [wide sums](super::wide_sums)
//! need.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::ir::edits::Edits;
use crate::ir::module::split_list;

/// The flags and attributes that can stand beside an integer's type.
const MARKS: [&str; 5] = ["exact ", "nuw ", "nsw ", "noundef ", "immarg "];

/// An integer type, or a vector of one.
#[derive(Clone, Copy)]
pub(super) struct Type {
    pub bits: u32,
    pub lanes: Option<u32>,
}

impl Type {
    pub const WORD: Self = Self {
        bits: 32,
        lanes: None,
    };

    /// The operation that hides a number with these bits. For the `xor` of a pair with one undefined
    /// word, LLVM 22 reads a register that nothing has set, and can then corrupt its own heap.
    fn opcode_for_numbers(self) -> &'static str {
        match self.lanes {
            Some(_) if self.bits == 32 => "add",
            _ => "xor",
        }
    }

    /// Splits an operand such as `exact <2 x i32> %3` into its type and its value.
    pub fn split(operand: &str) -> Option<(Self, &str)> {
        let operand = skip_marks(operand);
        let (lanes, element, value) = match operand.strip_prefix('<') {
            Some(vector) => {
                let (ty, value) = vector.split_once("> ")?;
                let (lanes, element) = ty.split_once(" x ")?;
                (Some(lanes.parse().ok()?), element, value)
            }
            None => {
                let (element, value) = operand.split_once(' ')?;
                (None, element, value)
            }
        };
        let bits = element.strip_prefix('i')?.parse().ok()?;
        Some((Self { bits, lanes }, skip_marks(value)))
    }

    /// Splits an operand such as `contract <2 x half> %3` into its type, the integer type of that
    /// shape, and its value.
    pub fn split_number(operand: &str) -> Option<(&str, Self, &str)> {
        let sizes = [
            ("half", 16),
            ("bfloat", 16),
            ("float", 32),
            ("double", 64),
            ("i32", 32),
        ];
        let place = |(name, bits): (&str, u32)| Some((operand.find(name)?, name.len(), bits));
        let (mut start, length, bits) = sizes.into_iter().filter_map(place).min()?;
        let mut end = start + length;
        let mut lanes = None;
        if let Some((before, count)) = operand[..start].rsplit_once('<') {
            lanes = Some(count.strip_suffix(" x ")?.parse().ok()?);
            start = before.len();
            end += 1;
        }
        let value = skip_marks(operand.get(end + 1..)?);
        Some((operand.get(start..end)?, Self { bits, lanes }, value))
    }

    pub fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            Some(lanes) => write!(f, "<{lanes} x i{}>", self.bits),
            None => write!(f, "i{}", self.bits),
        }
    }
}

fn skip_marks(mut text: &str) -> &str {
    loop {
        if let Some(list) = text
            .strip_prefix("range(")
            .or(text.strip_prefix("nofpclass("))
        {
            text = split_list(list).1.trim_start();
        } else if let Some(rest) = MARKS.iter().find_map(|mark| text.strip_prefix(mark)) {
            text = rest;
        } else {
            return text;
        }
    }
}

/// Each element of a value as a signed number, or `None` where it is no literal.
pub(super) fn literals(value: &str) -> Vec<Option<i128>> {
    let elements = match value.strip_prefix('<').or(value.strip_prefix("splat (")) {
        Some(list) => split_list(list).0,
        None => return vec![value.parse().ok()],
    };
    let literal = |element: &&str| element.split_once(' ')?.1.parse().ok();
    elements.iter().map(literal).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Operand,
    Result,
}

/// Adds instructions to one function, before the instruction that is being visited.
pub(super) struct Emitter<'a, 'b> {
    pub edits: &'b mut Edits<'a>,
    first_line: Option<&'a str>,
    line: &'a str,
    /// The zeros so far, by what they hide and by their kind of register.
    zeros: BTreeMap<(Role, char), String>,
}

impl<'a, 'b> Emitter<'a, 'b> {
    pub fn new(edits: &'b mut Edits<'a>) -> Self {
        Self {
            edits,
            first_line: None,
            line: "",
            zeros: BTreeMap::new(),
        }
    }

    pub fn visit(&mut self, line: &'a str) {
        self.line = line;
        self.first_line.get_or_insert(line);
    }

    pub fn emit(&mut self, instruction: &str) -> String {
        self.edits.insert(self.line, instruction)
    }

    /// Replaces the visited instruction with another that gives its result.
    pub fn redefine(&mut self, result: &str, instruction: &str) {
        let line = format!("  %{result} = {instruction}");
        self.edits.replace(self.line, line);
    }

    /// A zero of which the back end knows nothing but its bits above the 32nd, to hide a result with.
    pub fn zero(&mut self, ty: Type) -> String {
        self.zero_for(Role::Result, ty)
    }

    /// An `i32` of zero that, for all the back end knows, differs between the lanes.
    pub fn zero_in_each_lane(&mut self) -> String {
        self.zero_in('v', Role::Operand)
    }

    fn zero_in(&mut self, register: char, role: Role) -> String {
        // There is one at the function's start, so that loops can still hoist what uses it.
        let first_line = self.first_line.unwrap_or(self.line);
        // A value may be hidden twice, also by two stages, and equal zeros would cancel.
        let mark = (2 * self.edits.stage() + role as usize) % (1 << 31);
        let make = || {
            let assembly = format!(
                "call i32 asm \"\", \"={register},0,i\"(i32 0, i32 {mark}) nounwind readnone willreturn"
            );
            self.edits.insert(first_line, &assembly)
        };
        let zero = self.zeros.entry((role, register)).or_insert_with(make);
        zero.clone()
    }

    fn zero_for(&mut self, role: Role, ty: Type) -> String {
        let zero = self.zero_in(if ty.bits > 64 { 'v' } else { 's' }, role);
        let scalar = match ty.bits {
            32 => zero,
            ..32 => self.emit(&format!("trunc i32 {zero} to i{}", ty.bits)),
            _ => self.emit(&format!("zext i32 {zero} to i{}", ty.bits)),
        };
        self.splat(ty, scalar)
    }

    pub fn splat(&mut self, ty: Type, scalar: String) -> String {
        let Some(lanes) = ty.lanes else {
            return scalar;
        };
        let bits = ty.bits;
        let first = self.emit(&format!(
            "insertelement {ty} poison, i{bits} {scalar}, i32 0"
        ));
        self.emit(&format!(
            "shufflevector {ty} {first}, {ty} poison, <{lanes} x i32> zeroinitializer"
        ))
    }

    /// A hidden copy of a value. `opcode` is `add`, `sub` or `xor`.
    pub fn hidden(&mut self, opcode: &str, ty: Type, value: &str) -> String {
        let zero = self.zero_for(Role::Operand, ty);
        self.emit(&format!("{opcode} {ty} {value}, {zero}"))
    }

    /// Hides the visited instruction's result. Subtraction borrows, so it hides all of 64 bits.
    pub fn hide_result(&mut self, ty: Type, result: &'a str) {
        let zero = self.zero(ty);
        let plain = self.rename(result);
        self.append(&format!("%{result}"), &format!("sub {ty} {plain}, {zero}"));
    }

    /// Hides the visited instruction's result, of types that [`Type::split_number`] has given.
    pub fn hide_number_result(&mut self, ty: &str, bits: Type, result: &'a str) {
        let zero = self.zero(bits);
        let plain = self.rename(result);
        let [integer, hidden] = [(); 2].map(|()| self.edits.new_name());
        self.append(&integer, &format!("bitcast {ty} {plain} to {bits}"));
        self.append(
            &hidden,
            &format!("{} {bits} {integer}, {zero}", bits.opcode_for_numbers()),
        );
        self.append(
            &format!("%{result}"),
            &format!("bitcast {bits} {hidden} to {ty}"),
        );
    }

    /// Gives the visited instruction's result a new name, which frees the old one.
    pub fn rename(&mut self, result: &'a str) -> String {
        let name = self.edits.new_name();
        self.edits.replace(result, name[1..].to_owned());
        name
    }

    /// Adds an instruction after the visited one, and after those added there so far.
    pub fn append(&mut self, name: &str, instruction: &str) {
        let end = &self.line[self.line.len()..];
        self.edits
            .replace(end, format!("\n  {name} = {instruction}"));
    }

    /// Hides an operand that [`Type::split_number`] has split.
    pub fn hide_number(&mut self, ty: &str, bits: Type, value: &'a str) {
        let integer = self.emit(&format!("bitcast {ty} {value} to {bits}"));
        let hidden = self.hidden(bits.opcode_for_numbers(), bits, &integer);
        let number = self.emit(&format!("bitcast {bits} {hidden} to {ty}"));
        self.edits.replace(value, number);
    }

    /// Hides one operand of the visited instruction.
    pub fn hide(&mut self, opcode: &str, ty: Type, value: &'a str) {
        let hidden = self.hidden(opcode, ty, value);
        self.edits.replace(value, hidden);
    }
}
