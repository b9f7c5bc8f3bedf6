//! What depends on how a machine is wired: CPU nodes, large BARs and peers; and its queues' priorities.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use amdgpu_launch::ErrorKind::Assertion;
use amdgpu_launch::{Arg, Backend, Device, Priority, Result};
use launch_tests::kernels::*;
use launch_tests::refused;
use libloading::Library;
use test_support::rocm::{self, Machine, variable};

use crate::{HIP, HSA, REAL, fake_driver, limits, machines, on_each};

/// ROCr's library, which HIP uses too.
fn rocr() -> Library {
    // SAFETY: it is loaded already.
    unsafe { Library::new("libhsa-runtime64.so.1") }.unwrap()
}

/// The node of the topology whose memory holds this address.
fn node_of(address: u64) -> u32 {
    const HSA_AGENT_INFO_NODE: u32 = 16;
    // An `hsa_amd_pointer_info_t`, which starts with its size and has the owner at 40.
    let mut info: [u64; 6] = [48, 0, 0, 0, 0, 0];
    let (rocr, mut node) = (rocr(), 0);
    let none: *mut c_void = null_mut();
    hip!(rocr, hsa_amd_pointer_info(
        address => u64, info.as_mut_ptr() => *mut u64, none => *mut c_void, none => *mut c_void, none => *mut c_void
    ));
    hip!(rocr, hsa_agent_get_info(info[5] => u64, HSA_AGENT_INFO_NODE => u32, &mut node => *mut u32));
    node
}

#[test]
fn pinned_memory_is_on_the_nearest_cpu_node() {
    let machines = machines([HIP, HSA], "gfx90c,gfx90c");
    rocm::on_each(
        machines.map(|each| each.env(variable::CPU_NODES, "2")),
        |_| {
            for index in [0, 1] {
                let gpu = Device::open_index(index).unwrap();
                let mut pinned = gpu.pinned::<u32>(3).unwrap();
                assert_eq!(node_of(pinned.as_ptr().address()), index as u32);
                gpu.copy(&mut pinned, &gpu.upload(&[1, 2, 3]).unwrap())
                    .unwrap();
                assert_eq!(pinned.as_slice().unwrap(), [1, 2, 3]);
            }
        },
    );
}

/// Copies ranges both ways between two busy devices.
fn copy_both_ways(a: &Device, b: &Device) -> Result<()> {
    // The larger is past HIP's limit for a copy by a kernel.
    for len in [5, 300_000] {
        let values: Vec<u32> = (0..len as u32).collect();
        let (mut from, mut to) = (a.upload(&values)?, b.zeros::<u32>(len + 2)?);
        let mut before = b.zeros::<u32>(4)?;
        let (writer, reader) = (a.stream()?, b.stream()?);
        add(writer.grid(4), 10, from.slice_mut(..4))?;
        add(reader.grid(4), 1, to.slice_mut(..4))?;
        reader.copy(&mut before, to.slice(..4))?;
        b.copy(to.slice_mut(2..=len), from.slice(1..))?;
        // The source may change at once.
        writer.fill(&mut from, 7)?;
        assert_eq!(before.to_vec()?, [1; 4]);
        assert!(to.to_vec()? == [&[1, 1, 11, 12, 13], &values[4..], &[0]].concat());

        let graph = a.capture(|stream| add(stream.grid(4), 100, from.slice_mut(..4)))?;
        graph.launch(&writer)?;
        a.copy(from.slice_mut(1..4), to.slice(2..5))?;
        graph.launch(&writer)?;
        assert_eq!(from.slice(..5).to_vec()?, [207, 111, 112, 113, 7]);
    }
    Ok(())
}

#[test]
fn peers_copy_directly_and_others_through_the_host() {
    let peers = machines(REAL, "gfx90c,gfx90c").map(|pair| pair.env(variable::LARGE_BAR, "pcie"));
    let pairs = machines([HIP, HSA], "gfx90c,gfx90c")
        .into_iter()
        .chain(peers);
    on_each(
        pairs.map(|pair| pair.delay(Duration::from_millis(2))),
        |a| {
            let b = Device::open_index(1)?;
            let before = fake_driver().counters().peer_mappings;
            copy_both_ways(a, &b)?;
            assert_eq!(
                fake_driver().counters().peer_mappings > before,
                std::env::var_os(variable::LARGE_BAR).is_some()
            );

            let (mut unfinished, mut to) = (a.zeros::<u32>(64)?, b.zeros::<u32>(64)?);
            // SAFETY: there is an element for each work-item.
            unsafe { add_below(a.grid(64), 0, &mut unfinished)? };
            refused(b.copy(&mut to, &unfinished), Assertion, &[]);
            Ok(())
        },
    );
}

