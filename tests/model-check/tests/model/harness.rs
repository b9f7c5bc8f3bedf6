//! What the public handles do with the checked code, in a few lines.

use std::iter::once;
use std::ops::Range;
use std::sync::Arc;

use crate::backend::context::{Assertions, Capabilities, Context, Properties};
use crate::backend::location::Place;
use crate::backend::{CAPACITY, Device, Operations, Stream};
use crate::lock::{AtomicBool, before_letting_go, spawn, thread};
use crate::memory::allocation::Access;
use crate::memory::allocator::Allocator;
use crate::memory::owned::Owned;
use crate::sync::timeline::Timeline;
use crate::sync::uses::begin;

pub const LEN: usize = 4096;
pub const ALL: Range<usize> = 0..LEN;
/// `LOOM_MAX_PREEMPTIONS` overrides it.
const PREEMPTIONS: usize = 2;

pub type Memory = Owned<Arc<Allocator>>;

#[derive(Clone)]
pub struct Gpu {
    pub allocator: Arc<Allocator>,
    drains: bool,
}

fn raw_stream(device: &Arc<Device>, drains: bool) -> Box<Stream> {
    Box::new(Stream {
        device: device.clone(),
        earlier: Operations::default(),
        drains,
    })
}

impl Gpu {
    fn new(drains: bool) -> Self {
        let raw = Arc::default();
        let stream = raw_stream(&raw, drains);
        let context = Context {
            raw,
            properties: Properties { memory: CAPACITY },
            capabilities: Capabilities::default(),
            assertions: Assertions,
            has_raw_pointers: AtomicBool::new(false),
        };
        let allocator = Allocator::new(Timeline::first(Arc::new(context), stream));
        Self { allocator, drains }
    }

    pub fn home(&self) -> Arc<Timeline> {
        self.allocator.home.clone()
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.allocator.home.context.raw
    }

    pub fn stream(&self) -> Arc<Timeline> {
        self.home().sibling(raw_stream(self.device(), self.drains))
    }

    pub fn allocate(&self, stream: &Timeline, place: Place) -> Memory {
        Owned::new(self.allocator.clone(), stream, LEN, place).unwrap()
    }

    /// A buffer, and a graph's hold on it.
    pub fn buffer_in_graph(&self) -> [Memory; 2] {
        let buffer = self.allocate(&self.home(), Place::Device);
        let hold = Owned::of_block(self.allocator.clone(), buffer.block().clone(), LEN);
        [buffer, hold]
    }
}

/// Runs `test` in each interleaving, on both kinds of stream, and checks that no memory is lost.
///
/// `test` returns the streams that are still open.
pub fn explore<const N: usize>(
    test: impl Fn(&Gpu) -> [Arc<Timeline>; N] + Copy + Send + Sync + 'static,
) {
    for drains in [false, true] {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(PREEMPTIONS);
        builder.check(move || {
            let run = move || {
                // Its first use must not order the threads.
                before_letting_go();
                thread::MAY_START.set(true);
                let gpu = Gpu::new(drains);
                let _streams = test(&gpu);
                gpu.allocator.release();
                let memory = gpu.allocator.memory_use();
                assert_eq!([memory.used, memory.held], [0, 0]);
                assert_eq!(gpu.device().live_blocks(), 0);
            };
            spawn(run).join().unwrap();
        });
    }
}

pub fn let_go(memory: Memory) {
    before_letting_go();
    drop(memory);
}

pub fn read(memory: &Memory, bytes: Range<usize>) -> Access<'_> {
    memory.span().part(bytes).read()
}

pub fn write(memory: &Memory, bytes: Range<usize>) -> Access<'_> {
    memory.span().part(bytes).write()
}

fn addresses(access: Access<'_>) -> Range<u64> {
    let start = access.span.start().address;
    start..start + access.span.len as u64
}

pub fn on_stream(stream: &Arc<Timeline>, access: Access<'_>) {
    let mut state = begin(stream, once(access).map(Access::to_use)).unwrap();
    state.raw.submit(addresses(access), access.writes);
}

pub fn on_host(access: Access<'_>) {
    access.wait().unwrap();
    on_host_at_once(access);
}

pub fn on_host_at_once(access: Access<'_>) {
    let device = &access.span.allocation.home.context.raw;
    device.check_host_access(addresses(access), access.writes);
}
