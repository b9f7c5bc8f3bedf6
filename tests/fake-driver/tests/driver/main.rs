//! The fake driver must object to what hardware would, or tests over it prove nothing.
#![cfg(target_os = "linux")]

mod hsa;

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use amdgpu_object::Bundle;
use hsa::{Dispatch, Event, Hsa};
use test_support::rocm::{self, Machine, Rocm, Runtime};

const BARRIER_BIT: u16 = 1 << 8;
const OUT_OF_RESOURCES: u32 = 0x1008;

fn both_releases(targets: &str) -> [Machine; 2] {
    [Rocm::V5_2, Rocm::V6_3].map(|rocm| Machine::new(Runtime::Hsa(rocm), targets))
}

fn compile(target: &str) -> &'static [u8] {
    let folder = tempfile::tempdir().unwrap();
    amdgpu_build::Build::new()
        .targets([target])
        .file(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/driver/kernels.cl"
        ))
        .out_dir(folder.path())
        .cargo_metadata(false)
        .try_compile("kernels")
        .unwrap();
    let bytes = std::fs::read(folder.path().join("kernels.hipfb")).unwrap();
    let bundle = Bundle::parse(&bytes).unwrap();
    bundle.objects().next().unwrap().1.to_vec().leak()
}

/// One gfx90c, with a word of host memory for kernels to store to.
struct Fixture {
    hsa: Hsa,
    gpu: u64,
    elf: &'static [u8],
    out: &'static AtomicU32,
}

impl Fixture {
    fn new(machine: &Machine) -> Self {
        let hsa = Hsa::new();
        let gpu = hsa.gpus[0];
        Self {
            elf: compile(machine.targets.split(',').next().unwrap()),
            out: &hsa.host_page(gpu)[0],
            hsa,
            gpu,
        }
    }

    fn packet(&self, kernel: &str, value: u32) -> Dispatch {
        let out = self.out.as_ptr() as u64;
        self.hsa.dispatch(self.gpu, self.elf, kernel, out, value)
    }
}

#[test]
fn invalid_packets_reach_the_queue_callback() {
    rocm::on_each(both_releases("gfx90c"), |machine| {
        let fixture = Fixture::new(machine);
        let good = fixture.packet("store", 1);
        type Mistake = fn(&mut Dispatch);
        let mistakes: [(Mistake, u32); 8] = [
            (|p| p.header = 0x1509, 0x1009),
            (|p| p.header = 0x1702, 0x1009),
            (|p| p.kernarg += 8, 0x1009),
            (|p| p.dimensions = 0, 0x100d),
            (|p| p.grid[1] = 2, 0x100d),
            (|p| p.workgroup[0] = 1025, 0x1001),
            (|p| p.group_segment_size = 65540, 0x1003),
            (|p| p.kernel_object = 0, 0x1010),
        ];
        for (mistake, status) in mistakes {
            let (queue, mut packet) = (fixture.hsa.queue(fixture.gpu), good);
            mistake(&mut packet);
            queue.send(packet);
            assert_eq!(fixture.hsa.next_event(), Event::QueueError(status));
        }
        assert!(!good.is_complete());
        assert_eq!(fixture.out.load(SeqCst), 0);
    });
}

#[test]
fn memory_of_another_gpu_faults() {
    rocm::on_each(both_releases("gfx90c,gfx1030"), |machine| {
        let Fixture { hsa, gpu, elf, .. } = Fixture::new(machine);
        let foreign = &hsa.host_page(hsa.gpus[1])[5];
        let address = foreign.as_ptr() as u64;

        let allowed = hsa.dispatch(hsa.gpus[1], compile("gfx1030"), "store", address, 7);
        let queue = hsa.queue(hsa.gpus[1]);
        queue.send(allowed);
        allowed.wait();

        let forbidden = hsa.dispatch(gpu, elf, "store", address, 8);
        let queue = hsa.queue(gpu);
        queue.send(forbidden);
        let (address, reason) = (address - 20, 1);
        assert_eq!(hsa.next_event(), Event::PageFault { address, reason });
        assert!(!forbidden.is_complete());
        assert_eq!(foreign.load(SeqCst), 7);
    });
}

#[test]
fn rocr_provides_scratch_on_request_and_takes_large_amounts_back() {
    const BYTES_PER_WAVE64_LANE: u64 = 176;
    let wave32 = Machine::new(Runtime::Hsa(Rocm::V6_3), "gfx1100");
    rocm::on_each(
        both_releases("gfx90c").into_iter().chain([wave32]),
        |machine| {
            let fixture = Fixture::new(machine);
            let queue = fixture.hsa.queue(fixture.gpu);
            let run = |packet: Dispatch| {
                queue.send(packet);
                packet.wait();
                (
                    fixture.out.load(SeqCst),
                    queue.word(BYTES_PER_WAVE64_LANE) as u32,
                )
            };
            assert_eq!(run(fixture.packet("store", 3)), (3, 0));

            let (sum, scratch) = run(fixture.packet("sum_on_stack", 101));
            let lanes = if machine.targets == "gfx1100" { 32 } else { 64 };
            assert_eq!(sum, 5050);
            assert!((800..900).contains(&(scratch * 64 / lanes)), "{scratch}");

            let mut large = fixture.packet("sum_on_stack", 5);
            large.private_segment_size = 40_000;
            assert_eq!(run(large).0, 10);
            assert_eq!(run(fixture.packet("store", 4)), (4, 0));
        },
    );
}

