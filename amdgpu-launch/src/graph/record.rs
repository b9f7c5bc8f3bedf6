//! Recording a stream's calls, and the memory that they allocate.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::node::{Hold, Node, Reach, Spare, Touch, Work};
use crate::backend::dispatch::Dispatch;
use crate::backend::location::Place;
use crate::error::{Error, Result, bail, error};
use crate::launch::arg::Arg;
use crate::launch::command::Command;
use crate::launch::kernel::LoadedKernel;
use crate::launch::run::{copy_host_memory, with_copies};
use crate::launch::shape::Shape;
use crate::lock::lock;
use crate::memory::allocation::{Access, Allocation, Span};
use crate::memory::kernels::{self, MOST_BYTES, PIECE};
use crate::memory::lane::Lane;
use crate::memory::owned::Owned;
use crate::memory::transfer::Transfers;
use crate::module::loaded::LoadedModule;

/// Temporaries share memory only once they take this much, because sharing orders their users.
const UNSHARED_BYTES: usize = 32 << 20;

/// What a closure has recorded.
#[derive(Default)]
pub(crate) struct Recording {
    pub(super) nodes: Vec<Node>,
    pub(super) parts: Vec<Part>,
    /// The block that each allocation got, in order.
    pub(super) temporaries: Vec<Hold>,
}

/// A named stretch of a recording.
pub(super) struct Part {
    pub name: String,
    pub nodes: Range<usize>,
    pub temporaries: Range<usize>,
}

