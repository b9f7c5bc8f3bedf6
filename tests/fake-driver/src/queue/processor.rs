//! The command processor of one queue: it fetches packets, runs them and reports what went wrong.
//!
//! Where the HSA specification leaves a choice, it takes the one that is hardest on the host:
//! a packet's slot is released before its kernel starts, and kernels without the barrier bit
//! may run in any order.

use std::mem::{self, offset_of};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{panic, thread};

use amdgpu_object::KernelDescriptor;
use amdgpu_sim::{ErrorKind, Region};

use super::{Halt, Queue, SILENT};
use crate::config::{CONTROLS, LARGE_BAR};
use crate::kfd::KFD;
use crate::packet::{Packet, QueueError, TYPE_INVALID, Work};
use crate::page_table::{PageTable, Shared};
use crate::signal::Signal;
use crate::{abi, fatal, log, now};

/// `amd_queue_t` in `amd_hsa_queue.h`.
#[repr(C)]
struct Descriptor {
    _hsa_queue: [AtomicU64; 7],
    write_index: AtomicU64,
    _apertures_and_legacy_doorbell: [AtomicU64; 8],
    read_index: AtomicU64,
    _scratch_location: [AtomicU64; 5],
    scratch_bytes_per_wave64_lane: AtomicU32,
    properties: AtomicU32,
    _reserved: AtomicU64,
    inactive_signal: AtomicU64,
}

impl Shared for Descriptor {}

const PROFILING: u32 = 1 << 3;
const USE_SCRATCH_ONCE: u32 = 1 << 4;

/// Requests to ROCr, through the inactive signal.
const NEED_SCRATCH_WAVE64: u64 = 0x001;
const NEED_SCRATCH_WAVE32: u64 = 0x401;
const RECLAIM_SCRATCH: u64 = 0x200;

pub fn descriptor_address(read_index_address: u64) -> u64 {
    read_index_address.wrapping_sub(offset_of!(Descriptor, read_index) as u64)
}

pub fn serve(queue: &Queue) {
    let halt = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        let mut processor = Processor {
            queue,
            read_index: 0,
            announced: 0,
            launched: Vec::new(),
        };
        loop {
            if let Err(halt) = processor.step() {
                return halt;
            }
        }
    }));
    queue.report(halt.unwrap_or_else(|_| fatal("a queue's thread panicked")));
}

impl Queue {
    fn memory(&self) -> Arc<PageTable> {
        KFD.memory.page_table(self.engine.gpu)
    }

    fn descriptor<'a>(&self, memory: &'a PageTable) -> Result<&'a Descriptor, Halt> {
        memory.get(self.descriptor, "the queue")
    }

    fn inactive_signal<'a>(&self, memory: &'a PageTable) -> Result<&'a Signal, Halt> {
        let handle = self.descriptor(memory)?.inactive_signal.load(SeqCst);
        Signal::at(memory, handle)
    }

    fn has_property(&self, memory: &PageTable, property: u32) -> Result<bool, Halt> {
        Ok(self.descriptor(memory)?.properties.load(SeqCst) & property != 0)
    }

    /// Doorbells and signals are plain stores that wake nobody, so this polls. It sleeps for a
    /// fraction of the time waited so far: short waits end promptly and long ones cost little.
    fn wait(&self, mut ready: impl FnMut() -> Result<bool, Halt>) -> Result<(), Halt> {
        let mut started = None;
        loop {
            if self.destroyed.load(SeqCst) || self.engine.evicted.load(SeqCst) {
                return Err(Halt::Stopped);
            }
            if ready()? {
                return Ok(());
            }
            let waited = started.get_or_insert_with(Instant::now).elapsed();
            let (shortest, longest) = (Duration::from_micros(20), Duration::from_millis(2));
            thread::park_timeout((waited / 16).clamp(shortest, longest));
        }
    }

    /// Asks ROCr for something, and waits until it has cleared the request.
    fn ask_runtime(&self, request: u64) -> Result<(), Halt> {
        let memory = self.memory();
        let signal = self.inactive_signal(&memory)?;
        signal.store(request);
        self.wait(|| Ok(signal.value() == 0))
    }

    fn report(&self, halt: Halt) {
        let gpu = self.engine.gpu;
        match halt {
            Halt::Stopped => {}
            Halt::Error(error, report) => {
                log(format_args!("queue error on {}: {report}", gpu.target));
                match self.inactive_signal(&self.memory()) {
                    Ok(signal) => signal.store(error as u64),
                    Err(_) => fatal("the queue has no inactive signal to report that through"),
                }
            }
            Halt::PageFault {
                address,
                read_only,
                report,
            } => {
                log(format_args!("page fault on {}: {report}", gpu.target));
                self.engine.evicted.store(true, SeqCst);
                KFD.events.report_fault(abi::MemoryException {
                    not_present: (!read_only).into(),
                    read_only: read_only.into(),
                    // Hardware reports the page only.
                    address: address & !0xfff,
                    gpu_id: gpu.id(),
                    ..Default::default()
                });
            }
        }
    }
}

