//! Whether a kernel writes through a pointer parameter.
//!
//! The pointer is followed through arithmetic, casts, integers, local variables and calls, so
//! `const` plays no part. Whatever cannot be followed counts as written. A verdict holds for the
//! module that it was found in: optimised IR often tells more, but only of its own target.
//!
//! Two rules of the languages are relied on. Indexing stays inside its object, unless the index
//! was computed from addresses. Inline assembly touches only what it is given.

mod external;
mod flow;
mod lasting;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::body::{Body, Instruction, is_pointer, value};
use super::module::Module;
use crate::ir::has;
use flow::Flow;
pub(crate) use lasting::with_lasting_writes;

/// Calls nested deeper than this are taken to write.
const MAX_CALL_DEPTH: usize = 128;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub(crate) enum Verdict {
    #[default]
    Never,
    /// The pointer went where it cannot be followed, or shares a variable with another. It counts
    /// as written, unless the same module gives `Never` once it is optimised.
    Perhaps,
    Written,
}

/// What a function does with one value.
#[derive(Clone, Copy, Default)]
struct Effect {
    verdict: Verdict,
    /// The function's result may be computed from the value.
    returned: bool,
    /// The function learns enough of the value to build a copy that cannot be followed, as a
    /// search that compares it with guesses does.
    observed: bool,
    /// The function loads through the value something that can hold an address.
    loads_address: bool,
}

const LOST: Effect = Effect {
    verdict: Verdict::Perhaps,
    returned: true,
    observed: true,
    loads_address: true,
};

pub(crate) struct Analysis<'a> {
    module: &'a Module<'a>,
    bodies: Vec<Option<Rc<Body<'a>>>>,
    /// Effects by function and parameter.
    effects: HashMap<(usize, usize), Effect>,
    /// The functions that are known to make no pointer from data, nor to call one that does.
    make_no_pointers: HashSet<usize>,
    /// The functions that are known to.
    make_pointers: HashSet<usize>,
    /// The functions that find a kernel's argument block, or call one that does.
    block_finders: Option<HashSet<usize>>,
    depth: usize,
}

