//! Graphs, futures and the pool when things are leaked, dropped early, fail or panic.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use amdgpu_launch::ErrorKind::{Assertion, Fault, InvalidArgument, OutOfMemory};
use amdgpu_launch::{Arg, Buffer, Device, Result, Stream, bundle};
use launch_tests::kernels::*;
use launch_tests::refused;
use launch_tests::suite::reporting::listen;
use pollster::block_on;
use test_support::rocm::{self, Machine};

use crate::{ALL, HSA, OLD_HSA, REAL, fake_driver, machines, on_each};

/// More launches than the least that a runtime's own graph is made for.
const MANY: u32 = 12;

fn slow(targets: &str) -> [Machine; 5] {
    machines(ALL, targets).map(|machine| machine.delay(Duration::from_micros(500)))
}

fn count_up(stream: &Stream, data: &mut Buffer<u32>) -> Result<()> {
    (0..MANY).try_for_each(|_| add(stream.grid(1), 1, &mut *data))
}

fn poll_once(future: &mut (impl Future + Unpin)) {
    let _ = Pin::new(future).poll(&mut Context::from_waker(Waker::noop()));
}

#[test]
fn leaked_handles_and_pending_work_harm_neither_later_calls_nor_the_exit() {
    on_each(slow("gfx90c"), |gpu| {
        let stream = gpu.stream()?;
        let mut data = gpu.zeros::<u32>(1)?;
        let graph = gpu.capture(|stream| count_up(stream, &mut data))?;
        graph.launch(&stream)?;
        let mut download = stream.download(&data);
        poll_once(&mut download);
        graph.launch(&stream)?;
        std::mem::forget((download, graph, stream));
        assert_eq!(data.to_vec()?, [2 * MANY]);

        gpu.set_pool_limit(0);
        let stream = gpu.stream()?;
        for _ in 0..5 {
            let graph = gpu.capture(|stream| count_up(stream, &mut stream.zeros(1)?))?;
            graph.launch(&stream)?;
        }
        let mut end = stream.finished();
        poll_once(&mut end);
        std::mem::forget((end, stream));
        Ok(())
    });
}

#[test]
fn a_panic_while_recording_leaves_nothing_behind() {
    on_each(slow("gfx90c"), |gpu| {
        let mut data = gpu.zeros::<u32>(1)?;
        let mut graph = gpu.capture(|stream| stream.part("all", |it| count_up(it, &mut data)))?;
        let used = gpu.memory().used;
        let mut give_up = |stream: &Stream| -> Result<()> {
            accumulate(stream.grid(1), &stream.upload(&[100])?, &mut data)?;
            std::panic::resume_unwind(Box::new(()))
        };
        catch_unwind(AssertUnwindSafe(|| gpu.capture(&mut give_up))).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| graph.update(&mut give_up))).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| graph.update_part("all", &mut give_up))).unwrap_err();
        assert_eq!(gpu.memory().used, used);
        graph.launch(gpu)?;
        assert_eq!(data.to_vec()?, [MANY]);
        Ok(())
    });
}

#[test]
fn graphs_and_futures_outlive_their_stream_module_and_device() {
    rocm::on_each(slow("gfx90c"), |_| {
        let start = || -> Result<_> {
            let gpu = Device::open()?;
            let stream = gpu.stream()?;
            let kernel = gpu.load(bundle!("kernels").bytes())?.kernel("add")?;
            let mut data = gpu.zeros::<u32>(1)?;
            let graph = gpu.capture(|stream| {
                let args = &mut [Arg::value(&1u32), Arg::slice_mut(&mut data)];
                // SAFETY: there is an element for the work-item.
                (0..MANY).try_for_each(|_| unsafe { kernel.launch(stream.grid(1), args) })
            })?;
            graph.launch(&stream)?;
            Ok((graph, gpu.download(&data)))
        };
        let queues = || rocm::driver().map(|driver| driver.counters().queues);
        let mut left = Vec::new();
        for _ in 0..3 {
            let (graph, download) = start().unwrap();
            assert_eq!(block_on(download).unwrap(), [MANY]);
            graph.launch(&Device::open().unwrap()).unwrap();
            drop(graph);
            let (graph, download) = start().unwrap();
            drop(graph);
            assert_eq!(block_on(download).unwrap(), [MANY]);
            left.push(queues());
        }
        assert_eq!(left[1], left[2]);
    });
}

