//! Blocks that change hands, or are freed, while work on them is in flight.

use crate::backend::CAPACITY;
use crate::backend::location::Place;
use crate::harness::{ALL, Gpu, explore, let_go, on_host_at_once, on_stream, read, write};
use crate::lock::spawn;
use crate::memory::owned::Owned;

#[test]
fn a_block_that_two_holders_drop_at_once_returns_once() {
    explore(|gpu| {
        let stream = gpu.stream();
        let [buffer, graph] = gpu.buffer_in_graph();
        let other = spawn(move || {
            on_stream(&stream, write(&graph, ALL));
            let_go(graph);
            stream
        });
        let_go(buffer);
        let next = gpu.allocate(&gpu.home(), Place::Device);
        on_stream(&gpu.home(), write(&next, ALL));
        [other.join().unwrap()]
    });
}

#[test]
fn two_streams_allocate_use_and_drop() {
    explore(|gpu| {
        let step = |gpu: &Gpu, stream: &_| {
            on_stream(stream, write(&gpu.allocate(stream, Place::Device), ALL));
        };
        let (stream, same_gpu) = (gpu.stream(), gpu.clone());
        step(gpu, &stream);
        let other = spawn(move || {
            step(&same_gpu, &stream);
            stream.synchronize().unwrap();
            stream
        });
        step(gpu, &gpu.home());
        [other.join().unwrap()]
    });
}

#[test]
fn pinned_memory_serves_again_only_when_the_device_is_done_with_it() {
    explore(|gpu| {
        let (stream, same_gpu) = (gpu.stream(), gpu.clone());
        let other = spawn(move || {
            let stage = same_gpu.allocate(&stream, Place::Pinned);
            on_stream(&stream, read(&stage, ALL));
            drop(stage);
            stream.synchronize().unwrap();
            stream
        });
        on_host_at_once(write(&gpu.allocate(&gpu.home(), Place::Pinned), ALL));
        [other.join().unwrap()]
    });
}

#[test]
fn a_release_returns_only_when_what_was_dropped_is_freed() {
    explore(|gpu| {
        gpu.allocator.set_limit(0);
        let home = gpu.home();
        let blocks = [(); 2].map(|()| gpu.allocate(&home, Place::Device));
        on_stream(&home, write(&blocks[0], ALL));
        drop(blocks);
        []
    });
}

#[test]
fn what_fits_beside_the_live_blocks_is_never_refused() {
    explore(|gpu| {
        let allocate = |gpu: &Gpu, sixteenths: usize| {
            let len = CAPACITY as usize / 16 * sixteenths;
            Owned::new(&*gpu.allocator, &gpu.home(), len, Place::Device).unwrap();
        };
        gpu.allocator.set_limit(usize::MAX);
        allocate(gpu, 7);
        let same_gpu = gpu.clone();
        let other = spawn(move || [4, 5].map(|size| allocate(&same_gpu, size)));
        allocate(gpu, 10);
        other.join().unwrap();
        []
    });
}
