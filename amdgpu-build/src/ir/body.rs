//! The instructions of one function, and which of them make and use each value.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::module::{Function, split_list, split_name};

/// Unreachable code may cast a value to itself.
const MAX_CASTS: usize = 16;

pub(super) struct Instruction<'a> {
    /// The instruction's place in its function.
    pub index: usize,
    pub line: &'a str,
    pub result: Option<&'a str>,
    pub opcode: &'a str,
    /// All that follows the opcode.
    pub text: &'a str,
    operands: OnceCell<Vec<&'a str>>,
    /// What an `alloca` holds.
    variable: OnceCell<Option<Variable<'a>>>,
}

/// A call that names its function.
pub(super) struct Call<'a> {
    pub callee: &'a str,
    pub args: Vec<&'a str>,
}

/// A local variable that is only ever loaded and stored whole, as one type.
pub(super) struct Variable<'a> {
    /// The index of its `alloca`.
    pub index: usize,
    /// The indices of the loads from it.
    pub loads: Vec<usize>,
    /// The operands stored, with their types.
    pub stored: Vec<&'a str>,
}

#[derive(Default)]
pub(super) struct Body<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// Most values are numbered, and a vector is much faster than a map.
    numbered: Vec<Value>,
    named: HashMap<&'a str, Value>,
    /// LLVM numbers values in order, so none of its numbers is as large as the text's length.
    number_limit: usize,
}

#[derive(Clone, Default)]
struct Value {
    maker: Option<usize>,
    users: Vec<usize>,
}

/// The local value that an operand such as `ptr noundef %3` ends in.
pub(super) fn value(operand: &str) -> Option<&str> {
    let bytes = operand.as_bytes();
    let mut start = bytes.len();
    if let Some(quoted) = operand.strip_suffix('"') {
        start = quoted.rfind('"')?;
    }
    while start > 0 && !matches!(bytes[start - 1], b'%' | b' ') {
        start -= 1;
    }
    let is_local = start > 0 && bytes[start - 1] == b'%';
    is_local.then(|| &operand[start..])
}

/// Whether a type, or an operand that starts with its type, is a pointer.
pub(super) fn is_pointer(operand: &str) -> bool {
    operand.starts_with("ptr") || operand.contains('*')
}

/// The type in an operand such as `ptr addrspace(1) align 4 %3` or `[2 x half] addrspace(1)* null`.
pub(super) fn pointer_type(operand: &str) -> &str {
    let end = match operand.strip_prefix("ptr ") {
        Some(rest) if rest.starts_with("addrspace(") => operand.find(')'),
        Some(_) => return "ptr",
        None => operand.rfind('*'),
    };
    end.map_or("", |last| &operand[..=last])
}

impl<'a> Instruction<'a> {
    /// Reads a line of a function. Labels are not indented, and debug records are indented further.
    pub fn parse(line: &'a str, index: usize) -> Option<Self> {
        let (result, rest) = match line.as_bytes() {
            [b' ', b' ', b'%', ..] => {
                let (name, rest) = split_name(&line[3..]);
                (Some(name), rest.get(3..)?)
            }
            // No opcode starts as the directive `uselistorder` does.
            [b' ', b' ', b'u', b's', ..] => return None,
            [b' ', b' ', b'a'..=b'z', ..] => (None, &line[2..]),
            _ => return None,
        };
        let (opcode, text) = split_name(rest);
        Some(Self {
            index,
            line,
            result,
            opcode,
            text,
            operands: OnceCell::new(),
            variable: OnceCell::new(),
        })
    }

    /// The text between two commas, or an empty one past the last. The first has the flags too.
    pub fn operand(&self, index: usize) -> &'a str {
        self.operands().get(index).copied().unwrap_or_default()
    }

    pub fn operands(&self) -> &[&'a str] {
        self.operands.get_or_init(|| split_list(self.text).0)
    }

    /// The operand and the new type of a cast.
    pub fn cast(&self) -> (&'a str, &'a str) {
        self.operand(0).rsplit_once(" to ").unwrap_or_default()
    }

    /// The variable that this `alloca` is, once [`Body::variable`] has found it.
    pub fn variable(&self) -> Option<&Variable<'a>> {
        self.variable.get()?.as_ref()
    }

    pub fn is_call(&self) -> bool {
        matches!(
            self.opcode,
            "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr"
        )
    }

    /// `None` for inline assembly, and for a call through a pointer.
    pub fn call(&self) -> Option<Call<'a>> {
        let (before, rest) = self.text.split_once('@')?;
        if before.contains(" asm ") {
            return None;
        }
        let (callee, rest) = split_name(rest);
        let args = split_list(rest.strip_prefix('(')?).0;
        Some(Call { callee, args })
    }

    /// The operand that holds the address, if this is a load or a store.
    pub fn address(&self) -> &'a str {
        let operand = self.operand(1);
        // An atomic access has its ordering after the address.
        if self.text.starts_with(" atomic ")
            && let Some((address, _)) = operand.rsplit_once(' ')
        {
            return address.split(" syncscope(").next().unwrap_or(address);
        }
        operand
    }
}

