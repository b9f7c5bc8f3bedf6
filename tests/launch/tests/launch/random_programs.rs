//! Seeded programs on several streams and threads, against a model that does each call at once.

mod generate;
mod operation;

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use amdgpu_launch::{Device, Download, Event, Graph, Priority, Result, Stream};
use launch_tests::kernels::accumulate;
use pollster::block_on;
use test_support::rocm::Machine;

use self::generate::Generator;
use self::operation::{Memories, Memory, Model, Operation, Region, words};
use crate::{ALL, machines, on_each};

const THREADS: usize = 3;
const STEPS: usize = 50;
/// Each thread's part of a buffer that all of them write.
const SHARE: usize = 1500;
const PARTS: [&str; 3] = ["first", "second", "third"];

type Parts = [Vec<Operation>; 3];

/// One thread's program. Only it writes its memory, so the other threads cannot change its results.
struct Program<'a> {
    gpu: &'a Device,
    shared_streams: &'a [Stream],
    own_stream: Stream,
    generator: Generator,
    memories: Memories<'a>,
    model: Model,
    graphs: Vec<(Graph, Parts)>,
    downloads: Vec<(Download<u8>, Vec<u8>)>,
    event: Option<Event>,
}

#[track_caller]
fn assert_same(found: &[u8], expected: &[u8]) {
    assert_eq!(found.len(), expected.len());
    if found != expected {
        let at = (0..).find(|&at| found[at] != expected[at]).unwrap();
        let (found, expected) = (found[at], expected[at]);
        panic!("byte {at} is {found}, and the model has {expected}");
    }
}

fn record(stream: &Stream, memories: &mut Memories<'_>, operations: &[Operation]) -> Result<()> {
    let mut operations = operations.iter();
    operations.try_for_each(|operation| operation.run(stream, memories))
}

fn record_parts(stream: &Stream, memories: &mut Memories<'_>, parts: &Parts) -> Result<()> {
    for (name, operations) in PARTS.iter().zip(parts) {
        stream.part(name, |stream| record(stream, memories, operations))?;
    }
    Ok(())
}

impl Program<'_> {
    fn step(&mut self) -> Result<()> {
        let random = &mut self.generator.random;
        let stream = match random.usize(..self.shared_streams.len() + 2) {
            0 => self.gpu,
            1 => &self.own_stream,
            index => &self.shared_streams[index - 2],
        };
        let graph = random.usize(..self.graphs.len().max(1));
        let has_graph = !self.graphs.is_empty();
        match random.u32(..100) {
            0..4 => {
                let parts = PARTS.map(|_| self.generator.part());
                let record = |stream: &Stream| record_parts(stream, &mut self.memories, &parts);
                self.graphs.push((self.gpu.capture(record)?, parts));
            }
            4..16 if has_graph => {
                let (graph, parts) = &self.graphs[graph];
                graph.launch(stream)?;
                for operation in parts.iter().flatten() {
                    operation.apply(&mut self.model);
                }
            }
            16..19 if has_graph => {
                let (graph, parts) = &mut self.graphs[graph];
                *parts = parts.each_ref().map(|part| self.generator.vary(part));
                graph.update(|stream| record_parts(stream, &mut self.memories, parts))?;
            }
            19..23 if has_graph => {
                let (graph, parts) = &mut self.graphs[graph];
                let index = random.usize(..PARTS.len());
                parts[index] = self.generator.vary(&parts[index]);
                let record = |stream: &Stream| record(stream, &mut self.memories, &parts[index]);
                graph.update_part(PARTS[index], record)?;
            }
            23..25 if has_graph => drop(self.graphs.swap_remove(graph)),
            25..30 => {
                let from = self.generator.readable();
                let download = stream.download(from.of(&self.memories));
                let expected = from.in_model(&self.model).to_vec();
                self.downloads.push((download, expected));
            }
            30..33 if !self.downloads.is_empty() => {
                let index = random.usize(..self.downloads.len());
                let (mut download, expected) = self.downloads.swap_remove(index);
                match random.u32(..3) {
                    0 => assert_same(&block_on(download)?, &expected),
                    1 => {
                        drop(Pin::new(&mut download).poll(&mut Context::from_waker(Waker::noop())))
                    }
                    _ => drop(download),
                }
            }
            33..38 => {
                let way = random.u32(..4);
                let from = self.generator.readable();
                self.read(stream, from, way)?;
            }
            38 => match random.u32(..6) {
                0 => stream.synchronize()?,
                1 => block_on(stream.finished())?,
                2 => self.gpu.release_memory(),
                3 => drop(self.generator.readable().of(&self.memories).as_ptr()),
                _ => self.own_stream = self.gpu.stream()?,
            },
            39..41 => match self.event.take() {
                Some(event) => stream.wait(&event)?,
                None => self.event = Some(stream.record()?),
            },
            _ => {
                let operation = self.generator.operation();
                operation.run(stream, &mut self.memories)?;
                operation.apply(&mut self.model);
            }
        }
        Ok(())
    }

    fn read(&self, stream: &Stream, from: Region, way: u32) -> Result<()> {
        let expected = from.in_model(&self.model);
        let slice = from.of(&self.memories);
        match (way, &self.memories[&from.id], slice.cast::<u32>()) {
            (0, Memory::Pinned(pinned), _) => {
                assert_same(&pinned.as_slice()?[from.bytes], expected)
            }
            (1, _, Ok(slice)) if slice.len() <= 1000 => {
                let mut sums = vec![0; slice.len()];
                accumulate(stream.grid(slice.len()), slice, &mut sums)?;
                assert_eq!(sums, words(expected));
            }
            (2, ..) => {
                let mut found = vec![0; slice.len()];
                stream.copy(&mut found, slice)?;
                assert_same(&found, expected);
            }
            _ => assert_same(&slice.to_vec()?, expected),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        for region in self.generator.all() {
            self.read(self.gpu, region, 0)?;
        }
        for (download, expected) in self.downloads.drain(..) {
            assert_same(&block_on(download)?, &expected);
        }
        Ok(())
    }
}

