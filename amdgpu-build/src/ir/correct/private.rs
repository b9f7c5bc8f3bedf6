//! The addresses of parameters and temporaries in OpenCL.
//!
//! Clang 21 and 22 make them generic pointers, of 8 bytes, and then use them where the language has
//! a private pointer, of 4. A lambda that captures a parameter by reference overruns its closure,
//! and so does `private int *p = &parameter` its variable. Comparing the two kinds, or choosing
//! between them, gives IR that is not valid. Each such use gets the cast that it lacks.

use std::ops::RangeInclusive;

use crate::ir::body::{Body, Instruction, value};
use crate::ir::edits::Edits;
use crate::ir::module::{Module, split_list, split_name};

pub(super) const VERSIONS: RangeInclusive<u32> = 21..=22;

const PRIVATE: &str = "ptr addrspace(5)";
const GENERIC: &str = "ptr";
const PRIVATE_NULL: &str = "addrspacecast (ptr null to ptr addrspace(5))";
/// What a test of such an address against null has for null.
const MISTYPED_NULL: &str = "addrspacecast (ptr null to ptr)";
/// Types nested deeper than this count as unknown.
const MAX_NESTING: usize = 64;

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    for function in &module.functions {
        // Most functions store no generic pointer and choose among none, and are not indexed.
        if !function.instructions().any(|each| is_suspect(&each)) {
            continue;
        }
        let body = Body::parse(function.body.unwrap_or_default());
        let mut casts = Casts {
            module,
            body: &body,
            edits,
        };
        for instruction in &body.instructions {
            if is_suspect(instruction) {
                casts.correct(instruction);
            }
        }
    }
}

fn is_suspect(instruction: &Instruction<'_>) -> bool {
    match instruction.opcode {
        "store" => {
            instruction.text.starts_with(" ptr %")
                || instruction.text.starts_with(" volatile ptr %")
        }
        "icmp" | "select" | "phi" | "ptrtoint" => instruction.text.contains(" ptr "),
        _ => false,
    }
}

/// The local value in an operand, with its `%`, if its type is `ty`.
fn value_of<'a>(ty: &str, operand: &'a str) -> Option<&'a str> {
    let (before, local) = operand.split_at(operand.len() - value(operand)?.len() - 1);
    let is_of_type = before.strip_suffix(' ')?.ends_with(ty);
    is_of_type.then_some(local)
}

struct Casts<'a, 'b> {
    module: &'b Module<'a>,
    body: &'b Body<'a>,
    edits: &'b mut Edits<'a>,
}

