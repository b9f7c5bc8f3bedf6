//! Replaying recorded operations, and changing them in between.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::node::{Node, Reach, Spare, Touch, Work};
use super::order::{Turn, order};
use super::record::Recording;
use crate::backend::location::{Location, Place};
use crate::backend::raw::RawGraph;
use crate::error::{Result, bail, list};
use crate::memory::allocation::Allocation;
use crate::memory::kernels::Kernels;
use crate::memory::lane::{Lane, Supplies};
use crate::sync::uses::begin;

/// A runtime's graph costs several launches to start, so shorter runs are launched as they are.
const LEAST_RECORDED: usize = 8;

pub(crate) struct Replay {
    /// `None` from a change that it does not fit until the next replay.
    plan: Option<Plan>,
    recording: Recording,
    /// The temporaries that were offered to each recording which then failed, or is under way.
    lent: Vec<Vec<Spare>>,
    supplies: Arc<Supplies>,
}

/// All that is worked out from the nodes.
struct Plan {
    /// The reach from which a node was ordered with everything.
    unbounded: Reach,
    turns: Vec<Turn>,
    /// For each block, a range around what is read and one around what is written.
    claims: Vec<Touch>,
    /// Consecutive turns, each with the runtime's graph of them if there is one. `None` where each
    /// node must take the way of an ordinary call.
    runs: Option<Vec<Run>>,
    /// The nodes with arguments that depend on the stream.
    aimed: Vec<usize>,
    /// Memory of no size whose uses are the replays. Dropping it waits for them.
    replays: Option<Allocation>,
    supplies: Arc<Supplies>,
}

struct Run {
    turns: Range<usize>,
    raw: Option<Box<dyn RawGraph>>,
}

fn claims(nodes: &[Node]) -> Vec<Touch> {
    let mut claims: Vec<Touch> = Vec::new();
    let mut known = HashMap::new();
    for touch in nodes.iter().flat_map(|node| &node.touches) {
        let key = (Arc::as_ptr(touch.hold.block()), touch.writes);
        let index = *known.entry(key).or_insert_with(|| {
            claims.push(touch.clone());
            claims.len() - 1
        });
        let bytes = &mut claims[index].bytes;
        *bytes = bytes.start.min(touch.bytes.start)..bytes.end.max(touch.bytes.end);
    }
    claims
}

impl Plan {
    fn new(nodes: &[Node], supplies: &Arc<Supplies>, unbounded: Reach) -> Result<Self> {
        let home = &supplies.allocator.home;
        let context = &home.context;
        let nowhere = Location {
            address: 0,
            place: Place::Device,
        };
        let mut plan = Self {
            unbounded,
            turns: order(nodes, unbounded),
            claims: claims(nodes),
            runs: None,
            aimed: Vec::new(),
            replays: None,
            supplies: supplies.clone(),
        };
        let mut prints = false;
        for (index, node) in nodes.iter().enumerate() {
            if let Work::Launch { command, .. } = &node.work {
                prints |= command.kernel().printing.is_some();
                plan.aimed
                    .extend((!command.kernel().queue_slots.is_empty()).then_some(index));
            }
        }
        if prints || context.trace || !Kernels::serve(context) {
            return Ok(plan);
        }
        let kernels = supplies.loaded_kernels();
        let queued = |turn: &Turn| nodes[turn.node].queued(kernels, turn.waits);
        let can_record = |turn: &Turn| {
            let launch = queued(turn);
            context.raw.can_record(launch.kernel, launch.dispatch)
        };
        let mut runs = Vec::new();
        let mut start = 0;
        for turns in plan.turns.chunk_by(|a, b| can_record(a) == can_record(b)) {
            let mut raw = None;
            if turns.len() >= LEAST_RECORDED && can_record(&turns[0]) {
                let launches: Vec<_> = turns.iter().map(queued).collect();
                raw = Some(
                    supplies
                        .allocator
                        .with_room(|| context.raw.graph(&launches))?,
                );
                plan.replays = Some(Allocation::borrowed(home, nowhere, 1));
            }
            let turns = start..start + turns.len();
            start = turns.end;
            runs.push(Run { turns, raw });
        }
        plan.runs = Some(runs);
        Ok(plan)
    }