impl<'a> Analysis<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        Self {
            module,
            bodies: vec![None; module.functions.len()],
            effects: HashMap::new(),
            make_no_pointers: HashSet::new(),
            make_pointers: HashSet::new(),
            block_finders: None,
            depth: 0,
        }
    }

    /// One verdict for each of a kernel's parameters. Only pointers to buffers can be written.
    pub fn verdicts(&mut self, kernel: usize) -> Vec<Verdict> {
        let mut effects = Vec::new();
        for param in &self.module.functions[kernel].params {
            effects.push(match value(param) {
                _ if !is_buffer(param) => Effect::default(),
                Some(name) if !self.finds_argument_block(kernel) => self.follow(kernel, name),
                _ => LOST,
            });
        }
        // A copy of an observed address needs a pointer to be written through: one that is made
        // from data, or another parameter that the kernel has moved until the two were equal.
        let may_write_copies = effects.iter().any(|effect| effect.observed)
            && (effects
                .iter()
                .any(|effect| effect.observed && effect.verdict != Verdict::Never)
                || self.makes_pointers(kernel));
        let verdict = |effect: Effect| {
            if effect.observed && may_write_copies {
                effect.verdict.max(Verdict::Perhaps)
            } else {
                effect.verdict
            }
        };
        effects.into_iter().map(verdict).collect()
    }

    fn body(&mut self, function: usize) -> Rc<Body<'a>> {
        let text = self.module.functions[function].body.unwrap_or_default();
        self.bodies[function]
            .get_or_insert_with(|| Body::parse(text).into())
            .clone()
    }

    /// What a function does with its value called `name`.
    fn follow(&mut self, function: usize, name: &'a str) -> Effect {
        let body = self.body(function);
        let in_kernel = self.module.functions[function].is_kernel();
        self.depth += 1;
        let effect = Flow::new(&body, name, in_kernel).run(self);
        self.depth -= 1;
        effect
    }

    /// What a call of `callee` does with one of its arguments.
    fn effect(&mut self, callee: &str, param: usize) -> Effect {
        let Some(&index) = self.module.by_name.get(callee) else {
            return LOST;
        };
        if let Some(effect) = self.effects.get(&(index, param)) {
            return *effect;
        }
        let function = &self.module.functions[index];
        let declared = function.params.get(param).copied().unwrap_or_default();
        let effect = match value(declared) {
            _ if function.body.is_none() => external::effect(self.module, function, param),
            Some(name) if self.depth < MAX_CALL_DEPTH && !function.is_replaceable() => {
                // This is what a recursive call finds. Only LLVM's own proof can better `LOST`.
                let assumed = external::promised(declared).unwrap_or(LOST);
                self.effects.insert((index, param), assumed);
                self.follow(index, name)
            }
            _ => LOST,
        };
        self.effects.insert((index, param), effect);
        effect
    }

    /// Whether a kernel, or a function that it calls, makes a pointer from data.
    fn makes_pointers(&mut self, kernel: usize) -> bool {
        // Each function that was reached, with the one that calls it.
        let mut callers = HashMap::from([(kernel, kernel)]);
        let mut pending = vec![kernel];
        while let Some(function) = pending.pop() {
            if self.make_no_pointers.contains(&function) {
                continue;
            }
            let Some(callees) = self.callees_if_plain(function) else {
                let mut on_path = function;
                while on_path != kernel {
                    self.make_pointers.insert(on_path);
                    on_path = callers[&on_path];
                }
                return true;
            };
            for callee in callees {
                callers.entry(callee).or_insert_with(|| {
                    pending.push(callee);
                    function
                });
            }
        }
        self.make_no_pointers.extend(callers.into_keys());
        false
    }

    /// The functions that one calls, or `None` if it may itself make a pointer from data.
    fn callees_if_plain(&mut self, index: usize) -> Option<Vec<usize>> {
        let function = &self.module.functions[index];
        if function.body.is_none() {
            return external::makes_no_pointers(self.module, function).then(Vec::new);
        }
        if self.make_pointers.contains(&index) || function.is_replaceable() {
            return None;
        }
        let body = self.body(index);
        let mut callees = Vec::new();
        for instruction in &body.instructions {
            if makes_pointer(&body, instruction) {
                return None;
            }
            if instruction.is_call() {
                callees.push(*self.module.by_name.get(instruction.call()?.callee)?);
            }
        }
        Some(callees)
    }

    /// Whether a kernel finds the block that holds its arguments, and so has them without naming
    /// them.
    fn finds_argument_block(&mut self, kernel: usize) -> bool {
        if self.block_finders.is_none() {
            let functions = 0..self.module.functions.len();
            let finders = functions.filter(|index| self.reads_block(*index)).collect();
            self.block_finders = Some(self.with_callers(finders));
        }
        let finders = self.block_finders.as_ref();
        finders.is_some_and(|finders| finders.contains(&kernel))
    }

    /// Whether a function gives the block's address, or takes it from the dispatch packet.
    fn reads_block(&mut self, index: usize) -> bool {
        const BLOCK: &str = "llvm.amdgcn.kernarg.segment.ptr";
        const PACKET: &str = "llvm.amdgcn.dispatch.ptr";
        let function = &self.module.functions[index];
        if !self.module.by_name.contains_key(PACKET)
            || !function.body.is_some_and(|text| has(text, PACKET))
        {
            return function.name == BLOCK;
        }
        for instruction in &self.body(index).instructions {
            if instruction.is_call()
                && let (Some(call), Some(packet)) = (instruction.call(), instruction.result)
                && call.callee == PACKET
            {
                let effect = self.follow(index, packet);
                if effect.loads_address || effect.returned || effect.verdict != Verdict::Never {
                    return true;
                }
            }
        }
        false
    }

    /// The functions in `pending`, and all that may call them. A call through a pointer may be to
    /// any function.
    fn with_callers(&self, mut pending: Vec<usize>) -> HashSet<usize> {
        let mut found = HashSet::new();
        if pending.is_empty() {
            return found;
        }
        let mut callers = vec![Vec::new(); self.module.functions.len()];
        for (index, function) in self.module.functions.iter().enumerate() {
            for instruction in function.instructions().filter(Instruction::is_call) {
                let call = instruction.call();
                match call.and_then(|call| self.module.by_name.get(call.callee)) {
                    Some(callee) => callers[*callee].push(index),
                    None => pending.push(index),
                }
            }
        }
        while let Some(function) = pending.pop() {
            if found.insert(function) {
                pending.extend(&callers[function]);
            }
        }
        found
    }
}

/// Whether a kernel's parameter is a generic, global or constant pointer. A cast can take
/// `constant` away.
fn is_buffer(param: &str) -> bool {
    is_pointer(param) && is_wide(param) && !param.contains(" byref(")
}

/// Whether a pointer's type holds the whole of a global address.
fn is_wide(ty: &str) -> bool {
    match ty.rsplit_once("addrspace(") {
        Some((_, space)) => space.starts_with("1)") || space.starts_with("4)"),
        None => true,
    }
}

fn makes_pointer<'a>(body: &Body<'a>, instruction: &Instruction<'a>) -> bool {
    match instruction.opcode {
        "inttoptr" | "va_arg" => true,
        "load" | "atomicrmw" | "cmpxchg" => {
            let ty = instruction.operand(usize::from(instruction.opcode != "load"));
            let may_hold_pointer = ty.contains("ptr") || ty.contains('*') || ty.contains('%');
            may_hold_pointer && body.variable(instruction).is_none()
        }
        "icmp" => false,
        // An index turns a null or constant pointer into any other.
        _ => [" null", "inttoptr (", "ptrtoint ("]
            .iter()
            .any(|constant| instruction.text.contains(constant)),
    }
}