#[test]
fn an_assertion_that_fails_in_a_replay_reaches_each_wait() {
    on_each(slow("gfx90c"), |gpu| {
        let mut data = gpu.zeros::<u32>(64)?;
        let graph = gpu.capture(|stream| {
            // SAFETY: there is an element for each work-item.
            (0..MANY).try_for_each(|_| unsafe { add_below(stream.grid(64), MANY + 5, &mut data) })
        })?;
        graph.launch(gpu)?;
        assert_eq!(block_on(gpu.download(&data))?, [MANY; 64]);
        let launched = graph.launch(gpu);
        let words = ["`data[i] < limit`"];
        refused(launched.and(block_on(gpu.finished())), Assertion, &words);
        refused(block_on(gpu.download(&data)), Assertion, &words);
        refused(graph.launch(gpu), Assertion, &words);
        let reopened = Device::open()?;
        refused(graph.launch(&reopened), InvalidArgument, &["another"]);
        Ok(())
    });
}

#[test]
fn a_fault_in_a_replay_wakes_each_future() {
    on_each(machines([HSA, OLD_HSA], "gfx90c"), |gpu| {
        let stream = gpu.stream()?;
        let mut data = gpu.zeros::<u32>(1)?;
        let graph = gpu.capture(|stream| {
            // SAFETY: it touches no memory.
            unsafe { trap(stream.grid(1))? };
            count_up(stream, &mut data)
        })?;
        fake_driver().hold_kernel(|| nothing(gpu.grid(1)))?;
        graph.launch(gpu)?;
        let (end, download) = (gpu.finished(), stream.download(&data));
        thread::scope(|scope| {
            scope.spawn(|| refused(block_on(end), Fault, &[]));
            scope.spawn(|| refused(block_on(download), Fault, &[]));
            thread::sleep(Duration::from_millis(20));
            fake_driver().release_kernels();
        });
        refused(graph.launch(&stream), Fault, &[]);
        Ok(())
    });
}

#[test]
fn a_failed_allocation_leaves_graphs_and_the_pool_as_they_were() {
    let small = machines(REAL, "gfx90c").map(|machine| machine.vram(256 << 20));
    on_each(small, |gpu| {
        let mut data = gpu.zeros::<u32>(1)?;
        let with_temporary = |stream: &Stream, data: &mut _, len| {
            let mut temporary = stream.alloc::<u32>(len)?;
            stream.fill(temporary.slice_mut(..1), 100)?;
            accumulate(stream.grid(1), &temporary, &mut *data)?;
            count_up(stream, data)
        };
        let mut graph = gpu.capture(|stream| with_temporary(stream, &mut data, 30 << 20))?;
        let used = gpu.memory().used;
        let too_large = |stream: &Stream| with_temporary(stream, &mut data, 40 << 20);
        refused(graph.update(too_large), OutOfMemory, &[]);
        refused(gpu.alloc::<u8>(isize::MAX as usize), OutOfMemory, &[]);
        assert_eq!(gpu.memory().used, used);
        graph.launch(gpu)?;
        drop(graph);
        let successor = gpu.capture(|stream| with_temporary(stream, &mut data, 40 << 20))?;
        successor.launch(gpu)?;
        assert_eq!(data.to_vec()?, [2 * (100 + MANY)]);
        Ok(())
    });
}

