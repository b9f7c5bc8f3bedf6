//! A replay borrows nothing, so another thread can use its memory meanwhile. Each call stays whole.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use amdgpu_launch::ErrorKind::InvalidArgument;
use amdgpu_launch::{Arg, Device, Result, Stream};
use launch_tests::kernels::add;
use launch_tests::refused;
use test_support::rocm::Runtime;

use crate::{ALL, HIP, HSA, OLD_HIP, machines, on_each};

/// Repeats `background` on a thread and a stream of its own while `work` runs.
fn beside(
    gpu: &Device,
    background: impl Fn(&Stream) -> Result<()> + Sync,
    work: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    let stream = gpu.stream()?;
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            background(&stream)?;
            stream.synchronize()?;
        }
        worker.join().unwrap()
    })
}

#[track_caller]
fn assert_uniform<T: PartialEq + std::fmt::Debug>(values: &[T]) {
    let other = values.iter().position(|value| *value != values[0]);
    assert_eq!(other, None, "it starts with {:?}", values[0]);
}

#[test]
fn a_read_sees_all_of_a_replayed_write_or_none() {
    on_each(machines(ALL, "gfx90c,gfx90c"), |gpu| {
        let other = Device::open_index(1)?;
        for len in [50_000, 300_000] {
            let mut data = gpu.zeros::<u32>(len)?;
            let graphs = [1, 2].map(|value| gpu.capture(|stream| stream.fill(&mut data, value)));
            let turn = AtomicBool::new(false);
            let replay = |stream: &Stream| {
                let graph = &graphs[usize::from(turn.fetch_not(Relaxed))];
                graph.as_ref().unwrap().launch(stream)
            };
            beside(gpu, replay, || {
                let mut values = vec![0; len];
                for stream in [gpu, gpu, gpu, &other].repeat(3) {
                    stream.copy(&mut values, &data)?;
                    assert_uniform(&values);
                }
                Ok(())
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_replay_sees_all_of_an_upload_or_a_fill_or_none() {
    on_each(machines([Runtime::Sim, HIP, HSA], "gfx90c"), |gpu| {
        // Uploads go in pieces of 4 MiB, and fills that no kernel has start with 64 KiB.
        for (edge, fills) in [(4 << 20, false), (64 << 10, true)] {
            let middle = edge / 12;
            let mut data = gpu.zeros::<[u32; 3]>(middle + 100)?;
            let mut seen = gpu.zeros(200)?;
            let graph = gpu.capture(|stream| stream.copy(&mut seen, data.slice(middle - 100..)))?;
            let look = |stream: &Stream| {
                graph.launch(stream)?;
                assert_uniform(&pollster::block_on(stream.download(&seen))?);
                Ok(())
            };
            beside(gpu, look, || {
                for round in 0..if fills { 100 } else { 4 } {
                    let value = [round, 1, 2];
                    match fills {
                        true => gpu.fill(&mut data, value)?,
                        false => gpu.copy(&mut data, &vec![value; middle + 100])?,
                    }
                    gpu.synchronize()?;
                }
                Ok(())
            })?;
        }
        Ok(())
    });
}

#[test]
fn only_a_replay_that_conflicts_waits_for_another_threads_call() {
    on_each(machines([HIP], "gfx90c"), |gpu| {
        let stream = gpu.stream()?;
        let mut data = gpu.zeros::<u32>(3)?;
        let clashing = gpu.capture(|it| add(it.grid(1), 1, data.slice_mut(..1)))?;
        let harmless = gpu.capture(|it| {
            let (from, to) = data.split_at_mut(1);
            it.copy(to.split_at_mut(1).0, &from)
        })?;
        thread::scope(|scope| {
            let replay = gpu.with_hip([Arg::slice(data.slice(..1))], |_, _| {
                let replay = scope.spawn(|| clashing.launch(&stream));
                scope
                    .spawn(|| harmless.launch(&stream).unwrap())
                    .join()
                    .unwrap();
                thread::sleep(Duration::from_millis(50));
                assert!(!replay.is_finished());
                replay
            })?;
            replay.join().unwrap()
        })?;
        assert_eq!(data.to_vec()?, [1, 0, 0]);
        Ok(())
    });
}

#[test]
fn a_recording_bars_reads_only_of_the_bytes_that_it_writes() {
    on_each(machines([Runtime::Sim], "gfx90c"), |gpu| {
        let mut data = gpu.upload(&[1u32, 2, 3])?;
        gpu.capture(|stream| {
            stream.fill(data.slice_mut(..1), 7)?;
            gpu.capture(|inner| inner.fill(data.slice_mut(..2), 8))?;
            stream.fill(data.slice_mut(2..), 9)?;
            assert_eq!(data.slice(1..2).to_vec()?, [2]);
            for range in [0..1, 1..3] {
                let values = data.slice(range).to_vec();
                refused(values, InvalidArgument, &["being recorded"]);
            }
            Ok(())
        })?;
        assert_eq!(data.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn a_replay_and_a_launch_of_one_kernel_keep_their_own_arguments() {
    on_each(machines([OLD_HIP, HIP], "gfx90c"), |gpu| {
        let (mut replayed, mut launched) = (gpu.zeros::<u32>(1)?, gpu.zeros::<u32>(1)?);
        let graph =
            gpu.capture(|stream| (0..100).try_for_each(|_| add(stream.grid(1), 1, &mut replayed)))?;
        let other = gpu.stream()?;
        thread::scope(|scope| {
            scope.spawn(|| (0..200).for_each(|_| graph.launch(gpu).unwrap()));
            (0..20_000).try_for_each(|_| add(other.grid(1), 3, &mut launched))
        })?;
        assert_eq!(
            [replayed.to_vec()?, launched.to_vec()?],
            [[20_000], [60_000]]
        );
        Ok(())
    });
}
