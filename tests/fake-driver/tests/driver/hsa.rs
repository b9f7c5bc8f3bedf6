//! Just enough raw ROCr to send packets that `amdgpu-launch` never would. Numbers are from `hsa.h`
//! and `hsa_ext_amd.h`.

use std::ffi::CString;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use libloading::Library;

static ROCR: LazyLock<Library> =
    // SAFETY: ROCr's initialisers have no preconditions.
    LazyLock::new(|| unsafe { Library::new("libhsa-runtime64.so.1") }.unwrap());

/// Calls a function whose arguments all travel in integer registers, and returns its result.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let mut words = [0u64; 8];
        let given: &[u64] = &[$($argument as u64),*];
        words[..given.len()].copy_from_slice(given);
        call(stringify!($name), words)
    }};
}

/// Like `call!`, for a function that must return `HSA_STATUS_SUCCESS`.
macro_rules! succeed {
    ($($call:tt)*) => {
        assert_eq!(call!($($call)*) as u32, 0, stringify!($($call)*))
    };
}

fn call(name: &str, [a, b, c, d, e, f, g, h]: [u64; 8]) -> u64 {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> u64;
    // SAFETY: this file passes each function what its header asks for; C ignores spare arguments.
    unsafe { ROCR.get::<Function>(name.as_bytes()).unwrap()(a, b, c, d, e, f, g, h) }
}

extern "C" fn collect(handle: u64, list: &mut Vec<u64>) -> u32 {
    list.push(handle);
    0
}

/// What ROCr reported through a callback.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    QueueError(u32),
    PageFault { address: u64, reason: u32 },
}

extern "C" fn on_queue_error(status: u32, _queue: u64, events: &Sender<Event>) {
    events.send(Event::QueueError(status)).unwrap();
}

extern "C" fn on_fault(event: &[u64; 4], events: &Sender<Event>) -> u32 {
    let (address, reason) = (event[2], event[3] as u32);
    events.send(Event::PageFault { address, reason }).unwrap();
    0
}

/// `hsa_kernel_dispatch_packet_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Dispatch {
    pub header: u16,
    pub dimensions: u16,
    pub workgroup: [u16; 4],
    pub grid: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg: u64,
    pub reserved: u64,
    pub signal: u64,
}

pub struct Hsa {
    pub gpus: Vec<u64>,
    cpu: u64,
    sender: &'static Sender<Event>,
    events: Receiver<Event>,
}

impl Hsa {
    pub fn new() -> Self {
        succeed!(hsa_init());
        let mut agents = Vec::<u64>::new();
        succeed!(hsa_iterate_agents(collect as *const (), &raw mut agents));
        let (sender, events) = channel();
        let sender: &_ = Box::leak(Box::new(sender));
        succeed!(hsa_amd_register_system_event_handler(
            on_fault as *const (),
            &raw const *sender
        ));
        Self {
            cpu: agents.remove(0),
            gpus: agents,
            sender,
            events,
        }
    }

    pub fn next_event(&self) -> Event {
        self.events.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    /// Memory from an agent's first pool, or the status.
    pub fn allocate(&self, agent: u64, bytes: u64) -> Result<u64, u32> {
        let (mut pools, mut address) = (Vec::<u64>::new(), 0u64);
        succeed!(hsa_amd_agent_iterate_memory_pools(
            agent,
            collect as *const (),
            &raw mut pools
        ));
        match call!(hsa_amd_memory_pool_allocate(
            pools[0],
            bytes,
            0,
            &raw mut address
        )) as u32
        {
            0 => Ok(address),
            status => Err(status),
        }
    }

    pub fn free(&self, address: u64) {
        succeed!(hsa_amd_memory_pool_free(address));
    }

    /// A zeroed page of host memory that only `gpu` may use.
    pub fn host_page(&self, gpu: u64) -> &'static [AtomicU32; 1024] {
        let address = self.allocate(self.cpu, 4096).unwrap();
        succeed!(hsa_amd_agents_allow_access(1, &raw const gpu, 0, address));
        // SAFETY: the page is never freed.
        unsafe { &*(address as *const _) }
    }

