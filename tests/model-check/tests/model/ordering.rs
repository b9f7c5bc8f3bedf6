//! Claims and waits on one block from two threads.

use std::sync::Arc;

use crate::backend::location::Place;
use crate::harness::{ALL, Gpu, explore, let_go, on_host, on_stream, read, write};
use crate::lock::spawn;
use crate::memory::allocation::Access;
use crate::sync::timeline::Timeline;

/// One thread uses a range that was written, while another makes the same entry forget that write.
fn use_beside_another_range(
    gpu: &Gpu,
    is_below: bool,
    make_use: impl Fn(Access<'_>),
) -> Arc<Timeline> {
    let [mine, theirs] = if is_below {
        [0..8, 8..16]
    } else {
        [8..16, 0..8]
    };
    let stream = gpu.stream();
    let memory = Arc::new(gpu.allocate(&stream, Place::Pinned));
    on_stream(&stream, write(&memory, mine.clone()));
    let shared = memory.clone();
    let other = spawn(move || {
        stream.synchronize().unwrap();
        on_stream(&stream, write(&shared, theirs));
        stream
    });
    make_use(read(&memory, mine));
    other.join().unwrap()
}

#[test]
fn the_host_reads_a_range_while_its_record_changes() {
    explore(|gpu| [use_beside_another_range(gpu, true, on_host)]);
    explore(|gpu| [use_beside_another_range(gpu, false, on_host)]);
}

#[test]
fn a_stream_reads_a_range_while_its_record_changes() {
    explore(|gpu| {
        let on_home = |access: Access<'_>| on_stream(&gpu.home(), access);
        [use_beside_another_range(gpu, true, on_home)]
    });
}

#[test]
fn a_write_follows_reads_that_began_at_once() {
    explore(|gpu| {
        let [first, second] = [gpu.stream(), gpu.stream()];
        let memory = Arc::new(gpu.allocate(&first, Place::Device));
        on_stream(&gpu.home(), write(&memory, ALL));
        let shared = memory.clone();
        let other = spawn(move || {
            on_stream(&second, read(&shared, 0..8));
            second
        });
        on_stream(&first, read(&memory, 4..12));
        let second = other.join().unwrap();
        on_stream(&gpu.home(), write(&memory, ALL));
        [first, second]
    });
}

#[test]
fn work_that_is_submitted_during_a_wait_is_not_taken_for_done() {
    explore(|gpu| {
        let home = gpu.home();
        let memory = gpu.allocate(&home, Place::Pinned);
        let other = spawn(move || home.synchronize().unwrap());
        on_stream(&gpu.home(), write(&memory, ALL));
        on_host(read(&memory, ALL));
        on_stream(&gpu.home(), write(&memory, ALL));
        other.join().unwrap();
        on_host(read(&memory, ALL));
        []
    });
}

#[test]
fn a_stream_closes_and_another_takes_its_index() {
    explore(|gpu| {
        let stream = gpu.stream();
        let memory = Arc::new(gpu.allocate(&stream, Place::Device));
        on_stream(&stream, write(&memory, 0..8));
        let (shared, same_gpu) = (memory.clone(), gpu.clone());
        let other = spawn(move || {
            stream.close();
            drop(stream);
            let successor = same_gpu.stream();
            on_stream(&successor, write(&shared, 8..16));
            successor
        });
        on_stream(&gpu.home(), read(&memory, 0..8));
        let successor = other.join().unwrap();
        on_stream(&gpu.home(), read(&memory, 8..16));
        [successor]
    });
}

#[test]
fn a_replay_meets_a_write() {
    explore(|gpu| {
        let stream = gpu.stream();
        let [buffer, graph] = gpu.buffer_in_graph();
        let other = spawn(move || {
            on_stream(&stream, write(&graph, ALL));
            (stream, graph)
        });
        on_stream(&gpu.home(), write(&buffer, ALL));
        [other.join().unwrap().0]
    });
}

#[test]
fn a_write_follows_the_last_replay_of_a_graph_that_has_just_gone() {
    explore(|gpu| {
        let stream = gpu.stream();
        let [buffer, graph] = gpu.buffer_in_graph();
        let other = spawn(move || {
            on_stream(&stream, write(&graph, ALL));
            let_go(graph);
            stream
        });
        // This lets the other thread run before the count of holders is read, and orders nothing.
        loom::thread::yield_now();
        on_stream(&gpu.home(), write(&buffer, ALL));
        [other.join().unwrap()]
    });
}

#[test]
fn a_replay_meets_a_copy_on_no_stream() {
    let meet = |gpu: &Gpu, writes| {
        let stream = gpu.stream();
        let [buffer, graph] = gpu.buffer_in_graph();
        let other = spawn(move || {
            let span = graph.span();
            on_stream(&stream, if writes { span.read() } else { span.write() });
            (stream, graph)
        });
        let span = buffer.span();
        let access = Access { span, writes };
        let reserved = access.reserve();
        on_host(access);
        drop(reserved);
        [other.join().unwrap().0]
    };
    explore(move |gpu| meet(gpu, false));
    explore(move |gpu| meet(gpu, true));
}