#[test]
fn a_delay_reorders_only_packets_without_the_barrier_bit() {
    rocm::on_each(both_releases("gfx90c"), |machine| {
        let (fixture, driver) = (Fixture::new(machine), rocm::driver().unwrap());
        let queue = fixture.hsa.queue(fixture.gpu);
        driver.set_delay(Duration::from_millis(1));
        for (barrier, last_stored) in [(BARRIER_BIT, 2), (0, 1)] {
            let [first, mut second] = [1, 2].map(|value| fixture.packet("store", value));
            second.header = second.header & !BARRIER_BIT | barrier;
            let read_index = queue.read_index();
            driver.set_paused(true);
            queue.send(first);
            queue.send(second);
            std::thread::sleep(Duration::from_millis(20));
            assert_eq!(queue.read_index(), read_index);
            driver.set_paused(false);
            second.wait();
            assert!(first.is_complete());
            assert_eq!(fixture.out.load(SeqCst), last_stored);
        }
    });
}

#[test]
fn skipped_kernels_complete_and_are_counted() {
    rocm::on_each(
        both_releases("gfx90c").map(Machine::skip_kernels),
        |machine| {
            let (fixture, driver) = (Fixture::new(machine), rocm::driver().unwrap());
            let (queue, packet) = (fixture.hsa.queue(fixture.gpu), fixture.packet("store", 1));
            let before = driver.counters();
            queue.send(Dispatch {
                header: 0x0b02,
                signal: 0,
                ..packet
            });
            queue.send(packet);
            packet.wait();
            drop(queue);
            let after = driver.counters();
            assert_eq!(fixture.out.load(SeqCst), 0);
            assert_eq!(after.dispatches, before.dispatches + 2);
            assert_eq!(
                after.dispatches_with_signal,
                before.dispatches_with_signal + 1
            );
            assert_eq!(
                after.dispatches_with_system_fence,
                before.dispatches_with_system_fence + 1
            );
            assert_eq!(after.queues, before.queues - 1);
        },
    );
}

#[test]
fn allocations_fail_when_told_to_and_when_memory_is_full() {
    const MIB: u64 = 1 << 20;
    rocm::on_each(
        both_releases("gfx90c").map(|machine| machine.vram(64 * MIB)),
        |_| {
            let (hsa, driver) = (Hsa::new(), rocm::driver().unwrap());
            let allocate = |size| hsa.allocate(hsa.gpus[0], size * MIB);
            let before = driver.counters().allocated_bytes;
            let first = allocate(40).unwrap();
            assert_eq!(driver.counters().allocated_bytes, before + 40 * MIB);
            assert_eq!(allocate(40), Err(OUT_OF_RESOURCES));
            hsa.free(first);

            driver.fail_allocations_after(Some(1));
            assert!(allocate(4).is_ok());
            assert_eq!(allocate(4), Err(OUT_OF_RESOURCES));
            driver.fail_allocations_after(None);
            assert!(allocate(40).is_ok());
        },
    );
}

#[test]
fn with_rocm_passes_the_exit_status_on_and_names_mistakes() {
    let run = |arguments: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_with-rocm"))
            .args(arguments)
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    };
    let properties = "/sys/class/kfd/kfd/topology/nodes/2/properties";
    let (status, text) = run(&["6.3", "gfx90c,gfx1100", "cat", properties]);
    assert!(
        status == 0 && text.contains("gfx_target_version 110000\n"),
        "{text}"
    );
    assert_eq!(run(&["5.2", "gfx90c", "sh", "-c", "exit 7"]).0, 7);

    for (arguments, message) in [
        (&["6.3", "gfx90c"][..], "usage"),
        (&["7.0", "gfx90c", "true"], "found `7.0`"),
        (&["6.3", "gfx110", "true"], "gfx110"),
        (&["6.3", "gfx803", "true"], "gfx900 or later"),
        (&["5.2", "gfx1100", "true"], "use 6.3"),
        (
            &["6.3", "gfx90c", "no such program"],
            "cannot run no such program",
        ),
    ] {
        let (status, text) = run(arguments);
        assert!(
            status == 2 && text.contains(message),
            "{arguments:?}: {text}"
        );
    }
}