impl<'a> Function<'a> {
    /// The instructions in order, without the index that a [`Body`] builds.
    pub(super) fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        instructions(self.body.unwrap_or_default())
    }

    /// Whether its code may have a loop. Every cycle of blocks has a branch back to an earlier
    /// one, and the back end makes loops of atomics and of arithmetic wider than 64 bits.
    pub fn may_loop(&self) -> bool {
        let mut labels = std::collections::HashSet::new();
        for line in self.body.unwrap_or_default().lines() {
            if !line.starts_with(' ') {
                labels.insert(split_name(line).0);
                continue;
            }
            let mut targets = line.split("label %").skip(1);
            let is_wide = |word: &str| {
                let bits = word
                    .strip_prefix('i')
                    .and_then(|bits| bits.parse::<u32>().ok());
                bits.is_some_and(|bits| bits > 64)
            };
            if !line.starts_with("  uselistorder")
                && (targets.any(|target| labels.contains(split_name(target).0))
                    || line
                        .split([' ', '>'])
                        .any(|word| word == "atomicrmw" || is_wide(word)))
            {
                return true;
            }
        }
        false
    }

    pub fn divides(&self) -> bool {
        let mut opcodes = self.instructions().map(|instruction| instruction.opcode);
        opcodes.any(|opcode| matches!(opcode, "udiv" | "urem" | "sdiv" | "srem"))
    }
}

fn instructions(text: &str) -> impl Iterator<Item = Instruction<'_>> {
    let mut count = 0;
    text.lines().filter_map(move |line| {
        let instruction = Instruction::parse(line, count)?;
        count += 1;
        Some(instruction)
    })
}

impl<'a> Body<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut body = Self {
            number_limit: text.len(),
            ..Self::default()
        };
        for instruction in instructions(text) {
            let index = instruction.index;
            if let Some(result) = instruction.result {
                body.entry(result).maker = Some(index);
            }
            // The name of a type is taken for a value too, which only adds a user.
            let bytes = instruction.text.as_bytes();
            let mut at = 0;
            while at < bytes.len() {
                at += 1;
                if bytes[at - 1] == b'%' {
                    let name = split_name(&instruction.text[at..]).0;
                    let users = &mut body.entry(name).users;
                    if users.last() != Some(&index) {
                        users.push(index);
                    }
                }
            }
            body.instructions.push(instruction);
        }
        body
    }

    fn number(&self, name: &str) -> Option<usize> {
        let bytes = name.as_bytes();
        let mut number = 0;
        let mut at = 0;
        while at < bytes.len() {
            match bytes[at] {
                digit @ b'0'..=b'9' if number < self.number_limit => {
                    number = number * 10 + (digit - b'0') as usize;
                }
                _ => return None,
            }
            at += 1;
        }
        (at > 0 && number < self.number_limit).then_some(number)
    }

    fn entry(&mut self, name: &'a str) -> &mut Value {
        let Some(number) = self.number(name) else {
            return self.named.entry(name).or_default();
        };
        while self.numbered.len() <= number {
            self.numbered.push(Value::default());
        }
        &mut self.numbered[number]
    }

    fn get(&self, name: &str) -> Option<&Value> {
        match self.number(name) {
            Some(number) => self.numbered.get(number),
            None => self.named.get(name),
        }
    }

    /// `None` for a parameter.
    pub fn maker(&self, name: &str) -> Option<&Instruction<'a>> {
        Some(&self.instructions[self.get(name)?.maker?])
    }

    pub fn users(&self, name: &str) -> impl Iterator<Item = &Instruction<'a>> {
        let users = self.get(name).map_or(&[][..], |value| &value.users);
        users.iter().map(|index| &self.instructions[*index])
    }

    /// The variable that a load or a store accesses.
    pub fn variable(&self, access: &Instruction<'a>) -> Option<&Variable<'a>> {
        let mut maker = self.maker(value(access.address())?)?;
        for _ in 0..MAX_CASTS {
            match maker.opcode {
                "addrspacecast" | "bitcast" => maker = self.maker(value(maker.cast().0)?)?,
                "alloca" => return maker.variable.get_or_init(|| self.trace(maker)).as_ref(),
                _ => break,
            }
        }
        None
    }

    fn trace(&self, alloca: &Instruction<'a>) -> Option<Variable<'a>> {
        let ty = alloca.operand(0);
        let mut variable = Variable {
            index: alloca.index,
            loads: Vec::new(),
            stored: Vec::new(),
        };
        let mut aliases = vec![alloca];
        while let Some(maker) = aliases.pop() {
            let alias = maker.result?;
            if self.maker(alias)?.index != maker.index {
                return None;
            }
            for user in self.users(alias) {
                let first = user.operand(0).trim_start_matches("volatile ");
                match user.opcode {
                    "addrspacecast" | "bitcast" if value(user.cast().0) == Some(alias) => {
                        aliases.push(user);
                    }
                    "load" if first == ty => variable.loads.push(user.index),
                    "store" if is_of_type(first, ty) && value(first) != Some(alias) => {
                        variable.stored.push(first);
                    }
                    "call" if is_annotation(user.call()?.callee) => {}
                    _ => return None,
                }
            }
        }
        Some(variable)
    }
}

fn is_of_type(operand: &str, ty: &str) -> bool {
    operand
        .strip_prefix(ty)
        .is_some_and(|rest| rest.starts_with(' ') && !rest.starts_with(" addrspace("))
}

/// Whether a function only tells the compiler about its arguments.
pub(super) fn is_annotation(name: &str) -> bool {
    name.starts_with("llvm.lifetime.")
        || name.starts_with("llvm.dbg.")
        || name.starts_with("llvm.invariant.")
        || name == "llvm.assume"
        || name == "llvm.fake.use"
}
