//! Where one value goes within one function.
//!
//! Each instruction is visited at most twice for each of its operands, so the time is linear in the
//! function's length.

use super::{Analysis, Effect, LOST, Verdict, is_wide};
use crate::ir::body::{Body, Instruction, Variable, is_annotation, is_pointer, value};

/// A test of the bits up to this one is a test of alignment. They do not tell where a buffer is.
const MAX_ALIGNMENT: u64 = 4096;

/// How a value comes from the root, the value that is being followed. One value can be both kinds,
/// if its offset comes from the root too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// On every path it is the root plus an offset, so the root cancels between two such values.
    Offset,
    /// It may be computed from the root in any way.
    Derived,
}

pub(super) struct Flow<'a, 'b> {
    body: &'b Body<'a>,
    root: &'a str,
    in_kernel: bool,
    /// Whether each instruction's result is of the kind `Offset`. An `alloca` stands for its contents.
    offsets: Vec<bool>,
    /// The same for `Derived`.
    derived: Vec<bool>,
    pending: Vec<(&'a str, Kind)>,
    /// The variables that hold a derived value at some time.
    variables: Vec<&'b Variable<'a>>,
    /// A derived value is an index, and so most likely a distance that optimisation would cancel.
    is_index: bool,
    /// The verdict from derived values, which the root may only seem to reach.
    derived_verdict: Verdict,
    effect: Effect,
}

impl<'a, 'b> Flow<'a, 'b> {
    pub fn new(body: &'b Body<'a>, root: &'a str, in_kernel: bool) -> Self {
        Self {
            body,
            root,
            in_kernel,
            offsets: vec![false; body.instructions.len()],
            derived: vec![false; body.instructions.len()],
            pending: Vec::new(),
            variables: Vec::new(),
            is_index: false,
            derived_verdict: Verdict::Never,
            effect: Effect::default(),
        }
    }

    pub fn run(mut self, analysis: &mut Analysis<'a>) -> Effect {
        self.find_offsets();
        while let Some((name, kind)) = self.pending.pop() {
            for user in self.body.users(name) {
                self.visit(analysis, user, name, kind);
            }
        }
        let is_foreign = |stored: &&str| {
            value(stored).is_some() && !self.is_offset(stored) && !self.is_derived(stored)
        };
        let mut stored = self.variables.iter().flat_map(|variable| &variable.stored);
        if self.is_index || stored.any(is_foreign) {
            self.derived_verdict = self.derived_verdict.min(Verdict::Perhaps);
        }
        self.effect.verdict = self.effect.verdict.max(self.derived_verdict);
        self.effect
    }

