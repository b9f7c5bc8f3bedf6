//! Finds the code that an address leads to, and lowers it once.

use std::collections::{BTreeMap, BTreeSet};

use crate::ErrorKind;
use crate::binding::{Aligned, Bound, bind};
use crate::check::origins::{self, Pointers};
use crate::check::roles;
use crate::check::waits::Block;
use crate::error::{Fault, Site};
use crate::isa::operand::AGPR;
use crate::isa::{Instruction, Isa};
use crate::lower::{Context, Lowering, flow};
use crate::memory::Memory;
use crate::op::{MemoryOp, Op, RareOp, Space, Transfer};
use crate::simd::{Level, Pair};

/// All the code that direct jumps reach from one address. A called function is a routine of its own.
#[derive(Debug)]
pub(crate) struct Routine {
    pub(crate) ops: Vec<Op>,
    /// The instruction of each step.
    pub(crate) sites: Vec<Site>,
    pub(crate) constants: Vec<Pair>,
    /// Each step again, and the constants as those read them.
    pub(crate) bound: Vec<Bound>,
    pub(crate) aligned_constants: Vec<Aligned>,
    /// The instructions of this CPU.
    pub(crate) level: Level,
    pub(crate) blocks: Vec<Block>,
    /// The first step at its start and at each address that a call returns to.
    pub(crate) entries: Vec<(u64, u32)>,
    pub(crate) uses_accumulators: bool,
    /// Whether the order of its global atomics can show in the results.
    pub(crate) orders_atomics: bool,
    /// Whether it has a load that may wait for another wave's store.
    pub(crate) polls: bool,
    /// The runs of machine code that it came from.
    code: Vec<(u64, Vec<u8>)>,
}

#[derive(Default)]
struct Discovery {
    /// Each instruction, or why there is none, and its bytes.
    instructions: BTreeMap<u64, (Option<Instruction>, Vec<u8>)>,
    block_starts: BTreeSet<u64>,
    entries: Vec<u64>,
}

fn discover(isa: &Isa, memory: &Memory<'_>, start: u64) -> Discovery {
    let mut found = Discovery {
        entries: vec![start],
        ..Discovery::default()
    };
    let mut open = vec![start];
    while let Some(mut address) = open.pop() {
        found.block_starts.insert(address);
        while !found.instructions.contains_key(&address) {
            let mut bytes = vec![0; Isa::MAX_SIZE];
            let available = memory.read_some(address, &mut bytes);
            let instruction = isa.decode(&bytes[..available]);
            bytes.truncate(instruction.map_or(available, |instruction| instruction.size.into()));
            found.instructions.insert(address, (instruction, bytes));
            let Some(instruction) = instruction else {
                break;
            };
            let flow = flow(&instruction, address);
            address = address.wrapping_add(instruction.size.into());
            open.extend(flow.target);
            if flow.calls {
                found.entries.push(address);
            }
            if !flow.continues {
                break;
            }
            if flow.calls || flow.target.is_some() || found.instructions.contains_key(&address) {
                found.block_starts.insert(address);
            }
        }
    }
    found
}

pub(crate) fn undecodable(isa: &Isa, bytes: &[u8]) -> Box<Fault> {
    match bytes.first_chunk() {
        Some(&word) => {
            let (word, processor) = (u32::from_le_bytes(word), isa.processor.name());
            Fault::new(
                ErrorKind::Invalid,
                format!("{word:#010x} is no compute instruction of {processor}"),
            )
        }
        None => Fault::new(
            ErrorKind::OutOfBounds,
            "lies outside the loaded code".into(),
        ),
    }
}