#[test]
fn a_graph_stays_on_its_device() {
    on_each(slow("gfx90c,gfx1030"), |first| {
        let second = Device::open_index(1)?;
        let mut here = first.zeros::<u32>(1)?;
        let mut there = second.zeros::<u32>(1)?;
        let graphs = [
            first.capture(|stream| count_up(stream, &mut here))?,
            second.capture(|stream| count_up(stream, &mut there))?,
        ];
        for _ in 0..2 {
            graphs[0].launch(first)?;
            second.copy(&mut there, &here)?;
            graphs[1].launch(&second)?;
            first.copy(&mut here, &there)?;
        }
        assert_eq!(block_on(second.download(&here))?, [4 * MANY]);
        refused(graphs[0].launch(&second), InvalidArgument, &["another"]);
        let crossing = first.capture(|stream| stream.copy(&mut here, &there));
        refused(crossing, InvalidArgument, &["another"]);
        Ok(())
    });
}

#[test]
fn a_graph_prints_in_order_at_each_replay() {
    on_each(slow("gfx90c"), |gpu| {
        let printed = listen(gpu);
        let graph = gpu.capture(|stream| {
            // SAFETY: it only prints.
            (1..3).try_for_each(|value| unsafe { complain(stream.grid(1), value) })
        })?;
        assert_eq!(printed(), "");
        graph.launch(gpu)?;
        graph.launch(&gpu.stream()?)?;
        let once = "value is 1\nand that is fine\nvalue is 2\nand that is fine\n";
        assert_eq!(printed(), once.repeat(2));
        Ok(())
    });
}

#[test]
fn graphs_keep_dynamic_lds_hidden_arguments_and_stacks() {
    on_each(Machine::all(), |gpu| {
        let stream = gpu.stream()?;
        let start: Vec<u32> = (0..128).collect();
        let mut data = gpu.upload(&start)?;
        let mut graph = gpu.capture(|_| Ok(()))?;
        let mut expected = start.clone();
        for group in [16, 64, 32] {
            graph.update(|stream| {
                let grid = || stream.grid(128).workgroup(group).dynamic_lds(4 * group);
                // SAFETY: there is an element, and a word of LDS, for each work-item.
                (0..9).try_for_each(|_| unsafe { reverse(grid(), &mut data) })
            })?;
            graph.launch(&stream)?;
            for _ in 0..9 {
                for group in expected.chunks_mut(group) {
                    group.reverse();
                    for (item, value) in (0..).zip(group) {
                        *value = value.wrapping_mul(10).wrapping_add(item % 5);
                    }
                }
            }
        }
        assert_eq!(data.to_vec()?, expected);

        let mut bundles = vec![[bundle!("shapes_v4"), bundle!("recursive_v4")]];
        if !gpu.properties().runtime.ends_with("libamdhip64.so.5") {
            bundles.push([bundle!("shapes_v5"), bundle!("recursive_v5")]);
        }
        for [shapes, recursive] in bundles {
            let describe = gpu.module(shapes)?.kernel("describe")?;
            let recurse = gpu.module(recursive)?.kernel("recurse")?;
            let mut shape = gpu.zeros::<u32>(15 * 24)?;
            let mut sums = gpu.upload(&[150u32; MANY as usize])?;
            let graph = gpu.capture(|stream| {
                for _ in 0..MANY {
                    let grid = stream.grid([6, 4]).workgroup([3, 1]);
                    // SAFETY: there are 15 elements for each work-item.
                    unsafe { describe.launch(grid, &mut [Arg::slice_mut(&mut shape)])? };
                }
                for sum in sums.chunks_mut(1) {
                    // SAFETY: there is an element for the work-item, and the default stack is enough.
                    unsafe { recurse.launch(stream.grid(1), &mut [Arg::slice_mut(sum)])? };
                }
                Ok(())
            })?;
            graph.launch(&stream)?;
            let last = [5, 1, 2, 3, 2, 3, 3, 0, 1, 4, 0, 0, 0, 1, 1];
            assert_eq!(shape.slice(15 * 23..).to_vec()?, last.map(|n| n * MANY));
            assert_eq!(sums.to_vec()?, [150 * 151 / 2; MANY as usize]);
        }
        Ok(())
    });
}