impl<'a> Casts<'a, '_> {
    fn correct(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let operand = |index| instruction.operand(index);
        match instruction.opcode {
            "store" if self.is_to_private_pointer(instruction) => {
                self.cast_operand(instruction, operand(0), GENERIC, PRIVATE)
            }
            "icmp" => self.match_types(instruction, operand(0), operand(1)),
            "select" => self.match_types(instruction, operand(1), operand(2)),
            "phi" => self.correct_phi(instruction),
            "ptrtoint" if self.is_subtracted_with_private(instruction)? => {
                self.cast_operand(instruction, instruction.cast().0, GENERIC, PRIVATE)
            }
            _ => None,
        }
    }

    /// Gives the second operand the type of the first. LLVM prints both types if they differ.
    fn match_types(&mut self, user: &Instruction<'a>, first: &str, second: &'a str) -> Option<()> {
        match pointer_kind(first)? {
            PRIVATE => self.cast_operand(user, second, GENERIC, PRIVATE),
            _ if second.ends_with(PRIVATE_NULL) || second == MISTYPED_NULL => {
                let ty = if user.opcode == "icmp" { "" } else { "ptr " };
                self.edits.replace(second, format!("{ty}null"));
                Some(())
            }
            _ => self.cast_operand(user, second, PRIVATE, GENERIC),
        }
    }

    fn cast_operand(
        &mut self,
        user: &Instruction<'a>,
        operand: &'a str,
        from: &str,
        to: &str,
    ) -> Option<()> {
        let local = value_of(from, operand)?;
        let cast = format!("addrspacecast {from} {local} to {to}");
        let cast = self.edits.insert(user.line, &cast);
        let typed = &operand[operand.len() - local.len() - from.len() - 1..];
        match user.opcode {
            "icmp" => self.edits.replace(typed, cast),
            _ => self.edits.replace(typed, format!("{to} {cast}")),
        }
        Some(())
    }

    fn correct_phi(&mut self, phi: &Instruction<'a>) -> Option<()> {
        let ty = pointer_kind(phi.operand(0))?;
        for choice in phi.operands() {
            // A choice is `[ value, %block ]`.
            let local = choice.split_once("[ ")?.1.rsplit_once(", %")?.0;
            if ty == GENERIC && local == PRIVATE_NULL {
                self.edits.replace(local, "null".to_owned());
            }
            let Some(maker) = value(local).and_then(|name| self.body.maker(name)) else {
                continue;
            };
            if let Some(from) = result_type(maker).filter(|from| *from != ty) {
                let later = &self.body.instructions[maker.index + 1..];
                let next = later.iter().find(|next| next.opcode != "phi")?;
                let cast = format!("addrspacecast {from} {local} to {ty}");
                let cast = self.edits.insert(next.line, &cast);
                self.edits.replace(local, cast);
            }
        }
        Some(())
    }

    /// Whether an address is one side of a difference whose other side is a private pointer.
    fn is_subtracted_with_private(&self, address: &Instruction<'a>) -> Option<bool> {
        let is_private = |operand: &&str| {
            let maker = value(operand).and_then(|name| self.body.maker(name));
            maker.is_some_and(|maker| {
                maker.opcode == "ptrtoint" && value_of(PRIVATE, maker.cast().0).is_some()
            })
        };
        let mut users = self.body.users(address.result?);
        Some(users.any(|user| user.opcode == "sub" && user.operands().iter().any(is_private)))
    }

    fn is_to_private_pointer(&self, store: &Instruction<'a>) -> bool {
        match self.destination_type(store) {
            Some(PRIVATE) => true,
            Some(GENERIC | "i64" | "double") => false,
            // A generic pointer is aligned to 8 bytes, unless it is a field of a packed struct.
            _ => store.operand(2) == "align 4",
        }
    }

    /// The scalar type at the start of the variable, field or element that a store writes.
    fn destination_type(&self, store: &Instruction<'a>) -> Option<&'a str> {
        let mut maker = self.body.maker(value(store.address())?)?;
        if maker.opcode == "addrspacecast" {
            maker = self.body.maker(value(maker.cast().0)?)?;
        }
        let mut ty = maker.operand(0);
        let indices = match maker.opcode {
            "alloca" => &[],
            "getelementptr" => {
                for flag in ["inbounds ", "nusw ", "nuw "] {
                    ty = ty.strip_prefix(flag).unwrap_or(ty);
                }
                maker.operands().get(3..).unwrap_or_default()
            }
            _ => return None,
        };
        let mut indices = indices.iter().filter(|index| !index.starts_with('!'));
        for _ in 0..MAX_NESTING {
            if let Some(named) = ty.strip_prefix('%') {
                ty = self.module.types.get(split_name(named).0)?;
            } else if let Some(array) = ty.strip_prefix('[') {
                indices.next();
                ty = array.split_once(" x ")?.1.strip_suffix(']')?;
            } else if let Some(fields) = ty.strip_prefix('{').or(ty.strip_prefix("<{")) {
                let index = indices.next().unwrap_or(&"i32 0").strip_prefix("i32 ")?;
                ty = split_list(fields).0.get(index.parse::<usize>().ok()?)?;
            } else {
                return Some(ty);
            }
        }
        None
    }
}

/// `PRIVATE` or `GENERIC`, if the first pointer type in the text is one of them.
fn pointer_kind(text: &str) -> Option<&'static str> {
    let mut words = text.split(' ').skip_while(|word| *word != "ptr");
    words.next()?;
    match words
        .next()
        .and_then(|word| word.strip_prefix("addrspace("))
    {
        Some("5)") => Some(PRIVATE),
        Some(_) => None,
        None => Some(GENERIC),
    }
}

fn result_type(instruction: &Instruction<'_>) -> Option<&'static str> {
    match instruction.opcode {
        "alloca" => Some(PRIVATE),
        "addrspacecast" | "inttoptr" => pointer_kind(instruction.cast().1),
        "getelementptr" | "select" => pointer_kind(instruction.operand(1)),
        "load" | "phi" | "call" => pointer_kind(instruction.operand(0)),
        _ => None,
    }
}
