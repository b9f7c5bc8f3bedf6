//! Streams and events, and memory that work in flight still uses. These show most on a slow device.

use std::time::{Duration, Instant};
use std::{mem, thread};

use amdgpu_launch::{Device, Result};

use crate::kernels::*;

checks![
    a_stream_runs_in_order,
    memory_orders_streams,
    events_order_what_memory_cannot,
    pinned_memory_waits_for_its_work,
    dropped_memory_outlives_its_work,
    forgetting_a_stream_loses_no_order,
    threads_share_a_buffer,
    events_time_kernels,
];

/// What `mix_in` makes of these values, from 0.
pub fn mixed(values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(0, |state: u32, value| {
        state.wrapping_mul(31).wrapping_add(value)
    })
}

fn a_stream_runs_in_order(gpu: &Device) -> Result<()> {
    let stream = gpu.stream()?;
    let mut state = stream.zeros::<u32>(1)?;
    for value in 0..20 {
        mix_in(stream.grid(1), value, &mut state)?;
    }
    assert_eq!(state.to_vec()?, [mixed(0..20)]);
    Ok(())
}

fn memory_orders_streams(gpu: &Device) -> Result<()> {
    let streams = [gpu.stream()?, gpu.stream()?, gpu.stream()?];
    let (mut state, mut seen, mut backlog) = (
        gpu.zeros::<u32>(1)?,
        gpu.zeros::<u32>(6)?,
        gpu.zeros::<u32>(3)?,
    );
    for (value, out) in (0..6).zip(seen.chunks_mut(1)) {
        let (writer, reader) = (value as usize % 3, (value as usize + 2) % 3);
        // A write after another stream's read, then a read after it on a stream that lags.
        mix_in(streams[writer].grid(1), value, &mut state)?;
        for _ in 0..3 {
            add(
                streams[reader].grid(1),
                1,
                backlog.slice_mut(reader..=reader),
            )?;
        }
        match value % 2 {
            0 => accumulate(streams[reader].grid(1), &state, out)?,
            _ => streams[reader].copy(out, &state)?,
        }
    }
    assert_eq!(
        seen.to_vec()?,
        (1..=6).map(|count| mixed(0..count)).collect::<Vec<_>>()
    );
    assert_eq!(backlog.to_vec()?, [6; 3]);
    Ok(())
}

fn events_order_what_memory_cannot(gpu: &Device) -> Result<()> {
    let (writer, reader) = (gpu.stream()?, gpu.stream()?);
    let (mut state, mut seen) = (gpu.zeros::<u32>(1)?, gpu.zeros::<u32>(1)?);
    let link = gpu.upload(&[Link {
        target: state.as_ptr(),
    }])?;
    for value in 0..10 {
        mix_in(writer.grid(1), value, &mut state)?;
    }
    // The event is dropped while the reader still waits for it.
    reader.wait(&writer.record()?)?;
    // SAFETY: the event orders this read after the writes.
    unsafe { follow(reader.grid(1), &link, &mut seen)? };
    assert_eq!(seen.to_vec()?, [mixed(0..10)]);
    Ok(())
}

fn pinned_memory_waits_for_its_work(gpu: &Device) -> Result<()> {
    let (copies, kernels) = (gpu.stream()?, gpu.stream()?);
    let (mut host, mut result) = (gpu.pinned::<u32>(64)?, gpu.pinned::<u32>(64)?);
    let (mut input, mut sum) = (gpu.zeros::<u32>(64)?, gpu.zeros::<u32>(64)?);
    for round in 1..=5 {
        host.as_mut_slice()?.fill(round);
        copies.copy(&mut input, &host)?;
        accumulate(kernels.grid(64), &input, &mut sum)?;
    }
    copies.copy(&mut result, &sum)?;
    assert_eq!(result.as_slice()?, [15; 64]);
    Ok(())
}

fn dropped_memory_outlives_its_work(gpu: &Device) -> Result<()> {
    let stream = gpu.stream()?;
    let mut sum = gpu.zeros::<u32>(64)?;
    for round in 1..=5 {
        let (device, mut pinned) = (gpu.upload(&[round; 64])?, gpu.pinned::<u32>(64)?);
        pinned.as_mut_slice()?.fill(100 * round);
        accumulate(stream.grid(64), &device, &mut sum)?;
        accumulate(stream.grid(64), &pinned, &mut sum)?;
        drop((device, pinned));
        // Whatever was freed too early is overwritten now.
        drop((gpu.zeros::<u32>(64)?, gpu.pinned::<u32>(64)?));
    }
    drop(stream);
    assert_eq!(sum.to_vec()?, [1515; 64]);
    Ok(())
}

fn forgetting_a_stream_loses_no_order(gpu: &Device) -> Result<()> {
    let stream = gpu.stream()?;
    let mut state = gpu.pinned::<u32>(1)?;
    for value in 0..10 {
        mix_in(stream.grid(1), value, state.slice_mut(..))?;
    }
    mem::forget(stream.record()?);
    mem::forget(stream);
    assert_eq!(state.as_slice()?, [mixed(0..10)]);
    Ok(())
}

fn threads_share_a_buffer(gpu: &Device) -> Result<()> {
    let (mut shared, mut sums) = (gpu.zeros::<u32>(10)?, gpu.zeros::<u32>(40)?);
    add(gpu.grid(10), 3, &mut shared)?;
    let own = [gpu.stream()?, gpu.stream()?];
    thread::scope(|scope| {
        // Two threads have a stream each, and two share the default one.
        for (mut sum, stream) in sums.chunks_mut(10).zip([&own[0], &own[1], gpu, gpu]) {
            let shared = &shared;
            scope.spawn(move || {
                (0..5)
                    .try_for_each(|_| accumulate(stream.grid(10), shared, &mut sum))
                    .unwrap()
            });
        }
    });
    gpu.fill(&mut shared, 1000)?;
    assert_eq!(sums.to_vec()?, [15; 40]);
    Ok(())
}

fn events_time_kernels(gpu: &Device) -> Result<()> {
    let stream = gpu.stream()?;
    let mut state = gpu.zeros::<u32>(1)?;
    spin(stream.grid(1), 1, &mut state)?;
    let clock = Instant::now();
    let start = stream.record()?;
    start.synchronize()?;
    spin(stream.grid(1), 200_000, &mut state)?;
    let end = stream.record()?;
    // Events outlive their stream.
    drop(stream);
    let (timed, on_the_host) = (end.elapsed_since(&start)?, clock.elapsed());
    assert!(start.is_done()? && end.is_done()?);
    // No device runs 200,000 dependent rounds in less. The two clocks may differ a little.
    assert!(
        timed > Duration::from_micros(100) && timed < on_the_host * 2,
        "{timed:?} of {on_the_host:?}"
    );
    assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    Ok(())
}
