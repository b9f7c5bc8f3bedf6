//! Finds registers that are used before the wait for the load that fills them.
//!
//! Loads complete at once here, so the check tracks what hardware would still have in flight. That
//! depends only on the path taken through the code. Each distinct state gets a number, and each
//! basic block remembers which state it turns into which, so a warm block costs one comparison.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::error::{Fault, Site, Step};
use crate::isa::operand::register_name;
use crate::{ErrorKind, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Counter {
    Vector,
    Lds,
    /// The only one whose loads complete out of order.
    Scalar,
}

/// The bits of a register that a load fills or a store reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Part {
    Whole,
    Low,
    High,
}

/// One thing that an instruction does. Registers go by their operand codes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    /// A read, or a write that a late load would undo.
    Use {
        first: u16,
        count: u16,
    },
    /// A store's read of half a register. A load into the other half may be in flight, if it is in
    /// the same queue.
    StoreHalf {
        register: u16,
        part: Part,
        counter: Counter,
    },
    /// An instruction joins a counter's queue; its `Load`s follow.
    Issue(Counter),
    Load {
        first: u16,
        count: u16,
        part: Part,
        counter: Counter,
    },
    Wait {
        counter: Counter,
        left: u8,
    },
}

impl Effect {
    pub(crate) fn registers(&self) -> Option<(u16, u16)> {
        match *self {
            Self::Use { first, count } | Self::Load { first, count, .. } => Some((first, count)),
            Self::StoreHalf { register, .. } => Some((register, 1)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pending {
    register: u16,
    part: Part,
    counter: Counter,
    /// How many instructions have joined the queue since.
    younger: u8,
}

/// No counter goes higher, so a load with this many behind it has completed.
const MAX_COUNT: u8 = 63;
/// Beyond this many states the check forgets loads in flight, which keeps its memory bounded.
const MAX_STATES: usize = 1 << 16;

/// The number of a set of pending loads; 0 is the empty set.
pub(crate) type State = u32;

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) effects: Vec<(Effect, Site)>,
    /// Known transitions, with the state before in the upper half.
    known: [AtomicU64; 4],
    /// Those that did not fit there.
    overflow: Mutex<HashMap<State, State>>,
}

const UNKNOWN: u64 = u64::MAX;

impl Block {
    pub(crate) fn new() -> Self {
        Self {
            effects: Vec::new(),
            known: [const { AtomicU64::new(UNKNOWN) }; _],
            overflow: Mutex::default(),
        }
    }

    /// The state after this block.
    #[inline(always)]
    pub(crate) fn advance(&self, before: State, states: &Mutex<States>) -> Step<State> {
        for known in &self.known {
            let known = known.load(Relaxed);
            if (known >> 32) as State == before {
                return Ok(known as State);
            }
        }
        self.learn(before, states)
    }

    #[cold]
    fn learn(&self, before: State, states: &Mutex<States>) -> Step<State> {
        let mut overflow = lock(&self.overflow);
        if let Some(&after) = overflow.get(&before) {
            return Ok(after);
        }
        let mut states = lock(states);
        let mut pending = states.sets[before as usize].to_vec();
        for &(effect, site) in &self.effects {
            apply(effect, &mut pending)
                .map_err(|load| report(load, site, states.split_counters))?;
        }
        let after = states.number(pending);
        match self
            .known
            .iter()
            .find(|known| known.load(Relaxed) == UNKNOWN)
        {
            Some(free) => free.store(u64::from(before) << 32 | u64::from(after), Relaxed),
            None => _ = overflow.insert(before, after),
        }
        Ok(after)
    }
}

/// The states that one kernel has been in.
#[derive(Debug)]
pub(crate) struct States {
    sets: Vec<Arc<[Pending]>>,
    numbers: HashMap<Arc<[Pending]>, State>,
    /// Whether waits have gfx12's names.
    split_counters: bool,
}

impl States {
    pub(crate) fn new(split_counters: bool) -> Self {
        let mut states = Self {
            sets: Vec::new(),
            numbers: HashMap::new(),
            split_counters,
        };
        states.number(Vec::new());
        states
    }

    fn number(&mut self, mut pending: Vec<Pending>) -> State {
        pending.sort_unstable();
        match self.numbers.get(&pending[..]) {
            Some(&number) => number,
            None if self.sets.len() == MAX_STATES => 0,
            None => {
                let (set, number) = (Arc::<[_]>::from(pending), self.sets.len() as State);
                self.numbers.insert(set.clone(), number);
                self.sets.push(set);
                number
            }
        }
    }
}

fn apply(effect: Effect, pending: &mut Vec<Pending>) -> Result<(), Pending> {
    match effect {
        Effect::Use { first, count } => {
            // The wait for the youngest load is the one to advise, since it covers the others.
            let used = |load: &&Pending| (first..first + count).contains(&load.register);
            if let Some(&load) = pending.iter().filter(used).min_by_key(|load| load.younger) {
                return Err(load);
            }
        }
        Effect::StoreHalf {
            register,
            part,
            counter,
        } => {
            let conflicts = |load: &&Pending| {
                let overlaps = load.part == Part::Whole || load.part == part;
                load.register == register && (overlaps || load.counter != counter)
            };
            if let Some(&load) = pending.iter().find(conflicts) {
                return Err(load);
            }
        }
        Effect::Issue(counter) => pending.retain_mut(|load| {
            load.younger += u8::from(load.counter == counter);
            load.younger < MAX_COUNT
        }),
        Effect::Load {
            first,
            count,
            part,
            counter,
        } => {
            let registers = first..first + count;
            pending.retain(|load| {
                let is_covered = part == Part::Whole || part == load.part;
                load.counter != counter || !registers.contains(&load.register) || !is_covered
            });
            pending.extend(registers.map(|register| Pending {
                register,
                part,
                counter,
                younger: 0,
            }));
        }
        Effect::Wait { counter, left } => {
            pending.retain(|load| load.counter != counter || load.younger < left)
        }
    }
    Ok(())
}

fn report(load: Pending, site: Site, split_counters: bool) -> Box<Fault> {
    let count = load.younger;
    let wait = match (load.counter, split_counters) {
        (Counter::Vector, false) => format!("s_waitcnt vmcnt({count})"),
        (_, false) => format!("s_waitcnt lgkmcnt({count})"),
        (Counter::Vector, true) => format!("s_wait_loadcnt {count}"),
        (Counter::Lds, true) => format!("s_wait_dscnt {count}"),
        (Counter::Scalar, true) => format!("s_wait_kmcnt {count}"),
    };
    let register = register_name(load.register);
    let text =
        format!("uses {register} while a load into it may be in flight; put `{wait}` before it");
    let mut fault = Fault::new(ErrorKind::MissingWait, text);
    fault.site = Some(site);
    fault
}
