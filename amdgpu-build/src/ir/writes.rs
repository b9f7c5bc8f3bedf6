//! Whether a kernel writes through a pointer parameter.
//!
//! This follows the pointer through arithmetic, casts, local variables and calls, so `const` plays
//! no part. It works on unoptimised IR, and says when the optimised IR might tell more.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::body::{Body, Instruction, value};
use super::module::{Function, Module, split_list, split_name};

/// Calls nested deeper than this are taken to write.
const MAX_CALL_DEPTH: usize = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    #[default]
    Never,
    /// The pointer went where it cannot be followed, or shares a variable with another.
    Perhaps,
    Written,
}

/// What a function does with one parameter.
#[derive(Clone, Copy, Default)]
struct Effect {
    verdict: Verdict,
    returned: bool,
}

const LOST: Effect = Effect {
    verdict: Verdict::Perhaps,
    returned: true,
};

/// The values of one function that come from one of its parameters.
#[derive(Default)]
struct Flow<'a> {
    derived: HashSet<&'a str>,
    pending: Vec<&'a str>,
    variables: HashSet<&'a str>,
    /// Everything that those variables ever hold.
    stored: Vec<&'a str>,
    /// Subtractions from a derived value, with what is subtracted.
    differences: Vec<(&'a str, &'a str)>,
    effect: Effect,
}

impl<'a> Flow<'a> {
    fn derive(&mut self, value: Option<&'a str>) {
        self.pending
            .extend(value.filter(|value| self.derived.insert(value)));
    }

    fn note(&mut self, verdict: Verdict) {
        self.effect.verdict = self.effect.verdict.max(verdict);
    }

    fn next(&mut self) -> Option<&'a str> {
        if self.pending.is_empty() {
            // The distance between two places in the buffer is only a number.
            for (result, subtracted) in std::mem::take(&mut self.differences) {
                self.derive(Some(result).filter(|_| !self.derived.contains(subtracted)));
            }
        }
        self.pending.pop()
    }
}

pub(super) struct Analysis<'a> {
    module: &'a Module<'a>,
    bodies: HashMap<usize, Rc<Body<'a>>>,
    effects: HashMap<(usize, usize), Effect>,
    depth: usize,
}

