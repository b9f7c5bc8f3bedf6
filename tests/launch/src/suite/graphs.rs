//! Recording and replaying.

use amdgpu_launch::ErrorKind::{InvalidArgument, NotFound};
use amdgpu_launch::{Arg, Buffer, Device, Result, Stream, bundle};

use super::order::mixed;
use crate::kernels::*;
use crate::refused;

checks![
    a_replay_repeats_the_calls,
    grids_stay_exact,
    temporaries_that_share_memory_keep_their_values,
    an_update_changes_later_replays_only,
    a_part_changes_alone,
    a_part_takes_over_its_temporaries,
    a_parts_new_output_is_no_later_temporary,
    a_buffer_from_a_failed_update_is_never_overwritten,
    a_graph_keeps_its_memory_and_code,
    replays_are_ordered_with_other_streams,
    what_cannot_be_recorded_is_refused,
];

/// More launches than the least that a runtime's own graph is made for.
const MANY: u32 = 12;

fn a_replay_repeats_the_calls(gpu: &Device) -> Result<()> {
    let mut sums = gpu.zeros::<u32>(6)?;
    let mut state = gpu.zeros::<u32>(1)?;
    let mut triples = None;
    let mut host = [1, 2, 3, 4, 5, 6];
    let graph = gpu.capture(|stream| {
        let mut term = stream.zeros::<u32>(6)?;
        accumulate(stream.grid(6), &host, &mut term)?;
        stream.fill(term.slice_mut(4..), 100)?;
        stream.copy(term.slice_mut(..1), &[50])?;
        accumulate(stream.grid(6), &term, &mut sums)?;
        for value in 0..MANY {
            mix_in(stream.grid(1), value, &mut state)?;
        }
        stream.fill(triples.insert(stream.alloc(9000)?), [1u32, 2, 3])
    })?;
    host.fill(0);
    assert_eq!(sums.to_vec()?, [0; 6], "recording ran something");
    for _ in 0..3 {
        graph.launch(gpu)?;
    }
    assert_eq!(sums.to_vec()?, [150, 6, 9, 12, 300, 300]);
    assert_eq!(state.to_vec()?, [mixed((0..3).flat_map(|_| 0..MANY))]);
    assert!(triples.unwrap().to_vec()? == [[1, 2, 3]; 9000]);
    gpu.capture(|_| Ok(()))?.launch(gpu)
}

fn grids_stay_exact(gpu: &Device) -> Result<()> {
    let mut data = gpu.zeros::<u32>(512)?;
    let graph = gpu.capture(|stream| {
        for items in [256, 400, 256] {
            for _ in 0..MANY {
                add(stream.grid(items), 1, &mut data)?;
            }
        }
        Ok(())
    })?;
    graph.launch(gpu)?;
    let expected = [&[3 * MANY; 256][..], &[MANY; 144], &[0; 112]].concat();
    assert_eq!(data.to_vec()?, expected);
    Ok(())
}

fn temporaries_that_share_memory_keep_their_values(gpu: &Device) -> Result<()> {
    const LEN: usize = 3 << 20;
    let mut out = gpu.zeros::<u32>(20)?;
    let before = gpu.memory().used;
    let graph = gpu.capture(|stream| {
        let mut kept = stream.alloc::<u32>(LEN)?;
        stream.fill(kept.slice_mut(..1), 1000)?;
        for (value, mut out) in (0..).zip(out.chunks_mut(1)) {
            let mut temporary = stream.alloc::<u32>(LEN)?;
            stream.fill(temporary.slice_mut(..1), value)?;
            accumulate(stream.grid(1), &kept, &mut temporary)?;
            stream.copy(&mut out, temporary.slice(..1))?;
        }
        Ok(())
    })?;
    assert!(gpu.memory().used - before < 5 * 4 * LEN as u64);
    graph.launch(gpu)?;
    assert!(out.to_vec()?.into_iter().eq(1000..1020));
    drop(graph);
    assert_eq!(gpu.memory().used, before);
    Ok(())
}

