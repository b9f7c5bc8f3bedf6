//! The life of queues. Each has a thread that plays its command processor.

mod processor;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, JoinHandle};

use crate::config::{CONTROLS, GPUS, Gpu, gpu_with_id};
use crate::kfd::KFD;
use crate::memory::{DOORBELL_BYTES, View, doorbell_offset};
use crate::packet::{Packet, QueueError};
use crate::{Errno, abi, fatal, lock, log};

/// Why a queue stops for good.
pub enum Halt {
    /// It was destroyed, or evicted for the fault of another queue.
    Stopped,
    PageFault {
        address: u64,
        read_only: bool,
        report: String,
    },
    Error(QueueError, String),
}

/// What the queues of one GPU share.
struct Engine {
    gpu: &'static Gpu,
    simulator: amdgpu_sim::Gpu,
    doorbells: View,
    /// After a page fault KFD evicts all of the process's queues on that GPU.
    evicted: AtomicBool,
}

static ENGINES: LazyLock<Vec<Engine>> = LazyLock::new(|| {
    let engine = |gpu: &'static Gpu| Engine {
        gpu,
        simulator: amdgpu_sim::Gpu::new(&gpu.target.to_string())
            .unwrap_or_else(|error| fatal(error)),
        doorbells: KFD
            .memory
            .view(doorbell_offset(gpu.index), DOORBELL_BYTES)
            .unwrap_or_else(|_| fatal("cannot map the doorbells")),
        evicted: AtomicBool::new(false),
    };
    GPUS.iter().map(engine).collect()
});

/// The doorbell's value while nobody has rung.
const SILENT: u64 = u64::MAX;

struct Queue {
    engine: &'static Engine,
    ring: u64,
    slots: u64,
    /// The GPU address of its `amd_queue_t`.
    descriptor: u64,
    doorbell: &'static AtomicU64,
    suspended: AtomicBool,
    destroyed: AtomicBool,
}

#[derive(Default)]
pub struct Queues(Mutex<BTreeMap<u32, Running>>);

struct Running {
    queue: Arc<Queue>,
    thread: JoinHandle<()>,
}

impl Queues {
    pub fn create(&self, request: &mut abi::CreateQueue) -> Result<(), Errno> {
        let engine = &ENGINES[gpu_with_id(request.gpu_id)?.index];
        if request.queue_type != abi::QUEUE_TYPE_COMPUTE_AQL {
            log("only AQL queues exist here; leave HSA_ENABLE_SDMA at 0");
            return Err(libc::EINVAL);
        }
        let slots = u64::from(request.ring_size) / size_of::<Packet>() as u64;
        if !slots.is_power_of_two() {
            return Err(libc::EINVAL);
        }
        let mut queues = lock(&self.0);
        let mut ids = 0..(DOORBELL_BYTES / 8) as u32;
        let id = ids.find(|id| !queues.contains_key(id));
        let id = id.ok_or(libc::ENOMEM)?;
        let place = u64::from(id) * 8;
        // SAFETY: the doorbell is aligned and inside a view that is never dropped.
        let doorbell = unsafe { AtomicU64::from_ptr((engine.doorbells.host + place) as *mut u64) };
        doorbell.store(SILENT, SeqCst);
        let queue = Arc::new(Queue {
            engine,
            ring: request.ring_base_address,
            slots,
            descriptor: processor::descriptor_address(request.read_pointer_address),
            doorbell,
            suspended: AtomicBool::new(request.queue_percentage == 0),
            destroyed: AtomicBool::new(false),
        });
        let served = queue.clone();
        let thread = thread::Builder::new()
            .name(format!("fake queue {id}"))
            .spawn(move || processor::serve(&served))
            .map_err(|_| libc::ENOMEM)?;
        queues.insert(id, Running { queue, thread });
        CONTROLS.count(|counters| counters.queues += 1);
        request.queue_id = id;
        request.doorbell_offset = doorbell_offset(engine.gpu.index) + place;
        Ok(())
    }

    pub fn update(&self, request: &abi::UpdateQueue) -> Result<(), Errno> {
        let queues = lock(&self.0);
        let queue = &queues.get(&request.queue_id).ok_or(libc::EFAULT)?.queue;
        queue.suspended.store(request.queue_percentage == 0, SeqCst);
        if request.queue_percentage != 0 && request.queue_priority != abi::QUEUE_PRIORITY_NORMAL {
            let is_high = request.queue_priority > abi::QUEUE_PRIORITY_NORMAL;
            CONTROLS.count(|counters| counters.priorities_set[usize::from(is_high)] += 1);
        }
        Ok(())
    }

    /// Packets that have not started are dropped, and their signals never fire.
    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        // The lock is held throughout, so that the doorbell gets no second owner meanwhile.
        let mut queues = lock(&self.0);
        let Running { queue, thread } = queues.remove(&id).ok_or(libc::EINVAL)?;
        queue.destroyed.store(true, SeqCst);
        thread.thread().unpark();
        CONTROLS.count(|counters| counters.queues -= 1);
        thread.join().map_err(|_| libc::EIO)
    }
}