impl<'a> Analysis<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        Self {
            module,
            bodies: HashMap::new(),
            effects: HashMap::new(),
            depth: 0,
        }
    }

    /// One verdict for each of a kernel's parameters. Only global pointers can be written.
    pub fn verdicts(&mut self, kernel: usize) -> Vec<Verdict> {
        let params = self.module.functions[kernel].params.iter().enumerate();
        params
            .map(|(index, param)| {
                let is_pointer = param.starts_with("ptr") || param.contains('*');
                let is_global = param.contains("addrspace(1)") || !param.contains("addrspace(");
                if is_pointer && is_global {
                    self.effect(kernel, index).verdict
                } else {
                    Verdict::Never
                }
            })
            .collect()
    }

    fn effect(&mut self, function: usize, param: usize) -> Effect {
        if let Some(effect) = self.effects.get(&(function, param)) {
            return *effect;
        }
        let definition = &self.module.functions[function];
        let Some(text) = definition.body else {
            return self.external(definition, param);
        };
        let name = definition.params.get(param).and_then(|param| value(param));
        if name.is_none() || self.depth == MAX_CALL_DEPTH {
            return LOST;
        }
        // What a recursive call finds. Only LLVM's own proof can better that.
        let is_proved = definition.params[param].contains(" readonly ")
            && is_uncaptured(definition.params[param]);
        self.effects.insert(
            (function, param),
            if is_proved { Effect::default() } else { LOST },
        );
        let body = self
            .bodies
            .entry(function)
            .or_insert_with(|| Body::parse(text).into())
            .clone();
        let mut flow = Flow::default();
        flow.derive(name);
        self.depth += 1;
        while let Some(derived) = flow.next() {
            body.users(derived)
                .for_each(|user| self.visit(&body, user, derived, &mut flow));
        }
        self.depth -= 1;
        if flow
            .stored
            .iter()
            .any(|stored| !flow.derived.contains(stored))
        {
            flow.effect.verdict = flow.effect.verdict.min(Verdict::Perhaps);
        }
        self.effects.insert((function, param), flow.effect);
        flow.effect
    }

    fn visit(
        &mut self,
        body: &Body<'a>,
        user: &Instruction<'a>,
        derived: &'a str,
        flow: &mut Flow<'a>,
    ) {
        let operands = || split_list(user.operands).0;
        let is_derived =
            |operand: Option<&&str>| operand.and_then(|operand| value(operand)) == Some(derived);
        match user.opcode {
            "load" | "icmp" | "br" | "switch" | "alloca" | "uitofp" | "sitofp" => {}
            "ret" => flow.effect.returned = true,
            "store" => match operands() {
                operands if is_derived(operands.get(1)) => flow.note(Verdict::Written),
                operands => match operands
                    .get(1)
                    .and_then(|address| body.variable(value(address)?))
                {
                    Some(variable) if flow.variables.insert(variable.name) => {
                        variable
                            .loads
                            .into_iter()
                            .for_each(|load| flow.derive(Some(load)));
                        flow.stored
                            .extend(variable.stored.into_iter().filter_map(value));
                    }
                    Some(_) => {}
                    None => flow.note(Verdict::Perhaps),
                },
            },
            "atomicrmw" | "cmpxchg" => flow.note(Verdict::Written),
            "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr" => {
                for effect in self.call(user.operands, derived) {
                    flow.note(effect.verdict);
                    flow.derive(user.result.filter(|_| effect.returned));
                }
            }
            // An index does not change which buffer an address is in.
            "getelementptr"
                if !is_derived(operands().get(1)) && !user.operands.contains(" null,") => {}
            "sub" => match (
                user.result,
                operands().get(1).and_then(|subtracted| value(subtracted)),
            ) {
                (Some(result), Some(subtracted)) => flow.differences.push((result, subtracted)),
                _ => flow.derive(user.result),
            },
            // A test of alignment.
            "and" | "urem"
                if operands()
                    .get(1)
                    .is_some_and(|mask| mask.parse::<u16>().is_ok()) => {}
            _ if user.result.is_some() => flow.derive(user.result),
            _ => flow.note(Verdict::Perhaps),
        }
    }

    /// The effect of a call on each argument that is `derived`.
    fn call(&mut self, operands: &'a str, derived: &str) -> Vec<Effect> {
        let direct = operands
            .split_once('@')
            .filter(|(before, _)| !before.contains(" asm "))
            .and_then(|(_, rest)| {
                let (name, rest) = split_name(rest);
                Some((
                    *self.module.by_name.get(name)?,
                    split_list(rest.strip_prefix('(')?).0,
                ))
            });
        let Some((callee, args)) = direct else {
            return vec![LOST];
        };
        let uses = args
            .iter()
            .enumerate()
            .filter(|(_, arg)| value(arg) == Some(derived));
        uses.map(|(index, _)| self.effect(callee, index)).collect()
    }

    /// What a built-in, an intrinsic or another file's function does with an argument.
    fn external(&self, function: &Function<'_>, param: usize) -> Effect {
        let pure = [
            "memory(none)",
            "memory(read)",
            "memory(argmem: read)",
            " readonly ",
            " readnone ",
        ];
        let is_pure = pure
            .iter()
            .any(|form| self.module.attributes_of(function).contains(form));
        let declared = function.params.get(param).copied().unwrap_or_default();
        let unmangled = function
            .name
            .trim_start_matches("_Z")
            .trim_start_matches(|c: char| c.is_ascii_digit());
        let is = |names: &[&str]| names.iter().any(|name| unmangled.starts_with(name));
        let only_reads = is_pure
            || (declared.contains(" readonly") || declared.contains(" readnone"))
                && is_uncaptured(declared)
            || is(&[
                "llvm.lifetime.",
                "llvm.invariant.",
                "llvm.assume",
                "llvm.dbg.",
                "printf",
                "__to_",
                "get_fence",
            ])
            || is(&[
                "prefetchP",
                "atomic_loadP",
                "atomic_load_explicitP",
                "__ockl_printf_append_",
            ])
            || is(&["async_work_group_copyP", "async_work_group_strided_copyP"]) && param == 1;
        // What a pure function reads through a pointer is data, unless it is itself a pointer.
        let takes_pointer = declared.starts_with("ptr") || declared.contains('*');
        let gives_pointer = function.prefix.contains(" ptr ") || function.prefix.contains('*');
        let returned =
            gives_pointer && !is(&["async_work_group_"]) || !takes_pointer && !is(&["printf"]);
        Effect {
            verdict: if only_reads {
                Verdict::Never
            } else {
                Verdict::Written
            },
            returned,
        }
    }
}

fn is_uncaptured(param: &str) -> bool {
    param.contains("nocapture") || param.contains("captures(none)")
}