fn an_update_changes_later_replays_only(gpu: &Device) -> Result<()> {
    let step = |stream: &Stream, data: &mut Buffer<u32>, amount: u32, items: usize| {
        let mut term = stream.zeros::<u32>(768)?;
        for _ in 0..MANY {
            add(stream.grid(items), amount, &mut term)?;
        }
        accumulate(stream.grid(768), &term, data)
    };
    let mut data = gpu.zeros::<u32>(768)?;
    let mut graph = gpu.capture(|stream| step(stream, &mut data, 0, 64))?;
    let used = gpu.memory().used;
    let mut expected = [0; 768];
    for (amount, items) in [
        (1, 64),
        (20, 512),
        (300, 300),
        (4000, 768),
        (5, 0),
        (60, 128),
    ] {
        graph.update(|stream| step(stream, &mut data, amount, items))?;
        graph.launch(gpu)?;
        expected[..items]
            .iter_mut()
            .for_each(|sum| *sum += MANY * amount);
    }
    let failed = graph.update(|stream| {
        step(stream, &mut data, 9, 64)?;
        stream.synchronize()
    });
    refused(failed, InvalidArgument, &["`synchronize`"]);
    graph.launch(gpu)?;
    expected[..128].iter_mut().for_each(|sum| *sum += MANY * 60);
    assert_eq!(data.to_vec()?, expected);
    assert_eq!(gpu.memory().used, used);
    Ok(())
}

fn a_part_changes_alone(gpu: &Device) -> Result<()> {
    let mix = |stream: &Stream, state: &mut Buffer<u32>, values: &[u32]| {
        let mut values = values.iter();
        values.try_for_each(|&value| mix_in(stream.grid(1), value, &mut *state))
    };
    let mut state = gpu.zeros::<u32>(1)?;
    let mut graph = gpu.capture(|stream| {
        stream.part("first", |stream| mix(stream, &mut state, &[1]))?;
        mix(stream, &mut state, &[7; 9])?;
        stream.part("last", |stream| mix(stream, &mut state, &[2]))
    })?;
    let mut expected = Vec::new();
    for (first, last) in [(&[3][..], 4), (&[], 5), (&[6, 8], 9), (&[10, 11], 12)] {
        graph.update_part("first", |stream| mix(stream, &mut state, first))?;
        graph.update_part("last", |stream| mix(stream, &mut state, &[last]))?;
        graph.launch(gpu)?;
        expected.extend([first, &[7; 9], &[last]].concat());
    }
    assert_eq!(state.to_vec()?, [mixed(expected)]);
    refused(
        graph.update_part("lats", |_| Ok(())),
        NotFound,
        &["`lats`", "last"],
    );
    let twice = gpu.capture(|stream| (0..2).try_for_each(|_| stream.part("a", |_| Ok(()))));
    refused(twice, InvalidArgument, &["already"]);
    Ok(())
}

fn a_part_takes_over_its_temporaries(gpu: &Device) -> Result<()> {
    let mut sum = gpu.zeros::<u32>(1)?;
    let mut descriptions = Vec::new();
    let mut add_through_temporary = |stream: &Stream, value| {
        let mut term = stream.alloc::<u32>(1)?;
        // This has the address, and `as_ptr` would bar the memory from reuse.
        descriptions.push(format!("{term:?}"));
        stream.fill(&mut term, value)?;
        accumulate(stream.grid(1), &term, &mut sum)
    };
    let mut graph = gpu.capture(|stream| {
        stream.part("unused", |stream| stream.zeros::<u32>(1000))?;
        stream.part("term", |stream| add_through_temporary(stream, 1))
    })?;
    let used = gpu.memory().used;
    graph.update_part("unused", |_| Ok(()))?;
    assert!(gpu.memory().used < used);
    for value in [20, 300] {
        graph.update_part("term", |stream| add_through_temporary(stream, value))?;
        graph.launch(gpu)?;
    }
    assert_eq!(sum.to_vec()?, [320]);
    assert_eq!(descriptions[..2], descriptions[1..]);
    Ok(())
}

fn a_parts_new_output_is_no_later_temporary(gpu: &Device) -> Result<()> {
    const LEN: usize = 9 << 20;
    let filled = |stream: &Stream, value: u32| {
        let mut buffer = stream.alloc::<u32>(LEN)?;
        stream.fill(buffer.slice_mut(..1), value).map(|()| buffer)
    };
    let mut passed_on = gpu.zeros::<u32>(1)?;
    let mut graph = gpu.capture(|stream| {
        let value = stream.part("value", |stream| filled(stream, 1))?;
        stream.copy(&mut passed_on, value.slice(..1))?;
        drop(value);
        stream.part("output", |stream| filled(stream, 2))?;
        stream.part("scratch", |stream| filled(stream, 3).map(drop))?;
        filled(stream, 4).map(drop)
    })?;
    graph.update_part("value", |stream| filled(stream, 10).map(drop))?;
    let mut outputs = Vec::new();
    for (name, value) in [("output", 20), ("scratch", 30)] {
        graph.update_part(name, |stream| {
            filled(stream, value).map(|output| outputs.push(output))
        })?;
    }
    graph.launch(gpu)?;
    assert_eq!(passed_on.to_vec()?, [10]);
    assert_eq!(outputs[0].slice(..1).to_vec()?, [20]);
    assert_eq!(outputs[1].slice(..1).to_vec()?, [30]);
    Ok(())
}