struct Processor<'a> {
    queue: &'a Queue,
    read_index: u64,
    /// The write index when the doorbell last rang. Later packets wait for the next ring.
    announced: u64,
    /// Dispatches that have left the ring and have yet to run, with their indices.
    launched: Vec<(u64, Packet)>,
}

impl Processor<'_> {
    fn step(&mut self) -> Result<(), Halt> {
        let queue = self.queue;
        let mut next = None;
        queue.wait(|| {
            next = self.fetch()?;
            if next.is_none() {
                self.run_launched()?;
            }
            Ok(next.is_some())
        })?;
        let Some(packet) = next else { return Ok(()) };

        let work = packet.work(self.queue.engine.gpu.target.processor().max_lds_bytes());
        if packet.has_barrier_bit() || !matches!(work, Ok(Work::Dispatch)) {
            self.run_launched()?;
        }
        let start = now();
        match work? {
            Work::Dispatch => return self.launch(packet),
            Work::Barrier { signals, all } => queue.wait(|| {
                let memory = queue.memory();
                let (mut used, mut zero) = (0, 0);
                for handle in signals.into_iter().filter(|handle| *handle != 0) {
                    used += 1;
                    zero += u32::from(Signal::at(&memory, handle)?.value() == 0);
                }
                Ok(if all { zero == used } else { zero > 0 })
            })?,
            Work::BarrierValue {
                signal,
                mask,
                holds,
                value,
            } => queue.wait(|| {
                let current = || Ok(Signal::at(&queue.memory(), signal)?.value() & mask);
                Ok(signal == 0 || holds(&current()?, &value))
            })?,
            Work::Pm4 => {}
        }
        CONTROLS.count(|counters| counters.barriers += 1);
        self.release_slot()?;
        self.complete(&packet, start, now())
    }

    fn slot<'m>(&self, memory: &'m PageTable) -> Result<&'m [AtomicU32; 16], Halt> {
        let offset = self.read_index % self.queue.slots * size_of::<Packet>() as u64;
        memory.get(self.queue.ring + offset, "the ring buffer")
    }

    /// The next packet, if it has been announced and published.
    fn fetch(&mut self) -> Result<Option<Packet>, Halt> {
        let queue = self.queue;
        if queue.suspended.load(SeqCst) || CONTROLS.is_paused() {
            return Ok(None);
        }
        if self.read_index >= self.announced {
            if queue.doorbell.load(SeqCst) == SILENT {
                return Ok(None);
            }
            let rung = queue.doorbell.swap(SILENT, SeqCst);
            self.announced = queue.descriptor(&queue.memory())?.write_index.load(SeqCst);
            if rung >= self.announced {
                return Err(QueueError::Format.because(format!(
                    "the doorbell announces packet {rung}, but the write index is {}",
                    self.announced
                )));
            }
            if self.read_index >= self.announced {
                return Ok(None);
            }
        }
        let memory = queue.memory();
        let slot = self.slot(&memory)?;
        if slot[0].load(SeqCst) as u8 == TYPE_INVALID {
            return Ok(None);
        }
        Ok(Some(Packet(copy(slot))))
    }

    fn release_slot(&mut self) -> Result<(), Halt> {
        let memory = self.queue.memory();
        self.slot(&memory)?[0].store(TYPE_INVALID.into(), SeqCst);
        self.read_index += 1;
        let descriptor = self.queue.descriptor(&memory)?;
        descriptor.read_index.store(self.read_index, SeqCst);
        Ok(())
    }

    fn launch(&mut self, packet: Packet) -> Result<(), Halt> {
        let reclaim = packet.private_segment_size() > 0 && self.provide_scratch(&packet)?;
        let in_vram = LARGE_BAR.is_some() && self.queue.memory().is_vram(packet.kernarg_address());
        CONTROLS.count(|counters| {
            counters.dispatches += 1;
            counters.dispatches_with_device_arguments += u64::from(in_vram);
            counters.dispatches_with_signal += u64::from(packet.completion_signal().is_some());
            counters.dispatches_with_system_fence += u64::from(packet.has_system_fence());
            counters.dispatches_without_barrier += u64::from(!packet.has_barrier_bit());
        });
        self.launched.push((self.read_index, packet));
        self.release_slot()?;
        if let Some(is_released) = CONTROLS.take_hold() {
            self.queue.wait(|| Ok(is_released()))?;
        }
        if reclaim || CONTROLS.delay().is_zero() {
            self.run_launched()?;
        } else {
            let launched = Instant::now();
            let elapsed = || Ok(launched.elapsed() >= CONTROLS.delay());
            self.queue.wait(elapsed)?;
        }
        if reclaim {
            let queue = self.queue;
            queue.ask_runtime(RECLAIM_SCRATCH)?;
            queue.wait(|| Ok(!queue.has_property(&queue.memory(), USE_SCRATCH_ONCE)?))?;
        }
        Ok(())
    }

    /// Has ROCr grow the queue's scratch until the packet fits; ROCr reads the packet at the read
    /// index. Returns whether the scratch is so large that it is only lent for this packet.
    fn provide_scratch(&mut self, packet: &Packet) -> Result<bool, Halt> {
        let queue = self.queue;
        let memory = queue.memory();
        let kernel = copy(memory.get(packet.kernel_object(), "the kernel descriptor")?);
        let lanes = u64::from(KernelDescriptor::parse(&kernel).wave_size());
        let request = match lanes {
            32 => NEED_SCRATCH_WAVE32,
            _ => NEED_SCRATCH_WAVE64,
        };
        let provided = &queue.descriptor(&memory)?.scratch_bytes_per_wave64_lane;
        while u64::from(provided.load(SeqCst)) * 64 < packet.private_segment_size() * lanes {
            self.run_launched()?;
            queue.ask_runtime(request)?;
        }
        queue.has_property(&memory, USE_SCRATCH_ONCE)
    }

    fn run_launched(&mut self) -> Result<(), Halt> {
        if self.launched.is_empty() {
            return Ok(());
        }
        let mut launched = mem::take(&mut self.launched);
        let start = now();
        if !CONTROLS.skips_kernels() {
            for (index, packet) in launched.iter().rev() {
                self.run_kernel(*index, packet)?;
            }
        }
        let end = now();
        for (_, packet) in launched.drain(..) {
            self.complete(&packet, start, end)?;
        }
        self.launched = launched;
        Ok(())
    }

    fn run_kernel(&self, index: u64, packet: &Packet) -> Result<(), Halt> {
        let memory = self.queue.memory();
        // The slot may hold another packet by now, so the kernel reads our copy.
        let copy = Region {
            address: packet.0.as_ptr() as u64,
            host: packet.0.as_ptr() as u64,
            len: size_of::<Packet>() as u64,
            writable: false,
            name: "the dispatch packet",
        };
        let mut regions: Vec<_> = memory.regions().collect();
        let position = regions.partition_point(|region| region.address < copy.address);
        regions.insert(position, copy);
        let simulator = &self.queue.engine.simulator;
        // SAFETY: `memory` keeps the driver's allocations alive. Memory that the process lent to
        // the GPU is the process's to keep mapped.
        let result =
            unsafe { simulator.dispatch(copy.address, self.queue.descriptor, index, &regions) };
        result.map_err(|error| match (error.kind(), error.address()) {
            (kind @ (ErrorKind::OutOfBounds | ErrorKind::ReadOnly), Some(address)) => {
                Halt::PageFault {
                    address,
                    read_only: kind == ErrorKind::ReadOnly,
                    report: error.to_string(),
                }
            }
            (ErrorKind::Invalid, _) => QueueError::Code.because(error),
            (ErrorKind::Unsupported, _) => QueueError::IllegalInstruction.because(error),
            _ => QueueError::Exception.because(error),
        })
    }

    fn complete(&self, packet: &Packet, start: u64, end: u64) -> Result<(), Halt> {
        if let Some(handle) = packet.completion_signal() {
            let memory = self.queue.memory();
            let signal = Signal::at(&memory, handle)?;
            if self.queue.has_property(&memory, PROFILING)? {
                signal.stamp(start, end);
            }
            signal.decrement();
        }
        Ok(())
    }
}

fn copy(words: &[AtomicU32; 16]) -> [u8; 64] {
    let mut bytes = [0; 64];
    for (chunk, word) in bytes.chunks_exact_mut(4).zip(words) {
        chunk.copy_from_slice(&word.load(SeqCst).to_le_bytes());
    }
    bytes
}
