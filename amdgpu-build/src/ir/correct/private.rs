//! The addresses of parameters and temporaries in OpenCL.
//!
//! Clang 21 and 22 make them generic pointers, of 8 bytes, and then use them where the language has
//! a private pointer, of 4. A lambda that captures a parameter by reference overruns its closure,
//! and so does `private int *p = &parameter` its variable. Casting such an address, comparing it or
//! choosing between the two kinds gives IR that is not valid.
//!
//! Making the addresses private would not be enough, since clang leaves no trace of where the source
//! converts one to a generic pointer. So each use gets the kind of pointer that its context needs.

use std::ops::RangeInclusive;

use crate::ir::body::{Body, Instruction, value};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module, split_list, split_name};

pub(super) const VERSIONS: RangeInclusive<u32> = 21..=22;

const PRIVATE: &str = "ptr addrspace(5)";
const GENERIC: &str = "ptr";
const PRIVATE_NULL: &str = "addrspacecast (ptr null to ptr addrspace(5))";
/// What a test of such an address against null has for null.
const MISTYPED_NULL: &str = "addrspacecast (ptr null to ptr)";
/// Types and addresses that are nested deeper than this count as unknown.
const MAX_NESTING: usize = 64;
/// The comment before a store that may be of either kind of pointer. Its function's name follows.
const UNDECIDED: &str = "  ; a pointer of unknown size is stored by ";

/// The function of a corrected module that stores a parameter's address as an unknown kind.
pub(crate) fn undecided_store(corrected: &str) -> Option<&str> {
    corrected.split_once(UNDECIDED)?.1.lines().next()
}

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    let mut has_generic_integers = false;
    for function in &module.functions {
        // Most functions store no generic pointer and choose among none, and are not indexed.
        if !function.instructions().any(|each| is_suspect(&each)) {
            continue;
        }
        let body = Body::parse(function.body.unwrap_or_default());
        let is_prologue = |each: &&Instruction| matches!(each.opcode, "alloca" | "addrspacecast");
        let mut casts = Casts {
            module,
            function,
            body: &body,
            prologue: body.instructions.iter().take_while(is_prologue).count(),
            edits,
        };
        for instruction in body.instructions.iter().filter(|each| is_suspect(each)) {
            if instruction.opcode == "ptrtoint" {
                has_generic_integers |= casts.is_made_generic(instruction.cast().0);
            } else {
                casts.correct(instruction);
            }
        }
    }
    if has_generic_integers {
        for instruction in module.functions.iter().flat_map(Function::instructions) {
            if instruction.opcode == "ptrtoint" {
                widen_integer(&instruction, edits);
            }
        }
    }
}

fn is_suspect(instruction: &Instruction<'_>) -> bool {
    let text = instruction.text;
    match instruction.opcode {
        "store" => text.starts_with(" ptr %") || text.starts_with(" volatile ptr %"),
        "ptrtoint" | "ret" => text.starts_with(" ptr %"),
        "icmp" | "select" | "phi" => text.contains(" ptr "),
        "call" => text.contains(" asm "),
        _ => false,
    }
}

/// Gives a private pointer, unless it is null, the integer that its generic form has.
///
/// Nothing tells whether a parameter's integer will be compared with a private pointer's or become
/// a generic pointer. This serves both, as the low half of a generic address is the private one.
fn widen_integer<'a>(ptrtoint: &Instruction<'a>, edits: &mut Edits<'a>) -> Option<()> {
    let (pointer, ty) = ptrtoint.cast();
    value_of(PRIVATE, pointer)?;
    let mut insert = |text: String| edits.insert(ptrtoint.line, &text);
    let narrow = insert(format!("ptrtoint {pointer} to {ty}"));
    let generic = insert(format!("addrspacecast {pointer} to ptr"));
    let wide = insert(format!("ptrtoint ptr {generic} to {ty}"));
    let is_null = insert(format!("icmp eq ptr {generic}, null"));
    let choice = format!("i1 {is_null}, {ty} {narrow}, {ty} {wide}");
    edits.replace(ptrtoint.opcode, "select".to_owned());
    edits.replace(ptrtoint.operand(0), choice);
    Some(())
}

/// The local value in an operand, with its `%`, if its type is `ty`.
fn value_of<'a>(ty: &str, operand: &'a str) -> Option<&'a str> {
    let (before, local) = operand.split_at(operand.len() - value(operand)?.len() - 1);
    let is_of_type = before.strip_suffix(' ')?.ends_with(ty);
    is_of_type.then_some(local)
}

struct Casts<'a, 'b> {
    module: &'b Module<'a>,
    function: &'b Function<'a>,
    body: &'b Body<'a>,
    /// The number of `alloca`s, and of clang's own casts of them, that start the function.
    prologue: usize,
    edits: &'b mut Edits<'a>,
}