fn a_buffer_from_a_failed_update_is_never_overwritten(gpu: &Device) -> Result<()> {
    let mut graph = gpu.capture(|stream| stream.zeros::<u32>(4).map(drop))?;
    let mut kept = Vec::new();
    let failed = graph.update(|stream| {
        kept.push(stream.zeros::<u32>(4)?);
        stream.synchronize()
    });
    refused(failed, InvalidArgument, &["`synchronize`"]);
    gpu.fill(&mut kept[0], 7)?;
    refused(graph.launch(gpu), InvalidArgument, &["failed update"]);
    assert_eq!(kept.remove(0).to_vec()?, [7; 4]);
    graph.launch(gpu)
}

fn a_graph_keeps_its_memory_and_code(gpu: &Device) -> Result<()> {
    let kernel = gpu.load(bundle!("kernels").bytes())?.kernel("accumulate")?;
    let from = gpu.upload(&[3u32; 4])?;
    let mut to = gpu.zeros::<u32>(4)?;
    let graph = gpu.capture(|stream| {
        let args = &mut [Arg::slice(&from), Arg::slice_mut(&mut to)];
        // SAFETY: work-item i touches element i.
        (0..MANY).try_for_each(|_| unsafe { kernel.launch(stream.grid(4), args) })
    })?;
    drop((kernel, from));
    let successor = gpu.upload(&[999u32; 4])?;
    graph.launch(gpu)?;
    graph.launch(gpu)?;
    drop(graph);
    let another = gpu.upload(&[888u32; 4])?;
    assert_eq!(to.to_vec()?, [6 * MANY; 4]);
    assert_eq!(
        [successor.to_vec()?, another.to_vec()?],
        [[999; 4], [888; 4]]
    );
    Ok(())
}

fn replays_are_ordered_with_other_streams(gpu: &Device) -> Result<()> {
    let streams = [gpu.stream()?, gpu.stream()?];
    let mut state = gpu.zeros::<u32>(1)?;
    let graph = gpu.capture(|stream| {
        (0..MANY).try_for_each(|value| mix_in(stream.grid(1), value, &mut state))
    })?;
    let mut expected = Vec::new();
    for round in 0..2 {
        graph.launch(&streams[round])?;
        graph.launch(&streams[1 - round])?;
        mix_in(streams[round].grid(1), 77, &mut state)?;
        expected.extend((0..MANY).chain(0..MANY).chain([77]));
    }
    assert_eq!(state.to_vec()?, [mixed(expected)]);
    Ok(())
}

fn what_cannot_be_recorded_is_refused(gpu: &Device) -> Result<()> {
    let mut data = gpu.zeros::<u32>(1)?;
    let mut pinned = gpu.pinned::<u32>(1)?;
    let event = gpu.record()?;
    let empty = gpu.capture(|_| Ok(()))?;
    let graph = gpu.capture(|stream| {
        let words = ["`data`", "pinned"];
        refused(add(stream.grid(1), 1, &mut pinned), InvalidArgument, &words);
        refused(
            stream.copy(&mut data, &pinned),
            InvalidArgument,
            &["pinned"],
        );
        refused(
            add(stream.grid(1), 1, &mut [0]),
            InvalidArgument,
            &["host memory"],
        );
        refused(
            stream.copy(&mut [0], &data),
            InvalidArgument,
            &["host memory"],
        );
        refused(stream.record(), InvalidArgument, &["`record`"]);
        refused(stream.wait(&event), InvalidArgument, &["`wait`"]);
        refused(empty.launch(stream), InvalidArgument, &["`Graph::launch`"]);
        add(stream.grid(1), 5, &mut data)?;
        refused(data.to_vec(), InvalidArgument, &["being recorded"]);
        Ok(())
    })?;
    graph.launch(gpu)?;
    assert_eq!(data.to_vec()?, [5]);
    Ok(())
}
