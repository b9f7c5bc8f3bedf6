//! Which of a graph's launches wait, as the packets show.

use std::time::Duration;

use amdgpu_launch::{Device, Result, Stream};
use launch_tests::kernels::*;

use crate::{HSA, OLD_HSA, fake_driver, machines, on_each};

/// Replays what `record` records, and counts the launches that do not wait for earlier ones.
fn overlapping(gpu: &Device, record: impl FnOnce(&Stream) -> Result<()>) -> Result<u64> {
    let graph = gpu.capture(record)?;
    gpu.synchronize()?;
    let before = fake_driver().counters().dispatches_without_barrier;
    graph.launch(gpu)?;
    gpu.synchronize()?;
    Ok(fake_driver().counters().dispatches_without_barrier - before)
}

#[test]
fn only_independent_launches_overlap() {
    let reordering =
        machines([HSA, OLD_HSA], "gfx90c").map(|machine| machine.delay(Duration::from_micros(100)));
    on_each(reordering, |gpu| {
        let mut shared = gpu.upload(&[5u32])?;
        let mut out = gpu.zeros::<u32>(4)?;
        let fan_out_and_in = overlapping(gpu, |stream| {
            add(stream.grid(1), 1, &mut shared)?;
            for mut element in out.chunks_mut(1) {
                accumulate(stream.grid(1), &shared, &mut element)?;
                mix_in(stream.grid(1), 2, &mut element)?;
            }
            add(stream.grid(4), 1, &mut out)
        })?;
        assert_eq!(fan_out_and_in, 6);
        assert_eq!(out.to_vec()?, [6 * 31 + 2 + 1; 4]);

        let mut floats = gpu.zeros::<f32>(8)?;
        let with_variables = overlapping(gpu, |stream| {
            // SAFETY: each work-item writes one element of its own.
            let count = |half| unsafe { count_and_weigh(stream.grid(4), half) };
            floats.chunks_mut(4).try_for_each(count)
        })?;
        assert_eq!(with_variables, 0);

        let link = Link {
            target: shared.as_ptr(),
        };
        let (mut first, mut second) = out.split_at_mut(2);
        let with_pointers = overlapping(gpu, |stream| {
            add(stream.grid(1), 10, &mut shared)?;
            // SAFETY: the target outlives the graph.
            unsafe { follow(stream.grid(1), &link, &mut first)? };
            add(stream.grid(1), 1, &mut second)
        })?;
        assert_eq!(with_pointers, 0);
        assert_eq!(out.to_vec()?[0], 16);

        let address = link.target.address();
        let in_halves = overlapping(gpu, |stream| {
            add(stream.grid(1), 10, &mut shared)?;
            add(stream.grid(1), 100, &mut shared)?;
            // SAFETY: as above.
            unsafe {
                follow_halves(
                    stream.grid(1),
                    address as u32,
                    (address >> 32) as u32,
                    &mut out,
                )
            }
        })?;
        assert_eq!((in_halves, out.to_vec()?[0]), (0, 126));
        Ok(())
    });
}