#[test]
fn long_transfers_take_read_only_and_pinned_host_slices() {
    const LEN: usize = (4 << 20) + 4096;
    let values: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(LEN / 251 + 1)[..LEN].to_vec();
    on_each(machines(REAL, "gfx90c"), |gpu| {
        let mut file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut file, &values).unwrap();
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file);
        let (nowhere, flags) = (std::ptr::null_mut(), libc::MAP_PRIVATE);
        // SAFETY: nothing else has the file, which is this long, and the mapping is never removed.
        let mapped: &[u8] = unsafe {
            let start = libc::mmap(nowhere, LEN, libc::PROT_READ, flags, descriptor, 0);
            assert_ne!(start, libc::MAP_FAILED);
            std::slice::from_raw_parts(start.cast(), LEN)
        };
        let mut pinned = gpu.pinned::<u8>(LEN)?;
        gpu.copy(pinned.as_mut_slice()?, &gpu.upload(mapped)?)?;
        let mut again = gpu.upload(&pinned.as_slice()?[1..])?;
        assert!(again.to_vec()? == values[1..]);
        // The device must still reach the pinned memory.
        gpu.copy(again.slice_mut(..100), pinned.slice(..100))?;
        assert_eq!(again.slice(..100).to_vec()?, values[..100]);
        Ok(())
    });
}

#[test]
fn tokio_moves_times_out_and_aborts_tasks_that_wait() {
    on_each(slow("gfx90c"), |gpu| {
        let task = |gpu: Device, index: u32| async move {
            let stream = gpu.stream()?;
            let mut data = stream.upload(&[index])?;
            for round in 1..=5 {
                add(stream.grid(1), 1, &mut data)?;
                let _ = tokio::time::timeout(Duration::ZERO, stream.download(&data)).await;
                stream.record()?.await?;
                assert_eq!(stream.download(&data).await?, [index + round]);
            }
            stream.finished().await
        };
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).enable_time().build().unwrap();
        let tasks = (0..8).map(|index| runtime.spawn(task(gpu.clone(), index)));
        let mut tasks: Vec<_> = tasks.collect();
        runtime.block_on(tasks.remove(0)).unwrap()?;
        tasks.drain(..3).for_each(|task| task.abort());
        for task in tasks {
            runtime.block_on(task).unwrap()?;
        }
        drop(runtime);
        assert_eq!(gpu.memory().used, 0);
        Ok(())
    });
}

#[test]
fn a_step_survives_a_failure_of_any_one_allocation() {
    let whole_blocks = |machine: Machine| machine.env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1");
    on_each(
        machines([HSA, OLD_HSA], "gfx90c").map(whole_blocks),
        |gpu| {
            // ROCr 5.2 aborts if a new queue gets no memory.
            let stream = gpu.stream()?;
            let mut data = gpu.zeros::<u32>(1)?;
            count_up(gpu, &mut data)?;
            let mut expected = MANY;
            let used = gpu.memory().used;
            for allowed in 0.. {
                let mut step = || {
                    let mut record = |stream: &Stream| {
                        accumulate(stream.grid(1), &[100; 2000], &mut data)?;
                        accumulate(stream.grid(1), &stream.upload(&[20])?, &mut data)?;
                        count_up(stream, &mut data)
                    };
                    let mut graph = gpu.capture(&mut record)?;
                    graph.update(&mut record)?;
                    graph.launch(&stream)?;
                    expected += 120 + MANY;
                    block_on(stream.download(&data))
                };
                gpu.release_memory();
                fake_driver().fail_allocations_after(Some(allowed));
                let outcome = step();
                fake_driver().fail_allocations_after(None);
                assert_eq!((data.to_vec()?[0], gpu.memory().used), (expected, used));
                if let Ok(values) = outcome {
                    assert!(values == [expected] && allowed >= 3);
                    break;
                }
                refused(outcome, OutOfMemory, &[]);
            }
            Ok(())
        },
    );
}