impl<'a> Casts<'a, '_> {
    fn correct(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let operand = |index| instruction.operand(index);
        match instruction.opcode {
            "store" => self.correct_store(instruction),
            "icmp" => self.match_types(instruction, operand(0), operand(1)),
            "select" => self.match_types(instruction, operand(1), operand(2)),
            "phi" => self.correct_phi(instruction),
            "ret" if self.function.prefix.trim_end().ends_with(PRIVATE) => {
                self.cast_operand(instruction, operand(0), GENERIC, PRIVATE)
            }
            "call" => self.correct_assembly(instruction),
            _ => None,
        }
    }

    /// Whether an operand is a generic pointer into a parameter or a temporary.
    fn is_made_generic(&self, mut operand: &'a str) -> bool {
        for _ in 0..MAX_NESTING {
            let Some(maker) = value(operand).and_then(|name| self.body.maker(name)) else {
                break;
            };
            operand = match maker.opcode {
                "addrspacecast" => return maker.index < self.prologue,
                "getelementptr" | "select" => maker.operand(1),
                // The first choice gives a `phi` its type.
                "phi" => incoming(maker.operand(0)).unwrap_or_default(),
                _ => break,
            };
        }
        false
    }

    /// An input that is tied to an output has that one's kind. Otherwise only `flat_` instructions
    /// take generic pointers, and the assembler refuses the wrong kind for its number of registers.
    fn correct_assembly(&mut self, call: &Instruction<'a>) -> Option<()> {
        let (result, rest) = call.text.split_once(" asm ")?;
        let outputs = match result.split_once('{') {
            Some((_, fields)) => split_list(fields).0,
            None => vec![result],
        };
        // Quotes inside the code and the constraints are escaped.
        let mut parts = rest.splitn(5, '"');
        let is_flat = parts.nth(1)?.contains("flat_");
        let constraints: Vec<_> = parts.nth(1)?.split(',').collect();
        let arguments = split_list(parts.next()?.strip_prefix('(')?).0;
        // An output in memory is an argument, and no part of the result.
        let is_result = |each: &&&str| each.starts_with('=') && !each.contains('*');
        let of_arguments = constraints.iter().filter(|each| !is_result(each));
        for (argument, constraint) in arguments.into_iter().zip(of_arguments) {
            let is_private = match constraint.parse() {
                Ok(tied) => {
                    let output = constraints.iter().take(tied).filter(is_result).count();
                    pointer_kind(outputs.get(output)?) == Some(PRIVATE)
                }
                Err(_) => !is_flat,
            };
            if is_private && self.is_made_generic(argument) {
                self.cast_operand(call, argument, GENERIC, PRIVATE);
            }
        }
        Some(())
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
            let local = incoming(choice)?;
            if ty == GENERIC && local == PRIVATE_NULL {
                self.edits.replace(local, "null".to_owned());
            }
            if let Some((from, place)) = self.definition(local)
                && from != ty
            {
                let later = &self.body.instructions[place..];
                let next = later.iter().find(|next| next.opcode != "phi")?;
                let cast = format!("addrspacecast {from} {local} to {ty}");
                let cast = self.edits.insert(next.line, &cast);
                self.edits.replace(local, cast);
            }
        }
        Some(())
    }

    /// The kind of a pointer, and the index of the first instruction that can use it.
    fn definition(&self, local: &str) -> Option<(&'static str, usize)> {
        let name = value(local)?;
        if let Some(maker) = self.body.maker(name) {
            return Some((result_type(maker)?, maker.index + 1));
        }
        let mut params = self.function.params.iter();
        let param = params.find(|param| value(param) == Some(name))?;
        Some((pointer_kind(param)?, self.prologue))
    }

    /// Narrows a parameter's address where it is stored as a private pointer. The store itself
    /// does not say so, and one that cannot be decided is marked for the scan to refuse.
    fn correct_store(&mut self, store: &Instruction<'a>) -> Option<()> {
        let pointer = store.operand(0);
        if !self.is_made_generic(pointer) {
            return None;
        }
        let declared = self.declared_kind(store.address());
        match declared.or_else(|| self.kind_by_alignment(store)) {
            Some(PRIVATE) => self.cast_operand(store, pointer, GENERIC, PRIVATE),
            Some(_) => None,
            None => {
                let mark = format!("{UNDECIDED}{}\n", self.function.identifier());
                self.edits.replace(&store.line[..0], mark);
                None
            }
        }
    }

    /// The kind of pointer to store in a union's member or through a pointer, which have no type.
    fn kind_by_alignment(&self, store: &Instruction<'a>) -> Option<&'static str> {
        let align: u64 = store.operand(2).strip_prefix("align ")?.parse().ok()?;
        // Debug information has the unions and alignments that the source states. A scan has it.
        let nodes = || self.module.nodes_with("!DI");
        let distinct = || self.module.nodes_with("distinct !DI");
        let mentions = |text: &str| nodes().chain(distinct()).any(|node| node.contains(text));
        match align {
            // A generic pointer is aligned to 8 bytes, unless the source says otherwise.
            4 => {
                let is_packed = self.module.types.values().any(|ty| ty.starts_with("<{"));
                (!is_packed && !mentions(" align: ")).then_some(PRIVATE)
            }
            // Such a union has room for a generic address, whose low half is the private one. Only
            // their nulls differ.
            8.. => {
                let may_differ = self.may_be_null(store.operand(0)) && mentions("_union_type");
                (!may_differ).then_some(GENERIC)
            }
            _ => None,
        }
    }

    /// Whether a pointer that [`Self::is_made_generic`] comes from a choice.
    fn may_be_null(&self, mut operand: &'a str) -> bool {
        for _ in 0..MAX_NESTING {
            match value(operand).and_then(|name| self.body.maker(name)) {
                Some(maker) if maker.opcode == "getelementptr" => operand = maker.operand(1),
                Some(maker) => return maker.opcode != "addrspacecast",
                None => break,
            }
        }
        true
    }

    /// The kind of pointer that starts the variable, field or element at an address.
    fn declared_kind(&self, address: &'a str) -> Option<&'static str> {
        let Some(name) = value(address) else {
            return self.kind_at_constant(address);
        };
        let mut maker = self.body.maker(name)?;
        if maker.opcode == "addrspacecast" {
            maker = self.body.maker(value(maker.cast().0)?)?;
        }
        match maker.opcode {
            "alloca" => self.kind_within(maker.operand(0), &[]),
            "getelementptr" => self.kind_of_element(maker.operands()),
            _ => None,
        }
    }

    /// That kind in a `local` or program-scope variable.
    fn kind_at_constant(&self, address: &'a str) -> Option<&'static str> {
        if let Some((_, expression)) = address.split_once("getelementptr ") {
            return self.kind_of_element(&split_list(expression.split_once('(')?.1).0);
        }
        let name = split_name(address.split_once('@')?.1).0;
        let (_, definition) = self.module.globals.iter().find(|each| each.0 == name)?;
        let ty = definition.split_once("global ")?.1;
        // An initialiser can give a variable a type of its own, in which a union is not named.
        let is_literal = ty.starts_with(['{', '<']);
        self.kind_within(ty, &[]).filter(|_| !is_literal)
    }

    fn kind_of_element(&self, operands: &[&'a str]) -> Option<&'static str> {
        let mut ty = *operands.first()?;
        for flag in ["inbounds ", "nusw ", "nuw "] {
            ty = ty.strip_prefix(flag).unwrap_or(ty);
        }
        self.kind_within(ty, operands.get(3..).unwrap_or_default())
    }

    /// The kind of pointer that `indices`, and then zeros, lead to in the type that starts `ty`.
    fn kind_within(&self, mut ty: &'a str, indices: &[&str]) -> Option<&'static str> {
        let mut indices = indices.iter().filter(|index| !index.starts_with('!'));
        for _ in 0..MAX_NESTING {
            if let Some(named) = ty.strip_prefix('%') {
                let name = split_name(named).0;
                // A union's type is that of one member, whichever is written.
                if name.trim_start_matches('"').starts_with("union.") {
                    return None;
                }
                ty = self.module.types.get(name)?;
            } else if let Some(array) = ty.strip_prefix('[') {
                indices.next();
                ty = array.split_once(" x ")?.1;
            } else if let Some(fields) = ty.strip_prefix('{').or(ty.strip_prefix("<{")) {
                let index = indices.next().unwrap_or(&"i32 0").strip_prefix("i32 ")?;
                ty = split_list(fields).0.get(index.parse::<usize>().ok()?)?;
            } else if ty.starts_with("ptr") {
                return pointer_kind(ty.split([']', ',']).next()?);
            } else {
                break;
            }
        }
        None
    }
}

/// The value in a `phi`'s `[ value, %block ]`.
fn incoming(choice: &str) -> Option<&str> {
    Some(choice.split_once("[ ")?.1.rsplit_once(", %")?.0)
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
        "addrspacecast" | "bitcast" | "inttoptr" => pointer_kind(instruction.cast().1),
        "getelementptr" | "select" => pointer_kind(instruction.operand(1)),
        "load" | "phi" | "call" => pointer_kind(instruction.operand(0)),
        _ => None,
    }
}
