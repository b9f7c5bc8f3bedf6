//! The instructions of one function.

use std::collections::HashMap;

use super::module::{split_list, split_name};

/// Unreachable code may cast a value to itself.
const MAX_CASTS: usize = 16;

pub(super) struct Instruction<'a> {
    pub result: Option<&'a str>,
    pub opcode: &'a str,
    pub operands: &'a str,
}

/// A function's instructions, indexed by the values that they make and use.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub instructions: Vec<Instruction<'a>>,
    values: Vec<Value>,
    named: HashMap<&'a str, Value>,
}

#[derive(Clone, Default)]
struct Value {
    maker: Option<usize>,
    users: Vec<usize>,
}

/// The local value in an operand such as `ptr noundef %3`. A type's name is harmless in its place.
pub(super) fn value(operand: &str) -> Option<&str> {
    operand.rsplit_once('%').map(|(_, name)| split_name(name).0)
}

/// The source of a cast such as `ptr %3 to i64`.
fn cast_source(operands: &str) -> Option<&str> {
    value(operands.split_once(" to ")?.0)
}

impl<'a> Body<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut body = Self::default();
        for line in text.split('\n') {
            // Labels are not indented, and debug records are indented further.
            let [b' ', b' ', b'%' | b'a'..=b'z', ..] = line.as_bytes() else {
                continue;
            };
            let (result, rest) = match line[2..].strip_prefix('%').map(split_name) {
                Some((name, rest)) => (Some(name), rest.get(3..).unwrap_or_default()),
                None => (None, &line[2..]),
            };
            let (opcode, operands) = split_name(rest);
            let index = body.instructions.len();
            body.instructions.push(Instruction {
                result,
                opcode,
                operands,
            });
            if let Some(result) = result {
                body.entry(result).maker = Some(index);
            }
            let (bytes, mut at) = (operands.as_bytes(), 0);
            while at < bytes.len() {
                if bytes[at] == b'%' {
                    body.entry(split_name(&operands[at + 1..]).0)
                        .users
                        .push(index);
                }
                at += 1;
            }
        }
        body
    }

    /// Most values are numbered, and a vector is much faster than a map.
    fn entry(&mut self, name: &'a str) -> &mut Value {
        let Ok(number) = name.parse::<u32>().map(|number| number as usize) else {
            return self.named.entry(name).or_default();
        };
        if self.values.len() <= number {
            self.values.resize(number + 1, Value::default());
        }
        &mut self.values[number]
    }

    fn get(&self, name: &str) -> Option<&Value> {
        name.parse::<u32>().map_or_else(
            |_| self.named.get(name),
            |number| self.values.get(number as usize),
        )
    }

    /// `None` for a parameter.
    pub fn maker(&self, name: &str) -> Option<&Instruction<'a>> {
        Some(&self.instructions[self.get(name)?.maker?])
    }

    pub fn users(&self, name: &str) -> impl Iterator<Item = &Instruction<'a>> {
        self.get(name)
            .into_iter()
            .flat_map(|value| &value.users)
            .map(|index| &self.instructions[*index])
    }

    /// The local variable at `address`, if it is only ever loaded and stored whole.
    pub fn variable(&self, mut address: &'a str) -> Option<Variable<'a>> {
        let is_cast = |opcode| matches!(opcode, "addrspacecast" | "bitcast");
        for _ in 0..MAX_CASTS {
            match self.maker(address)? {
                maker if is_cast(maker.opcode) => address = cast_source(maker.operands)?,
                _ => break,
            }
        }
        (self.maker(address)?.opcode == "alloca").then_some(())?;
        let mut variable = Variable {
            name: address,
            loads: Vec::new(),
            stored: Vec::new(),
        };
        let mut aliases = vec![address];
        while let Some(alias) = aliases.pop() {
            for user in self.users(alias) {
                match user.opcode {
                    opcode if is_cast(opcode) => aliases.extend(user.result),
                    "load" => variable.loads.extend(user.result),
                    "store" => {
                        let stored = *split_list(user.operands).0.first()?;
                        (value(stored) != Some(alias)).then_some(())?;
                        variable.stored.push(stored);
                    }
                    "call"
                        if user.operands.contains("@llvm.lifetime.")
                            || user.operands.contains("@llvm.dbg.") => {}
                    _ => return None,
                }
            }
        }
        Some(variable)
    }
}

pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub loads: Vec<&'a str>,
    /// The operands stored, with their types.
    pub stored: Vec<&'a str>,
}