#[test]
fn devices_of_two_runtimes_are_not_peers() {
    let pair = Machine::new(HIP, "gfx90c,gfx90c").env(variable::LARGE_BAR, "pcie");
    on_each([pair], |gpu| {
        copy_both_ways(gpu, &Backend::Hsa.open(1)?)?;
        assert_eq!(fake_driver().counters().peer_mappings, 0);
        Ok(())
    });
}

#[test]
fn arguments_go_where_hip_puts_them() {
    const FORCE: &str = "HIP_FORCE_DEV_KERNARG";
    let with_bar = |target, link| Machine::new(HIP, target).env(variable::LARGE_BAR, link);
    let cases = [
        (Machine::new(HIP, "gfx942"), false),
        (with_bar("gfx942", "pcie"), true),
        (with_bar("gfx942", "xgmi"), true),
        (with_bar("gfx942", "pcie").env(FORCE, "0"), false),
        (with_bar("gfx1100", "xgmi"), false),
        (with_bar("gfx1100", "xgmi").env(FORCE, "1"), true),
        (with_bar("gfx1100", "pcie").env(FORCE, "1"), false),
    ];
    rocm::on_each(cases.clone().map(|case| case.0), |machine| {
        let is_this = |case: &&(Machine, _)| case.0.to_string() == machine.to_string();
        let (_, expected) = cases.iter().find(is_this).unwrap();
        for backend in [Backend::Hip, Backend::Hsa] {
            let found = has_device_arguments(&backend.open(0).unwrap()).unwrap();
            assert_eq!(found, *expected, "{backend}");
        }
    });
}

fn has_device_arguments(gpu: &Device) -> Result<bool> {
    let mark = gpu.load(limits::BUNDLE)?.kernel("mark")?;
    let mut out = gpu.zeros::<u8>(3)?;
    gpu.synchronize()?;
    let before = fake_driver().counters();
    // SAFETY: work-item i writes element i.
    unsafe { mark.launch(gpu.grid(2), &mut [Arg::slice_mut(&mut out)])? };
    gpu.synchronize()?;
    let after = fake_driver().counters();
    assert_eq!(out.to_vec()?, [1, 1, 0]);
    Ok(after.dispatches_with_device_arguments > before.dispatches_with_device_arguments)
}

#[test]
fn a_replay_that_wraps_the_queue_has_its_arguments_in_device_memory() {
    let machine = Machine::new(HSA, "gfx1100").env(variable::LARGE_BAR, "xgmi");
    on_each([machine.env("HIP_FORCE_DEV_KERNARG", "1")], |gpu| {
        const LAUNCHES: u32 = 5000;
        let mut data = gpu.zeros::<u32>(1)?;
        let graph = gpu.capture(|stream| {
            (0..LAUNCHES).try_for_each(|value| add(stream.grid(1), value, &mut data))
        })?;
        gpu.synchronize()?;
        let before = fake_driver().counters().dispatches_with_device_arguments;
        graph.launch(gpu)?;
        gpu.synchronize()?;
        let after = fake_driver().counters().dispatches_with_device_arguments;
        assert_eq!(after - before, u64::from(LAUNCHES));
        assert_eq!(data.to_vec()?, [(0..LAUNCHES).sum::<u32>()]);
        Ok(())
    });
}

#[test]
fn a_streams_priority_reaches_the_driver() {
    on_each(machines(REAL, "gfx90c"), |gpu| {
        let mut data = gpu.zeros::<u32>(1)?;
        let mut streams = Vec::new();
        let start = fake_driver().counters().priorities_set;
        for (priority, [low, high]) in [
            (Priority::Normal, [0, 0]),
            (Priority::Low, [1, 0]),
            (Priority::High, [1, 1]),
        ] {
            let stream = gpu.stream_with_priority(priority)?;
            add(stream.grid(1), 1, &mut data)?;
            stream.synchronize()?;
            streams.push(stream);
            assert_eq!(
                fake_driver().counters().priorities_set,
                [start[0] + low, start[1] + high],
                "{priority:?}"
            );
        }
        assert_eq!(data.to_vec()?, [3]);
        Ok(())
    });
}
