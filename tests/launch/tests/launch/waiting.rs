//! Calls that must not wait for the device, shown by kernels that do not finish meanwhile.

use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use amdgpu_launch::{Buffer, Device, Result, Stream};
use launch_tests::kernels::*;

use crate::{REAL, fake_driver, machines, on_each};

/// Makes each call that only queues work. It adds 18 to each element of `sum`.
fn queue_everything(
    gpu: &Device,
    stream: &Stream,
    sum: &mut Buffer<u32>,
    len: usize,
) -> Result<()> {
    drop(stream.alloc::<u8>(len)?);
    drop(stream.pinned::<u8>(len)?);
    let mut data = stream.zeros::<u32>(len)?;
    stream.fill(data.slice_mut(1..), 0x0102_0304)?;
    stream.fill(&mut stream.alloc(len)?, [1u8, 2, 3])?;
    stream.copy(data.slice_mut(..4), &stream.upload(&[1; 4])?)?;
    accumulate(stream.grid(4), &[2; 4], &mut data)?;
    accumulate(stream.grid(4), &vec![3; len], &mut data)?;
    accumulate(stream.grid(4), &data, &mut *sum)?;
    let _ = pin!(stream.download(&data)).poll(&mut Context::from_waker(Waker::noop()));
    data.as_ptr();
    drop(data);
    let graph =
        gpu.capture(|stream| (0..12).try_for_each(|_| add(stream.grid(4), 1, &mut *sum)))?;
    graph.launch(stream)
}

#[test]
fn allocating_filling_uploading_replaying_and_dropping_return_at_once() {
    on_each(machines(REAL, "gfx90c"), |gpu| {
        let stream = gpu.stream()?;
        let mut sum = gpu.zeros::<u32>(4)?;
        queue_everything(gpu, &stream, &mut sum, 5000)?;
        gpu.synchronize()?;
        // With no room in the pool, each drop must free its memory.
        for (limit, len) in [(1 << 30, 6000), (0, 7000)] {
            gpu.set_pool_limit(limit);
            gpu.release_memory();
            fake_driver().hold_kernel(|| nothing(gpu.grid(1)))?;
            fake_driver().hold_kernel(|| nothing(stream.grid(1)))?;
            let held = [gpu.record()?, stream.record()?];
            queue_everything(gpu, &stream, &mut sum, len)?;
            assert!(!held[0].is_done()? && !held[1].is_done()?);
            fake_driver().release_kernels();
            gpu.synchronize()?;
        }
        assert_eq!(sum.to_vec()?, [3 * 18; 4]);
        Ok(())
    });
}

#[test]
fn a_read_waits_only_for_its_writers_and_blocks_no_other_thread() {
    on_each(machines(REAL, "gfx90c"), |gpu| {
        let mut late = gpu.zeros::<u32>(1)?;
        let mut early = gpu.zeros::<u32>(300_000)?;
        let other = gpu.stream()?;
        add(other.grid(1), 1, &mut late)?;
        add(gpu.grid(1), 1, &mut early)?;
        gpu.synchronize()?;
        early.slice(..1).to_vec()?;

        // The default stream is stuck behind a kernel of the other one.
        fake_driver().hold_kernel(|| add(other.grid(1), 1, &mut late))?;
        add(gpu.grid(1), 1, &mut late)?;
        let stuck = gpu.record()?;
        thread::scope(|scope| {
            let reader = scope.spawn(|| late.to_vec());
            thread::sleep(Duration::from_millis(50));
            nothing(gpu.grid(1))?;
            assert_eq!(early.slice(..2).to_vec()?, [1, 0]);
            assert_eq!(early.to_vec()?.into_iter().sum::<u32>(), 1);
            assert!(!stuck.is_done()? && !reader.is_finished());
            fake_driver().release_kernels();
            assert_eq!(reader.join().unwrap()?, [3]);
            Ok(())
        })
    });
}