impl Routine {
    /// `pointers` is given for a kernel's own routine.
    pub(crate) fn new(
        context: &Context,
        memory: &Memory<'_>,
        start: u64,
        pointers: Option<&Pointers>,
    ) -> Self {
        let mut found = discover(&context.isa, memory, start);
        let mut lowering = Lowering::new(context);
        let (mut sites, mut blocks, mut code) = (
            Vec::new(),
            Vec::<Block>::new(),
            Vec::<(u64, Vec<u8>)>::new(),
        );
        let (mut first_steps, mut branches) = (BTreeMap::new(), Vec::new());
        let mut block_step = 0;
        while let Some((address, (instruction, bytes))) = found.instructions.pop_first() {
            if found.block_starts.contains(&address) {
                block_step = lowering.ops.len();
                first_steps.insert(address, block_step as u32);
                lowering.ops.push(Op::Enter {
                    block: blocks.len() as u32,
                    steps: 0,
                });
                blocks.push(Block::new());
            }
            if let Some(Op::Enter { steps, .. }) = lowering.ops.get_mut(block_step) {
                *steps += 1;
            }
            let site = Site {
                address,
                mnemonic: instruction.map_or("the code", |it| it.opcode.mnemonic),
            };
            let lowered = instruction
                .ok_or_else(|| undecodable(&context.isa, &bytes))
                .and_then(|instruction| {
                    lowering
                        .instruction(&instruction, address)
                        .map(|()| flow(&instruction, address))
                });
            let next = address.wrapping_add(bytes.len() as u64);
            let following = found
                .instructions
                .first_key_value()
                .map(|(&address, _)| address);
            match lowered {
                Ok(flow) => {
                    if let Some(block) = blocks.last_mut() {
                        block
                            .effects
                            .extend(lowering.effects.iter().map(|&effect| (effect, site)));
                    }
                    branches.extend(flow.target.map(|target| (lowering.ops.len() - 1, target)));
                    // Only a jump into the middle of an instruction puts another one in between.
                    if flow.continues && following != Some(next) {
                        found.block_starts.insert(next);
                        branches.push((lowering.ops.len(), next));
                        lowering.jump();
                    }
                }
                Err(fault) => lowering.rare(RareOp::Fault(*fault)),
            }
            if instruction.is_some_and(|it| context.isa.is_coherent(&it, &bytes)) {
                roles::mark_coherent(&mut lowering.ops[sites.len()..]);
            }
            sites.resize(lowering.ops.len(), site);
            match code.last_mut() {
                Some((start, run)) if start.wrapping_add(run.len() as u64) == address => {
                    run.extend(bytes)
                }
                _ => code.push((address, bytes)),
            }
        }
        let Lowering {
            mut ops, constants, ..
        } = lowering;
        for (step, address) in branches {
            // A fault is the fitting end for code that wraps around the address space.
            match (&mut ops[step], first_steps.get(&address)) {
                (Op::Branch { target, .. }, Some(&first)) => *target = first,
                (op, _) => *op = Op::Rare(Box::new(RareOp::Fault(*undecodable(&context.isa, &[])))),
            }
        }
        let entries: Vec<_> = found
            .entries
            .iter()
            .filter_map(|address| Some((*address, *first_steps.get(address)?)))
            .collect();
        let level = Level::best();
        if let Some(pointers) = pointers {
            origins::assign(&mut ops, &constants, &entries, pointers, context.halves);
        }
        let polls = roles::assign(&mut ops, context.halves);
        let mut registers = blocks
            .iter()
            .flat_map(|block| &block.effects)
            .filter_map(|it| it.0.registers());
        Self {
            entries,
            polls,
            level,
            bound: (ops.iter().map(|op| bind(op, constants.len(), level))).collect(),
            aligned_constants: constants.iter().copied().map(Aligned).collect(),
            uses_accumulators: registers.any(|(first, _)| first >= AGPR),
            orders_atomics: ops.iter().any(depends_on_order),
            ops,
            sites,
            constants,
            blocks,
            code,
        }
    }

    /// Whether memory still holds the code that this was made from.
    pub(crate) fn is_current(&self, memory: &Memory<'_>) -> bool {
        self.code.iter().all(|(address, bytes)| {
            let mut now = vec![0; bytes.len()];
            !bytes.is_empty()
                && memory.read_some(*address, &mut now) == bytes.len()
                && now == *bytes
        })
    }
}

/// Integer sums, extrema and logic come out the same in any order, as long as nobody looks.
fn depends_on_order(op: &Op) -> bool {
    let Op::Memory(MemoryOp {
        space,
        transfer: Transfer::Atomic { operation, to, .. },
        ..
    }) = op
    else {
        return false;
    };
    let commutes = operation.name.split_once('_').is_some_and(|(name, of)| {
        matches!(name, "add" | "sub" | "min" | "max" | "and" | "or" | "xor") && !of.contains('f')
    });
    *space != Space::Lds && (to.is_some() || !commutes)
}