    /// A packet with the barrier bit and a new signal that runs one work-item of `kernel(out, value)`.
    pub fn dispatch(
        &self,
        gpu: u64,
        elf: &'static [u8],
        kernel: &str,
        out: u64,
        value: u32,
    ) -> Dispatch {
        let [mut reader, mut executable, mut symbol, mut signal] = [0u64; 4];
        let name = CString::new(format!("{kernel}.kd")).unwrap();
        succeed!(hsa_code_object_reader_create_from_memory(
            elf.as_ptr(),
            elf.len(),
            &raw mut reader
        ));
        succeed!(hsa_executable_create_alt(1, 0, 0, &raw mut executable));
        succeed!(hsa_executable_load_agent_code_object(
            executable, gpu, reader, 0, 0
        ));
        succeed!(hsa_executable_freeze(executable, 0));
        succeed!(hsa_executable_get_symbol_by_name(
            executable,
            name.as_ptr(),
            &raw const gpu,
            &raw mut symbol
        ));
        succeed!(hsa_signal_create(1, 0, 0, &raw mut signal));
        let kernarg = self.host_page(gpu);
        for (word, value) in kernarg.iter().zip([out as u32, (out >> 32) as u32, value]) {
            word.store(value, SeqCst);
        }
        let mut packet = Dispatch {
            header: 0x1502,
            dimensions: 1,
            workgroup: [1, 1, 1, 0],
            grid: [1; 3],
            kernarg: kernarg.as_ptr() as u64,
            signal,
            ..Default::default()
        };
        succeed!(hsa_executable_symbol_get_info(
            symbol,
            22,
            &raw mut packet.kernel_object
        ));
        succeed!(hsa_executable_symbol_get_info(
            symbol,
            14,
            &raw mut packet.private_segment_size
        ));
        packet
    }

    pub fn queue(&self, gpu: u64) -> Queue {
        let (mut queue, callback) = (0u64, on_queue_error as *const ());
        let (events, any) = (&raw const *self.sender, u32::MAX);
        succeed!(hsa_queue_create(
            gpu,
            64,
            0,
            callback,
            events,
            any,
            any,
            &raw mut queue
        ));
        Queue(queue)
    }
}

pub struct Queue(u64);

impl Queue {
    /// The word at a byte offset in `amd_queue_t`.
    pub fn word(&self, offset: u64) -> u64 {
        // SAFETY: the tests name aligned offsets inside the struct.
        unsafe { ((self.0 + offset) as *const u64).read_volatile() }
    }

    pub fn read_index(&self) -> u64 {
        call!(hsa_queue_load_read_index_scacquire(self.0))
    }

    pub fn send(&self, packet: Dispatch) {
        let index = call!(hsa_queue_add_write_index_screlease(self.0, 1));
        let slot = (self.word(8) + index % 64 * 64) as *mut Dispatch;
        // SAFETY: the slot is ours until its header is stored; no test fills the ring.
        unsafe {
            slot.write(Dispatch {
                header: 1,
                ..packet
            });
            let first = u32::from(packet.header) | u32::from(packet.dimensions) << 16;
            AtomicU32::from_ptr(slot.cast()).store(first, SeqCst);
        }
        call!(hsa_signal_store_screlease(self.word(16), index));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        succeed!(hsa_queue_destroy(self.0));
    }
}

impl Dispatch {
    pub fn is_complete(&self) -> bool {
        call!(hsa_signal_load_scacquire(self.signal)) == 0
    }

    pub fn wait(&self) {
        while call!(hsa_signal_wait_scacquire(self.signal, 0, 0, u64::MAX, 0)) != 0 {}
    }
}