fn run(gpu: &Device, seed: u64) -> Result<()> {
    gpu.set_pool_limit([1 << 30, 64 << 10, 1 << 30, 0][seed as usize % 4]);
    let streams = [gpu.stream()?, gpu.stream_with_priority(Priority::High)?];
    let constants: Vec<u8> = (0..5000).map(|at| (at % 251) as u8).collect();
    let read_by_all = streams[0].upload(&constants)?;
    let mut written_by_all = streams[1].zeros::<u8>(THREADS * SHARE)?;
    thread::scope(|scope| {
        for (index, share) in (0..).zip(written_by_all.chunks_mut(SHARE)) {
            let mut generator = Generator::new(seed * THREADS as u64 + index);
            let ids = [
                generator.adopt(constants.len(), false),
                generator.adopt(SHARE, true),
            ];
            let memories = [Memory::Constant(&read_by_all), Memory::Share(share)];
            let values = [constants.clone(), vec![0; SHARE]];
            let streams = &streams;
            let work = move || {
                let mut program = Program {
                    gpu,
                    shared_streams: streams,
                    own_stream: gpu.stream().unwrap(),
                    generator,
                    memories: BTreeMap::from_iter(ids.into_iter().zip(memories)),
                    model: BTreeMap::from_iter(ids.into_iter().zip(values)),
                    graphs: Vec::new(),
                    downloads: Vec::new(),
                    event: None,
                };
                (0..STEPS).try_for_each(|_| program.step()).unwrap();
                program.finish().unwrap();
            };
            let builder = thread::Builder::new().name(format!("seed {seed}, program {index}"));
            builder.spawn_scoped(scope, work).unwrap();
        }
    });
    Ok(())
}

fn check(machines: impl IntoIterator<Item = Machine>, seeds: Range<u64>) {
    on_each(machines, |gpu| {
        // The default stream keeps a block for host slices from its first use of one.
        accumulate(gpu.grid(1), &[0], &mut gpu.zeros::<u32>(1)?)?;
        let used = gpu.memory().used;
        for seed in seeds {
            run(gpu, seed)?;
            assert_eq!(gpu.memory().used, used, "after seed {seed}");
        }
        gpu.release_memory();
        assert_eq!(gpu.memory().held, 0);
        Ok(())
    });
}

fn reordering(microseconds: u64) -> [Machine; 5] {
    machines(ALL, "gfx90c").map(|machine| machine.delay(Duration::from_micros(microseconds)))
}

#[test]
fn a_sample_equals_the_model() {
    check(reordering(200), 0..12);
}

#[test]
#[ignore = "takes minutes; `./dev sweep` runs it"]
fn many_equal_the_model() {
    check(reordering(20), 100..160);
    check(reordering(1000), 200..220);
    check(Machine::all(), 300..320);
}