    /// Marks all that may be an offset from the root, then unmarks what may also be something else.
    fn find_offsets(&mut self) {
        let mut marked = Vec::new();
        let mut pending = self.carriers(self.root);
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut self.offsets[index], true) {
                marked.push(index);
                pending.extend(self.successors(index));
            }
        }
        pending.extend(marked.iter().filter(|index| self.is_mixed(**index)));
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut self.offsets[index], false) {
                pending.extend(self.successors(index));
            }
        }
        self.pending.push((self.root, Kind::Offset));
        for index in marked {
            let instruction = &self.body.instructions[index];
            if self.offsets[index] && instruction.opcode != "alloca" {
                let name = instruction.result.unwrap_or_default();
                self.pending.push((name, Kind::Offset));
            }
        }
    }

    fn successors(&self, index: usize) -> Vec<usize> {
        let instruction = &self.body.instructions[index];
        match (instruction.variable(), instruction.result) {
            (Some(variable), _) => variable.loads.clone(),
            (None, Some(name)) => self.carriers(name),
            (None, None) => Vec::new(),
        }
    }

    /// The instructions and variables that pass a value on, changed at most by an offset.
    fn carriers(&self, name: &str) -> Vec<usize> {
        let mut carriers = Vec::new();
        for user in self.body.users(name) {
            let carries = match user.opcode {
                "getelementptr" => value(user.operand(1)) == Some(name),
                "addrspacecast" | "bitcast" => {
                    let (source, ty) = user.cast();
                    value(source) == Some(name) && is_pointer(ty) && is_wide(ty)
                }
                "ptrtoint" | "ptrtoaddr" => value(user.cast().0) == Some(name),
                "freeze" | "phi" | "select" => true,
                "store" if value(user.operand(0)) == Some(name) => {
                    carriers.extend(self.body.variable(user).map(|variable| variable.index));
                    false
                }
                _ => false,
            };
            if carries {
                carriers.push(user.index);
            }
        }
        carriers
    }

    /// Whether a carrier chooses among values of which one is not marked as an offset.
    fn is_mixed(&self, index: usize) -> bool {
        let instruction = &self.body.instructions[index];
        let is_other = |operand: &str| !self.is_offset(operand);
        match instruction.opcode {
            "freeze" => is_other(instruction.operand(0)),
            "select" => is_other(instruction.operand(1)) || is_other(instruction.operand(2)),
            "phi" => instruction.operands().iter().any(|choice| {
                // A choice is `[ value, %block ]`, and metadata may follow the last.
                !choice.starts_with('!')
                    && is_other(choice.rsplit_once(", %").unwrap_or_default().0)
            }),
            _ => instruction
                .variable()
                .is_some_and(|variable| variable.stored.iter().any(|stored| is_other(stored))),
        }
    }

    fn is_offset(&self, operand: &str) -> bool {
        value(operand) == Some(self.root) || self.is_marked(&self.offsets, operand)
    }

    fn is_derived(&self, operand: &str) -> bool {
        self.is_marked(&self.derived, operand)
    }

    fn is_marked(&self, marks: &[bool], operand: &str) -> bool {
        let maker = value(operand).and_then(|name| self.body.maker(name));
        maker.is_some_and(|maker| maker.opcode != "alloca" && marks[maker.index])
    }

    fn derive(&mut self, instruction: &Instruction<'a>) {
        if let Some(name) = instruction.result
            && !std::mem::replace(&mut self.derived[instruction.index], true)
        {
            self.pending.push((name, Kind::Derived));
        }
    }

    fn note(&mut self, verdict: Verdict, kind: Kind) {
        let so_far = match kind {
            Kind::Offset => &mut self.effect.verdict,
            Kind::Derived => &mut self.derived_verdict,
        };
        *so_far = verdict.max(*so_far);
    }

    /// Handles one instruction's use of the value `name`.
    fn visit(
        &mut self,
        analysis: &mut Analysis<'a>,
        user: &Instruction<'a>,
        name: &str,
        kind: Kind,
    ) {
        let is_used = |operand: &str| value(operand) == Some(name);
        match user.opcode {
            "load" => self.effect.loads_address |= !is_narrow(user.operand(0)),
            "store" => {
                if is_used(user.address()) {
                    self.note(Verdict::Written, kind);
                } else {
                    self.store(user, kind);
                }
            }
            "atomicrmw" | "cmpxchg" if is_used(user.operand(0)) => {
                self.note(Verdict::Written, kind);
            }
            "ret" => self.effect.returned = true,
            "getelementptr" if user.operands().iter().skip(2).any(|index| is_used(index)) => {
                self.is_index = true;
                self.effect.observed = true;
                self.derive(user);
            }
            // `find_offsets` has followed these.
            _ if kind == Kind::Offset && self.offsets[user.index] && user.opcode != "alloca" => {}
            "sub" | "icmp"
                if kind == Kind::Offset
                    && self.is_offset(user.operand(0))
                    && self.is_offset(user.operand(1)) => {}
            "icmp" => self.effect.observed |= !self.tells_one_bit(user),
            "br" | "switch" => self.effect.observed = true,
            "and" | "urem" | "srem" | "trunc" if is_alignment_test(user) => {}
            // The low bits of these results depend only on the low bits of the operands.
            "getelementptr" | "addrspacecast" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "phi"
            | "select" | "freeze" | "insertvalue" | "extractvalue" | "trunc" | "zext" | "sext"
            | "add" | "sub" | "mul" | "and" | "or" | "xor" => self.derive(user),
            "bitcast" if is_pointer(user.cast().1) => self.derive(user),
            "bitcast" | "shl" | "lshr" | "ashr" | "udiv" | "sdiv" | "urem" | "srem"
            | "insertelement" | "extractelement" | "shufflevector" => {
                self.effect.observed = true;
                self.derive(user);
            }
            _ if user.is_call() => self.call(analysis, user, name, kind),
            _ => self.apply(LOST, user, kind),
        }
    }

    /// Handles a store of the value itself.
    fn store(&mut self, store: &Instruction<'a>, kind: Kind) {
        let Some(variable) = self.body.variable(store) else {
            return self.apply(LOST, store, kind);
        };
        let is_followed = kind == Kind::Offset && self.offsets[variable.index];
        if !is_followed && !std::mem::replace(&mut self.derived[variable.index], true) {
            self.variables.push(variable);
            for load in &variable.loads {
                self.derive(&self.body.instructions[*load]);
            }
        }
    }

    fn call(
        &mut self,
        analysis: &mut Analysis<'a>,
        user: &Instruction<'a>,
        name: &str,
        kind: Kind,
    ) {
        let Some(call) = user.call() else {
            return self.apply(LOST, user, kind);
        };
        if is_annotation(call.callee) {
            return;
        }
        let mut is_argument = false;
        for (index, arg) in call.args.iter().enumerate() {
            if value(arg) == Some(name) {
                is_argument = true;
                self.apply(analysis.effect(call.callee, index), user, kind);
            }
        }
        if !is_argument {
            self.apply(LOST, user, kind);
        }
    }

    fn apply(&mut self, effect: Effect, user: &Instruction<'a>, kind: Kind) {
        self.note(effect.verdict, kind);
        self.effect.observed |= effect.observed;
        self.effect.loads_address |= effect.loads_address;
        if effect.returned {
            self.derive(user);
        }
    }

    /// Whether a comparison is of a pointer with null, or of two of a kernel's own parameters.
    fn tells_one_bit(&self, comparison: &Instruction<'a>) -> bool {
        let is_param = |operand| value(operand).is_some_and(|name| self.body.maker(name).is_none());
        let left = comparison.operand(0);
        let right = comparison.operand(1);
        if right == "null" || left.ends_with(" null") {
            return left.starts_with("eq ") || left.starts_with("ne ");
        }
        self.in_kernel && is_param(left) && is_param(right)
    }
}

fn is_alignment_test(instruction: &Instruction<'_>) -> bool {
    let constant = |index| {
        let number = instruction.operand(index).rsplit(' ').next()?;
        number.parse::<u64>().ok().filter(|n| *n <= MAX_ALIGNMENT)
    };
    match instruction.opcode {
        "and" => constant(0).or(constant(1)).is_some(),
        "trunc" => matches!(instruction.cast().1, "i1" | "i8"),
        _ => constant(1).is_some_and(u64::is_power_of_two),
    }
}

/// Whether a type is too small for an address.
fn is_narrow(ty: &str) -> bool {
    matches!(ty, "i8" | "i16" | "i32" | "<2 x i16>")
}