pub(crate) struct Recorder {
    /// The default lane, which uploads the host's values at once.
    home: Lane,
    state: Mutex<State>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Memory(Span<'a>),
    Pattern(&'a [u8; PIECE]),
}

#[derive(Default)]
struct State {
    recording: Recording,
    /// The hold on each block, by its place in the host's memory.
    holds: HashMap<usize, Hold>,
    /// The temporaries of what this recording replaces.
    former: Vec<Spare>,
    /// The distinct temporaries by the power of two above their size, least recently given first.
    by_size: HashMap<usize, VecDeque<Hold>>,
    temporary_bytes: usize,
    is_in_part: bool,
}

impl State {
    fn hold(&mut self, home: &Lane, block: &Arc<Allocation>) -> &Hold {
        self.holds
            .entry(Arc::as_ptr(block).addr())
            .or_insert_with(|| {
                let allocator = home.supplies.allocator.clone();
                Arc::new(Owned::of_block(allocator, block.clone(), block.size))
            })
    }

    fn push(&mut self, home: &Lane, work: Work, reach: Reach, accesses: &[Access<'_>]) {
        let mut touches = Vec::with_capacity(accesses.len());
        for &Access { span, writes } in accesses {
            let hold = self.hold(home, span.allocation);
            let bytes = span.offset..span.offset + span.len;
            if writes {
                let write = (Arc::as_ptr(hold).addr(), bytes.clone());
                lock(&span.allocation.recorded_writes).push(write);
            }
            touches.push(Touch {
                hold: hold.clone(),
                bytes,
                writes,
            });
        }
        self.recording.nodes.push(Node {
            work,
            touches,
            reach,
        });
    }

    /// A temporary that only this graph has. One in the same turn as before keeps its address.
    fn reusable(&mut self, len: usize) -> Option<Hold> {
        let suits = |hold: &Hold| {
            let block = hold.block();
            block.size >= len && !block.is_shared() && !block.is_exposed()
        };
        let former = self.former.get(self.recording.temporaries.len());
        if let Some(hold) = former.and_then(Spare::upgrade).filter(suits) {
            return Some(hold);
        }
        if self.temporary_bytes < UNSHARED_BYTES {
            return None;
        }
        let blocks = self.by_size.get_mut(&size_class(len))?;
        let hold = blocks.remove(blocks.iter().position(suits)?)?;
        blocks.push_back(hold.clone());
        Some(hold)
    }
}

fn size_class(len: usize) -> usize {
    len.max(4096).next_power_of_two()
}

impl Drop for State {
    fn drop(&mut self) {
        for hold in self.holds.values() {
            let mut writes = lock(&hold.block().recorded_writes);
            writes.retain(|&(recording, _)| recording != Arc::as_ptr(hold).addr());
        }
    }
}

impl Recorder {
    /// A recorder that may take over the `former` temporaries.
    pub fn new(home: &Lane, former: Vec<Spare>) -> Self {
        let mut state = State::default();
        state.former = former;
        Self {
            home: Lane::new(home.timeline.clone(), home.supplies.clone()),
            state: Mutex::new(state),
        }
    }

    pub fn finish(&self) -> Recording {
        std::mem::take(&mut std::mem::take(&mut *lock(&self.state)).recording)
    }

    /// A block of device memory that the graph keeps.
    pub fn allocate(&self, len: usize) -> Result<Arc<Allocation>> {
        let mut state = lock(&self.state);
        let hold = match state.reusable(len) {
            Some(hold) => hold,
            None => {
                let allocator = self.home.supplies.allocator.clone();
                Arc::new(Owned::new(
                    allocator,
                    &self.home.timeline,
                    len,
                    Place::Device,
                )?)
            }
        };
        let block = hold.block().clone();
        let key = Arc::as_ptr(&block).addr();
        if let Entry::Vacant(place) = state.holds.entry(key) {
            place.insert(hold.clone());
            state.temporary_bytes += block.size;
            let blocks = state.by_size.entry(size_class(len)).or_default();
            blocks.push_back(hold.clone());
        }
        state.recording.temporaries.push(hold);
        Ok(block)
    }

    /// Gives a name to what `record` records.
    pub fn part<R>(&self, name: &str, record: impl FnOnce() -> Result<R>) -> Result<R> {
        let mut state = lock(&self.state);
        if state.is_in_part {
            bail!(
                InvalidArgument,
                "the part `{name}` is inside another; record one after the other"
            );
        }
        if state.recording.parts.iter().any(|part| part.name == name) {
            bail!(
                InvalidArgument,
                "the graph has a part `{name}` already; give each a name of its own"
            );
        }
        state.is_in_part = true;
        let first_node = state.recording.nodes.len();
        let first_temporary = state.recording.temporaries.len();
        drop(state);
        let result = record();
        let mut state = lock(&self.state);
        state.is_in_part = false;
        let State {
            recording, by_size, ..
        } = &mut *state;
        // A buffer that outlives its part must be free for the part's next recording to take over.
        for kept in &recording.temporaries[first_temporary..] {
            if kept.block().is_shared() {
                for blocks in by_size.values_mut() {
                    blocks.retain(|hold| !Arc::ptr_eq(hold, kept));
                }
            }
        }
        recording.parts.push(Part {
            name: name.to_owned(),
            nodes: first_node..recording.nodes.len(),
            temporaries: first_temporary..recording.temporaries.len(),
        });
        result
    }

    /// Records a launch of a kernel of this device, with a copy of each host slice as it is now.
    ///
    /// # Safety
    /// The arguments match the signature, and each replay of it is sound.
    pub unsafe fn launch(
        &self,
        kernel: &Arc<LoadedKernel>,
        module: Option<&Arc<LoadedModule>>,
        shape: &Shape,
        args: &[Arg<'_>],
    ) -> Result<()> {
        for (index, arg) in args.iter().enumerate() {
            let checked = match arg.access() {
                Some(access) => self.check(access.span),
                None if arg.host_values().is_some() && !arg.is_read_only() => {
                    Err(cannot_write_host())
                }
                None => Ok(()),
            };
            checked.map_err(|cause| cause.within(kernel.describe_arg(index)))?;
        }
        let copies = copy_host_memory(&*self.home.supplies.allocator, &self.home, args)?;
        let args = with_copies(args, &copies);
        let Some(command) = Command::new(kernel.clone(), shape, &args)? else {
            return Ok(());
        };
        let work = Work::Launch {
            command,
            _module: module.cloned(),
        };
        let accesses: Vec<_> = args.iter().filter_map(Arg::access).collect();
        lock(&self.state).push(&self.home, work, Reach::of_launch(kernel, &args), &accesses);
        Ok(())
    }

    /// The host's view of pinned memory is a plain borrow, whose end a replay could not wait for.
    fn check(&self, span: Span<'_>) -> Result<()> {
        span.check_device(&self.home.timeline.context)?;
        if span.is_pinned() {
            bail!(
                InvalidArgument,
                "a graph cannot use pinned memory, which the host could be looking at during a \
                 replay; give it a buffer, and copy before or after `Graph::launch`"
            );
        }
        Ok(())
    }

    fn transfer(&self, to: Span<'_>, from: Source<'_>) -> Result<()> {
        self.check(to)?;
        self.home.supplies.kernels()?;
        for piece in to.pieces(MOST_BYTES) {
            let to = to.part(piece.clone());
            let mut accesses = vec![to.write()];
            let mut dispatch = Dispatch::default();
            let mut pattern = None;
            let kernel = match from {
                Source::Memory(from) => {
                    let from = from.part(piece);
                    accesses.push(from.read());
                    kernels::pack_copy(&mut dispatch, to.start(), from.start(), to.len)
                }
                Source::Pattern(bytes) => {
                    pattern = Some(*bytes);
                    kernels::pack_fill(&mut dispatch, to.start(), to.len, bytes)
                }
            };
            let work = Work::Transfer {
                pattern,
                kernel,
                dispatch,
            };
            lock(&self.state).push(&self.home, work, Reach::Nothing, &accesses);
        }
        Ok(())
    }
}

pub(crate) fn cannot_write_host() -> Error {
    error!(
        InvalidArgument,
        "a graph cannot write host memory, whose borrow ends before a replay; give it a buffer, \
         and read that after `Graph::launch`"
    )
}

impl Transfers for Recorder {
    fn write(&self, to: Span<'_>, bytes: &[u8]) -> Result<()> {
        self.check(to)?;
        let copy = self.home.temporary(bytes.len(), Place::Device)?;
        self.home.write(copy.span(), bytes)?;
        self.copy(to, copy.span())
    }

    fn copy(&self, to: Span<'_>, from: Span<'_>) -> Result<()> {
        self.check(from)?;
        self.transfer(to, Source::Memory(from))
    }

    fn fill_pieces(&self, to: Span<'_>, pattern: &[u8; PIECE]) -> Result<bool> {
        self.transfer(to, Source::Pattern(pattern)).map(|()| true)
    }
}