    /// Takes over new values for the nodes from `first` on. Gives `false` if it does not fit them.
    fn update(&mut self, first: usize, old: &[Node], new: &[Node]) -> Result<bool> {
        let kernels = self.supplies.loaded_kernels();
        let is_like = |(old, new): (&Node, &Node)| {
            let same_code = match (&old.work, &new.work) {
                (Work::Launch { command: old, .. }, Work::Launch { command: new, .. }) => {
                    std::ptr::eq(old.kernel(), new.kernel())
                }
                (Work::Transfer { kernel: old, .. }, Work::Transfer { kernel: new, .. }) => {
                    old == new
                }
                _ => false,
            };
            same_code && old.touches_as(new)
        };
        if old.len() != new.len() || !old.iter().zip(new).all(is_like) {
            return Ok(false);
        }
        let raw_device = &self.supplies.allocator.home.context.raw;
        for run in self.runs.iter_mut().flatten() {
            let Some(raw) = &mut run.raw else {
                continue;
            };
            for (position, turn) in self.turns[run.turns.clone()].iter().enumerate() {
                let index = turn.node.wrapping_sub(first);
                if index < new.len() && old[index].dispatch() != new[index].dispatch() {
                    let launch = new[index].queued(kernels, turn.waits);
                    if !raw_device.can_record(launch.kernel, launch.dispatch)
                        || !raw.update(position, launch)?
                    {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// # Safety
    /// The lane is of the graph's device, and `nodes` are those that the plan fits.
    unsafe fn submit(&self, nodes: &mut [Node], lane: &Lane) -> Result<()> {
        let Some(runs) = &self.runs else {
            for turn in &self.turns {
                // SAFETY: the caller's promise, and that of whoever recorded the node.
                unsafe { nodes[turn.node].submit(lane)? };
            }
            return Ok(());
        };
        let uses = self.claims.iter().map(|touch| touch.access().to_use());
        let uses = uses.chain(self.replays.iter().map(Allocation::overwrite));
        let mut state = begin(&lane.timeline, uses)?;
        for &index in &self.aimed {
            if let Work::Launch { command, .. } = &mut nodes[index].work {
                command.aim_at(&*state.raw);
            }
        }
        let kernels = self.supplies.loaded_kernels();
        for run in runs {
            let turns = self.turns[run.turns.clone()].iter();
            let mut launches = turns.map(|turn| nodes[turn.node].queued(kernels, turn.waits));
            // SAFETY: `begin` orders the replay, and the nodes hold their code and memory.
            unsafe {
                match &run.raw {
                    Some(raw) => raw.launch(&mut *state.raw)?,
                    None => state.raw.dispatch_all(&mut launches)?,
                }
            }
        }
        Ok(())
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        if let Some(replays) = self.replays.take() {
            let reaper = &self.supplies.allocator.reaper;
            reaper.send((replays, self.runs.take()), [0; 2]);
        }
    }
}

impl Replay {
    pub fn new(recording: Recording, home: &Lane) -> Result<Self> {
        let mut replay = Self {
            plan: None,
            recording,
            lent: Vec::new(),
            supplies: home.supplies.clone(),
        };
        replay.prepare()?;
        Ok(replay)
    }

    /// Offers the temporaries of a part, or of all, to a recording that is to replace it. Those that
    /// later operations share are kept back: the recording may want an output.
    pub fn lend(&mut self, part: Option<usize>) -> Vec<Spare> {
        self.forget_returned();
        let all = &self.recording.temporaries;
        let turns = match part {
            Some(index) => self.recording.parts[index].temporaries.clone(),
            None => 0..all.len(),
        };
        let mut later = HashSet::new();
        if !turns.is_empty() {
            later.extend(all[turns.end..].iter().map(Arc::as_ptr));
        }
        let spare = |hold| match later.contains(&Arc::as_ptr(hold)) || hold.block().is_shared() {
            true => Spare::new(),
            false => Arc::downgrade(hold),
        };
        let spares: Vec<_> = all[turns].iter().map(spare).collect();
        self.lent.push(spares.clone());
        spares
    }

    /// Keeps in `lent` only the failed recordings that have a buffer alive in one of the temporaries.
    fn forget_returned(&mut self) {
        let is_kept = |spare: &Spare| spare.upgrade().is_some_and(|hold| hold.block().is_shared());
        self.lent.retain(|spares| spares.iter().any(is_kept));
    }

    pub fn len(&self) -> usize {
        self.recording.nodes.len()
    }

    /// Makes a plan, unless there is one that still holds.
    fn prepare(&mut self) -> Result<()> {
        let context = &self.supplies.allocator.home.context;
        let unbounded = match context.has_raw_pointers.load(Relaxed) {
            true => Reach::Exposed,
            false => Reach::Anything,
        };
        if self
            .plan
            .as_ref()
            .is_none_or(|plan| plan.unbounded != unbounded)
        {
            self.plan = Some(Plan::new(&self.recording.nodes, &self.supplies, unbounded)?);
        }
        Ok(())
    }

    /// # Safety
    /// The lane is of the graph's device.
    pub unsafe fn launch(&mut self, lane: &Lane) -> Result<()> {
        let context = &lane.timeline.context;
        context.assertions.known()?;
        self.forget_returned();
        if !self.lent.is_empty() {
            bail!(
                InvalidArgument,
                "a buffer that a failed update allocated is in the graph's own memory, which a \
                 replay would overwrite; drop it, or call `Graph::update` again"
            );
        }
        self.prepare()?;
        let plan = self.plan.as_ref().expect("it has just been prepared");
        // SAFETY: the caller's promise, and the plan fits the nodes.
        let launched = unsafe { plan.submit(&mut self.recording.nodes, lane) };
        if launched.is_err() || context.capabilities.is_immediate {
            context.assertions.check()?;
        }
        launched
    }

    /// Puts new nodes in place of some. A plan that cannot follow is made again at the next replay.
    fn replace(&mut self, range: Range<usize>, nodes: Vec<Node>) {
        if let Some(plan) = &mut self.plan
            && !matches!(
                plan.update(range.start, &self.recording.nodes[range.clone()], &nodes),
                Ok(true)
            )
        {
            self.plan = None;
        }
        self.recording.nodes.splice(range, nodes);
    }

    pub fn replace_all(&mut self, new: Recording) {
        self.lent.clear();
        self.replace(0..self.len(), new.nodes);
        self.recording.parts = new.parts;
        self.recording.temporaries = new.temporaries;
    }

    /// The position of the part with this name.
    pub fn find_part(&self, name: &str) -> Result<usize> {
        let names = self.recording.parts.iter().map(|part| &part.name);
        match names.clone().position(|known| known == name) {
            Some(index) => Ok(index),
            None if self.recording.parts.is_empty() => bail!(
                NotFound,
                "the graph has no parts; record `{name}` with `Stream::part`"
            ),
            None => bail!(
                NotFound,
                "the graph has no part `{name}`; it has {}",
                list(names)
            ),
        }
    }

    pub fn replace_part(&mut self, index: usize, new: Recording) {
        self.lent.pop();
        let parts = &mut self.recording.parts[index..];
        let nodes = resize_first(
            parts.iter_mut().map(|part| &mut part.nodes),
            new.nodes.len(),
        );
        let ranges = parts.iter_mut().map(|part| &mut part.temporaries);
        let temporaries = resize_first(ranges, new.temporaries.len());
        self.replace(nodes, new.nodes);
        self.recording
            .temporaries
            .splice(temporaries, new.temporaries);
    }
}

/// Gives the first range a new length, and moves the others with its end. Returns what it was.
fn resize_first<'a>(
    mut ranges: impl Iterator<Item = &'a mut Range<usize>>,
    len: usize,
) -> Range<usize> {
    let first = ranges.next().expect("the part was found");
    let old = first.clone();
    first.end = old.start + len;
    for later in ranges {
        *later = later.start - old.end + first.end..later.end - old.end + first.end;
    }
    old
}
